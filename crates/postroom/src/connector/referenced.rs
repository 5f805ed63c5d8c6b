//! A file in the mailbox, and the one way to its bytes.

use std::collections::BTreeMap;

use postroom_files::{MediaType, Spool, VerifiedFile, harmless_name};
use postroom_mail::Download;
use postroom_mail::mime::Part;
use postroom_read::{Error as ReadError, InnerFile, Source, one_line};
use serde::{Deserialize, Serialize};

use super::Named;
use crate::Refusal;

/// A part of a message, or a file inside such a part.
#[derive(Clone)]
pub(crate) struct Referenced {
    pub(crate) message: Named,
    pub(crate) part: Part,
    pub(super) inner: Option<Inner>,
}

/// A file inside a part, at any depth.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Inner {
    path: Vec<u32>,
    name: String,
    size: u64,
}

impl Referenced {
    pub(crate) fn new(message: Named, part: Part) -> Self {
        Self { message, part, inner: None }
    }

    /// The file at `index` among those inside this one.
    pub(crate) fn within(&self, index: u32, file: &InnerFile) -> Self {
        let is_short = file.name.len() <= LONGEST_NAME;
        let name = if is_short { file.name.clone() } else { harmless_name(&file.name) };
        let inner = Inner { path: [self.path(), &[index]].concat(), name, size: file.size };
        Self { inner: Some(inner), ..self.clone() }
    }

    /// Its name, with its folders if it is in an archive.
    pub(crate) fn name(&self) -> String {
        self.inner.as_ref().map_or_else(|| self.part.file_name(), |inner| inner.name.clone())
    }

    /// Its type, as far as that is known without opening it.
    pub(crate) fn media_type(&self) -> String {
        let Some(inner) = &self.inner else { return self.part.media_type.clone() };
        let by_name = MediaType::from_name(&inner.name);
        by_name.as_ref().map_or("application/octet-stream", MediaType::essence).to_owned()
    }

    /// About how large it is, or 0 if the server does not say.
    pub(crate) fn size(&self) -> u64 {
        self.inner.as_ref().map_or_else(|| self.part.size(), |inner| inner.size)
    }

    /// Whether it is a picture that the message's body shows.
    pub(crate) fn is_inline(&self) -> bool {
        self.inner.is_none() && self.part.embedded
    }

    /// Names these bytes in this mailbox, and never any others.
    pub(crate) fn key(&self) -> String {
        format!(
            "{:?}",
            (&self.message.account.key, &self.message.at, &self.part.section, self.path())
        )
    }

    /// Its bytes, unless there are more than `max_bytes`.
    pub(crate) async fn file(&self, max_bytes: u64) -> Result<VerifiedFile, Refusal> {
        let Some(inner) = &self.inner else { return self.download(max_bytes).await };
        let bytes = self.source().await?.extract(max_bytes).await.map_err(|error| {
            let cause = match error {
                ReadError::PasswordNeeded => "it is inside an encrypted file".into(),
                error => one_line(&error.to_string(), 300),
            };
            Refusal::new(format!("{cause}. Use the reference of the file that holds it instead."))
        })?;
        let file = Spool::from_bytes(&bytes, &inner.name, None).await;
        file.map_err(|error| Refusal::new(format!("{error}.")))
    }

    /// The bytes of each of `files`, in one round trip for each mailbox.
    pub(crate) async fn files(
        files: &[Self],
        max_bytes: u64,
    ) -> Vec<Result<VerifiedFile, Refusal>> {
        let mut batches = BTreeMap::<_, (_, Vec<_>)>::new();
        for file in files.iter().filter(|file| file.inner.is_none()) {
            let account = &file.message.account;
            batches.entry(&account.key).or_insert((account, Vec::new())).1.push(file.as_download());
        }
        let mut downloaded = BTreeMap::new();
        for (key, (account, parts)) in batches {
            let batch = account.store.download(&parts, max_bytes).await;
            downloaded.insert(
                key,
                batch.unwrap_or_else(|error| vec![Err(error); parts.len()]).into_iter(),
            );
        }

        let mut opened = Vec::new();
        for file in files {
            let batch =
                downloaded.get_mut(&file.message.account.key).filter(|_| file.inner.is_none());
            opened.push(match batch.and_then(Iterator::next) {
                Some(downloaded) => downloaded.map_err(Refusal::from),
                None => file.file(max_bytes).await,
            });
        }
        opened
    }

    /// It, for the sandbox to open.
    pub(crate) async fn source(&self) -> Result<Source, Refusal> {
        let file = self.download(Source::MAX_BYTES).await?;
        Ok(Source::new(file.name().to_owned(), file.size(), move || file.stream())
            .inside(self.path()))
    }

    async fn download(&self, max_bytes: u64) -> Result<VerifiedFile, Refusal> {
        Ok(self.message.account.store.download_one(self.as_download(), max_bytes).await?)
    }

    fn as_download(&self) -> Download {
        Download { at: self.message.at.clone(), part: self.part.clone() }
    }

    fn path(&self) -> &[u32] {
        self.inner.as_ref().map_or(&[], |inner| &inner.path)
    }
}

const LONGEST_NAME: usize = 255;
