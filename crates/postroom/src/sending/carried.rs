//! What goes along from the message that is answered, forwarded or edited.

use postroom_files::{VerifiedFile, counted};
use postroom_mail::compose::{Attachment, Quote, Text};
use postroom_mail::mime::Part;
use postroom_mail::{Download, Summary};

use super::composition::{longest_quote, require_whole};
use super::size::{Load, download_limit};
use crate::Refusal;
use crate::connector::{Connector, Named, Referenced};
use crate::screening::{Screened, visible_text};

/// A message's text and files, named and not yet fetched.
#[derive(Clone)]
pub(super) struct Carried {
    pub(super) message: Named,
    pub(super) quoting: Quoting,
    /// Its files that go along as they are.
    pub(super) parts: Vec<Part>,
    /// The Content-IDs of those among them that go only if the new text still shows them.
    while_shown: Vec<String>,
    /// How many pictures its text has.
    pictures: usize,
    read_limit: u64,
}

/// How a message's text goes along.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quoting {
    Nothing,
    Reply,
    Forward,
}

/// The same, once it has been fetched.
#[derive(Default)]
pub(super) struct Fetched {
    pub(super) quote: Option<Text>,
    /// Those that a reply's quote shows. They are part of its text, and count as no files.
    pub(super) pictures: Vec<Attachment>,
    pub(super) files: Vec<Attachment>,
    /// A line for each way in which the quote differs from the message.
    pub(super) notes: String,
}

impl Carried {
    pub(super) fn of(message: &Named, summary: &Summary, quoting: Quoting) -> Self {
        let files = &summary.layout.files;
        Self {
            message: message.clone(),
            quoting,
            parts: if quoting == Quoting::Reply { Vec::new() } else { files.clone() },
            while_shown: Vec::new(),
            pictures: files.iter().filter(|part| part.embedded).count(),
            read_limit: Quote::read_limit(&summary.layout),
        }
    }

    /// Lets the pictures that `is_optional` picks go only if the new text shows them.
    pub(super) fn keep_only_while_shown(&mut self, is_optional: impl Fn(&Part) -> bool) {
        let optional = self.parts.iter().filter(|part| is_optional(part));
        self.while_shown = optional.filter_map(|part| part.content_id.clone()).collect();
    }

    pub(super) fn is_optional(&self, file: &Attachment) -> bool {
        file.content_id.as_ref().is_some_and(|id| self.while_shown.contains(id))
    }

    /// How many of its parts go as files, and not merely with the text that shows them.
    pub(super) fn file_count(&self) -> usize {
        self.parts.len() - self.while_shown.len()
    }

    pub(super) fn files(&self) -> impl Iterator<Item = Referenced> {
        self.parts.iter().map(|part| Referenced::new(self.message.clone(), part.clone()))
    }

    /// What the person is told of the text that goes along.
    pub(super) fn remark(&self) -> Option<String> {
        match (self.quoting, self.pictures) {
            (Quoting::Nothing, _) => None,
            (Quoting::Forward, _) => Some("The forwarded message follows in full.".into()),
            (Quoting::Reply, 0) => Some("It quotes the message that it answers.".into()),
            (Quoting::Reply, count) => Some(format!(
                "It quotes the message that it answers, with the {} in it.",
                counted(count, "picture")
            )),
        }
    }

    /// `room` is what the other files leave of the cap.
    pub(super) async fn fetch(&self, connector: &Connector, room: u64) -> Result<Fetched, Refusal> {
        let (store, at) = (&self.message.account.store, &self.message.at);
        let (wanted, limit) = (self.downloads(&self.parts), download_limit(connector));
        let mut fetched = Fetched::default();
        let files = match self.quoting {
            Quoting::Reply => return self.fetch_reply_quote(connector, room).await,
            Quoting::Nothing => store.download(&wanted, limit).await?,
            Quoting::Forward => {
                let (message, files) =
                    store.read_with_files(at, longest_quote(connector), &wanted, limit).await?;
                let date = connector.local_time(message.summary.date());
                fetched.set_quote(Quote::forward(require_whole(&message)?, visible_text, date));
                files
            }
        };
        fetched.files = attachments(files, &self.parts)?;
        Ok(fetched)
    }

    async fn fetch_reply_quote(
        &self,
        connector: &Connector,
        room: u64,
    ) -> Result<Fetched, Refusal> {
        let store = &self.message.account.store;
        let message = store.read_one(&self.message.at, self.read_limit).await?;
        let (screened, date) =
            (Screened::message(&message), connector.local_time(message.summary.date()));
        let mut fetched = Fetched::default();
        // Instructions that are hidden in it must not reach other people's assistants.
        if !screened.findings.is_flagged() {
            let room = (room / 2).min(MOST_PICTURE_BYTES);
            let quote = Quote::reply(&message, &screened.text, date, room);
            let pictures =
                store.download(&self.downloads(&quote.pictures), MOST_PICTURE_BYTES).await?;
            if let Ok(pictures) = attachments(pictures, &quote.pictures) {
                fetched.pictures = pictures;
                fetched.set_quote(quote);
                return Ok(fetched);
            }
        }
        fetched.set_quote(Quote::plain_reply(&message, &screened.text, date));
        Ok(fetched)
    }

    fn downloads(&self, parts: &[Part]) -> Vec<Download> {
        let download = |part: &Part| Download { at: self.message.at.clone(), part: part.clone() };
        parts.iter().map(download).collect()
    }
}

impl Fetched {
    fn set_quote(&mut self, quote: Quote) {
        self.notes.extend(quote.loss.map(|loss| format!("{loss}\n")));
        self.quote = Some(quote.text);
    }
}

/// The loads of carried files that have these sizes.
pub(super) fn loads(sizes: impl Iterator<Item = u64>) -> impl Iterator<Item = Load> {
    sizes.enumerate().map(|(index, bytes)| Load { label: label(index), bytes })
}

fn attachments(
    files: Vec<postroom_mail::Result<VerifiedFile>>,
    parts: &[Part],
) -> Result<Vec<Attachment>, Refusal> {
    let attachment = |(index, (file, part)): (usize, (postroom_mail::Result<_>, &Part))| {
        let file = file.map_err(|error| Refusal::from(error).about(label(index)))?;
        Ok(Attachment { file, content_id: part.content_id.clone() })
    };
    files.into_iter().zip(parts).enumerate().map(attachment).collect()
}

fn label(index: usize) -> String {
    format!("file {} of that message", index + 1)
}

const MOST_PICTURE_BYTES: u64 = 5 << 20;
