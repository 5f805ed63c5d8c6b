//! Real mail servers, a fault proxy, a scripted server and sample messages for postroom's tests.
//!
//! A [`Stack`] is started on first use, shared by every test of the process, and gone when the
//! process ends. Each test makes its own [`User`]s on it. The servers are run, and mailboxes are
//! inspected, by the Python package in `rig/mailstack`, which shares no code with postroom.
//!
//! Everything here panics on failure, since a failure of the rig is a failure of the test.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic)]

mod dav;
mod message;
mod net;
mod parsed;
mod proxy;
mod script;
mod stack;
mod user;

pub use dav::{Dav, ParsedCalendar, ParsedOccurrence};
pub use message::{Message, random_bytes, sha256};
pub use net::{Endpoint, Protocol};
pub use parsed::{File, Parsed};
pub use proxy::{FINAL_DOT, Hold, Proxy, Traffic};
pub use script::{Script, ScriptedServer};
pub use stack::{Setup, Stack};
pub use user::{Stored, User};
