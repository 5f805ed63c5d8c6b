//! A host with no state on disk and no mailbox, for the tests and the fuzzer.

use std::collections::HashMap;
use std::sync::Mutex;

use async_trait::async_trait;
use postroom_files::{Handle, HandleKind, Transfers, VerifiedFile};
use serde_json::{Map, Value};

use crate::{Host, Opened, Origin, locked};

#[derive(Default)]
pub(crate) struct MemoryHost {
    pub(crate) transfers: Option<Transfers>,
    pub(crate) files: Mutex<HashMap<Handle, (VerifiedFile, Origin)>>,
    /// It keeps no more files than this.
    pub(crate) room: Option<usize>,
    /// A call that says this may hold no mail.
    pub(crate) barred: Option<&'static str>,
}

impl MemoryHost {
    pub(crate) fn add(&self, file: VerifiedFile, origin: Origin) -> Handle {
        let handle = Handle::random(HandleKind::File);
        locked(&self.files).insert(handle.clone(), (file, origin));
        handle
    }

    fn find(&self, reference: &Handle) -> Result<(VerifiedFile, Origin), String> {
        locked(&self.files).get(reference).cloned().ok_or_else(|| "it has expired.".into())
    }
}

#[async_trait]
impl Host for MemoryHost {
    fn transfers(&self) -> Result<&Transfers, String> {
        self.transfers.as_ref().ok_or_else(|| "there are no uploads here.".into())
    }

    async fn keep(&self, file: &VerifiedFile) -> Result<Handle, String> {
        if self.room == Some(locked(&self.files).len()) {
            return Err("there is no room.".into());
        }
        Ok(self.add(file.clone(), Origin::Kept))
    }

    async fn origin(&self, reference: &Handle) -> Result<Origin, String> {
        Ok(self.find(reference)?.1)
    }

    async fn clear_mail(&self, words: &str) -> Result<(), String> {
        match self.barred {
            Some(barred) if words.split_whitespace().any(|word| word == barred) => {
                Err(format!("{barred} is barred."))
            }
            _ => Ok(()),
        }
    }

    async fn open(&self, reference: &Handle, max_bytes: u64) -> Result<Opened, String> {
        let (file, _) = self.find(reference)?;
        if file.size() > max_bytes {
            return Err("it is too large.".into());
        }
        Ok(Opened { file, note: None })
    }

    /// Here a file's link is `/d/` and its reference.
    async fn linked(&self, text: &str) -> Result<Vec<Handle>, String> {
        let is_linked = |handle: &&Handle| text.contains(&format!("/d/{handle}"));
        Ok(locked(&self.files).keys().filter(is_linked).cloned().collect())
    }

    async fn sweep(&self) {}

    fn tools(&self) -> Vec<Value> {
        Vec::new()
    }

    async fn call(&self, _: &str, _: Map<String, Value>) -> Value {
        Value::Null
    }

    fn is_added_argument(&self, name: &str) -> bool {
        name == "added"
    }
}
