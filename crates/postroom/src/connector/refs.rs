//! File references: short handles for files that are already on postroom's side.

use std::time::Duration;

use postroom_files::{FolderStaging, Handle, HandleKind, StagedFile, VerifiedFile};
use postroom_mail::mime::Part;
use postroom_mail::{Locator, Role, Summary};
use postroom_state::{FileRef, Lookup};
use serde::{Deserialize, Serialize};

use super::referenced::Outer;
use super::{Connector, Named, Referenced};
use crate::Refusal;

/// A new reference to a file. It works once it is recorded.
pub(crate) struct Offer {
    pub(crate) handle: Handle,
    pub(crate) file: Referenced,
}

impl Offer {
    /// One for each of these `parts` of a message, unless it only holds an upload.
    pub(crate) fn for_parts<'a>(
        message: &Named,
        summary: &Summary,
        parts: impl IntoIterator<Item = &'a Part>,
    ) -> Vec<Self> {
        if require_no_upload(summary).is_err() {
            return Vec::new();
        }
        let offer = |part: &Part| Self::of(Referenced::new(message.clone(), part.clone()));
        parts.into_iter().map(offer).collect()
    }

    pub(crate) fn of(file: Referenced) -> Self {
        Self { handle: Handle::random(HandleKind::File), file }
    }
}

/// An upload's file is reached only by its `upl_` id, since the person may not have confirmed it,
/// or may take it back.
pub(crate) fn require_no_upload(message: &Summary) -> Result<(), Refusal> {
    if message.flags.draft && message.headers.upload.is_some() {
        return Err(Refusal::new(
            "that draft only holds an upload for postroom. Pass its upl_ id as uploadId in attachments.",
        ));
    }
    Ok(())
}

/// What the state holds of an [`Outer`] file, beside the id of its message.
#[derive(Serialize, Deserialize)]
enum Recorded {
    Part(Box<Part>),
    Staged(StagedFile),
}

impl Connector {
    /// The gateway's private folder.
    pub(crate) fn staging(&self) -> Result<FolderStaging, Refusal> {
        FolderStaging::unswept(&self.staging_folder, MAX_STAGED_BYTES).map_err(|error| {
            Refusal::new(format!("{} cannot be used: {error}.", self.staging_folder.display()))
        })
    }

    /// Keeps a file that came through the gateway, under a new reference.
    pub(crate) async fn stage(&self, file: &VerifiedFile) -> Result<Handle, Refusal> {
        let staging = self.staging()?;
        let location =
            staging.put(file).await.map_err(|error| Refusal::new(format!("{error}.")))?;
        let outer = Outer::Staged(staging, StagedFile { info: file.info().clone(), location });
        let offer = Offer::of(Referenced { outer, inner: None });
        self.record_offers(std::slice::from_ref(&offer)).await?;
        Ok(offer.handle)
    }

    pub(crate) async fn record_offers(&self, offers: &[Offer]) -> Result<(), Refusal> {
        let record = |Offer { handle, file }: &Offer| {
            let (holder, outer) = match &file.outer {
                Outer::Part(message, part) => {
                    (message.id.to_string(), Recorded::Part(part.clone()))
                }
                Outer::Staged(_, staged) => (String::new(), Recorded::Staged(staged.clone())),
            };
            FileRef { handle: handle.to_string(), holder, detail: (outer, file.inner.clone()) }
        };
        Ok(self
            .state
            .add_file_refs(&offers.iter().map(record).collect::<Vec<_>>(), LIFETIME)
            .await?)
    }

    /// The file that a `fref_` names, or the whole message that a `msg_` does.
    pub(crate) async fn referenced(&self, handle: &Handle) -> Result<Referenced, Refusal> {
        if handle.kind() == HandleKind::Message {
            let message = self.message(handle.as_str()).await?;
            let summary = message.account.store.summary(&message.at).await?;
            require_no_upload(&summary)?;
            let part = Part::whole_message(&summary.headers.subject, summary.size);
            return Ok(Referenced::new(message, part));
        }
        let handle = Handle::parse_as(HandleKind::File, handle.as_str())?;
        let fault = match self.state.file_ref(handle.as_str()).await? {
            Lookup::Live(FileRef { detail: (Recorded::Staged(staged), inner), .. }) => {
                return Ok(Referenced { outer: Outer::Staged(self.staging()?, staged), inner });
            }
            Lookup::Live(FileRef { holder, detail: (Recorded::Part(part), inner), .. }) => {
                match self.message(&holder).await {
                    Ok(message) => {
                        return Ok(Referenced { outer: Outer::Part(message, part), inner });
                    }
                    Err(_) => "belongs to another mailbox",
                }
            }
            Lookup::Expired => "has expired, as each does after an hour",
            Lookup::Unknown => "is unknown here: it is old, or from another mailbox",
        };
        Err(Refusal::new(format!(
            "{handle} {fault}. read_email on its message, or the tool that gave it, gives a fresh one."
        )))
    }

    /// Lets references follow messages that have moved, and gives the messages' new ids.
    pub(crate) async fn follow_moves(
        &self,
        moves: &[(Named, Option<Locator>)],
    ) -> Result<Vec<Option<Handle>>, Refusal> {
        let (mut ids, mut holders) = (Vec::new(), Vec::new());
        for (old, new) in moves {
            let new = match new {
                Some(new) => Some(self.name(&old.account, new).await?.id),
                None => None,
            };
            holders.extend(new.as_ref().map(|new| (old.id.to_string(), new.to_string())));
            ids.push(new);
        }
        self.state.move_file_refs(&holders).await?;
        Ok(ids)
    }

    /// Moves one message to the folder that has `role`, with its references.
    pub(crate) async fn move_to(&self, message: &Named, role: Role) -> Result<(), Refusal> {
        let store = &message.account.store;
        for new in store
            .relocate(std::slice::from_ref(&message.at), &store.folder_for(role).await?)
            .await?
        {
            // It has moved, even if its references cannot follow.
            self.follow_moves(&[(message.clone(), new?)]).await.ok();
        }
        Ok(())
    }
}

const MAX_STAGED_BYTES: u64 = 1 << 30;
const LIFETIME: Duration = Duration::from_secs(60 * 60);
