//! Keeps the files that were found in a result, and words what stands for them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use postroom_files::{FileInfo, Handle, MediaType, Sha256, Spool, SpoolError, VerifiedFile};

use super::finding::{Found, Kind, Label};
use crate::escapes::unescape;
use crate::incoming::{Incoming, is_base64};
use crate::placeholder::{Layout, Placeholder, USES};
use crate::splice::Splice;
use crate::{Host, rpc};

pub(super) struct Keeper<'a> {
    host: &'a dyn Host,
    response: &'a Incoming,
    /// By the digest of their base64, since a result may hold a file twice.
    files: BTreeMap<Sha256, (FileInfo, Kept)>,
    /// By the digest of their text.
    layouts: BTreeMap<Sha256, Kept>,
    /// Why a file could not be kept. The rest are then not tried.
    failure: Option<String>,
}

/// A reference, or why there is none.
type Kept = Result<Handle, String>;

impl<'a> Keeper<'a> {
    pub(super) fn new(host: &'a dyn Host, response: &'a Incoming) -> Self {
        Self { host, response, files: BTreeMap::new(), layouts: BTreeMap::new(), failure: None }
    }

    /// The change that `found` makes to the response. `None` if it is no file after all.
    pub(super) async fn replace(&mut self, found: Splice<Found>) -> Option<Splice<String>> {
        // The model sees the text of the outermost string, which may be JSON with more strings.
        let seen = unescape(self.response.text.get(found.range.clone())?);
        let quoting = found.quoting.saturating_sub(1);
        let base64 = (0..quoting).fold(Cow::from(&*seen), |text, _| match text {
            Cow::Borrowed(text) => unescape(text),
            Cow::Owned(text) => unescape(&text).into_owned().into(),
        });
        let (info, kept) = self.file(&base64, &found.content).await?;
        let placeholder = |kept: Kept, layout| match kept {
            Ok(file) => Placeholder { file, layout }.text(&info),
            Err(cause) => Placeholder::not_kept(&info, &cause),
        };
        Some(match &found.content.kind {
            Kind::Block(range) => {
                Splice::new(range.clone(), rpc::text_block(&placeholder(kept, None)).to_string())
            }
            Kind::Picture(end) => {
                let note = match kept {
                    Ok(handle) => format!("{handle} {info}: this picture, {USES}"),
                    Err(cause) => format!("This picture has no reference: {cause}"),
                };
                Splice::new(*end..*end, format!(",{}", rpc::text_block(&note)))
            }
            Kind::Value | Kind::Short => {
                let text = match self.layout(&seen).await {
                    Ok(text) => placeholder(kept, text.map(|text| Layout { text, quoting })),
                    Err(cause) => placeholder(Err(cause), None),
                };
                found.map(|_| text)
            }
        })
    }

    async fn file(&mut self, base64: &str, found: &Found) -> Option<(FileInfo, Kept)> {
        let key = Sha256::of(base64);
        if !self.files.contains_key(&key) && !matches!(found.kind, Kind::Short) {
            let file = self.decode(base64, &found.label).await?;
            let kept = self.keep(&file).await;
            self.files.insert(key, (file.info().clone(), kept));
        }
        self.files.get(&key).cloned()
    }

    /// Keeps base64 as it is written, if encoding its file again would not give that.
    async fn layout(&mut self, written: &str) -> Result<Option<Handle>, String> {
        if written.bytes().all(is_base64) {
            return Ok(None);
        }
        let key = Sha256::of(written);
        if !self.layouts.contains_key(&key) {
            let file = self.copy(written).await.map_err(|error| error.to_string())?;
            let kept = self.keep(&file).await;
            self.layouts.insert(key, kept);
        }
        self.layouts.get(&key).cloned().transpose()
    }

    async fn keep(&mut self, file: &VerifiedFile) -> Kept {
        if let Some(cause) = &self.failure {
            return Err(cause.clone());
        }
        self.host.keep(file).await.inspect_err(|cause| self.failure = Some(cause.clone()))
    }

    async fn copy(&self, text: &str) -> Result<VerifiedFile, SpoolError> {
        let mut spool = Spool::new(u64::MAX)?;
        spool.write_stream(self.response.parked.restore(text)).await?;
        spool.finish("base64.txt", None).await
    }

    /// `None` if this is not base64 or cannot be spooled. It then stays as it came.
    async fn decode(&self, base64: &str, label: &Label) -> Option<VerifiedFile> {
        let (mut chunks, mut held) = (self.response.parked.restore(base64), Vec::new());
        let mut spool = Spool::new(u64::MAX).ok()?;
        while let Some(chunk) = chunks.try_next().await.ok()? {
            held.extend(chunk.iter().filter(|byte| !byte.is_ascii_whitespace()));
            let was_padded = spool.size() % 3 != 0;
            if was_padded && !held.is_empty() {
                return None;
            }
            let digits = held.drain(..held.len() / 4 * 4);
            let bytes = base64_simd::STANDARD.decode_to_vec(digits.as_slice()).ok()?;
            spool.write(&bytes).await.ok()?;
        }
        if !held.is_empty() || spool.size() == 0 {
            return None;
        }
        let name = label.name.as_deref().unwrap_or("file");
        let file = spool.finish(name, label.media_type.as_deref()).await.ok()?;
        Some(with_extension(file))
    }
}

/// `file` becomes `file.pdf`, where the type's second half is its extension.
fn with_extension(file: VerifiedFile) -> VerifiedFile {
    let extension = file.media_type().essence().rsplit('/').next().unwrap_or_default();
    let name = format!("{}.{extension}", file.name());
    let fits = MediaType::from_name(&name).as_ref() == Some(file.media_type());
    if fits && !file.name().contains('.') { file.with_name(&name) } else { file }
}
