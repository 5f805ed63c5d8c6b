//! A file in the mailbox or from the gateway, and the one way to its bytes.

use std::collections::BTreeMap;

use postroom_files::{
    FolderStaging, HumanSize, MediaType, Spool, StagedFile, VerifiedFile, harmless_name,
};
use postroom_mail::Download;
use postroom_mail::mime::{Part, Section};
use postroom_read::{Error as ReadError, InnerFile, Source, one_line};
use serde::{Deserialize, Serialize};

use super::{Account, Named};
use crate::Refusal;

/// A file, or a file inside it.
#[derive(Clone)]
pub(crate) struct Referenced {
    pub(super) outer: Outer,
    pub(super) inner: Option<Inner>,
}

/// A file that stands by itself.
#[derive(Clone)]
pub(super) enum Outer {
    Part(Named, Box<Part>),
    /// A server behind the gateway returned it.
    Staged(FolderStaging, StagedFile),
}

/// A file inside another, at any depth.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Inner {
    path: Vec<u32>,
    name: String,
    size: u64,
}

impl Referenced {
    pub(crate) fn new(message: Named, part: Part) -> Self {
        Self { outer: Outer::Part(message, Box::new(part)), inner: None }
    }

    /// The message that holds it, if it is in a mailbox.
    pub(crate) fn message(&self) -> Option<&Named> {
        if let Outer::Part(message, _) = &self.outer { Some(message) } else { None }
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
        match (&self.inner, &self.outer) {
            (Some(inner), _) => inner.name.clone(),
            (None, Outer::Part(_, part)) => part.file_name(),
            (None, Outer::Staged(_, staged)) => staged.info.name.clone(),
        }
    }

    /// Its type, as far as that is known without opening it.
    pub(crate) fn media_type(&self) -> String {
        let known = match (&self.inner, &self.outer) {
            (Some(inner), _) => MediaType::from_name(&inner.name),
            (None, Outer::Part(_, part)) => return part.media_type.clone(),
            (None, Outer::Staged(_, staged)) => Some(staged.info.media_type.clone()),
        };
        known.as_ref().map_or("application/octet-stream", MediaType::essence).to_owned()
    }

    /// About how large it is, or 0 if the server does not say.
    pub(crate) fn size(&self) -> u64 {
        match (&self.inner, &self.outer) {
            (Some(inner), _) => inner.size,
            (None, Outer::Part(_, part)) => part.size(),
            (None, Outer::Staged(_, staged)) => staged.info.size,
        }
    }

    /// Whether it is a picture that the message's body shows.
    pub(crate) fn is_inline(&self) -> bool {
        self.inner.is_none() && matches!(&self.outer, Outer::Part(_, part) if part.embedded)
    }

    /// Whether it is a message of the mailbox itself, and no file inside one.
    pub(crate) fn is_whole_message(&self) -> bool {
        self.inner.is_none() && self.part().is_some_and(|part| part.section == Section::Whole)
    }

    /// The part of its message that is or holds it.
    pub(crate) fn part(&self) -> Option<&Part> {
        if let Outer::Part(_, part) = &self.outer { Some(part) } else { None }
    }

    /// Whether it is inside another file, such as an archive.
    pub(crate) fn is_inner(&self) -> bool {
        self.inner.is_some()
    }

    /// Names these bytes in this place, and never any others.
    pub(crate) fn key(&self) -> String {
        match &self.outer {
            Outer::Part(message, part) => {
                format!("{:?}", (&message.account.key, &message.at, &part.section, self.path()))
            }
            Outer::Staged(_, staged) => format!("{:?}", (&staged.location, self.path())),
        }
    }

    /// Where it is, as a path. That of a message or an archive begins those of the files in it.
    pub(crate) fn place(&self) -> String {
        let outer = match &self.outer {
            Outer::Part(message, part) if part.section == Section::Whole => message.id.to_string(),
            Outer::Part(message, part) => format!("{}/{:?}", message.id, part.section),
            Outer::Staged(_, staged) => staged.location.clone(),
        };
        self.path().iter().fold(outer + "/", |place, index| format!("{place}{index}/"))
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
        for (account, download) in files.iter().filter_map(Self::in_batch) {
            batches.entry(&account.key).or_insert((account, Vec::new())).1.push(download);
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
            let batch = file.in_batch().and_then(|(account, _)| downloaded.get_mut(&account.key));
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
            .inside(self.path())
            .within(self.message().and_then(|message| message.account.readers.clone())))
    }

    async fn download(&self, max_bytes: u64) -> Result<VerifiedFile, Refusal> {
        match &self.outer {
            Outer::Part(message, part) => Ok(message
                .account
                .store
                .download_one(as_download(message, part), max_bytes)
                .await?),
            Outer::Staged(_, staged) if staged.info.size > max_bytes => {
                let (size, cap) = (HumanSize(staged.info.size), HumanSize(max_bytes));
                Err(Refusal::new(format!("the file has {size}, and the limit is {cap}.")))
            }
            Outer::Staged(staging, staged) => staging.get(staged).await.map_err(|error| {
                Refusal::new(format!("{error}. Call the tool that returned it again."))
            }),
        }
    }

    /// How to fetch it together with others from its mailbox, if that can be done.
    fn in_batch(&self) -> Option<(&Account, Download)> {
        match (&self.outer, &self.inner) {
            (Outer::Part(message, part), None) => {
                Some((&message.account, as_download(message, part)))
            }
            _ => None,
        }
    }

    fn path(&self) -> &[u32] {
        self.inner.as_ref().map_or(&[], |inner| &inner.path)
    }
}

fn as_download(message: &Named, part: &Part) -> Download {
    Download { at: message.at.clone(), part: part.clone() }
}

const LONGEST_NAME: usize = 255;
