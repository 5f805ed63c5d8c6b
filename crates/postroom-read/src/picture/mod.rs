//! Pictures, made fit for a model: upright, opaque, no larger than it can use, and encoded anew.

mod encode;
mod fax;
mod heic;
mod tiff;

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};

pub(crate) use self::encode::{LONG_SIDE, encode_opaque};
use self::encode::{Picture, Source};
use crate::format::{Input, Output};
use crate::{Error, Unit};

pub(crate) fn read(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    let (name, format) = match image::guess_format(input.bytes) {
        Ok(format @ ImageFormat::Jpeg) => ("JPEG picture", format),
        Ok(format @ ImageFormat::Png) => ("PNG picture", format),
        Ok(format @ ImageFormat::Gif) => ("GIF picture", format),
        Ok(format @ ImageFormat::WebP) => ("WebP picture", format),
        // A text may start with the same two letters; a bitmap goes on with zeros.
        Ok(format @ ImageFormat::Bmp) if input.bytes.get(15..18) == Some(&[0; 3]) => {
            ("BMP picture", format)
        }
        _ if tiff::is_tiff(input.bytes) => return tiff::read(input, out),
        _ if heic::is_heic(input.bytes) => {
            return show("HEIC picture", &heic::decode(input.bytes, out)?, out);
        }
        _ => return Err(Error::Unrecognised),
    };
    show(name, &decode(input.bytes, format, out).map_err(explain)?, out)
}

/// Decodes the first frame.
fn decode(bytes: &[u8], format: ImageFormat, out: &Output<'_>) -> Result<Picture, ImageError> {
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    limits.reserve(decoder.total_bytes())?;

    let exif = decoder.exif_metadata().ok().flatten();
    // The decoder's own `orientation` misses that of WebP files that keep JPEG's prefix.
    let tags = exif.as_deref().map(|exif| exif.strip_prefix(b"Exif\0\0").unwrap_or(exif));
    let orientation =
        tags.and_then(Orientation::from_exif_chunk).unwrap_or(Orientation::NoTransforms);
    scan(exif, out);
    scan(decoder.xmp_metadata().ok().flatten(), out);
    let source = if format == ImageFormat::Jpeg { Source::Photograph } else { Source::Drawing };
    Ok(Picture::new(DynamicImage::from_decoder(decoder)?, orientation, source))
}

/// A long screenshot or receipt would be illegible as one picture, and comes as several pages.
fn show(name: &str, picture: &Picture, out: &Output<'_>) -> Result<(), Error> {
    let count = picture.sections();
    if count == 1 {
        out.begin(name, Unit::Whole, 1);
    } else {
        out.begin(name, Unit::Page, count);
        out.note("the picture is long, and is cut into pages that overlap a little");
    }
    (0..count).try_for_each(|index| out.picture(index + 1, || picture.encode_section(index)))
}

/// Hands over the phrases in EXIF or XMP metadata.
fn scan(metadata: Option<Vec<u8>>, out: &Output<'_>) {
    let Some(metadata) = metadata else { return };
    let text = String::from_utf8_lossy(&metadata);
    let runs = text.split(|letter: char| letter.is_control() || "<>\u{fffd}".contains(letter));
    out.unshown(runs.map(str::trim).filter(|run| run.len() >= 12).collect::<Vec<_>>().join("\n"));
}

#[expect(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
fn explain(error: ImageError) -> Error {
    match error {
        ImageError::Limits(_) => too_large(),
        ImageError::Unsupported(_) => Error::Unsupported("this picture's encoding".to_owned()),
        _ => damaged(),
    }
}

fn too_large() -> Error {
    Error::TooLarge("the picture has too many pixels".to_owned())
}

fn damaged() -> Error {
    Error::damaged("the picture cannot be decoded")
}

/// 110 megapixels in colour, which leaves room for the file and for scaling under the sandbox's ceiling.
const MAX_DECODED_BYTES: u64 = 330_000_000;
