//! The rig itself does what tests rely on.

#![allow(clippy::unwrap_used)]

mod client;
mod faults;
mod mailbox;
