//! What is stored about an upload or a download.

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::rules::{Arrival, Receipt};
use crate::{FileInfo, Handle, HandleKind, HookError, Sha256, VerifiedFile};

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
    /// Whether a file must be [text](VerifiedFile::is_text). Default: no.
    #[serde(default)]
    pub text_only: bool,
    /// What the page says that the files are for, such as "an email from ann@example.com".
    /// Default: empty, which says nothing.
    #[serde(default)]
    pub purpose: String,
    /// The permission under which the link was made, so that it can be
    /// [revoked](crate::Transfers::revoke) along with that. Opaque.
    #[serde(default)]
    pub consent: Option<String>,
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
            text_only: false,
            purpose: String::new(),
            consent: None,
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
    /// The digest of the ticket. `None` once the upload is complete.
    pub ticket: Option<Sha256>,
    /// The digest of the secret in the status address.
    pub status_secret: Sha256,
    /// When the ticket stops working.
    pub ticket_expires: DateTime<Utc>,
    /// When the upload id stops working.
    pub expires: DateTime<Utc>,
    /// The files that have arrived. Once the upload is complete, they change no more until it ends.
    pub files: Vec<StagedFile>,
    /// The transfers that are under way, oldest first.
    #[serde(default)]
    pub(crate) arrivals: Vec<Arrival>,
    /// The requests whose effect still holds, so that a repeat gets the same answer.
    #[serde(default)]
    pub(crate) receipts: Vec<Receipt>,
    /// The digest of the ticket of a complete upload, with which its page is still shown.
    pub(crate) spent_ticket: Option<Sha256>,
    /// When transfers must have ended. Set once one has moved `ticket_expires` on.
    pub(crate) cutoff: Option<DateTime<Utc>>,
    /// Files that have left `files`, and that staging has yet to remove.
    #[serde(default)]
    pub(crate) discards: Vec<StagedFile>,
    /// How many transfers have begun and may have staged a file that no list names.
    pub(crate) unsettled: u32,
    /// Why the latest transfer kept nothing.
    pub(crate) failure: Option<String>,
    /// Whether a call holds the [`Claim`](crate::Claim) on the files.
    #[serde(default)]
    pub(crate) is_claimed: bool,
    /// Where the files went, once they have been used.
    pub(crate) used: Option<String>,
    /// What those files were.
    #[serde(default)]
    pub(crate) used_files: Vec<FileInfo>,
    /// The port of the loopback listener that the link names.
    pub(crate) port: Option<u16>,
}

impl Grant {
    /// How long an upload id outlives its last file.
    pub(crate) const KEPT_FOR: TimeDelta = TimeDelta::hours(1);

    pub(crate) fn new(terms: Terms, ticket: &str, status_secret: &str, port: Option<u16>) -> Self {
        let ticket_expires = Utc::now() + TimeDelta::minutes(terms.minutes.into());
        Self {
            id: Handle::random(HandleKind::Upload),
            version: 0,
            terms,
            ticket: Some(Sha256::of(ticket)),
            status_secret: Sha256::of(status_secret),
            ticket_expires,
            expires: ticket_expires + Self::KEPT_FOR,
            files: Vec::new(),
            arrivals: Vec::new(),
            receipts: Vec::new(),
            spent_ticket: None,
            cutoff: None,
            discards: Vec::new(),
            unsettled: 0,
            failure: None,
            is_claimed: false,
            used: None,
            used_files: Vec::new(),
            port,
        }
    }

    /// How far the upload has come.
    pub fn progress(&self) -> Progress {
        let now = Utc::now();
        if self.expires <= now {
            Progress::Expired
        } else if self.arriving().next().is_some() {
            Progress::Arriving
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

    /// The digest of the link's ticket, spent or not, by which a store finds the grant.
    pub fn ticket_digest(&self) -> Option<Sha256> {
        self.ticket.or(self.spent_ticket)
    }

    /// Whether the list of files can still change.
    pub(crate) fn is_open(&self) -> bool {
        matches!(self.progress(), Progress::Waiting | Progress::Arriving)
    }

    /// Whether `digest` is that of a ticket which changes or shows the files now.
    pub(crate) fn shows_files(&self, digest: &Sha256) -> bool {
        self.ticket_digest() == Some(*digest) && self.progress() != Progress::Expired
    }

    /// Whether `digest` is that of a status secret which works now.
    pub(crate) fn shows_status(&self, digest: &Sha256) -> bool {
        self.status_secret == *digest && Utc::now() < self.expires
    }

    /// The transfers whose process is alive.
    pub(crate) fn arriving(&self) -> impl Iterator<Item = &Arrival> {
        self.arrivals.iter().filter(|arrival| arrival.is_alive())
    }

    pub(crate) fn infos(&self) -> impl Iterator<Item = &FileInfo> {
        self.files.iter().map(|file| &file.info)
    }

    /// The files that its page shows, which stay there once they have been used.
    pub(crate) fn listed(&self) -> Vec<&FileInfo> {
        self.infos().chain(&self.used_files).collect()
    }

    /// Stands for the names, types, sizes and digests of those files, in their order.
    pub(crate) fn list_digest(&self) -> Sha256 {
        Sha256::of(serde_json::json!(self.listed()).to_string())
    }
}

/// How far an upload has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Progress {
    /// Nothing has arrived yet.
    Waiting,
    /// A file is on its way, or those that have arrived are not yet confirmed.
    Arriving,
    /// Its list of files has been confirmed.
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
    /// The permission under which the link was made, as in [`Terms::consent`]. Opaque.
    pub consent: Option<String>,
}
