//! `read_thread`.

use postroom_mail::compose::{QuoteFolder, base_subject};
use postroom_mail::mime::Headers;
use postroom_read::tokens;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::given;
use super::read::LONGEST_BODY;
use super::{Call, Effect, Reply, Tool, lines};
use crate::Refusal;
use crate::connector::Offer;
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
        let store = &start.account.store;
        let thread = store.thread(&start.at).await?;

        let mut notes = format!(
            "{} message(s), oldest first. Quotes of earlier ones are left out.\n",
            thread.messages.len()
        );
        notes += &lines::gaps(&thread.gaps);
        let (mut whole, mut offers, mut folder) =
            (String::new(), Vec::new(), QuoteFolder::default());
        let mut previous = None;
        for some in thread.messages.chunks(MOST_AT_ONCE) {
            // Bodies are fetched only as far as this page reaches.
            if whole.get(place.offset..).is_some_and(|page| tokens::estimate(page) > tokens::BUDGET)
            {
                break;
            }
            for (summary, message) in some.iter().zip(store.read_known(some, LONGEST_BODY).await?) {
                let named = connector.name(&start.account, &summary.at).await?;
                let from = lines::people(&summary.headers.from, 1);
                let began = whole.len();
                whole += &format!(
                    "--- {} {} {from}\n",
                    named.id,
                    summary.date().with_timezone(&chrono::Local).format("%F %R")
                );
                whole += &changed_headers(&summary.headers, previous.replace(&summary.headers));
                let files: Vec<_> =
                    summary.layout.attachments().map(|part| Offer::new(&named, part)).collect();
                whole.extend(files.iter().map(lines::file));

                let screened =
                    message.as_ref().map_or_else(|_| Screened::heading(summary), Screened::message);
                whole += &(without_false_headings(&folder.fold(&screened.text)) + "\n");
                if whole.len() > place.offset
                    && whole
                        .get(place.offset..began)
                        .is_none_or(|before| tokens::estimate(before) < tokens::BUDGET)
                {
                    screened.record(connector, &named, summary).await?;
                    notes += &screened.short_warning(&named);
                    let hidden = screened
                        .findings
                        .lines()
                        .lines()
                        .find(|line| line.starts_with("note: hidden"))
                        .map(str::to_owned);
                    notes.extend(hidden.map(|note| format!("{note} ({})\n", named.id)));
                    notes.extend(message.err().map(|error| {
                        format!("{} could not be read: {}\n", named.id, Refusal::from(error))
                    }));
                    offers.extend(files);
                }
            }
        }

        connector.record_offers(&offers).await?;
        let (fenced, rest) = lines::excerpt(
            &whole,
            place.offset,
            lines::ROOM.saturating_sub(tokens::estimate(&notes)),
        );
        let mut text = notes + &fenced;
        if let Some(offset) = rest {
            text += &connector.cursor_line(Self::NAME, &Place { offset, ..place }).await?;
        }
        Ok(text.into())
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
