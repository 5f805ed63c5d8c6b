//! Tests through the public API, by topic.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::string_slice, clippy::panic)]

mod fetch;
mod grants;
mod handles;
mod integrity;
mod names;
mod sources;
mod spool;
