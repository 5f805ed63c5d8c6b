//! Uploads wait in the person's own Drafts folder, and downloads come from their mailbox.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures_util::future::try_join_all;
use postroom_files::{
    DownloadLink, DownloadRecord, Downloads, Grant, Handle, HookError, MediaType, StagedFile,
    Staging, Terms, TransferError, VerifiedFile,
};
use postroom_mail::compose::{Attachment, Letter, Text};
use postroom_mail::{Download, Error as MailError, Field, Locator, Role, Term};

use super::{Account, Connector, Offer};
use crate::Refusal;
use crate::settings::Access;

impl Connector {
    /// The terms of an upload that waits in `account`.
    pub(crate) fn upload_terms(&self, account: &Account) -> Terms {
        Terms {
            max_bytes: self.policy.max_bytes,
            purpose: format!("an email from {}", account.email()),
            consent: self.consent().map(str::to_owned),
            ..Terms::new(self.state.owner(), scope(account))
        }
    }

    /// A link to the file of `offer`, which must have been recorded.
    pub(crate) async fn download_link(&self, offer: &Offer) -> Result<DownloadLink, Refusal> {
        let (owner, location, name) =
            (self.state.owner(), offer.handle.as_str(), offer.file.name());
        Ok(self.transfers.create_download_under(self.consent(), owner, location, &name).await?)
    }

    /// One of this user's uploads for mail.
    pub(crate) async fn upload(&self, id: &Handle) -> Result<Grant, Refusal> {
        let grant = self.transfers.grant(self.state.owner(), id).await?;
        self.holder_of(&grant)
            .map_err(|fault| Refusal::new(format!("{fault}. Use create_upload_link.")))?;
        Ok(grant)
    }

    /// The same, if it is complete and unused. Its list of files then changes no more.
    pub(crate) async fn complete_upload(&self, id: &Handle) -> Result<Grant, Refusal> {
        Ok(self.transfers.require_usable(self.upload(id).await?).await?)
    }

    /// The files of a complete upload, which stays usable.
    pub(crate) async fn uploaded_files(&self, id: &Handle) -> Result<Vec<VerifiedFile>, Refusal> {
        let terms = self.complete_upload(id).await?.terms;
        Ok(self.transfers.files(&terms.owner, &terms.scope, id).await?)
    }

    /// Removes the waiting drafts of uploads that have been sent. A sweep takes any that stay.
    pub(crate) async fn spend_uploads(&self, uploads: &[Handle], sent_copy: Option<&str>) {
        let copy =
            sent_copy.map_or("its copy in Sent".to_owned(), |id| format!("its Sent copy, {id},"));
        let whereabouts =
            format!("Its files went with a message. read_email on {copy} gives their references.");
        for id in uploads {
            if let Err(error) = self.transfers.mark_used(self.state.owner(), id, &whereabouts).await
            {
                tracing::warn!(%error, upload = %id, "a sent upload stays until it expires");
            }
        }
    }

    /// Ends the links that were made under this connector's consent, and removes their waiting
    /// drafts. Returns the number of uploads whose drafts the mailbox would not give up.
    pub(crate) async fn end_links(&self) -> Result<usize, TransferError> {
        let (owner, own) = (self.state.owner(), self.consent());
        // A user's link that names no consent may be this one's. The operator's may be from stdio.
        let is_ours = |consent: Option<&str>| match consent {
            Some(_) => consent == own,
            None => !owner.is_empty(),
        };
        self.state.end_downloads(|link| is_ours(link.consent.as_deref())).await?;
        let grants = self.state.grants().await?;
        let grants = grants.iter().filter(|grant| is_ours(grant.terms.consent.as_deref()));
        // All at once, so that no link works on while a slow mailbox removes another's drafts.
        let ended = try_join_all(grants.map(|grant| self.transfers.revoke(owner, &grant.id)));
        Ok(ended.await?.into_iter().filter(|is_clean| !is_clean).count())
    }

    /// Refuses text that would hand a working link to someone else.
    pub(crate) async fn refuse_credentials(&self, text: &str) -> Result<(), Refusal> {
        if self.transfers.holds_live_credential(text).await? {
            return Err(Refusal::new(
                "it holds a live upload or download link, which is for the person alone. Leave the link \
                 out, and attach the file itself.",
            ));
        }
        Ok(())
    }

    /// Clears away what has expired, once a minute at most. What fails waits for the next time.
    pub(crate) async fn sweep(&self) {
        let Ok(mut last) = self.last_sweep.try_lock() else { return };
        if last.is_some_and(|last| last.elapsed() < SWEEP_EVERY) {
            return;
        }
        *last = Some(Instant::now());
        self.last_download.try_lock().map(|mut file| file.take()).ok();
        // A hosted service sweeps its state once for all users.
        if self.hosting.is_none() {
            self.state.sweep().await.ok();
        }
        for account in self.accounts.iter().filter(|_| self.policy.access > Access::Read) {
            self.transfers.sweep(self.state.owner(), &scope(account)).await.ok();
        }
    }

    fn consent(&self) -> Option<&str> {
        let consent = &self.hosting.as_ref()?.consent;
        (!consent.is_empty()).then_some(consent)
    }

    fn holder_of(&self, grant: &Grant) -> Result<Arc<Account>, HookError> {
        let account = self.accounts.iter().find(|account| scope(account) == grant.terms.scope);
        account.cloned().ok_or_else(|| {
            HookError::Failed("this upload belongs to another mailbox or tool".into())
        })
    }
}

/// The hooks by which links reach a connector's mailboxes.
pub(crate) struct MailFiles(pub(crate) Weak<Connector>);

impl MailFiles {
    fn connector(&self) -> Result<Arc<Connector>, HookError> {
        self.0.upgrade().ok_or_else(|| HookError::Failed("postroom is stopping".into()))
    }

    /// The draft that holds an uploaded file.
    fn waiting(
        &self,
        grant: &Grant,
        file: &StagedFile,
    ) -> Result<(Arc<Account>, Locator), HookError> {
        let at = serde_json::from_str(&file.location)
            .map_err(|error| HookError::Gone(error.to_string()))?;
        Ok((self.connector()?.holder_of(grant)?, at))
    }
}

#[async_trait]
impl Staging for MailFiles {
    async fn stage(&self, grant: &Grant, file: &VerifiedFile) -> Result<String, HookError> {
        let account = self.connector()?.holder_of(grant)?;
        let mut letter = Letter::new(account.settings.address.clone());
        letter.upload = Some(grant.id.to_string());
        letter.subject = format!("{SUBJECT}: {}", file.name());
        letter.text = Text { plain: EXPLANATION.into(), html: String::new() };
        // As plain bytes, no server will look inside it or change its line ends.
        let file = file.clone().with_media_type(MediaType::from(String::new()));
        letter.attachments.push(Attachment { file, content_id: None });

        let at = account.store.file_draft(&letter.seal()?).await.map_err(hook_error)?;
        let at = at.ok_or_else(|| {
            HookError::Failed("the mailbox did not say where it keeps the file".into())
        })?;
        serde_json::to_string(&at).map_err(|error| HookError::Failed(error.to_string()))
    }

    async fn open(&self, grant: &Grant, file: &StagedFile) -> Result<VerifiedFile, HookError> {
        let (account, at) = self.waiting(grant, file)?;
        let part = account.store.summary(&at).await.map_err(hook_error)?.layout.files.pop();
        let part = part.ok_or(MailError::Gone).map_err(hook_error)?;
        account.store.download_one(Download { at, part }, file.info.size).await.map_err(hook_error)
    }

    async fn discard(&self, grant: &Grant, file: &StagedFile) -> Result<(), HookError> {
        let (account, at) = self.waiting(grant, file)?;
        let erased = match account.store.summary(&at).await {
            Ok(draft) => account.store.erase_upload(grant.id.as_str(), &[draft]).await,
            Err(MailError::Gone | MailError::Stale) => Ok(()),
            Err(error) => Err(error),
        };
        erased.map_err(hook_error)
    }

    async fn discard_strays(&self, grant: &Grant) -> Result<(), HookError> {
        let account = self.connector()?.holder_of(grant)?;
        let subject = Term::new(Field::Subject, SUBJECT);
        let drafts = account.store.latest_with(Role::Drafts, subject, MOST_WAITING).await;
        let drafts = drafts.map_err(hook_error)?;
        account.store.erase_upload(grant.id.as_str(), &drafts).await.map_err(hook_error)
    }
}

#[async_trait]
impl Downloads for MailFiles {
    async fn open(&self, link: &DownloadRecord) -> Result<VerifiedFile, HookError> {
        let connector = self.connector()?;
        let opened = async {
            // A player or a download manager asks for one file in many ranges.
            let mut last = connector.last_download.lock().await;
            if let Some((_, file)) =
                last.as_ref().filter(|(location, _)| *location == link.location)
            {
                return Ok::<_, Refusal>(file.clone());
            }
            let file = connector.referenced(&Handle::parse(&link.location)?).await?;
            Ok(last.insert((link.location.clone(), file.file(LARGEST_DOWNLOAD).await?)).1.clone())
        };
        let opened =
            connector.on_record("download", opened, |file| format!("Downloaded {}.", file.info()));
        opened.await.map_err(|refusal| match refusal.mail_error() {
            Some(MailError::Gone | MailError::Stale) => {
                HookError::Gone("the email that held it has been moved or deleted".into())
            }
            Some(error) => hook_error(error.clone()),
            None => HookError::Failed("the file could not be opened".into()),
        })
    }
}

/// The line feed ends the key, so that one account's scope is no prefix of another's.
fn scope(account: &Account) -> String {
    format!("mail {}\n", account.key)
}

/// Whoever holds the link reads this, so it has none of the server's own words, nor its name.
fn hook_error(error: MailError) -> HookError {
    let cause = match error {
        MailError::Interrupted(cause) => return hook_error(*cause),
        MailError::Full(_) => {
            return HookError::Full(
                "the mailbox is full. Delete some mail and empty the Trash, then try again".into(),
            );
        }
        MailError::Gone | MailError::Stale => {
            return HookError::Gone(
                "the draft that held it has left Drafts. Upload it again".into(),
            );
        }
        MailError::OverServerLimit { .. } | MailError::TooLarge { .. } => {
            return HookError::Refused("the file is too large for this mailbox".into());
        }
        MailError::NoFolderFor(_) => "the mailbox has no Drafts folder for the file to wait in",
        MailError::Login { .. } | MailError::LoginDisabled { .. } | MailError::Secret(_) => {
            "the mail server refused the sign-in, so the mailbox must be connected again"
        }
        MailError::Certificate { .. } => "the mail server cannot prove who it is",
        MailError::Unreachable { .. }
        | MailError::Tls { .. }
        | MailError::Silent { .. }
        | MailError::Lost { .. }
        | MailError::Unavailable { .. } => "the mail server cannot be reached",
        MailError::Disk(_) => "there is no room for the file on the disk, or the disk has failed",
        _ => "the mail server refused the file",
    };
    HookError::Failed(cause.into())
}

const SUBJECT: &str = "postroom upload";
const MOST_WAITING: usize = 400;
const EXPLANATION: &str = "postroom keeps this uploaded file here until your assistant attaches it to a \
    message. It removes this draft once that is sent, or an hour after the upload. There is nothing to do.";
const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// The cap on files is for what leaves or arrives. What is already in the mailbox can be had.
pub(crate) const LARGEST_DOWNLOAD: u64 = 1 << 30;
