//! HEIC, in which phones save photographs.

use heic_decoder::HeifError;
use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer};

use super::encode::{Picture, Source};
use super::{damaged, scan, too_large};
use crate::Error;
use crate::format::Output;

/// Looks for a brand of HEVC-coded stills in the file type box (ISO 23008-12, B.4).
pub(super) fn is_heic(bytes: &[u8]) -> bool {
    let [size, kind, brands @ ..] = bytes.as_chunks().0 else { return false };
    let mut brands = brands.iter().take((u32::from_be_bytes(*size) as usize / 4).saturating_sub(2));
    kind == b"ftyp"
        && brands.any(|brand| [b"heic", b"heix", b"hevc", b"heim", b"heis"].contains(&brand))
}

pub(super) fn decode(bytes: &[u8], out: &Output<'_>) -> Result<Picture, Error> {
    let stated = heic_decoder::probe(bytes).map_err(explain)?;
    if stated.coded_width.saturating_mul(stated.coded_height) > MAX_PIXELS {
        return Err(too_large());
    }
    let mut decoded = heic_decoder::decode(bytes).map_err(explain)?;
    scan(decoded.metadata.exif.take(), out);
    scan(decoded.metadata.xmp.take(), out);

    let (width, height) = (decoded.width as u32, decoded.height as u32);
    let image = if decoded.alpha.is_some() {
        let samples = decoded.to_rgba8().map_err(explain)?.data;
        ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgba8)
    } else {
        let samples = decoded.to_rgb8().map_err(explain)?.data;
        ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgb8)
    };
    // The decoder has turned it upright.
    Ok(Picture::new(image.ok_or_else(damaged)?, Orientation::NoTransforms, Source::Photograph))
}

#[expect(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
fn explain(error: HeifError) -> Error {
    match error {
        HeifError::LimitExceeded(_) => too_large(),
        HeifError::Unsupported(_) => {
            Error::Unsupported("this HEIC picture's coding tools".to_owned())
        }
        _ => damaged(),
    }
}

/// The decoder holds up to 18 bytes for each pixel.
const MAX_PIXELS: usize = 26_000_000;
