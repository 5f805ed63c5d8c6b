//! An SMTP server's reply (RFC 5321 §4.2), and what it means.

use std::fmt;

use crate::net::{LoginFailure, Wire};
use crate::{Error, Result};

pub(crate) struct Reply {
    pub(super) code: u16,
    pub(super) lines: Vec<String>,
}

impl Reply {
    pub(crate) async fn read(wire: &mut Wire) -> Result<Self> {
        let mut lines = Vec::new();
        while lines.len() < MOST_LINES {
            let mut line = Vec::new();
            wire.read_line(&mut line, LONGEST_LINE).await?;
            let line = String::from_utf8_lossy(&line);
            let Some(code) = line.get(..3).and_then(|code| code.parse().ok()) else { break };
            lines.push(line.get(4..).unwrap_or_default().to_owned());
            if line.get(3..4) != Some("-") {
                return Ok(Self { code, lines });
            }
        }
        Err(wire.garbled("it is not SMTP"))
    }

    pub(super) fn expect(self, code: u16, action: &'static str) -> Result<Self> {
        if self.code == code { Ok(self) } else { Err(self.refusal(action)) }
    }

    pub(super) fn refusal(&self, action: &'static str) -> Error {
        let reply = self.to_string();
        if self.is_transient() {
            Error::Deferred { action, reply }
        } else {
            Error::Refused { action, reply }
        }
    }

    /// The same command may work later (RFC 5321 §4.2.1).
    pub(super) fn is_transient(&self) -> bool {
        (400..500).contains(&self.code)
    }

    pub(super) fn is_too_many_recipients(&self) -> bool {
        matches!(self.enhanced_code(), "4.5.3" | "5.5.3") && self.mentions("too many")
    }

    /// What a refusal of AUTH means (RFC 4954 §6).
    pub(super) fn login_failure(&self) -> LoginFailure {
        match (self.code, self.enhanced_code()) {
            // The password has to be changed, or Gmail wants an app password in its place.
            (432, "4.7.12") | (534, "5.7.9") => LoginFailure::Credentials,
            _ if self.is_transient() => LoginFailure::Unavailable,
            // Microsoft's codes for a mailbox without SMTP AUTH. It uses them for both causes.
            (_, "5.7.139" | "5.7.3") if !self.mentions("incorrect") => LoginFailure::Disabled,
            (502..=504 | 530 | 534 | 538, _) => LoginFailure::Disabled,
            _ => LoginFailure::Credentials,
        }
    }

    /// The first word, where servers put the status code of RFC 3463.
    fn enhanced_code(&self) -> &str {
        self.lines.first().and_then(|line| line.split(' ').next()).unwrap_or_default()
    }

    fn mentions(&self, phrase: &str) -> bool {
        self.lines.iter().any(|line| line.to_lowercase().contains(phrase))
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.code, self.lines.join(" "))
    }
}

const MOST_LINES: usize = 200;
const LONGEST_LINE: usize = 16 * 1024;
