//! What is stored about an upload or a download.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::{FileInfo, Handle, HookError, Sha256, VerifiedFile};

/// What an upload may hold, and for whom.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Terms {
    /// The only user who can use the upload. Opaque; empty where there is one user.
    pub owner: String,
    /// The only thing that the upload can be used for, such as a mailbox or a record. Opaque.
    pub scope: String,
    /// The cap on all its files together. Default: 20 MiB.
    pub max_bytes: u64,
    /// The most files. Default, and never more than: 20.
    pub max_files: usize,
    /// Media types such as `application/pdf` or `image/*`. Default: empty, which allows any.
    pub accept: Vec<String>,
    /// How long the ticket works, from 1 to 60. Default: 15.
    pub minutes: u32,
}

impl Terms {
    pub(crate) const MAX_FILES: usize = 20;
    pub(crate) const MAX_MINUTES: u32 = 60;

    /// The default terms for one owner and scope.
    pub fn new(owner: impl Into<String>, scope: impl Into<String>) -> Self {
        Self {
            owner: owner.into(),
            scope: scope.into(),
            max_bytes: 20 << 20,
            max_files: Self::MAX_FILES,
            accept: Vec::new(),
            minutes: 15,
        }
    }
}

/// An upload, from the making of its link until it is swept. It holds no secret, only digests.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The upload id.
    pub id: Handle,
    /// Goes up by one with each change. See [`GrantStore::replace`](crate::GrantStore::replace).
    pub version: u32,
    /// What may be uploaded.
    pub terms: Terms,
    /// The digest of the live ticket. `None` once the upload is complete.
    pub ticket: Option<Sha256>,
    /// The digest of the secret in the status address.
    pub status_secret: Sha256,
    /// When tickets stop working.
    pub ticket_expires: DateTime<Utc>,
    /// When the upload id stops working.
    pub expires: DateTime<Utc>,
    /// The files that have arrived.
    pub files: Vec<StagedFile>,
    /// A transfer holds the ticket until then, and keeps moving this on while it lives.
    pub(crate) claimed_until: Option<DateTime<Utc>>,
    /// How many transfers have begun and may have staged a file that `files` does not name.
    pub(crate) unsettled: u32,
    /// Why the latest transfer kept nothing.
    pub(crate) failure: Option<String>,
    /// Where the files went, once they have been used.
    pub(crate) used: Option<String>,
    /// The port of the loopback listener that the link names.
    pub(crate) port: Option<u16>,
}

impl Grant {
    /// How long an upload id outlives its last file.
    pub(crate) const KEPT_FOR: TimeDelta = TimeDelta::hours(1);

    /// How far the upload has come.
    pub fn progress(&self) -> Progress {
        let now = Utc::now();
        if self.is_claimed() {
            Progress::Arriving
        } else if self.expires <= now {
            Progress::Expired
        } else if self.ticket.is_none() {
            Progress::Complete
        } else if self.ticket_expires <= now {
            Progress::Expired
        } else if self.files.is_empty() {
            Progress::Waiting
        } else {
            Progress::Arriving
        }
    }

    /// Whether `digest` is that of a ticket which works now.
    pub(crate) fn takes_ticket(&self, digest: &Sha256) -> bool {
        self.ticket.as_ref() == Some(digest) && Utc::now() < self.ticket_expires
    }

    /// Whether `digest` is that of a status secret which works now.
    pub(crate) fn shows_status(&self, digest: &Sha256) -> bool {
        self.status_secret == *digest && Utc::now() < self.expires
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.claimed_until.is_some_and(|until| Utc::now() < until)
    }

    pub(crate) fn bytes_left(&self) -> u64 {
        self.terms.max_bytes.saturating_sub(self.infos().map(|info| info.size).sum())
    }

    pub(crate) fn infos(&self) -> impl Iterator<Item = &FileInfo> {
        self.files.iter().map(|file| &file.info)
    }
}

/// How far an upload has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Progress {
    /// Nothing has arrived yet.
    Waiting,
    /// A file is on its way, or more files were announced.
    Arriving,
    /// All of its files are there.
    Complete,
    /// Its time ran out.
    Expired,
}

/// A file of an upload, and where it waits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StagedFile {
    /// The file as it arrived.
    pub info: FileInfo,
    /// What [`Staging::stage`](crate::Staging::stage) returned.
    pub location: String,
}

impl StagedFile {
    /// Checks a copy that came back from staging, and gives it its recorded name and type.
    pub(crate) fn restore(&self, copy: VerifiedFile) -> Result<VerifiedFile, HookError> {
        if copy.sha256() != self.info.sha256 {
            return Err(HookError::Gone("the file was changed while it waited".to_owned()));
        }
        Ok(copy.with_name(&self.info.name).with_media_type(self.info.media_type.clone()))
    }
}

/// A download link, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DownloadRecord {
    /// The digest of the link's secret.
    pub secret: Sha256,
    /// Who made the link. Opaque.
    pub owner: String,
    /// Tells [`Downloads::open`](crate::Downloads::open) which file is meant. Opaque.
    pub location: String,
    /// When the link stops working.
    pub expires: DateTime<Utc>,
}
