//! Gives an unmodified MCP server upload grants and file references.
//!
//! A [`Gateway`] takes a client's JSON-RPC messages and gives messages back. It forwards text, not
//! parsed types, so what it has never heard of passes too. It steps in at three places:
//!
//! - `listing` adds tools to `tools/list`, from the file fields that `catalogue` finds with the
//!   help of `schema` and [`Rules`]. `grants` runs those tools.
//! - `arguments` turns handles in a call into files, which `outgoing` encodes as they are written.
//! - `results` turns files in a result into handles. `incoming` has kept them out of memory.
//!
//! `upstream` carries messages over stdio or HTTP, and sees to it that every request is answered.
//! An [`Audit`] reads a tool list over the same connection.

mod arguments;
mod audit;
mod catalogue;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod gateway;
mod grants;
mod host;
mod incoming;
mod json;
mod listing;
mod outgoing;
mod results;
mod rpc;
mod rules;
mod schema;
mod upstream;

pub use audit::Audit;
pub use gateway::{Gateway, Messages};
pub use host::{Host, Origin};
pub use rules::{Rules, RulesError};
pub use upstream::{Fault, Upstream};
