//! What differs between the programs that call postroom, as one table.
//!
//! `rig/tests/test_hosts.py` checks the rows of the five hosts that run without a desktop.

use std::time::Duration;

/// What postroom has to know about one MCP host.
#[derive(Debug)]
pub struct Host {
    /// Its name for people.
    pub title: &'static str,
    /// Its `clientInfo.name`, where that has been seen.
    pub client_name: Option<&'static str>,
    /// Who asks the person before a send, once `postroom install` has set the host up.
    pub asker: Asker,
    /// The largest text result that reaches its model whole.
    pub largest_result: TextSize,
    /// The arguments that it adds to every tool, and passes on although they are meant for itself.
    pub added_arguments: &'static [&'static str],
    /// How many lines of a form's message it shows, after wrapping them to the window, if it hides
    /// the rest. It gives each of the form's fields a line of its own.
    pub form_lines: Option<usize>,
    /// How long a send may wait for the mail server's verdict, and still be heard by this host.
    pub verdict_timeout: Duration,
}

impl Host {
    /// The host that gives this `clientInfo.name`, or else [`UNKNOWN`].
    pub fn named(client_name: Option<&str>) -> &'static Self {
        let Some(name) = client_name else { return &UNKNOWN };
        ALL.into_iter().find(|host| host.client_name == Some(name)).unwrap_or(&UNKNOWN)
    }

    /// The arguments that any host adds, since a stateless request need not name its host.
    pub fn all_added_arguments() -> impl Iterator<Item = &'static str> {
        ALL.into_iter().flat_map(|host| host.added_arguments).copied()
    }
}

/// Who asks the person before a send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asker {
    /// postroom does, in a form that the host shows.
    Postroom,
    /// The host does, in its own words.
    Host,
}

/// The size of a text, in the two measures by which hosts cut one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TextSize {
    /// Its length in UTF-8. A host that counts characters passes at least as much.
    pub bytes: usize,
    /// Its number of lines, which is `usize::MAX` for a host that does not count them.
    pub lines: usize,
}

const ALL: [&Host; 8] = [
    &CLAUDE_CODE,
    &CODEX,
    &COPILOT_CLI,
    &GEMINI_CLI,
    &OPENCODE,
    &CLAUDE_DESKTOP,
    &CURSOR,
    &VS_CODE,
];

/// Anthropic's Claude Code.
pub const CLAUDE_CODE: Host = Host {
    title: "Claude Code",
    client_name: Some("claude-code"),
    asker: Asker::Postroom,
    largest_result: TextSize { bytes: 50_000, lines: usize::MAX },
    added_arguments: &[],
    form_lines: Some(4),
    verdict_timeout: PATIENT,
};

/// OpenAI's Codex.
pub const CODEX: Host = Host {
    title: "Codex",
    client_name: Some("codex-mcp-client"),
    asker: Asker::Postroom,
    largest_result: TextSize { bytes: 40_000, lines: usize::MAX },
    added_arguments: &[],
    form_lines: None,
    verdict_timeout: PATIENT,
};

/// GitHub's Copilot CLI.
pub const COPILOT_CLI: Host = Host {
    title: "Copilot CLI",
    client_name: Some("copilot-cli"),
    asker: Asker::Postroom,
    largest_result: TextSize { bytes: 20 * 1024, lines: usize::MAX },
    added_arguments: &[],
    form_lines: None,
    verdict_timeout: PATIENT,
};

/// Google's Gemini CLI.
pub const GEMINI_CLI: Host = Host {
    title: "Gemini CLI",
    client_name: Some("gemini-cli-mcp-client"),
    asker: Asker::Host,
    // Its limit of 40,000 counts a wrapper that it puts around the result.
    largest_result: TextSize { bytes: 39_900, lines: usize::MAX },
    added_arguments: &["wait_for_previous"],
    form_lines: None,
    verdict_timeout: PATIENT,
};

/// OpenCode.
pub const OPENCODE: Host = Host {
    title: "OpenCode",
    client_name: Some("opencode"),
    asker: Asker::Host,
    largest_result: TextSize { bytes: 50 * 1024, lines: 2_000 },
    added_arguments: &[],
    form_lines: None,
    verdict_timeout: PATIENT,
};

/// Anthropic's Claude Desktop, which has not been measured.
pub const CLAUDE_DESKTOP: Host = Host { title: "Claude Desktop", asker: Asker::Host, ..UNKNOWN };

/// Cursor, which has not been measured.
pub const CURSOR: Host = Host { title: "Cursor", asker: Asker::Host, ..UNKNOWN };

/// Visual Studio Code, which has not been measured.
pub const VS_CODE: Host = Host { title: "VS Code", ..UNKNOWN };

/// Any other host. It is held to the tightest limits that a known one has, and is
/// taken to give up on a call after the 60 seconds that the MCP SDKs allow.
pub const UNKNOWN: Host = Host {
    title: "this host",
    client_name: None,
    asker: Asker::Postroom,
    largest_result: TextSize {
        bytes: COPILOT_CLI.largest_result.bytes,
        lines: OPENCODE.largest_result.lines,
    },
    added_arguments: &[],
    form_lines: None,
    verdict_timeout: Duration::from_secs(45),
};

/// For a host whose timeout is longer than this, or is extended by progress.
const PATIENT: Duration = Duration::from_secs(240);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_found_by_its_client_name() {
        assert_eq!(Host::named(Some("codex-mcp-client")).title, "Codex");
        assert_eq!(Host::named(Some("Codex")).title, UNKNOWN.title);
        assert_eq!(Host::named(None).title, UNKNOWN.title);
    }

    #[test]
    fn what_fits_an_unknown_host_fits_every_known_one() {
        for host in ALL {
            assert!(UNKNOWN.largest_result.bytes <= host.largest_result.bytes, "{}", host.title);
            assert!(UNKNOWN.largest_result.lines <= host.largest_result.lines, "{}", host.title);
        }
    }
}
