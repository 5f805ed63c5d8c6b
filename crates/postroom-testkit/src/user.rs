use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{Endpoint, Parsed, Stack};

/// One mailbox, seen and changed as another mail program would.
///
/// A folder is named by its path with `/` between levels on every server, or by one of the roles
/// `drafts`, `sent`, `trash`, `junk` and `archive`.
#[derive(Clone, Debug)]
pub struct User {
    /// The address, which is also the login name.
    pub address: String,
    /// The password.
    pub password: String,
    /// An empty folder for postroom's state.
    pub home: PathBuf,
    /// The servers that hold this mailbox.
    pub stack: &'static Stack,
}

impl User {
    /// The `POSTROOM_*` variables for this mailbox, over implicit TLS.
    pub fn env(&self) -> Vec<(&'static str, String)> {
        self.env_via(self.stack.imaps(), self.stack.smtps())
    }

    /// The same through other ports: STARTTLS, a proxy or a scripted server.
    pub fn env_via(&self, imap: Endpoint, smtp: Endpoint) -> Vec<(&'static str, String)> {
        vec![
            ("POSTROOM_ADDRESS", self.address.clone()),
            ("POSTROOM_PASSWORD", self.password.clone()),
            ("POSTROOM_IMAP", imap.url()),
            ("POSTROOM_SMTP", smtp.url()),
            ("POSTROOM_CA_FILE", self.stack.ca_file().display().to_string()),
            ("POSTROOM_HOME", self.home.display().to_string()),
        ]
    }

    /// Puts an unread message in a folder, and returns its UID.
    pub fn deliver(&self, folder: &str, raw: impl AsRef<[u8]>) -> u32 {
        self.deliver_with(folder, raw, &[], None)
    }

    /// The same with flags such as `\Seen`, and a time of arrival in Unix seconds.
    pub fn deliver_with(
        &self,
        folder: &str,
        raw: impl AsRef<[u8]>,
        flags: &[&str],
        received: Option<i64>,
    ) -> u32 {
        let request = json!({"do": "deliver", "folder": folder, "messages": [[flags, received]]});
        self.ask::<()>(request, &[raw.as_ref()]);
        self.uids(folder).pop().expect("the message just delivered")
    }

    /// Puts many unread messages in a folder at once, in order.
    pub fn seed(&self, folder: &str, messages: impl IntoIterator<Item = Vec<u8>>) {
        let messages: Vec<_> = messages.into_iter().collect();
        let details = vec![json!([]); messages.len()];
        let blobs: Vec<_> = messages.iter().map(Vec::as_slice).collect();
        self.ask::<()>(json!({"do": "deliver", "folder": folder, "messages": details}), &blobs);
    }

    /// Creates a folder, and those above it.
    pub fn create_folder(&self, folder: &str) {
        self.act(json!({"do": "create_folder", "folder": folder}));
    }

    /// The path of every folder, sorted.
    pub fn folders(&self) -> Vec<String> {
        self.ask(json!({"do": "folders"}), &[]).0
    }

    /// The UIDs in a folder, in order.
    pub fn uids(&self, folder: &str) -> Vec<u32> {
        self.ask(json!({"do": "uids", "folder": folder}), &[]).0
    }

    /// The messages of a folder, oldest first, those marked `\Deleted` included.
    pub fn messages(&self, folder: &str) -> Vec<Stored> {
        let (rows, blobs): (Vec<_>, _) = self.ask(json!({"do": "messages", "folder": folder}), &[]);
        rows.into_iter().zip(blobs).map(|((uid, flags), raw)| Stored { uid, flags, raw }).collect()
    }

    /// The messages of a folder, once it holds at least `count`. Panics after 20 seconds.
    pub async fn wait_for(&self, folder: &str, count: usize) -> Vec<Stored> {
        let deadline = Instant::now() + Duration::from_secs(20);
        while self.uids(folder).len() < count {
            assert!(Instant::now() < deadline, "{folder} never held {count} message(s)");
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        self.messages(folder)
    }

    /// Sets a flag on a message. With `\Deleted`, nothing is expunged.
    pub fn add_flag(&self, folder: &str, uid: u32, flag: &str) {
        self.act(json!({"do": "add_flag", "folder": folder, "uid": uid, "flag": flag}));
    }

    /// Erases a message.
    pub fn delete(&self, folder: &str, uid: u32) {
        self.act(json!({"do": "delete", "folder": folder, "uid": uid}));
    }

    /// Gives a folder a new UIDVALIDITY. On Cyrus it must be one that the test created.
    pub fn change_uid_validity(&self, folder: &str) {
        self.act(json!({"do": "change_uid_validity", "folder": folder}));
    }

    /// Limits the mailbox to `size` bytes, for connections opened from now on.
    pub fn set_quota(&self, size: u64) {
        self.act(json!({"do": "set_quota", "size": size}));
    }

    /// An access token for [`Setup::OAuthDovecot`](crate::Setup). Earlier ones stop working.
    pub fn issue_token(&self) -> String {
        self.ask(json!({"do": "issue_token"}), &[]).0
    }

    fn act(&self, request: Value) {
        self.ask::<()>(request, &[]);
    }

    fn ask<T: DeserializeOwned>(&self, mut request: Value, blobs: &[&[u8]]) -> (T, Vec<Vec<u8>>) {
        request["address"] = self.address.as_str().into();
        self.stack.ask(request, blobs)
    }
}

/// A message as the server holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stored {
    /// Its UID.
    pub uid: u32,
    /// Its flags, without `\Recent`.
    pub flags: Vec<String>,
    /// Its bytes.
    pub raw: Vec<u8>,
}

impl Stored {
    /// Whether it has this flag.
    pub fn has_flag(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own.eq_ignore_ascii_case(flag))
    }

    /// Its headers, bodies and files.
    pub fn parse(&self) -> Parsed {
        Parsed::of(&self.raw)
    }
}
