//! `move_emails`, `mark_emails` and `delete_emails`.

use std::collections::BTreeMap;

use postroom_mail::{Change, Error as MailError, Folder, Locator, Role};
use postroom_read::tokens;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::given;
use super::batch::Batch;
use super::{Call, Effect, Reply, Tool, lines};
use crate::Refusal;

/// Moves up to 500 messages, and gives their new ids.
#[derive(Deserialize, JsonSchema)]
pub(super) struct MoveEmails {
    ids: Vec<String>,
    /// A name, or inbox, archive or junk
    folder: String,
}

impl Tool for MoveEmails {
    const NAME: &str = "move_emails";
    const EFFECT: Effect = Effect::Changes;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let batch = Batch::of(&call.connector, &self.ids, MOST_IDS).await?;
        let is_recorded =
            call.connector.hosting.is_some() && discards(&batch, &self.folder).await?;
        let moving = relocate(call, batch, &self.folder);
        if is_recorded {
            return call.connector.on_record(Self::NAME, moving, |reply| reply.text.clone()).await;
        }
        moving.await
    }
}

/// Moves up to 500 messages to Trash. Nothing is erased.
#[derive(Deserialize, JsonSchema)]
pub(super) struct DeleteEmails {
    ids: Vec<String>,
}

impl Tool for DeleteEmails {
    const NAME: &str = "delete_emails";
    const EFFECT: Effect = Effect::Removes;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        relocate(call, Batch::of(&call.connector, &self.ids, MOST_IDS).await?, "trash").await
    }
}

/// Sets or clears marks on up to 500 messages.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct MarkEmails {
    ids: Vec<String>,
    read: Option<bool>,
    flagged: Option<bool>,
    add_label: Option<String>,
    remove_label: Option<String>,
}

impl Tool for MarkEmails {
    const NAME: &str = "mark_emails";
    const EFFECT: Effect = Effect::Changes;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let label = |typed| given(typed).map(str::to_owned);
        let (add_label, remove_label) = (label(&self.add_label), label(&self.remove_label));
        if self.read.or(self.flagged).is_none() && add_label.is_none() && remove_label.is_none() {
            return Err(Refusal::new(
                "give at least one of `read`, `flagged`, `addLabel` and `removeLabel`.",
            ));
        }
        let change = &Change {
            seen: self.read,
            flagged: self.flagged,
            answered: None,
            add_label,
            remove_label,
        };

        let mut batch = Batch::of(&call.connector, &self.ids, MOST_IDS).await?;
        let marked = batch
            .run(|account, at| async move { account.store.mark(&at, change).await })
            .await
            .len();
        let failures = batch.report(marked)?;
        Ok(format!("Marked {marked} of {}.\n{failures}", marked + batch.failures.len()).into())
    }
}

/// Whether the folder `typed` is Trash or Junk, which providers empty, or lies inside one.
async fn discards(batch: &Batch, typed: &str) -> Result<bool, Refusal> {
    let is_emptied = |role| matches!(role, Some(Role::Trash | Role::Junk));
    if is_emptied(Role::named(typed.trim())) {
        return Ok(true);
    }
    let stores: BTreeMap<_, _> =
        batch.named.iter().map(|named| (&named.account.key, &named.account.store)).collect();
    for store in stores.into_values() {
        let name = match store.folder(typed).await {
            // The move itself reports that.
            Err(MailError::NoFolder(_) | MailError::NoFolderFor(_)) => continue,
            name => name?,
        };
        let holds_it = |folder: &Folder| {
            let below = name.strip_prefix(&folder.name);
            below.is_some_and(|below| below.is_empty() || below.chars().next() == folder.separator)
        };
        if store.folders().await?.iter().any(|folder| is_emptied(folder.role) && holds_it(folder)) {
            return Ok(true);
        }
    }
    Ok(false)
}

async fn relocate(call: &Call, mut batch: Batch, folder: &str) -> Result<Reply, Refusal> {
    let moved = batch
        .run(|account, at| async move {
            let folder = account.store.destination(folder).await?;
            let moved = account.store.relocate(&at, &folder).await?.into_iter();
            Ok(moved.map(|new| Ok((folder.clone(), new?))).collect())
        })
        .await;
    let failures = batch.report(moved.len())?;

    let destination = moved.first().map_or(folder, |(_, (folder, _))| folder);
    let stayed = moved.iter().filter(|(old, (_, new))| new.as_ref() == Some(&old.at)).count();
    let mut text = format!(
        "Moved {} of {} to {destination}.",
        moved.len() - stayed,
        moved.len() + batch.failures.len()
    );
    if batch.failures.iter().any(|(_, refusal)| refusal.is_outcome()) {
        text += " Others may have moved too.";
    }
    if stayed > 0 {
        text += &format!(" There already: {stayed}.");
    }
    let moves: Vec<(_, Option<Locator>)> =
        moved.into_iter().map(|(old, (_, new))| (old, new)).collect();
    // The mail has moved, so a failure from here on must not read as a refusal.
    let new_ids = match call.connector.follow_moves(&moves).await {
        Ok(ids) => ids
            .iter()
            .map(|id| id.as_ref().map_or("unknown", |id| id.as_str()))
            .collect::<Vec<_>>()
            .join(" "),
        Err(refusal) => format!("unknown ({refusal})"),
    };
    let (new_ids, left) =
        tokens::cut(&new_ids, lines::ROOM.saturating_sub(tokens::estimate(&failures)));
    let rest = if left.is_empty() { "" } else { "… and more, which search_emails gives" };
    Ok(format!("{text}\n{failures}New ids, in the order given: {new_ids}{rest}").into())
}

const MOST_IDS: usize = 500;
