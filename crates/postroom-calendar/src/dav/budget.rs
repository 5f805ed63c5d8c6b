//! What a server can make postroom hold. `docs/limits.md` states these figures.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Error, Result};

/// The memory for one request, or for those that go to all collections at once.
pub(super) struct Budget(AtomicUsize);

impl Budget {
    pub(super) fn new() -> Self {
        Self((256 << 20).into())
    }

    pub(super) fn spend(&self, bytes: usize) -> Result<()> {
        match self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes)) {
            Ok(_) => Ok(()),
            Err(_) => Err(Error::OverBudget("256 MiB in memory")),
        }
    }

    /// Spends what iCalendar or vCard text will take once it is parsed, where each line, parameter
    /// and item of a list is a value of its own.
    pub(super) fn spend_on_parsing(&self, text: &str) -> Result<()> {
        let lines = text.split(['\r', '\n']).filter(|line| !line.is_empty());
        let properties = lines.filter(|line| !line.starts_with([' ', '\t'])).count();
        let items = text.bytes().filter(|byte| b";,".contains(byte)).count();
        self.spend(text.len() + 256 * properties + 96 * items)
    }
}
