//! An email connector for AI assistants: the AI decides, and postroom moves the bytes.
//!
//! This crate wires and words. A [`Connector`] holds one user's accounts and rules; `tools` are
//! what a model calls on it; everything that leaves passes through `sending`; [`mcp`] and [`cli`]
//! are the ways in. Files, mail, documents and SQL each have a crate of their own.

mod approval;
mod call;
pub mod cli;
mod connector;
mod demo;
mod fingerprint;
mod gateway;
mod hosted;
pub mod hosts;
pub mod mcp;
mod refusal;
mod screening;
mod sending;
pub mod settings;
mod setup;
mod text;
mod tools;

pub use call::CallContext;
pub use connector::{Account, Connector};
pub use refusal::Refusal;
pub use tools::Reply;
