//! The fax codings of TIFF (TIFF 6.0, sections 10 and 11), of which the tiff crate reads only one.

use hayro_ccitt::{DecodeSettings, EncodingMode};
use image::{DynamicImage, GrayImage};
use tiff::tags::Tag;

use super::damaged;
use super::tiff::Tiff;
use crate::Error;

/// Decodes the current page, whose compression is 2, 3 or 4.
pub(super) fn decode(tiff: &mut Tiff<'_>, compression: u32) -> Result<DynamicImage, Error> {
    let (width, height) = tiff.dimensions()?;
    let (chunk_width, chunk_height) = tiff.chunk_dimensions();
    let encoding = match compression {
        4 => EncodingMode::Group4,
        3 if tiff.number(T4_OPTIONS).unwrap_or(0) & 1 == 1 => EncodingMode::Group3_2D,
        _ => EncodingMode::Group3_1D,
    };
    let is_reversed = tiff.number(Tag::FillOrder) == Some(2);
    let paper = if tiff.number(Tag::PhotometricInterpretation) == Some(1) { 0 } else { u8::MAX };

    let mut page = GrayImage::from_pixel(width, height, [paper].into());
    let across = width.div_ceil(chunk_width.max(1));
    for (index, chunk) in (0..).zip(tiff.chunks()?) {
        let top = (index / across).saturating_mul(chunk_height);
        let Some(rows) = height.checked_sub(top).filter(|&rows| rows > 0) else { break };
        let settings = DecodeSettings {
            columns: chunk_width,
            rows: rows.min(chunk_height),
            end_of_block: true,
            end_of_line: compression == 3,
            rows_are_byte_aligned: compression == 2,
            encoding,
            strict: false,
            cancel: None,
        };
        let bits: Vec<u8> =
            chunk.iter().map(|it| if is_reversed { it.reverse_bits() } else { *it }).collect();
        let mut rows = Rows {
            page: &mut page,
            left: index % across * chunk_width,
            width: chunk_width,
            next: top,
            ink: !paper,
        };
        // A fax with a line error is still worth seeing.
        if hayro_ccitt::decode(&bits, &mut rows, &settings).is_err() && rows.next == 0 {
            return Err(damaged());
        }
    }
    Ok(page.into())
}

/// Paints one strip or tile onto the page.
struct Rows<'p> {
    page: &'p mut GrayImage,
    left: u32,
    width: u32,
    next: u32,
    ink: u8,
}

impl hayro_ccitt::Decoder for Rows<'_> {
    fn push_row(&mut self, changes: &[u32]) {
        let stride = self.page.width() as usize;
        let Some(row) = self.page.chunks_exact_mut(stride).nth(self.next as usize) else { return };
        for span in changes.chunks(2) {
            let [from, to] = [span.first(), span.get(1)].map(|edge| {
                (self.left as usize + *edge.unwrap_or(&self.width) as usize).min(stride)
            });
            row.get_mut(from..to).unwrap_or_default().fill(self.ink);
        }
        self.next += 1;
    }
}

const T4_OPTIONS: Tag = Tag::Unknown(292);
