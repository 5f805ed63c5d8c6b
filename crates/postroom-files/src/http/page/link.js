// Requests on the link, and their refusals.

/**
 * @typedef {{filename: string, size: number | null, transfer: string | null}} Entry
 * @typedef {Entry & {size: number, sha256: string, replaced: boolean}} Held
 * @typedef {{version: number, status: string, used: boolean, purpose: string, maxBytes: number,
 *   maxFiles: number, accept: string[], kinds: string, local: boolean, secondsLeft: number,
 *   files: Held[], arriving: Entry[], list: string}} Terms
 */

const LOST = "The connection was lost. Check your network, then try again.";
const ANSWER_TIMEOUT = 8000;
const TICKET_LENGTH = 35;

/** An answer other than success, in a person's words. A status of 0 means that none came. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {unknown} [message] A proxy's answer has none.
   */
  constructor(status, message) {
    const known = { 0: LOST, 413: "It is too large." }[status];
    const fallback = known ?? "The service is not working just now. Try again in a few minutes.";
    super(typeof message === "string" ? message : fallback);
    this.status = status;
  }

  get mayPass() {
    return [0, 408, 409, 429].includes(this.status) || this.status >= 500;
  }
}

/** The upload's address and ticket, without what a sentence or a chat app has added to them. */
export class Link {
  /** @param {URL} address */
  constructor(address) {
    const [, path, rest = ""] = address.href.match(/^(.*?\/u\/upl_[0-9a-z]+)(.*)$/i) ?? [];
    this.base = path;
    this.ticket = rest.match(/prk[0-9a-z]*/i)?.[0] ?? "";
  }

  get isWhole() {
    return this.ticket.length >= TICKET_LENGTH;
  }

  /**
   * Only XMLHttpRequest reports an upload's progress in every browser.
   * @param {string} method
   * @param {string} name
   * @param {{query?: Record<string, string>, list?: string, file?: File, request?: XMLHttpRequest}} details
   * @returns {Promise<unknown>} The answer, or a Refusal.
   */
  ask(method, name, { query = {}, list, file, request = new XMLHttpRequest() } = {}) {
    return new Promise((resolve) => {
      const url = new URL(`${this.base}/${encodeURIComponent(name)}`);
      url.search = new URLSearchParams(query).toString();
      request.open(method, url);
      request.setRequestHeader("X-Upload-Ticket", this.ticket);
      if (list) request.setRequestHeader("X-Upload-List", list);
      if (!file) request.timeout = ANSWER_TIMEOUT;
      request.responseType = "json";
      request.onloadend = () => {
        const { status, response } = request;
        if (status === 200 && response) resolve(response);
        // An answer that breaks off has a status, and no body.
        else resolve(new Refusal(status === 200 ? 0 : status, response?.message));
      };
      request.send(file);
    });
  }
}
