//! Tests through the public API, by topic.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::string_slice, clippy::panic)]

mod grants;
mod handles;
mod names;
mod spool;
