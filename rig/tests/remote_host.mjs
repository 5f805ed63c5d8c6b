// The official TypeScript client, signing in to the address in its argument.
//
// It prints the page for the person, reads the address that the browser was sent back to, and
// prints its tokens. After that it answers each line {name, arguments} with that call's result, and
// a line {race, name} with those of that many copies of itself, which all refresh at once.
import { createInterface } from "node:readline";
import {
  Client,
  StreamableHTTPClientTransport,
  UnauthorizedError,
} from "@modelcontextprotocol/client";

const [url, redirectUrl] = process.argv.slice(2);
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const kept = new Map();

/**
 * @param {Map<string, any>} kept
 * @returns {import("@modelcontextprotocol/client").OAuthClientProvider}
 */
const provider = (kept) => ({
  redirectUrl,
  clientMetadata: { client_name: "Notes <i>& more</i>", redirect_uris: [redirectUrl] },
  clientInformation: () => kept.get("client"),
  saveClientInformation: (client) => void kept.set("client", client),
  tokens: () => kept.get("tokens"),
  saveTokens: (tokens) => void kept.set("tokens", tokens),
  codeVerifier: () => kept.get("verifier"),
  saveCodeVerifier: (verifier) => void kept.set("verifier", verifier),
  discoveryState: () => kept.get("discovery"),
  saveDiscoveryState: (state) => void kept.set("discovery", state),
  redirectToAuthorization: (page) => console.log(JSON.stringify(page)),
});

const transport = (store = kept) =>
  new StreamableHTTPClientTransport(new URL(url), { authProvider: provider(store) });
const stale = () => ({ ...kept.get("tokens"), access_token: "stale" });

/** @param {string} name */
async function callAsCopy(name) {
  const copy = new Client({ name: "remote host", version: "1" });
  await copy.connect(transport(new Map(kept).set("tokens", stale())));
  return copy.callTool({ name });
}

const client = new Client({ name: "remote host", version: "1" });
const first = transport();
await client.connect(first).catch((error) => {
  if (!(error instanceof UnauthorizedError)) throw error;
});
await first.finishAuth(new URL((await lines.next()).value).searchParams);
await client.connect(transport());
console.log(JSON.stringify(kept.get("tokens")));

// The first call must then get by with the refresh token.
kept.set("tokens", stale());
for await (const line of lines) {
  const { race, ...call } = JSON.parse(line);
  const answer = race
    ? Promise.all(Array.from({ length: race }, () => callAsCopy(call.name)))
    : client.callTool(call);
  console.log(JSON.stringify(await answer));
}
