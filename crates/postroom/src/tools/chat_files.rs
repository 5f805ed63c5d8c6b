//! Files that a chat app passes along with a call, as ChatGPT does for `openai/fileParams`.

use std::sync::Arc;

use postroom_files::{MediaType, Terms, VerifiedFile};
use postroom_read::fence;
use rmcp::model::{MetaObject, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Reply};
use crate::{Connector, Refusal};

// ChatGPT wants exactly these four, and the first two required.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ChatFile {
    download_url: String,
    file_id: String,
    mime_type: Option<String>,
    file_name: Option<String>,
}

/// Only a hosted connector lists `files`.
pub(super) fn fit(listing: &mut Tool, connector: &Connector) {
    if connector.hosting.is_some() {
        let drop_zone = json!({ "resourceUri": crate::hosted::drop_zone::URI });
        let meta =
            [("openai/fileParams".to_owned(), json!(["files"])), ("ui".to_owned(), drop_zone)];
        listing.meta = Some(MetaObject(meta.into_iter().collect()));
    } else if let Some(Value::Object(properties)) =
        Arc::make_mut(&mut listing.input_schema).get_mut("properties")
    {
        properties.shift_remove("files");
    }
}

/// Makes a complete upload of all of `files`, or of none.
pub(super) async fn upload(
    call: &Call,
    files: &[ChatFile],
    terms: Terms,
) -> Result<Reply, Refusal> {
    if files.len() > terms.max_files {
        return Err(Refusal::new(format!("`files` takes {} at most.", terms.max_files)));
    }
    let (mut fetched, mut room) = (Vec::new(), terms.max_bytes);
    for (index, file) in files.iter().enumerate() {
        let refusal = |cause| {
            Refusal::new(format!(
                "`files[{index}]`: {cause}. Call this again without files, and give the person the page."
            ))
        };
        let file = file.fetch(call, room).await.map_err(refusal)?;
        room = room.saturating_sub(file.size());
        fetched.push(file);
    }
    let status = call.connector.transfers.deposit(terms, &fetched).await?;
    Ok(format!("{status}\n{}", fence(&status.file_lines())).into())
}

impl ChatFile {
    async fn fetch(&self, call: &Call, room: u64) -> anyhow::Result<VerifiedFile> {
        let Some(hosting) = &call.connector.hosting else {
            anyhow::bail!("only a hosted connector takes a chat's files")
        };
        let declared = self.mime_type.as_deref().and_then(MediaType::parse);
        let expected = declared.or_else(|| MediaType::from_name(self.file_name.as_deref()?));
        let file = hosting
            .fetcher
            .file(&self.download_url.parse()?, expected.as_ref(), room, hosting)
            .await?;
        // The address of a generated picture ends in `raw`, so its id makes a better name.
        let extension = file.name().rsplit_once('.').map(|(_, extension)| format!(".{extension}"));
        let name = self
            .file_name
            .clone()
            .unwrap_or_else(|| self.file_id.clone() + &extension.unwrap_or_default());
        Ok(file.with_name(&name))
    }
}
