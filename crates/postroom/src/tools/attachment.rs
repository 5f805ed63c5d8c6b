//! `read_attachment`.

use std::sync::Arc;

use futures_util::future::join_all;
use postroom_files::Handle;
use postroom_read::tokens::Gauge;
use postroom_read::{Options, Page, Paged, Pages, Position, Reading, Shown, one_line};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::given;
use super::{Call, Effect, Reply, Tool, batch, lines};
use crate::connector::{Connector, Offer, Referenced};
use crate::{Refusal, sending};

/// Gives what files say: text for documents, pictures for scans, and a fref_ for each file inside a zip or a mail.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ReadAttachment {
    /// fref_ references
    refs: Option<Vec<String>>,
    /// Pages, sheets or slides: "7", "1-3"
    pages: Option<String>,
    cursor: Option<String>,
    password: Option<String>,
    /// PDF pages as pictures
    as_image: Option<bool>,
}

/// What is left to read. It is stored, so the password is no part of it.
#[derive(Serialize, Deserialize)]
struct Place {
    files: Vec<(String, Position)>,
    pages: Pages,
    as_image: bool,
}

impl Tool for ReadAttachment {
    const NAME: &str = "read_attachment";
    const EFFECT: Effect = Effect::Reads;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        self.read(&call.connector, call.gauge()).await
    }
}

impl ReadAttachment {
    pub(super) async fn read(self, connector: &Connector, gauge: Gauge) -> Result<Reply, Refusal> {
        let cursor = given(&self.cursor);
        let mut place = match cursor {
            Some(cursor) => connector.resume(Self::NAME, cursor).await?,
            None => self.start()?,
        };
        let options = Options {
            password: self.password.filter(|password| !password.is_empty()),
            pages: place.pages.clone(),
            as_image: place.as_image,
        };
        let later = place.files.split_off(place.files.len().min(Page::MOST_FILES));
        let opening = place.files.iter().map(|(typed, position)| {
            Opened::of(connector, typed, *position, &options, cursor.is_some())
        });
        let (mut opened, mut text) = (Vec::new(), String::new());
        for ((typed, _), outcome) in place.files.iter().zip(join_all(opening).await) {
            match outcome {
                Ok(file) => opened.push(file),
                Err(refusal) => text += &format!("Failed: {}: {refusal}\n", one_line(typed, 40)),
            }
        }

        let shown: Vec<_> = opened.iter().map(Opened::shown).collect();
        let mut offers = Vec::new();
        let offer = |container: usize, index, inner: &_| {
            let offer = opened.get(container).map(|one| Offer::of(one.file.within(index, inner)));
            let line = offer.as_ref().map(lines::file).unwrap_or_default();
            offers.extend(offer);
            line
        };
        let page =
            Page::of(&shown, &place.pages, Paged::Beside(gauge, gauge.estimate(&text)), offer)
                .await;
        connector.record_offers(&offers).await?;
        text += &page.text;

        let has_failed = shown.iter().all(|file| file.is_failure(&place.pages));
        let rest =
            page.rest.iter().filter_map(|&(index, at)| Some((shown.get(index)?.label.clone(), at)));
        place.files = rest.chain(later).collect();
        if !place.files.is_empty() {
            text += &connector.cursor_line(Self::NAME, &place).await?;
        }
        if has_failed {
            return Err(Refusal::new(text.trim_end()));
        }
        Ok(Reply { images: page.images, ..text.into() })
    }

    fn start(&self) -> Result<Place, Refusal> {
        let mut files = Vec::new();
        for typed in batch::split(self.refs.as_deref().unwrap_or_default(), "refs", MOST_REFS)? {
            let file = (typed.to_owned(), Position::default());
            if !files.contains(&file) {
                files.push(file);
            }
        }
        let pages = self.pages.as_deref().unwrap_or_default().parse();
        let pages = pages.map_err(|error| Refusal::new(format!("{error}.")))?;
        Ok(Place { files, pages, as_image: self.as_image == Some(true) })
    }
}

/// A file that has been read, and whose warnings have taken effect.
struct Opened {
    handle: Handle,
    file: Referenced,
    reading: Arc<Reading>,
    position: Position,
}

impl Opened {
    async fn of(
        connector: &Connector,
        typed: &str,
        position: Position,
        options: &Options,
        resumed: bool,
    ) -> Result<Self, Refusal> {
        let handle = Handle::parse(typed)?;
        let file = connector.referenced(&handle).await?;
        let reading = Reading::cached(
            format!("{} {}", connector.state.owner(), file.key()),
            options,
            resumed,
            file.source(),
        )
        .await?;
        if let Some(contacts) = reading.planted() {
            let summary = match file.message() {
                Some(message) => Some(message.account.store.summary(&message.at).await?),
                None => None,
            };
            let headers = summary.as_ref().map(|summary| &summary.headers);
            sending::plant(connector, &handle, contacts.clone(), headers).await?;
        }
        Ok(Self { handle, file, reading, position })
    }

    fn shown(&self) -> Shown<'_> {
        Shown {
            reading: &self.reading,
            label: self.handle.to_string(),
            title: lines::described(&self.file),
            way_on: "create_download_link gives the file itself.",
            position: self.position,
        }
    }
}

const MOST_REFS: usize = 100;
