//! Bodies as text, and parts as files.

use std::io::{BufReader, Read, Seek, SeekFrom};

use postroom_files::{FileInfo, Spool, SpoolError, VerifiedFile};

use super::Store;
use crate::blob::Blob;
use crate::budget::{Allowance, MEMORY};
use crate::mailbox::only;
use crate::mime::{Decoder, Encoding, Layout, Part, Section, decode_text, scan};
use crate::{Error, Fetched, Locator, Result, Summary, Want};

/// A message with its body.
#[derive(Clone, Debug)]
pub struct Message {
    /// Its headers, present flags and files.
    pub summary: Summary,
    /// The body as a mail program that prefers HTML shows it.
    pub rich: Vec<Body>,
    /// The body as one that prefers plain text does.
    pub plain: Vec<Body>,
    /// Its iCalendar text, if it is an invitation or the like.
    pub calendar: Option<String>,
    /// Some of the body was past the limit, and is missing.
    pub cut: bool,
}

/// One stretch of a body, decoded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body {
    /// Plain text.
    Plain(String),
    /// HTML, as its sender wrote it.
    Html(String),
}

/// A part of a message, to be had as a file.
#[derive(Clone, Debug)]
pub struct Download {
    /// The message.
    pub at: Locator,
    /// The part.
    pub part: Part,
}

impl Store {
    /// Each message with up to `limit` bytes of each stretch of its body, and none of its files.
    /// That is one round trip for messages just listed, and two for others.
    pub async fn read(&self, messages: &[Locator], limit: u64) -> Result<Vec<Result<Message>>> {
        let summaries = self.recent_summaries(messages).await?;
        let wants: Vec<_> = summaries.iter().flatten().flat_map(|s| body_wants(s, limit)).collect();
        let mut fetched = self.fetch(&wants).await?.into_iter();
        let mut memory = memory_for_texts(limit);
        let message = |summary: Result<Summary>| {
            let summary = summary?;
            let mine: Vec<_> = fetched.by_ref().take(body_wants(&summary, limit).len()).collect();
            Message::assemble(summary, mine, limit, &mut memory)
        };
        Ok(summaries.into_iter().map(message).collect())
    }

    /// The same for messages whose summaries are at hand, in one round trip.
    pub async fn read_known(
        &self,
        messages: &[Summary],
        limit: u64,
    ) -> Result<Vec<Result<Message>>> {
        self.remember(messages);
        self.read(&messages.iter().map(|message| message.at.clone()).collect::<Vec<_>>(), limit)
            .await
    }

    /// One message, as [`Self::read`] gives it.
    pub async fn read_one(&self, at: &Locator, limit: u64) -> Result<Message> {
        only(self.read(std::slice::from_ref(at), limit).await)
    }

    /// Each part as a file of `max_bytes` at most, all in one round trip.
    pub async fn download(
        &self,
        parts: &[Download],
        max_bytes: u64,
    ) -> Result<Vec<Result<VerifiedFile>>> {
        let wants: Vec<_> =
            parts.iter().map(|Download { at, part }| want(at, part, None)).collect();
        Ok(decode(self.fetch(&wants).await?, parts, max_bytes).await)
    }

    /// What [`Self::read_one`] gives, and what [`Self::download`] does, in one round trip.
    pub async fn read_with_files(
        &self,
        at: &Locator,
        limit: u64,
        parts: &[Download],
        max_bytes: u64,
    ) -> Result<(Message, Vec<Result<VerifiedFile>>)> {
        let summary = self.recent_summary(at).await?;
        let texts = body_wants(&summary, limit);
        // The answers for a section and for its start cannot be told apart.
        if texts.iter().any(|text| parts.iter().any(|file| file.part.section == text.section)) {
            return Ok((self.read_one(at, limit).await?, self.download(parts, max_bytes).await?));
        }
        let wants: Vec<_> =
            parts.iter().map(|Download { at, part }| want(at, part, None)).chain(texts).collect();
        let mut fetched = self.fetch(&wants).await?.into_iter();
        let encoded = fetched.by_ref().take(parts.len()).collect();
        let message =
            Message::assemble(summary, fetched.collect(), limit, &mut memory_for_texts(limit))?;
        Ok((message, decode(encoded, parts, max_bytes).await))
    }

    /// One part, as [`Self::download`] gives it.
    pub async fn download_one(&self, part: Download, max_bytes: u64) -> Result<VerifiedFile> {
        only(self.download(&[part], max_bytes).await)
    }

    async fn fetch(&self, wants: &[Want]) -> Result<Vec<Result<Fetched>>> {
        if wants.is_empty() { Ok(Vec::new()) } else { self.mailbox.fetch(wants).await }
    }
}

impl Message {
    fn assemble(
        mut summary: Summary,
        fetched: Vec<Result<Fetched>>,
        limit: u64,
        memory: &mut Allowance,
    ) -> Result<Self> {
        memory.spend(fetched.iter().flatten().map(|text| text.bytes.len() as usize).sum())?;
        let (mut texts, mut cut) = (Vec::new(), summary.layout.texts().count() > MOST_TEXTS);
        let mut parts = summary.layout.texts();
        for fetched in fetched {
            let Fetched { flags, bytes } = fetched?;
            summary.flags = flags;
            let Some(part) = parts.next() else { break };
            cut |= bytes.len() >= limit;
            texts.push((part, decode_text(whole(bytes, part)?, part)?));
        }
        drop(parts);

        let bodies = |parts: &[Part]| {
            let found =
                parts.iter().filter_map(|part| texts.iter().find(|(same, _)| *same == part));
            let body = |(part, text): &(&Part, String)| match part.media_type.as_str() {
                "text/html" => Body::Html(text.clone()),
                _ => Body::Plain(text.clone()),
            };
            found.map(body).collect()
        };
        let (rich, plain) = (bodies(&summary.layout.rich), bodies(&summary.layout.plain));
        let calendar = texts.pop_if(|(part, _)| Some(*part) == summary.layout.calendar());
        let calendar = calendar.map(|(_, text)| text);
        Ok(Self { summary, rich, plain, calendar, cut })
    }
}

/// The files in a whole `message`, with their exact sizes and digests.
pub async fn files_in(message: &VerifiedFile) -> Result<Vec<FileInfo>> {
    let mut files = Vec::new();
    for part in Layout::of(scan(BufReader::new(message.reader()))?).files {
        let Section::Range { start, length } = part.section else { continue };
        let mut reader = message.reader();
        reader.seek(SeekFrom::Start(start))?;
        files.push(spool(reader.take(length), &part, u64::MAX).await?.info().clone());
    }
    Ok(files)
}

/// A plain text and its HTML always fit, however high the caller's limit is.
fn memory_for_texts(limit: u64) -> Allowance {
    Allowance::new(MEMORY.max(limit.saturating_mul(2).try_into().unwrap_or(usize::MAX)))
}

fn body_wants(summary: &Summary, limit: u64) -> Vec<Want> {
    let texts = summary.layout.texts().take(MOST_TEXTS);
    let mut wants: Vec<_> = texts.map(|part| want(&summary.at, part, Some(limit))).collect();
    if wants.is_empty() {
        // One byte is enough to learn its flags, and that it is still there.
        wants.push(want(
            &summary.at,
            &Part { section: Section::Whole, ..Part::default() },
            Some(1),
        ));
    }
    wants
}

fn want(at: &Locator, part: &Part, limit: Option<u64>) -> Want {
    Want {
        at: at.clone(),
        section: part.section.clone(),
        binary: part.encoding == Encoding::Binary,
        limit,
    }
}

async fn decode(
    fetched: Vec<Result<Fetched>>,
    parts: &[Download],
    max_bytes: u64,
) -> Vec<Result<VerifiedFile>> {
    let mut files = Vec::new();
    for (fetched, Download { part, .. }) in fetched.into_iter().zip(parts) {
        files.push(match fetched.and_then(|fetched| whole(fetched.bytes, part)) {
            Ok(encoded) => spool(encoded, part, max_bytes).await,
            Err(error) => Err(error),
        });
    }
    files
}

/// Servers answer with an empty string for a part that they cannot read.
fn whole(bytes: Blob, part: &Part) -> Result<Blob> {
    if bytes.len() == 0 && part.encoded_size > 0 { Err(Error::EmptyPart) } else { Ok(bytes) }
}

async fn spool(encoded: impl Read, part: &Part, max_bytes: u64) -> Result<VerifiedFile> {
    let failed = |error| match error {
        SpoolError::TooLarge { max_bytes } => Error::TooLarge { limit: max_bytes },
        other => Error::Disk(other.to_string()),
    };
    let mut spool = Spool::new(max_bytes).map_err(failed)?;
    for piece in Decoder::new(encoded, part.encoding.clone()) {
        spool.write(&piece?).await.map_err(failed)?;
    }
    spool.finish(&part.file_name(), Some(&part.declared_type())).await.map_err(failed)
}

/// Apple Mail starts a new stretch after each file; nothing honest has more than this.
const MOST_TEXTS: usize = 200;
