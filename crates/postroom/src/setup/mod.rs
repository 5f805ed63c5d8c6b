//! From an address to a working account, and from a binary to an entry in a host.

mod dav;
pub(crate) mod discovery;
pub(crate) mod hosts;
pub(crate) mod oauth;
