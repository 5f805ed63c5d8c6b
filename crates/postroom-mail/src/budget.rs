//! What a server can make postroom hold or wait for. `docs/limits.md` states these figures.

use std::fmt;
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// What one exchange with a server may take.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// For what is kept of the answers, once they are parsed.
    memory: usize,
    /// For all that arrives, and so for what is written to disk.
    received: u64,
    /// Each [`BYTES_FOR_A_SECOND`] that pass add a second, so only a trickle runs out of it.
    time: Duration,
}

impl Budget {
    /// All that a server says until it has let the user in. Anyone on the path can speak then.
    pub(crate) const BEFORE_LOGIN: Self =
        Self { memory: 256 << 10, received: 256 << 10, time: Duration::from_mins(1) };
    /// The replies to an envelope, or to a message.
    pub(crate) const SMTP: Self = Self { received: 1 << 20, ..Self::IMAP };
    /// The answers to pipelined commands.
    pub(crate) const IMAP: Self =
        Self { memory: MEMORY, received: 256 << 20, time: Duration::from_mins(15) };
    /// The same, where the commands fetch bodies or files.
    pub(crate) const IMAP_DOWNLOAD: Self = Self { received: 2 << 30, ..Self::IMAP };

    /// Begins an exchange.
    pub(crate) fn start(self) -> Meter {
        let memory = Allowance::new(self.memory);
        Meter { budget: self, began: Instant::now(), sent: 0, received: 0, memory }
    }
}

/// What an exchange has taken of its [`Budget`].
pub(crate) struct Meter {
    budget: Budget,
    began: Instant,
    sent: u64,
    received: u64,
    pub(crate) memory: Allowance,
}

impl Meter {
    pub(crate) fn count_sent(&mut self, bytes: usize) {
        self.sent += bytes as u64;
    }

    pub(crate) fn count_received(&mut self, bytes: usize) -> Result<()> {
        self.expect(bytes)?;
        self.received += bytes as u64;
        let earned = Duration::from_secs((self.sent + self.received) / BYTES_FOR_A_SECOND);
        if self.began.elapsed() > self.budget.time + earned {
            return Err(Error::OverBudget(Limit::Time(self.budget.time)));
        }
        Ok(())
    }

    /// Fails now if `bytes` more would be too many.
    pub(crate) fn expect(&self, bytes: usize) -> Result<()> {
        if bytes as u64 > self.budget.received - self.received {
            return Err(Error::OverBudget(Limit::Size(self.budget.received)));
        }
        Ok(())
    }
}

/// Memory for what a server has sent.
pub(crate) struct Allowance {
    total: usize,
    left: usize,
}

impl Allowance {
    pub(crate) fn new(total: usize) -> Self {
        Self { total, left: total }
    }

    /// Takes all of `bytes` or none, so that smaller things can still fit after a failure.
    pub(crate) fn spend(&mut self, bytes: usize) -> Result<()> {
        let exceeded = Error::OverBudget(Limit::Memory(self.total as u64));
        self.left = self.left.checked_sub(bytes).ok_or(exceeded)?;
        Ok(())
    }

    pub(crate) fn left(&self) -> usize {
        self.left
    }

    pub(crate) fn is_half_spent(&self) -> bool {
        self.left < self.total / 2
    }
}

impl Default for Allowance {
    fn default() -> Self {
        Self::new(MEMORY)
    }
}

/// The limit that a server's answer went beyond.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// The bytes that it may take in memory.
    Memory(u64),
    /// The bytes that may arrive.
    Size(u64),
    /// The bytes of one line.
    Line(u64),
    /// How long it may trickle.
    Time(Duration),
    /// How many there may be of what is named.
    Count(usize, &'static str),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bytes, of_what) = match *self {
            Self::Memory(bytes) => (bytes, "in memory"),
            Self::Size(bytes) => (bytes, "in all"),
            Self::Line(bytes) => (bytes, "in one line"),
            Self::Time(time) => return write!(f, "{} seconds", time.as_secs()),
            Self::Count(count, things) => return write!(f, "{count} {things}"),
        };
        match bytes >> 20 {
            0 => write!(f, "{} KiB {of_what}", bytes >> 10),
            mebibytes => write!(f, "{mebibytes} MiB {of_what}"),
        }
    }
}

/// What one exchange, or what a call has gathered from several, may hold.
pub(crate) const MEMORY: usize = 64 << 20;
/// How many messages one step asks about at most, so that real answers stay within [`MEMORY`].
pub(crate) const LARGEST_STEP: usize = 2000;
const BYTES_FOR_A_SECOND: u64 = 4096;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trickle_runs_out_of_time_and_a_slow_transfer_does_not() {
        let start = || Budget { time: Duration::ZERO, ..Budget::IMAP }.start();
        let (mut trickle, mut download, mut upload) = (start(), start(), start());
        upload.count_sent(10 << 20);
        std::thread::sleep(Duration::from_millis(2));
        assert_eq!(trickle.count_received(1), Err(Error::OverBudget(Limit::Time(Duration::ZERO))));
        assert_eq!((download.count_received(10 << 20), upload.count_received(1)), (Ok(()), Ok(())));
    }
}
