//! `list_folders` and `manage_folder`.

use postroom_read::{one_line, tokens};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Effect, Reply, Tool, lines};
use crate::Refusal;

/// Lists the folders, with their roles and counts.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ListFolders {}

impl Tool for ListFolders {
    const NAME: &str = "list_folders";
    const EFFECT: Effect = Effect::Reads;
    const TAKES_ACCOUNT: bool = true;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let folders = call.account.store.overview().await?;
        let listing: String = folders
            .iter()
            .map(|(folder, counts)| {
                let role = folder.role.map(|role| format!(" ({role})").to_lowercase());
                let counts = counts.map(|counts| match counts.unread {
                    0 => format!(": {}", counts.total),
                    unread => format!(": {}, {unread} unread", counts.total),
                });
                let name = one_line(&folder.name, 300);
                format!("- {name}{}{}\n", role.unwrap_or_default(), counts.unwrap_or_default())
            })
            .collect();

        let (shown, left) = tokens::cut(&listing, lines::ROOM);
        let mut text = format!(
            "{} folders in {}, with their messages:\n{shown}",
            folders.len(),
            call.account.email()
        );
        if !left.is_empty() {
            text += &format!(
                "{} more are not shown. search_emails with folder \"*\" covers them.",
                left.lines().count()
            );
        }
        Ok(text.into())
    }
}

/// Creates, renames or deletes a folder. Only an empty one is deleted.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ManageFolder {
    action: Action,
    /// Levels as Work/2026
    name: String,
    new_name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    Create,
    Rename,
    Delete,
}

impl Tool for ManageFolder {
    const NAME: &str = "manage_folder";
    const EFFECT: Effect = Effect::Removes;
    const TAKES_ACCOUNT: bool = true;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let store = &call.account.store;
        let text = match (self.action, self.new_name) {
            (Action::Create, _) => format!("Created {}.", store.create_folder(&self.name).await?),
            (Action::Delete, _) => format!("Deleted {}.", store.delete_folder(&self.name).await?),
            (Action::Rename, None) => return Err(Refusal::new("`newName` is required to rename.")),
            (Action::Rename, Some(new_name)) => {
                let (old, new) = store.rename_folder(&self.name, &new_name).await?;
                format!(
                    "Renamed {old} to {new}. Its messages have new ids, which search_emails gives."
                )
            }
        };
        Ok(text.into())
    }
}
