//! A host's files: asking for their bytes, and checking what came.
//!
//! Each file that is not inline gets an ordinary grant of its own, since a host may send all at
//! once and the first would complete it. The model hears of them only once every file has been checked.

use std::collections::BTreeSet;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use postroom_files::{
    FileInfo, Handle, HumanSize, MediaType, Progress, Sha256, Spool, Terms, UploadStatus,
    VerifiedFile, harmless_name,
};
use postroom_read::{fence, one_line};
use postroom_state::Memo;
use rmcp::ErrorData;
use rmcp::model::JsonObject;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Digest, timestamp};
use crate::hosted::sealing::random_hex;
use crate::{Connector, Refusal};

/// The files of one call, as far as they can be checked without the awaited bytes.
pub(super) struct Files<'a> {
    connector: &'a Connector,
    terms: Terms,
    /// The digest of the arguments, which a retry must repeat.
    call: Sha256,
    inline: Vec<VerifiedFile>,
    /// Each with its place among the arguments.
    awaited: Vec<(usize, FileInput)>,
}

impl<'a> Files<'a> {
    pub(super) async fn of(connector: &'a Connector, arguments: JsonObject) -> Result<Self, Fault> {
        let arguments: Arguments = serde_json::from_value(arguments.into())
            .map_err(|error| Refusal::new(format!("{}.", one_line(&error.to_string(), 200))))?;
        let mut terms = connector.upload_terms(&*connector.account(arguments.account.as_deref())?);
        terms.minutes = arguments.minutes.unwrap_or(terms.minutes);
        arguments.check(&terms)?;

        let call = Sha256::of(json!(arguments).to_string());
        let (mut inline, mut awaited) = (Vec::new(), Vec::new());
        for (index, file) in arguments.files.into_iter().enumerate() {
            if file.data.is_some() || file.size == 0 {
                inline.push(file.decode().await.map_err(|cause| refusal(index, &cause))?);
            } else {
                awaited.push((index, file));
            }
        }
        Ok(Self { connector, terms, call, inline, awaited })
    }

    pub(super) fn are_awaited(&self) -> bool {
        !self.awaited.is_empty()
    }

    /// A target for each awaited file, and the `requestState` that names them.
    pub(super) async fn ask(&self) -> Result<(Vec<Value>, String), Refusal> {
        let (mut targets, mut uploads) = (Vec::new(), Vec::new());
        for (_, file) in &self.awaited {
            let terms = Terms { max_bytes: file.size, max_files: 1, ..self.terms.clone() };
            let link = self.connector.transfers.create_upload(terms).await?;
            let name = file.name.as_deref().map(harmless_name).unwrap_or_default();
            let media_type = MediaType::parse(&file.mime_type);
            let media_type =
                media_type.as_ref().map_or("application/octet-stream", MediaType::as_str);
            targets.push(json!({
                "fileId": file.id,
                "url": format!("{}{}", link.put_url, utf8_percent_encode(&name, NON_ALPHANUMERIC)),
                "headers": { "X-Upload-Ticket": link.ticket, "Content-Type": media_type },
                "credentials": "omit",
                "expiresAt": timestamp(link.grant.ticket_expires),
            }));
            uploads.push(link.grant.id);
        }
        let state = random_hex::<16>();
        self.connector.state.remember(&[&state], &Asked { call: self.call, uploads }).await?;
        Ok((targets, state))
    }

    /// The text that gives the model its upload ids. It is safe to repeat.
    pub(super) async fn finish(self, state: Option<&str>) -> Result<String, Fault> {
        let mut uploads = match state {
            Some(state) => self.confirm(state).await?,
            None => Vec::new(),
        };
        if !self.inline.is_empty() {
            let deposited = self.connector.transfers.deposit(self.terms, &self.inline).await;
            uploads.push(deposited.map_err(Refusal::from)?);
        }
        let described =
            |upload: &UploadStatus| format!("{upload}\n{}", fence(&upload.file_lines()));
        Ok(uploads.iter().map(described).collect::<Vec<_>>().join("\n"))
    }

    /// The uploads that `state` names, if each holds its file. Otherwise none is kept.
    async fn confirm(&self, state: &str) -> Result<Vec<UploadStatus>, Fault> {
        let (transfers, owner) = (&self.connector.transfers, &self.terms.owner);
        let asked = self.connector.state.recall::<Asked>(state).await.map_err(Refusal::from)?;
        let asked = asked.filter(|asked| asked.call == self.call);
        let asked =
            asked.ok_or_else(|| invalid("requestState is expired, or not from this call"))?;

        let mut confirmed = Vec::new();
        for ((index, file), id) in self.awaited.iter().zip(&asked.uploads) {
            let upload = transfers.check(owner, id, Duration::ZERO).await.map_err(Refusal::from)?;
            let checked = match (upload.grant.progress(), upload.grant.files.as_slice()) {
                (Progress::Complete, [arrived]) => file.check(&arrived.info),
                _ => Err("its bytes have not arrived".to_owned()),
            };
            if let Err(cause) = checked {
                for id in &asked.uploads {
                    transfers.revoke(owner, id).await.map_err(Refusal::from)?;
                }
                return Err(refusal(*index, &cause).into());
            }
            confirmed.push(upload);
        }
        Ok(confirmed)
    }
}

/// The schema of one item of `files`.
pub(super) fn file_schema(max_size: u64) -> Value {
    let text = json!({ "type": "string" });
    json!({
        "type": "object",
        "x-mcp-file": { "maxSize": max_size },
        "properties": {
            "id": text,
            "name": text,
            "mimeType": text,
            "size": { "type": "integer", "minimum": 0 },
            "digest": {
                "type": "object",
                "properties": { "algorithm": { "const": "sha-256" }, "value": text },
                "required": ["algorithm", "value"],
            },
            "data": text,
        },
        "required": ["id", "mimeType", "size"],
    })
}

/// The draft tells a host's mistakes, which are protocol errors, from what the model should hear.
pub(super) enum Fault {
    Protocol(ErrorData),
    Refused(Refusal),
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    files: Vec<FileInput>,
    minutes: Option<u32>,
    account: Option<String>,
}

impl Arguments {
    fn check(&self, terms: &Terms) -> Result<(), Fault> {
        let total = |files: &mut dyn Iterator<Item = &FileInput>| {
            files.map(|file| file.size).fold(0, u64::saturating_add)
        };
        let size = total(&mut self.files.iter());
        let ids: BTreeSet<_> = self.files.iter().map(|file| &file.id).collect();
        let cause = if ids.len() < self.files.len() {
            return Err(invalid("two files have the same id"));
        } else if self.files.len() > terms.max_files {
            format!("`files` takes {} at most.", terms.max_files)
        } else if size > terms.max_bytes {
            let (size, cap) = (HumanSize(size), HumanSize(terms.max_bytes));
            format!("the files have {size}, and the limit is {cap}. Pass fewer or smaller ones.")
        } else if total(&mut self.files.iter().filter(|file| file.data.is_some()))
            > MAX_INLINE_BYTES
        {
            format!(
                "inline data may have {} in all. Leave `data` out.",
                HumanSize(MAX_INLINE_BYTES)
            )
        } else {
            return Ok(());
        };
        Err(Refusal::new(cause).into())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileInput {
    id: String,
    name: Option<String>,
    mime_type: String,
    size: u64,
    digest: Option<Digest>,
    data: Option<String>,
}

impl FileInput {
    async fn decode(&self) -> Result<VerifiedFile, String> {
        let bytes = base64_simd::STANDARD.decode_to_vec(self.data.as_deref().unwrap_or_default());
        let bytes = bytes.map_err(|_| "its data is not base64")?;
        let name = self.name.as_deref().unwrap_or_default();
        let file = Spool::from_bytes(&bytes, name, Some(&self.mime_type)).await;
        let file = file.map_err(|error| error.to_string())?;
        self.check(file.info()).map(|()| file)
    }

    fn check(&self, arrived: &FileInfo) -> Result<(), String> {
        if arrived.size != self.size {
            return Err(format!("{} bytes arrived, and its size is {}", arrived.size, self.size));
        }
        if self.digest.as_ref().is_some_and(|digest| *digest != Digest::of(arrived.sha256)) {
            return Err("what arrived has another SHA-256 digest".to_owned());
        }
        Ok(())
    }
}

/// What a `requestState` stands for. It is filed in its user's own state.
#[derive(Serialize, Deserialize)]
struct Asked {
    call: Sha256,
    uploads: Vec<Handle>,
}

impl Memo for Asked {
    const KIND: &'static str = "upload request";
    /// It outlasts the longest ticket, and a transfer that began just in time.
    const LIFETIME: Duration = Duration::from_secs(75 * 60);
}

fn refusal(index: usize, cause: &str) -> Refusal {
    Refusal::new(format!(
        "`files[{index}]`: {cause}, so no file was kept. Call this again, or without files for a page."
    ))
}

fn invalid(cause: &'static str) -> Fault {
    Fault::Protocol(ErrorData::invalid_params(cause, None))
}

pub(super) const MAX_INLINE_BYTES: u64 = 1 << 20;
