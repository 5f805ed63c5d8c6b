//! `read_thread`.

use std::ops::Range;
use std::sync::Arc;

use postroom_files::{Handle, counted};
use postroom_mail::compose::{QuoteFolder, base_subject};
use postroom_mail::mime::Headers;
use postroom_mail::{Message, Summary, Thread};
use postroom_read::tokens;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::given;
use super::read::LONGEST_BODY;
use super::{Call, Effect, Reply, Tool, lines};
use crate::Refusal;
use crate::connector::{Account, Connector, Named, Offer};
use crate::screening::Screened;

/// Gives a message's whole conversation across folders, oldest first, without repeated quotes.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadThread {
    id: Option<String>,
    cursor: Option<String>,
}

/// The thread of this message, from this byte of its text on.
#[derive(Serialize, Deserialize)]
struct Place {
    id: String,
    offset: usize,
}

impl Tool for ReadThread {
    const NAME: &str = "read_thread";
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let connector = &call.connector;
        let place = match (given(&self.cursor), self.id) {
            (Some(cursor), _) => connector.resume(Self::NAME, cursor).await?,
            (None, Some(id)) => Place { id, offset: 0 },
            (None, None) => return Err(Refusal::new("`id` is required.")),
        };
        let start = connector.message(&place.id).await?;
        let mut transcript = match connector.take_up::<Transcript>() {
            Some(begun) if begun.start == start.id && place.offset > 0 => begun,
            _ => Transcript::of(&start).await?,
        };
        transcript.write_past(connector, &start.account, place.offset).await?;

        let mut notes = format!(
            "{}, oldest first. Quotes of earlier ones are left out.\n",
            counted(transcript.thread.messages.len(), "message")
        );
        notes += &lines::gaps(&transcript.thread.gaps);
        let page = place.offset..transcript.page_end(place.offset);
        let entries = transcript.entries.iter_mut().zip(&transcript.thread.messages);
        let mut offers = Vec::new();
        for (entry, summary) in entries {
            if entry.text.start < page.end && entry.text.end > page.start {
                if let Some(flagged) = &entry.flagged {
                    flagged.record(connector, &entry.named, summary).await?;
                }
                notes += &entry.notes;
                offers.append(&mut entry.offers);
            }
        }
        connector.record_offers(&offers).await?;

        let room = lines::ROOM.saturating_sub(call.gauge().estimate(&notes));
        let (fenced, rest) = lines::excerpt(&transcript.text, place.offset, call.gauge(), room);
        let mut text = notes + &fenced;
        if let Some(offset) = rest {
            text += &connector.cursor_line(Self::NAME, &Place { offset, ..place }).await?;
            connector.set_aside(transcript);
        }
        Ok(text.into())
    }
}

/// A thread as text, written only as far as it has been asked for. Any process can write it
/// again; the one that gave the last page goes on with no search and no body fetched twice.
struct Transcript {
    start: Handle,
    thread: Thread,
    text: String,
    /// One for each of the thread's first messages.
    entries: Vec<Entry>,
    quotes: QuoteFolder,
}

/// What goes with a message onto each page that shows some of it.
struct Entry {
    named: Named,
    text: Range<usize>,
    notes: String,
    /// Those that are not recorded yet.
    offers: Vec<Offer>,
    flagged: Option<Screened>,
}

impl Transcript {
    async fn of(start: &Named) -> Result<Self, Refusal> {
        Ok(Self {
            start: start.id.clone(),
            thread: start.account.store.thread(&start.at).await?,
            text: String::new(),
            entries: Vec::new(),
            quotes: QuoteFolder::default(),
        })
    }

    /// Writes on until there is more than a page after `offset`, or no message is left.
    async fn write_past(
        &mut self,
        connector: &Connector,
        account: &Arc<Account>,
        offset: usize,
    ) -> Result<(), Refusal> {
        while self.page_end(offset) == self.text.len() {
            let unwritten = self.thread.messages.iter().skip(self.entries.len());
            let some: Vec<_> = unwritten.take(MOST_AT_ONCE).cloned().collect();
            if some.is_empty() {
                break;
            }
            let messages = account.store.read_known(&some, LONGEST_BODY).await?;
            for (summary, message) in some.iter().zip(messages) {
                let named = connector.name(account, &summary.at).await?;
                self.write(connector, named, summary, message);
            }
        }
        Ok(())
    }

    fn write(
        &mut self,
        connector: &Connector,
        named: Named,
        summary: &Summary,
        message: postroom_mail::Result<Message>,
    ) {
        let began = self.text.len();
        let date = connector.local_time(summary.date()).format("%F %R");
        let from = lines::people(&summary.headers.from, 1);
        self.text += &format!("--- {} {date} {from}\n", named.id);
        let previous = self.entries.len().checked_sub(1).and_then(|n| self.thread.messages.get(n));
        self.text += &changed_headers(&summary.headers, previous.map(|it| &it.headers));
        let offers = Offer::for_parts(&named, summary, summary.layout.attachments());
        self.text.extend(offers.iter().map(lines::file));

        let screened =
            message.as_ref().map_or_else(|_| Screened::heading(summary), Screened::message);
        self.text += &(without_false_headings(&self.quotes.fold(&screened.text)) + "\n");

        let mut notes = screened.short_warning(&named);
        let findings = screened.findings.lines();
        let hidden = findings.lines().find(|line| line.starts_with("note: hidden"));
        notes.extend(hidden.map(|note| format!("{note} ({})\n", named.id)));
        if let Err(error) = message {
            notes += &format!("{} could not be read: {}\n", named.id, Refusal::from(error));
        }
        let flagged = Some(screened).filter(|screened| screened.findings.is_flagged());
        self.entries.push(Entry { named, text: began..self.text.len(), notes, offers, flagged });
    }

    /// The furthest that a page from `offset` can reach.
    fn page_end(&self, offset: usize) -> usize {
        let (_, rest) = self.text.split_at(self.text.floor_char_boundary(offset));
        self.text.len() - tokens::cut(rest, tokens::BUDGET).1.len()
    }
}

/// The recipients and subject, where they are not those of the message before.
fn changed_headers(headers: &Headers, previous: Option<&Headers>) -> String {
    let everyone = |headers: &Headers| -> std::collections::BTreeSet<_> {
        headers
            .from
            .iter()
            .chain(headers.recipients())
            .map(|one| one.email.to_lowercase())
            .collect()
    };
    let mut text = String::new();
    if previous.is_none_or(|previous| everyone(previous) != everyone(headers)) {
        text += &format!(
            "To: {}\n",
            lines::people(&headers.recipients().cloned().collect::<Vec<_>>(), 30)
        );
    }
    if previous
        .is_none_or(|previous| base_subject(&previous.subject) != base_subject(&headers.subject))
    {
        text += &format!("Subject: {}\n", lines::field(&headers.subject, 300));
    }
    text
}

/// The thread shares one fence, so one writer must not be able to start another's message.
fn without_false_headings(text: &str) -> String {
    text.replace("--- msg_", "(quoted) msg_")
}

const MOST_AT_ONCE: usize = 50;
