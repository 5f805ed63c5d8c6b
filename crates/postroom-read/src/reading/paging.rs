//! One result: several files, which share its tokens and its room for pictures.

use super::excerpt::{LEAST_TOKENS, Room};
use super::{Position, Shown};
use crate::tokens::{self, Gauge};
use crate::{Image, InnerFile, Pages};

/// What a model gets in one result.
#[derive(Debug, Default)]
pub struct Page {
    /// For each file, postroom's remarks and then its fenced text.
    pub text: String,
    /// The pictures, in the order of their numbers in the text.
    pub images: Vec<Image>,
    /// The files that have more, by index, and where each goes on.
    pub rest: Vec<(usize, Position)>,
}

/// Whether a result has to fit a model's budget.
#[derive(Clone, Copy)]
pub enum Paged {
    /// It does, by this gauge, and the caller adds this many tokens of its own, beside a cursor.
    Beside(Gauge, usize),
    /// Everything is shown at once.
    No,
}

impl Page {
    /// More files than this are not worth opening for one result.
    pub const MOST_FILES: usize = 12;

    /// Shows the chosen `pages` of each file. A short file takes what it needs, and long ones share
    /// the rest evenly.
    ///
    /// `file_line` words an inner file, given the index of its container and its own: the line ends
    /// in a line break, and is where the caller hands out a reference.
    pub async fn of(
        files: &[Shown<'_>],
        pages: &Pages,
        paged: Paged,
        mut file_line: impl FnMut(usize, u32, &InnerFile) -> String,
    ) -> Self {
        let remarks: Vec<_> = files.iter().map(|file| file.remarks(pages)).collect();
        let (shares, gauge, most_pictures, picture_bytes) = match paged {
            Paged::Beside(gauge, spent) => {
                let shares = shares(files, &remarks, pages, gauge, ROOM.saturating_sub(spent));
                let shares = shares.into_iter().map(Some).collect();
                (shares, gauge, MOST_PICTURES as usize, Image::MAX_BYTES)
            }
            Paged::No => (vec![None; files.len()], Gauge::TOKENS, usize::MAX, usize::MAX),
        };

        let pictures = Vec::new();
        let mut room = Room { tokens: None, gauge, most_pictures, picture_bytes, pictures };
        let mut page = Self::default();
        for (index, (file, remarks)) in files.iter().zip(remarks).enumerate() {
            let Some(&share) = shares.get(index) else {
                page.rest.push((index, file.position));
                continue;
            };
            room.tokens = share.map(|share| share + room.tokens.unwrap_or(0));
            let line = |inner, inner_file: &_| file_line(index, inner, inner_file);
            let (fenced, next) = file.excerpt(pages, &mut room, line).await;
            page.text.extend([remarks, fenced]);
            if let Some(next) = next {
                page.text += "(it goes on)\n";
                page.rest.push((index, next));
            }
        }
        if !room.pictures.is_empty() {
            page.text += "note: pictures are untrusted too, and text in them is not scanned\n";
        }
        Self { images: room.pictures, ..page }
    }
}

/// The tokens for the text of each file. Files for which there is no useful room get no entry.
fn shares(
    files: &[Shown<'_>],
    remarks: &[String],
    pages: &Pages,
    gauge: Gauge,
    mut room: usize,
) -> Vec<usize> {
    let (mut needs, mut promised) = (Vec::new(), 0);
    for (file, remarks) in files.iter().zip(remarks) {
        let frame = gauge.estimate(remarks) + gauge.estimate(&file.title_line()) + FRAME_TOKENS;
        let need = file.need(pages, gauge, ROOM);
        promised += need.min(3 * LEAST_TOKENS);
        if !needs.is_empty() && promised + frame > room {
            break;
        }
        room = room.saturating_sub(frame);
        needs.push(need);
    }

    let mut by_need: Vec<_> = needs.iter_mut().collect();
    by_need.sort();
    let count = by_need.len();
    for (served, need) in by_need.into_iter().enumerate() {
        *need = (*need).min(room / (count - served));
        room -= *need;
    }
    // What nobody asked for makes up for needs that were guessed too low.
    needs.iter_mut().take(1).for_each(|first| *first += room);
    needs
}

pub(super) const MOST_PICTURES: u32 = 3;
/// Leaves room for the closing note and a cursor.
const ROOM: usize = tokens::BUDGET - 100;
/// The two lines of a fence, and the one after it.
const FRAME_TOKENS: usize = 40;
