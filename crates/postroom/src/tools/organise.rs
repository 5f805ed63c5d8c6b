//! `move_emails`, `mark_emails` and `delete_emails`.

use postroom_mail::{Change, Locator};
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
        relocate(call, &self.ids, &self.folder).await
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
        relocate(call, &self.ids, "trash").await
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

async fn relocate(call: &Call, ids: &[String], folder: &str) -> Result<Reply, Refusal> {
    let mut batch = Batch::of(&call.connector, ids, MOST_IDS).await?;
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
