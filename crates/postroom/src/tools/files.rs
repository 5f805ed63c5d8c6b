//! The routes by which files come and go without passing through the model.

use std::path::PathBuf;
use std::time::Duration;

use postroom_files::{Handle, HandleKind, PathError, VerifiedFile, counted};
use postroom_read::tokens::Gauge;
use postroom_read::{fence, one_line};
use schemars::JsonSchema;
use serde::Deserialize;

use super::batch::split;
use super::chat_files::{self, ChatFile};
use super::{Call, Effect, Reply, Tool};
use crate::Refusal;
use crate::connector::{Connector, LARGEST_DOWNLOAD, Offer, Referenced};
use crate::hosted::files_extension::Download;
use crate::refusal::advice;

/// Gets files from the person's computer or your sandbox: gives an uploadId for attachments, a page and a curl command.
#[derive(Deserialize, JsonSchema)]
pub(super) struct CreateUploadLink {
    /// Default 15, at most 60
    minutes: Option<u32>,
    /// Files from this chat, where the app can pass them. The upload is then complete at once
    files: Option<Vec<ChatFile>>,
}

impl Tool for CreateUploadLink {
    const NAME: &str = "create_upload_link";
    const EFFECT: Effect = Effect::Changes;
    const TAKES_ACCOUNT: bool = true;

    fn fit(listing: &mut rmcp::model::Tool, connector: &Connector) {
        chat_files::fit(listing, connector);
    }

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let mut terms = call.connector.upload_terms(&call.account);
        terms.minutes = self.minutes.unwrap_or(terms.minutes);
        if let Some(files) = self.files.filter(|files| !files.is_empty()) {
            return chat_files::upload(call, &files, terms).await;
        }
        let link = call.connector.transfers.create_upload(terms).await?;
        let text = format!("{link}{}", without_curl(&call.connector));
        Ok(Reply { link: Some(Link::Upload(link.grant.id)), ..text.into() })
    }
}

/// Codex's sandbox lets `curl` connect nowhere, and Gemini CLI denies it. A path needs no network.
fn without_curl(connector: &Connector) -> &'static str {
    if connector.hosting.is_some() {
        ""
    } else if connector.resolver.folders.is_empty() {
        "\nWithout curl, path attaches a file once the person has put its folder in allow_dirs \
         (POSTROOM_ALLOW_DIRS)."
    } else {
        "\nWithout curl, path attaches a file from the folders in allow_dirs."
    }
}

/// Says how an upload stands.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct CheckUpload {
    upload_id: String,
    /// Wait for it, 50 at most
    wait_seconds: Option<u64>,
}

impl Tool for CheckUpload {
    const NAME: &str = "check_upload";
    const EFFECT: Effect = Effect::Changes;
    const CANCELLABLE: bool = true;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let connector = &call.connector;
        let grant =
            connector.upload(&Handle::parse_as(HandleKind::Upload, &self.upload_id)?).await?;
        let wait = Duration::from_secs(self.wait_seconds.unwrap_or(0).min(LONGEST_WAIT));
        let status = connector.transfers.check(connector.state.owner(), &grant.id, wait).await?;
        let files = Some(status.file_lines()).filter(|lines| !lines.is_empty());
        Ok(format!("{status}\n{}", files.as_deref().map(fence).unwrap_or_default()).into())
    }
}

/// Gives the person a private link to each file, for 15 minutes.
#[derive(Deserialize, JsonSchema)]
pub(super) struct CreateDownloadLink {
    /// fref_ references or msg_ ids
    refs: Vec<String>,
}

impl Tool for CreateDownloadLink {
    const NAME: &str = "create_download_link";
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        self.create(&call.connector, call.gauge()).await
    }
}

impl CreateDownloadLink {
    pub(super) async fn create(
        self,
        connector: &Connector,
        gauge: Gauge,
    ) -> Result<Reply, Refusal> {
        let (files, mut failures) = look_up(connector, &self.refs).await?;
        let (mut lines, mut downloads, mut last) = (String::new(), Vec::new(), None);
        let mut files = files.into_iter();
        while gauge.estimate(&lines) + gauge.estimate(&failures) < ROOM
            && let Some((_, file)) = files.next()
        {
            // The link gets a reference of its own, which cannot expire before it does.
            let offer = Offer::of(file);
            connector.record_offers(std::slice::from_ref(&offer)).await?;
            let link = connector.download_link(&offer).await?;
            lines += &format!("{link}\n");
            downloads.push(Download {
                file: offer.handle,
                url: link.url.clone(),
                expires: link.expires,
            });
            last = Some(link);
        }
        if let Some((handle, _)) = files.next() {
            failures += &format!("No more fit here. Call again from {handle} on.\n");
        }
        let Some(last) = last else { return Err(Refusal::new(failures.trim_end())) };
        // Each address ends with its file's name, which a stranger chose.
        let text = format!("{}\n{failures}{}", last.conditions(), fence(&lines));
        Ok(Reply { link: Some(Link::Download(last.expires)), downloads, ..text.into() })
    }
}

/// Saves files into a local folder, never overwriting.
#[derive(Deserialize, JsonSchema)]
pub(super) struct SaveAttachment {
    refs: Vec<String>,
    directory: Option<String>,
}

impl Tool for SaveAttachment {
    const NAME: &str = "save_attachment";
    const EFFECT: Effect = Effect::Changes;

    fn unavailable(connector: &Connector) -> Option<&'static str> {
        let why = advice(
            "no local folder is allowed (POSTROOM_ALLOW_DIRS). create_download_link gives the person the file.",
            "there is no local folder here. create_download_link gives the person the file.",
        );
        connector.resolver.folders.is_empty().then_some(why)
    }

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let connector = &call.connector;
        let (files, mut failures) = look_up(connector, &self.refs).await?;
        let (handles, files): (Vec<_>, Vec<_>) = files.into_iter().unzip();
        let mut lines = Vec::new();
        for (handle, file) in handles.iter().zip(Referenced::files(&files, LARGEST_DOWNLOAD).await)
        {
            match self.save(connector, file).await {
                Ok(path) => lines.push(path.display().to_string()),
                Err(refusal) => failures += &format!("Failed: {handle}: {refusal}\n"),
            }
        }
        if lines.is_empty() {
            return Err(Refusal::new(failures.trim_end()));
        }
        let (paths, gauge) = (lines.join("\n"), call.gauge());
        let (shown, left) = gauge.cut(&paths, ROOM.saturating_sub(gauge.estimate(&failures)));
        let more = if left.is_empty() { "" } else { "and more, in the same folder." };
        let count = counted(lines.len(), "file");
        Ok(format!("Saved {count}.\n{failures}{}{more}", fence(shown)).into())
    }
}

impl SaveAttachment {
    async fn save(
        &self,
        connector: &Connector,
        file: Result<VerifiedFile, Refusal>,
    ) -> Result<PathBuf, Refusal> {
        let allowed = &connector.resolver.folders;
        allowed.save(&file?, self.directory.as_deref()).await.map_err(|error| match error {
            PathError::Outside => {
                let folders: Vec<_> =
                    allowed.folders().iter().map(|it| it.to_string_lossy()).collect();
                Refusal::new(format!("{error}. `directory` must be in {}.", folders.join(" or ")))
            }
            error => error.into(),
        })
    }
}

/// A link in a result, which works only while this process lives.
#[derive(Debug)]
pub(crate) enum Link {
    Upload(Handle),
    /// Until this time.
    Download(chrono::DateTime<chrono::Utc>),
}

impl Link {
    /// Waits until nobody can need it any more.
    pub(crate) async fn outlive(&self, connector: &Connector) -> Result<(), Refusal> {
        match self {
            Self::Upload(id) => {
                drop(connector.transfers.check(connector.state.owner(), id, Duration::MAX).await?)
            }
            Self::Download(expires) => {
                tokio::time::sleep((*expires - chrono::Utc::now()).to_std().unwrap_or_default())
                    .await
            }
        }
        Ok(())
    }
}

/// The files that `refs` name, and a line for each that names none.
async fn look_up(
    connector: &Connector,
    refs: &[String],
) -> Result<(Vec<(Handle, Referenced)>, String), Refusal> {
    let (mut files, mut failures) = (Vec::new(), String::new());
    for typed in split(refs, "refs", MOST_REFS)? {
        let found = async {
            let handle = Handle::parse(typed)?;
            Ok::<_, Refusal>((handle.clone(), connector.referenced(&handle).await?))
        };
        match found.await {
            Ok(file) => files.push(file),
            Err(refusal) => failures += &format!("Failed: {}: {refusal}\n", one_line(typed, 40)),
        }
    }
    Ok((files, failures))
}

/// Leaves room for one more link with the longest name.
const ROOM: usize = super::lines::ROOM - 800;
const MOST_REFS: usize = 100;
/// Many hosts give up on a call after a minute.
const LONGEST_WAIT: u64 = 50;
