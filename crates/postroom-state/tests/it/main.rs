//! The state's rules, through its public interface.
#![cfg(test)]

mod grants;
mod records;

use postroom_state::{Location, State};

/// An empty database that can be opened any number of times, as separate processes would.
struct Database(tempfile::TempDir);

impl Database {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("a b#%41 é").tempdir().unwrap())
    }

    fn open(&self) -> State {
        State::new(Location::File(self.0.path().join("home/state.db")))
    }
}
