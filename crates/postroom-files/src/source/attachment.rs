//! One item of `attachments`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::formats::{has_binary_extension, is_binary_type};
use crate::{
    ContentError, FetchError, Handle, HandleError, HandleKind, InvalidSha256, MediaType, PathError,
    Proof, Resolved, Sha256, Spool, SpoolError, VerifiedFile, decode_content, harmless_name,
};

/// A file, from exactly one source
// The comments on this type are read by a model, in every conversation. Sources stand best first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(missing_docs, reason = "a description costs tokens, and these names say it all")]
pub struct Attachment {
    /// fref_ of a file in the mailbox (the usual way), or a msg_ id
    pub file_ref: Option<String>,
    /// From create_upload_link
    pub upload_id: Option<String>,
    /// Public https address
    pub url: Option<String>,
    /// Local file
    pub path: Option<String>,
    /// A text file you wrote; needs filename
    pub text: Option<String>,
    /// Base64, last resort; needs filename. 50 KB is a ceiling, not a target: 1.3 tokens a byte
    pub content: Option<String>,
    pub filename: Option<String>,
    pub content_type: Option<String>,
    /// Show in the body as cid:FILENAME
    pub inline: Option<bool>,
    /// Take it from the same shell command that encoded the file
    pub sha256: Option<String>,
    pub size_bytes: Option<u64>,
}

impl Attachment {
    /// The item's one source, after every check that needs no file. An empty field counts as absent.
    pub fn source(&self) -> Result<Source<'_>, SourceError> {
        self.digest()?;
        self.media_type()?;
        let mut sources = Vec::new();
        for text in [given(&self.file_ref), given(&self.upload_id)].into_iter().flatten() {
            // The handle says what it is, so one in the other's field is not ambiguous.
            let id = Handle::parse(text)?;
            sources.push(match id.kind() {
                HandleKind::File | HandleKind::Message => Source::Reference(id),
                HandleKind::Upload => Source::Upload(id),
                found => Err(HandleError::WrongKind { expected: HandleKind::File, found })?,
            });
        }
        if let Some(url) = given(&self.url) {
            let url = Url::parse(url).ok().filter(|url| url.scheme() == "https");
            sources.push(Source::Url(url.ok_or(FetchError::NotHttps)?));
        }
        sources.extend(given(&self.path).map(Source::Path));
        sources.extend(given(&self.text).map(Source::Text));
        sources.extend(given(&self.content).map(Source::Content));

        match <[Source<'_>; 1]>::try_from(sources) {
            Ok([Source::Text(_) | Source::Content(_)]) if self.filename().is_none() => {
                Err(SourceError::NoFilename)
            }
            Ok([Source::Text(_)]) if self.names_binary_format() => Err(SourceError::NotText),
            Ok([source]) => Ok(source),
            Err(sources) => Err(SourceError::SourceCount(sources.len())),
        }
    }

    /// Verifies what the source gave against `sha256` and `sizeBytes`, and applies the other fields.
    pub(super) fn finish(&self, files: Vec<VerifiedFile>) -> Result<Vec<Resolved>, SourceError> {
        let describes_one = self.size_bytes.is_some()
            || [&self.filename, &self.content_type, &self.sha256]
                .into_iter()
                .any(|f| given(f).is_some());
        if files.len() > 1 && describes_one {
            return Err(SourceError::SeveralFiles(files.len()));
        }
        files.into_iter().map(|file| self.finish_one(file, Proof::Whole)).collect()
    }

    pub(super) async fn decode(&self, base64: &str) -> Result<Vec<Resolved>, SourceError> {
        let bytes = decode_content(base64, MAX_CONTENT_BYTES)?;
        let file = Spool::from_bytes(&bytes, self.filename().unwrap_or_default(), None).await?;
        // A digest settles the matter either way, and lets an oddly made file through.
        let proof = match self.digest()? {
            Some(_) => Proof::Whole,
            None => Proof::of(bytes, self.expected_type()).await?,
        };
        Ok(vec![self.finish_one(file, proof)?])
    }

    fn finish_one(&self, mut file: VerifiedFile, proof: Proof) -> Result<Resolved, SourceError> {
        if let Some(stated) = self.digest()?.filter(|stated| *stated != file.sha256()) {
            return Err(SourceError::Digest { stated, found: file.sha256() });
        }
        if let Some(stated) = self.size_bytes.filter(|stated| *stated != file.size()) {
            return Err(SourceError::Size { stated, found: file.size() });
        }
        if let Some(name) = self.filename() {
            file = file.with_name(&without_slashes(name));
        }
        if let Some(media_type) = self.media_type()? {
            file = file.with_media_type(media_type);
        } else if given(&self.text).is_some() && is_binary_type(file.media_type()) {
            // `main.ts` is no film.
            file = file.with_media_type("text/plain".to_owned().into());
        }
        if matches!(self.source()?, Source::Text(text) if !text.is_ascii()) {
            let labelled = file.media_type().in_utf8();
            file = file.with_media_type(labelled);
        }
        Ok(Resolved { file, inline: self.inline.unwrap_or_default(), proof })
    }

    pub(super) fn filename(&self) -> Option<&str> {
        given(&self.filename)
    }

    pub(super) fn expected_type(&self) -> Option<MediaType> {
        let stated = self.media_type().ok().flatten().filter(|stated| !stated.is_unknown());
        stated.or_else(|| MediaType::from_name(self.filename()?))
    }

    /// The recipient's program goes by the name or by the type, so neither excuses the other.
    fn names_binary_format(&self) -> bool {
        let name = harmless_name(self.filename().unwrap_or_default());
        let stated = self.media_type().ok().flatten();
        // Windows gives Excel's type to CSV.
        let is_csv = name.to_lowercase().ends_with(".csv");
        has_binary_extension(&name)
            || stated.is_some_and(|stated| {
                is_binary_type(&stated) && !(is_csv && stated.matches("application/vnd.ms-excel"))
            })
    }

    fn media_type(&self) -> Result<Option<MediaType>, SourceError> {
        let parse = |text| MediaType::parse(text).ok_or(SourceError::ContentType);
        given(&self.content_type).map(parse).transpose()
    }

    fn digest(&self) -> Result<Option<Sha256>, InvalidSha256> {
        given(&self.sha256).map(str::parse).transpose()
    }
}

/// Where an [`Attachment`] comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source<'a> {
    /// A file reference or a message id.
    Reference(Handle),
    /// An upload id.
    Upload(Handle),
    /// An https address.
    Url(Url),
    /// A local path.
    Path(&'a str),
    /// The file's text.
    Text(&'a str),
    /// The file as base64.
    Content(&'a str),
}

/// What is wrong with an item. The caller adds the route that works in its set-up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    /// It has no source, or several.
    #[error("give exactly one source, such as fileRef or uploadId; this item has {0}")]
    SourceCount(usize),
    /// `text` or `content` came without a name.
    #[error("text and content need a filename")]
    NoFilename,
    /// `text` came with the name or type of a binary format.
    #[error(
        "text is for text files, and this name or type is that of a binary format, which would not open. Name it .txt, .md, .csv or .html, or make the real file and attach that"
    )]
    NotText,
    /// `contentType` is malformed.
    #[error("contentType must be the media type of one file, such as application/pdf")]
    ContentType,
    /// Fields that describe one file came with an upload of several.
    #[error("this upload has {0} files, so leave out filename, contentType, sha256 and sizeBytes")]
    SeveralFiles(usize),
    /// The bytes have another digest.
    #[error("the file's sha256 is {found}, not the stated {stated}, so it is not the file meant")]
    Digest {
        /// What the item said.
        stated: Sha256,
        /// What the bytes have.
        found: Sha256,
    },
    /// There are more or fewer bytes.
    #[error("the file has {found} bytes, not the stated {stated}, so it is not the file meant")]
    Size {
        /// What the item said.
        stated: u64,
        /// How many there are.
        found: u64,
    },
    /// There is no [`Fetcher`](crate::Fetcher).
    #[error("url cannot be used here")]
    NoFetching,
    /// The application's [`References`](crate::References) refused.
    #[error("{0}")]
    Reference(String),
    /// `sha256` is malformed.
    #[error(transparent)]
    Sha256(#[from] InvalidSha256),
    /// A handle is malformed.
    #[error(transparent)]
    Handle(#[from] HandleError),
    /// `url` gave no file.
    #[error(transparent)]
    Fetch(#[from] FetchError),
    /// `path` gave no file.
    #[error(transparent)]
    Path(#[from] PathError),
    /// `content` is too long or damaged.
    #[error(transparent)]
    Content(#[from] ContentError),
    /// The temporary folder failed.
    #[error(transparent)]
    Spool(#[from] SpoolError),
}

/// `Invoice 03/2026.pdf` is one name, and would lose its start if it were taken for a path.
fn without_slashes(name: &str) -> String {
    let is_rooted = name.starts_with(['/', '.', '~']) || name.contains(":/");
    let first = name.split('/').next().unwrap_or_default();
    let is_prose = first.contains(' ') || first.ends_with(|c: char| c.is_ascii_digit());
    if is_prose && !is_rooted { name.replace('/', "-") } else { name.to_owned() }
}

/// Some hosts make a model fill in every field, so it leaves the unused ones empty.
fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

const MAX_CONTENT_BYTES: u64 = 50 * 1024;
