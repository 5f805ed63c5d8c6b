//! Gives an unmodified MCP server upload grants and file references.
//!
//! A [`Gateway`] takes a client's JSON-RPC messages and gives messages back. It forwards text, not
//! parsed types, so what it has never heard of passes too. Where it steps in, it reads that text
//! through `json` and changes it by a `splice`, which leaves all else as it was written:
//!
//! - `listing` adds tools to `tools/list`, from the file fields that `catalogue` finds with the
//!   help of `fields` and [`Rules`]. `grants` runs those tools.
//! - `arguments` turns handles in a call into files, which `outgoing` encodes as they are written.
//! - `results` turns files in a result into handles. `incoming` has kept them out of memory. A
//!   `placeholder` stands where each was, and `arguments` turns that back.
//!
//! That work is a job, which reports `progress` and can be cancelled. `upstream` carries messages
//! over stdio or HTTP within the `limits`, and sees to it that every request is answered. An
//! [`Audit`] reads a tool list over the same connection.

mod arguments;
mod audit;
mod catalogue;
mod escapes;
mod fields;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod gateway;
mod grants;
mod host;
mod incoming;
mod jobs;
mod json;
mod limits;
mod listing;
#[cfg(any(test, feature = "fuzzing"))]
mod memory_host;
mod message;
mod outgoing;
mod placeholder;
mod progress;
mod request;
mod results;
mod rpc;
mod rules;
mod splice;
#[cfg(test)]
mod tests;
mod tools;
mod upstream;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use audit::Audit;
pub use gateway::{Gateway, Messages};
pub use host::{Host, Opened, Origin};
pub use message::Message;
pub use rules::{Rules, RulesError};
pub use upstream::{Fault, Upstream};

/// No lock here guards a change that a panic could leave half made.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
