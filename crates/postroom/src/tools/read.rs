//! `read_email`.

use postroom_files::HumanSize;
use postroom_mail::Message;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::given;
use super::batch::Batch;
use super::calendar::Invitation;
use super::{Call, Effect, Reply, Tool, dates, lines};
use crate::Refusal;
use crate::connector::{Connector, Named, Offer};
use crate::screening::Screened;

/// Gives headers, text and each file's fref_ reference. Opens no file, and marks nothing as read.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ReadEmail {
    /// msg_ ids
    ids: Option<Vec<String>>,
    cursor: Option<String>,
}

/// What is left to read: these messages, the first from this byte of its text on.
#[derive(Serialize, Deserialize)]
struct Place {
    ids: Vec<String>,
    offset: usize,
}

impl Tool for ReadEmail {
    const NAME: &str = "read_email";
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let (connector, gauge) = (&call.connector, call.gauge());
        let place = match given(&self.cursor) {
            Some(cursor) => connector.resume(Self::NAME, cursor).await?,
            None => Place { ids: self.ids.unwrap_or_default(), offset: 0 },
        };
        let mut batch = Batch::of(connector, &place.ids, MOST_IDS).await?;
        let later = batch.named.split_off(batch.named.len().min(MOST_AT_ONCE));
        let messages = batch
            .run(|account, at| async move { account.store.read(&at, LONGEST_BODY).await })
            .await;

        let mut text = batch.report(messages.len() + later.len())?;
        let (mut offers, mut next) = (Vec::new(), Place { ids: Vec::new(), offset: 0 });
        for (index, (named, message)) in messages.iter().enumerate() {
            let room = lines::ROOM.saturating_sub(gauge.estimate(&text));
            if !next.ids.is_empty() || index > 0 && room < LEAST_ROOM {
                next.ids.push(named.id.to_string());
                continue;
            }
            let mut screened = Screened::message(message);
            let invitation = Invitation::of(call, &named.account, message, &mut screened).await;
            screened.record(connector, named, &message.summary).await?;
            let files = Offer::for_parts(named, &message.summary, &message.summary.layout.files);
            let offset = if place.ids.first().is_some_and(|id| id == named.id.as_str()) {
                place.offset
            } else {
                0
            };

            let notes =
                notes(named, message, offset) + &invitation.notes + &screened.findings.lines();
            let whole = headers(connector, message)
                + &invitation.lines
                + &files.iter().map(lines::file).collect::<String>()
                + "\n"
                + &screened.text;
            let (fenced, rest) =
                lines::excerpt(&whole, offset, gauge, room.saturating_sub(gauge.estimate(&notes)));
            text.extend([notes, fenced]);
            offers.extend(files);
            if let Some(offset) = rest {
                next = Place { ids: vec![named.id.to_string()], offset };
            }
        }

        connector.record_offers(&offers).await?;
        next.ids.extend(later.iter().map(|named| named.id.to_string()));
        if !next.ids.is_empty() {
            text += &connector.cursor_line(Self::NAME, &next).await?;
        }
        Ok(text.into())
    }
}

/// What postroom itself says of a message, outside the fence.
fn notes(named: &Named, message: &Message, offset: usize) -> String {
    let marks = Some(lines::marks(&message.summary)).filter(|marks| !marks.is_empty());
    let marks = marks.map(|marks| format!(" ({marks})")).unwrap_or_default();
    let continued = if offset > 0 { ", continued" } else { "" };
    let mut notes =
        format!("{} in {}{marks}{continued}\n", named.id, lines::field(&named.at.folder, 100));
    if message.cut {
        let limit = HumanSize(LONGEST_BODY);
        notes += &format!(
            "Only the first {limit} of its body is read. create_download_link gives all of it.\n"
        );
    }
    notes
}

fn headers(connector: &Connector, message: &Message) -> String {
    let headers = &message.summary.headers;
    let other_reply_to =
        headers.reply_to.iter().any(|to| headers.from.iter().all(|from| from.email != to.email));
    let fields = [
        ("From", lines::people(&headers.from, MOST_PEOPLE)),
        (
            "Reply-To",
            if other_reply_to {
                lines::people(&headers.reply_to, MOST_PEOPLE)
            } else {
                String::new()
            },
        ),
        ("To", lines::people(&headers.to, MOST_PEOPLE)),
        ("Cc", lines::people(&headers.cc, MOST_PEOPLE)),
        ("Bcc", lines::people(&headers.bcc, MOST_PEOPLE)),
        ("Date", dates::full(connector.local_time(message.summary.date()))),
        ("Subject", postroom_read::one_line(&headers.subject, 1000)),
    ];
    fields
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("{name}: {value}\n"))
        .collect()
}

pub(super) const LONGEST_BODY: u64 = 4 << 20;
const MOST_IDS: usize = 500;
/// More messages than this never fit in a result.
const MOST_AT_ONCE: usize = 60;
const MOST_PEOPLE: usize = 100;
/// With less room than this, a message starts on the next page.
const LEAST_ROOM: usize = 600;
