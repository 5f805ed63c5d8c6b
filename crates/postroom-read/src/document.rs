//! What a file says: the events that a reader emits, and the document that they add up to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Error;

/// All that was read from one file. After an [`error`](Self::error) it holds what came before it.
#[derive(Debug, Default)]
pub struct Document {
    /// The format, in postroom's words, such as `PDF`.
    pub format: String,
    /// What the parts are.
    pub unit: Unit,
    /// How many parts the file has.
    pub count: u32,
    /// The parts that were read, by number from 1.
    pub parts: BTreeMap<u32, Part>,
    /// postroom's own remarks.
    pub notes: Vec<String>,
    /// Text that a person looking at the file would not see.
    pub hidden: Vec<Hidden>,
    /// Metadata and other text that is scanned but not shown.
    pub unshown: String,
    /// The files inside, in the order of their indices.
    pub files: Vec<InnerFile>,
    /// Why reading stopped early.
    pub error: Option<Error>,
}

impl Document {
    /// The text of all parts, not fenced.
    pub fn text(&self) -> String {
        self.parts.values().map(|part| part.text.as_str()).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn apply(&mut self, event: Event) {
        match event {
            Event::Begin { format, unit, count } => {
                (self.format, self.unit, self.count) = (format, unit, count)
            }
            Event::Title(number, title) => self.part(number).title = title,
            Event::Text(number, text) => self.part(number).text.push_str(&text),
            Event::Picture(number, image) => {
                let part = self.part(number);
                (part.is_picture, part.image) = (true, image);
            }
            Event::Note(note) if self.notes.contains(&note) => {}
            Event::Note(note) => self.notes.push(note),
            Event::Hidden(hidden) => self.hidden.push(hidden),
            Event::Unshown(text) => self.unshown.extend([text.as_str(), "\n"]),
            Event::File(file) => self.files.push(file),
            Event::End(error) => self.error = error,
        }
    }

    fn part(&mut self, number: u32) -> &mut Part {
        self.count = self.count.max(number);
        self.parts.entry(number).or_default()
    }
}

/// What a document is divided into.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub enum Unit {
    /// One undivided part.
    #[default]
    Whole,
    /// Pages of a PDF or a TIFF.
    Page,
    /// Sheets of a workbook.
    Sheet,
    /// Slides of a presentation.
    Slide,
}

/// One page, sheet or slide.
#[derive(Debug, Default)]
pub struct Part {
    /// Its name in the file, if it has one.
    pub title: String,
    /// Its visible text.
    pub text: String,
    /// Whether it is shown as a picture.
    pub is_picture: bool,
    /// That picture, if it has been drawn.
    pub image: Option<Image>,
}

/// An encoded picture, upright and scaled for a model.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Image {
    /// How the bytes are encoded.
    pub kind: ImageType,
    /// The encoded picture.
    pub bytes: Vec<u8>,
}

impl Image {
    /// The most that the pictures of one result may weigh: as base64 and with the text, under 1 MB.
    pub const MAX_BYTES: usize = 700_000;
}

/// The picture encodings that every model takes.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub enum ImageType {
    /// For photographs and scans.
    Jpeg,
    /// For drawings and rendered text.
    Png,
}

impl ImageType {
    /// The media type, such as `image/png`.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Jpeg => "image/jpeg",
            Self::Png => "image/png",
        }
    }
}

/// Text that was left out because a person would not see it.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Hidden {
    /// The part that it stands in.
    pub part: u32,
    /// How it was hidden.
    pub hiding: Hiding,
    /// The text itself, kept for scanning.
    pub text: String,
}

/// A way to hide text.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Hiding {
    /// Marked as not displayed: CSS, a hidden run in Word, an invisible render mode, no opacity.
    Invisible,
    /// In the colour of its background.
    Colour,
    /// Too small to read.
    Tiny,
    /// Outside the page, or clipped away.
    OffPage,
    /// Spelled in Unicode characters that have no shape.
    Unicode,
}

/// A file inside another.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct InnerFile {
    /// Its name, as a stranger wrote it.
    pub name: String,
    /// Its size in bytes, as the container states it.
    pub size: u64,
}

/// One step of a reading, sent as soon as it is known so that it survives a crash or the deadline.
#[derive(Debug, Deserialize, Serialize)]
#[allow(missing_docs)]
pub enum Event {
    Begin { format: String, unit: Unit, count: u32 },
    Title(u32, String),
    Text(u32, String),
    Picture(u32, Option<Image>),
    Note(String),
    Hidden(Hidden),
    Unshown(String),
    File(InnerFile),
    End(Option<Error>),
}
