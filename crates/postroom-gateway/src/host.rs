//! What the program around a gateway supplies.

use async_trait::async_trait;
use postroom_files::{Handle, Transfers, VerifiedFile};
use serde_json::{Map, Value};

/// Keeps files and references, and reads files. Each error is the text of a refusal.
#[async_trait]
pub trait Host: Send + Sync {
    /// Where upload grants are made.
    fn transfers(&self) -> Result<&Transfers, String>;

    /// Keeps a file that the upstream returned, under a new `fref_`.
    async fn keep(&self, file: &VerifiedFile) -> Result<Handle, String>;

    /// Where the file behind a `fref_` or `msg_` is.
    async fn origin(&self, reference: &Handle) -> Result<Origin, String>;

    /// That file, unless it has more than `max_bytes`.
    async fn open(&self, reference: &Handle, max_bytes: u64) -> Result<VerifiedFile, String>;

    /// Removes kept files whose time is up.
    async fn sweep(&self);

    /// The listings of its tools that open a reference.
    fn tools(&self) -> Vec<Value>;

    /// Calls one of them, and gives the whole `tools/call` result.
    async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Value;
}

/// Where a referenced file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// In the person's mailbox, from which it may go only into a known file field.
    Mailbox,
    /// With the files that were [kept](Host::keep).
    Kept,
}
