//! As much of one file as there is room for: its name, the files inside it, then its parts.

use serde::{Deserialize, Serialize};

use super::Reading;
use crate::tokens::Gauge;
use crate::{Image, InnerFile, Pages, Part, Unit, fence, one_line};

/// A file in a result, with the caller's wording for it.
pub struct Shown<'a> {
    /// What it says.
    pub reading: &'a Reading,
    /// What stands for it outside the fence, such as its reference.
    pub label: String,
    /// Its name, type and size, which open the fence.
    pub title: String,
    /// What to do if postroom cannot read it, as a sentence.
    pub way_on: &'a str,
    /// Where to go on.
    pub position: Position,
}

/// A place in a file, small enough for a cursor. The default is the start.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Position {
    /// The list of inner files is part 0.
    part: u32,
    /// A byte of the part's text, or an index into the list.
    offset: usize,
}

impl Position {
    pub(super) fn has_begun(self) -> bool {
        self != Self::default()
    }
}

/// What is left for a file, and the pictures of the result so far.
pub(super) struct Room {
    /// `None` where there is no budget.
    pub(super) tokens: Option<usize>,
    pub(super) gauge: Gauge,
    pub(super) most_pictures: usize,
    pub(super) picture_bytes: usize,
    pub(super) pictures: Vec<Image>,
}

impl Room {
    /// Spends the tokens of `text`, if it fits.
    fn take(&mut self, text: &str) -> bool {
        let fits = self.cut(text, 0).1.is_empty();
        if fits {
            self.spend(text);
        }
        fits
    }

    fn spend(&mut self, text: &str) {
        self.tokens = self.tokens.map(|left| left.saturating_sub(self.gauge.estimate(text)));
    }

    /// What fits of `text` beside `other` tokens, and the rest.
    fn cut<'a>(&self, text: &'a str, other: usize) -> (&'a str, &'a str) {
        self.tokens.map_or((text, ""), |left| self.gauge.cut(text, left.saturating_sub(other)))
    }
}

impl Shown<'_> {
    /// The fenced text from its position on, and where it goes on if `room` ran out.
    pub(super) async fn excerpt(
        &self,
        pages: &Pages,
        room: &mut Room,
        mut file_line: impl FnMut(u32, &InnerFile) -> String,
    ) -> (String, Option<Position>) {
        let mut text = self.title_line();
        for (index, file) in self.files(pages) {
            let line = file_line(index as u32, file);
            if !room.take(&line) {
                return (fence(&text), Some(Position { part: 0, offset: index }));
            }
            text += &line;
        }

        for (at, part, rest) in self.parts(pages) {
            let heading = self.heading(at, part);
            let frame = room.gauge.estimate(&heading) + PART_TOKENS;
            let (shown, left) = room.cut(rest, frame);
            // A little of a page is worth less than a page that starts whole in the next result.
            let least = frame + if left.is_empty() { 0 } else { LEAST_TOKENS };
            if room.tokens.is_some_and(|tokens| tokens < least) {
                return (fence(&text), Some(at));
            }
            let Some(picture) = self.picture_line(at, part, pages, room).await else {
                return (fence(&text), Some(at));
            };
            let piece =
                [heading.as_str(), &picture, shown, if shown.is_empty() { "" } else { "\n" }]
                    .concat();
            room.spend(&piece);
            text += &piece;
            if !left.is_empty() {
                return (
                    fence(&text),
                    Some(Position { offset: part.text.len() - left.len(), ..at }),
                );
            }
        }
        (fence(&text), None)
    }

    /// About how many tokens the rest of it takes, counted no further than `most`.
    pub(super) fn need(&self, pages: &Pages, gauge: Gauge, most: usize) -> usize {
        let files = self.files(pages).map(|_| FILE_LINE_TOKENS);
        let parts = self.parts(pages).map(|(at, part, rest)| {
            let (text, left) = gauge.cut(rest, most);
            if !left.is_empty() {
                return most;
            }
            PART_TOKENS + gauge.estimate(&self.heading(at, part)) + gauge.estimate(text) + 1
        });
        let mut need = 0;
        for tokens in files.chain(parts) {
            need += tokens;
            if need >= most {
                return most;
            }
        }
        need
    }

    pub(super) fn title_line(&self) -> String {
        format!("name: {}\n", one_line(&self.title, LONGEST_TITLE))
    }

    /// The list goes with the first page.
    fn files(&self, pages: &Pages) -> impl Iterator<Item = (usize, &InnerFile)> {
        let is_listed = self.position.part == 0 && self.is_chosen(1, pages);
        let files = if is_listed { self.reading.files() } else { &[] };
        files.iter().enumerate().skip(self.position.offset)
    }

    /// Each chosen part that is left, with where its remaining text starts, and that text.
    fn parts<'a>(
        &'a self,
        pages: &'a Pages,
    ) -> impl Iterator<Item = (Position, &'a Part, &'a str)> {
        let parts = self.reading.document.parts.range(self.position.part.max(1)..);
        parts.filter(|(number, _)| self.is_chosen(**number, pages)).map(|(&number, part)| {
            let offset = if number == self.position.part { self.position.offset } else { 0 };
            let (_, rest) = part.text.split_at(part.text.floor_char_boundary(offset));
            (Position { part: number, offset }, part, rest)
        })
    }

    fn is_chosen(&self, number: u32, pages: &Pages) -> bool {
        self.reading.document.unit == Unit::Whole || pages.contains(number)
    }

    fn heading(&self, at: Position, part: &Part) -> String {
        let Some(noun) = self.reading.document.unit.noun() else { return String::new() };
        let colon = if part.title.is_empty() { "" } else { ": " };
        let state = match at.offset {
            0 if part.text.is_empty() && !part.is_picture => ", empty",
            0 => "",
            _ => ", continued",
        };
        format!("[{noun} {}{colon}{}{state}]\n", at.part, part.title)
    }

    /// Adds the part's picture, if it has one, to the result. `None` if there is no room for it.
    async fn picture_line(
        &self,
        at: Position,
        part: &Part,
        pages: &Pages,
        room: &mut Room,
    ) -> Option<String> {
        if !part.is_picture || at.offset > 0 {
            return Some(String::new());
        } else if self.reading.pictures_at_once == 0 {
            return Some("[a picture; --images DIR saves it]\n".into());
        } else if room.pictures.len() >= room.most_pictures {
            return None;
        }
        let is_whole = self.reading.document.unit == Unit::Whole;
        let pages = if is_whole { &Pages::default() } else { pages };
        match self.reading.picture(at.part, pages).await {
            Ok(image) => {
                room.picture_bytes = room.picture_bytes.checked_sub(image.bytes.len())?;
                room.pictures.push(image);
                Some(format!("[picture {}]\n", room.pictures.len()))
            }
            Err(error) => Some(format!("[no picture: {}]\n", one_line(&error.to_string(), 100))),
        }
    }
}

/// With less room than this, a part that does not fit waits for the next result.
pub(super) const LEAST_TOKENS: usize = 150;
/// A usual line for an inner file.
const FILE_LINE_TOKENS: usize = 60;
/// Enough for a part's picture line.
const PART_TOKENS: usize = 10;
const LONGEST_TITLE: usize = 300;
