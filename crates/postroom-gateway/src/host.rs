//! What the program around a gateway supplies.

use async_trait::async_trait;
use postroom_files::{Handle, Transfers, VerifiedFile};
use serde_json::{Map, Value};

/// Keeps files and references, reads files, and says what may leave a mailbox. Each error is the
/// text of a refusal.
#[async_trait]
pub trait Host: Send + Sync {
    /// Where upload grants are made.
    fn transfers(&self) -> Result<&Transfers, String>;

    /// Keeps a file that the upstream returned, under a new `fref_`.
    async fn keep(&self, file: &VerifiedFile) -> Result<Handle, String>;

    /// Where the file behind a `fref_` or `msg_` is.
    async fn origin(&self, reference: &Handle) -> Result<Origin, String>;

    /// Whether a mailbox's files may go into a call whose arguments say `words`.
    async fn clear_mail(&self, words: &str) -> Result<(), String>;

    /// A referenced file as it may leave, unless it has more than `max_bytes`.
    async fn open(&self, reference: &Handle, max_bytes: u64) -> Result<Opened, String>;

    /// The references behind the working download links in `text`.
    async fn linked(&self, text: &str) -> Result<Vec<Handle>, String>;

    /// Removes kept files whose time is up.
    async fn sweep(&self);

    /// The listings of its tools that open a reference.
    fn tools(&self) -> Vec<Value>;

    /// Calls one of them, and gives the whole `tools/call` result.
    async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Value;

    /// Whether some client adds an argument of this name to every call, unasked. No tool of the
    /// gateway's or of this host's may refuse it.
    fn is_added_argument(&self, name: &str) -> bool;
}

/// Where a referenced file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// In the person's mailbox, or inside a file there. It may go only into a known file field,
    /// in a call that is [cleared](Host::clear_mail).
    Mailbox,
    /// A whole message there, for which the same holds. Only [`Host::open`] leaves out its Bcc.
    Message,
    /// With the files that were [kept](Host::keep).
    Kept,
}

/// A file that is about to go to the upstream.
#[derive(Debug)]
pub struct Opened {
    /// The bytes that go.
    pub file: VerifiedFile,
    /// How they differ from what is stored. The call's result says this.
    pub note: Option<String>,
}
