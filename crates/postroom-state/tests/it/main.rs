//! The state's rules, through its public interface.
#![cfg(test)]

mod grants;
mod hosting;
mod records;

use postroom_state::{Location, State};
use postroom_testkit::Stack;

/// An empty database that can be opened any number of times, as separate processes would.
struct Database(tempfile::TempDir, Location);

impl Database {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("a b#%41 é").tempdir().unwrap();
        let location = match std::env::var_os(ON_POSTGRES) {
            Some(_) => Location::Postgres(Stack::dovecot().database()),
            None => Location::File(folder.path().join("home/state.db")),
        };
        Self(folder, location)
    }

    fn open(&self) -> State {
        State::new(self.1.clone())
    }
}

#[test]
fn all_of_it_holds_on_postgres_too() {
    let mut suite = std::process::Command::new(std::env::current_exe().unwrap());
    let run = suite
        .args(["--skip", "postgres", "--test-threads=2"])
        .env(ON_POSTGRES, "1")
        .output()
        .unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stdout));
}

const ON_POSTGRES: &str = "TEST_ON_POSTGRES";
