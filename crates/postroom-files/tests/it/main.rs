//! Tests through the public API, by topic.
#![allow(clippy::unwrap_used, clippy::indexing_slicing, clippy::string_slice, clippy::panic)]

mod fetch;
mod grants;
mod handles;
mod integrity;
mod names;
mod races;
mod site;
mod sources;
mod spool;
#[cfg(feature = "rmcp")]
mod tools;
