//! TIFF with all of its pages, as scanners and fax gateways send it.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, ImageFormat};
use memchr::memmem;
use tiff::decoder::ifd::Value;
use tiff::decoder::{Decoder, DecodingResult, Limits};
use tiff::tags::Tag;
use tiff::{ColorType, TiffError};

use super::encode::{Picture, Source};
use super::{MAX_DECODED_BYTES, damaged, fax, too_large};
use crate::format::{Input, Output};
use crate::{Error, Unit};

pub(super) fn is_tiff(bytes: &[u8]) -> bool {
    matches!(bytes, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..])
}

pub(super) fn read(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    let mut tiff = Tiff::open(input.bytes)?;
    let mut pages = vec![0];
    let mut outcome = Ok(());
    for index in 1.. {
        if let Ok(description) = tiff.decoder.get_tag_ascii_string(Tag::ImageDescription) {
            out.unshown(description);
        }
        if !tiff.decoder.more_images() {
            break;
        } else if tiff.decoder.next_image().is_err() {
            outcome = Err(Error::damaged("the TIFF's later pages cannot be found"));
            break;
        } else if tiff.number(Tag::NewSubfileType).unwrap_or(0) & THUMBNAIL_OR_MASK == 0 {
            pages.push(index);
        }
    }

    out.begin("TIFF picture", Unit::Page, pages.len() as u32);
    for (number, index) in (1..).zip(pages) {
        if input.out_of_time() {
            return Err(Error::OutOfTime);
        }
        outcome = outcome.and(out.picture(number, || tiff.page(index)?.encode()));
    }
    outcome
}

pub(super) struct Tiff<'a> {
    bytes: &'a [u8],
    decoder: Decoder<Cursor<&'a [u8]>>,
}

impl<'a> Tiff<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        let mut limits = Limits::default();
        limits.decoding_buffer_size = MAX_BYTES as usize;
        Ok(Self {
            bytes,
            decoder: Decoder::new(Cursor::new(bytes)).map_err(explain)?.with_limits(limits),
        })
    }

    fn page(&mut self, index: usize) -> Result<Picture, Error> {
        self.decoder.seek_to_image(index).map_err(explain)?;
        let (width, height) = self.dimensions()?;
        if u64::from(width) * u64::from(height) > MAX_BYTES {
            return Err(too_large());
        }
        let image = match self.number(Tag::Compression) {
            Some(compression @ 2..=4) => fax::decode(self, compression)?,
            Some(OLD_JPEG) => self.old_jpeg()?,
            _ if self.number(Tag::PhotometricInterpretation) == Some(PALETTE) => {
                self.palette(index)?
            }
            _ => self.pixels()?,
        };
        let orientation =
            self.number(Tag::Orientation).and_then(|it| Orientation::from_exif(it as u8));
        let mut picture =
            Picture::new(image, orientation.unwrap_or(Orientation::NoTransforms), Source::Drawing);
        let aspect =
            self.ratio(Tag::XResolution).zip(self.ratio(Tag::YResolution)).map(|(x, y)| x / y);
        picture.pixel_aspect = aspect.filter(|aspect| (0.2..5.0).contains(aspect)).unwrap_or(1.0);
        Ok(picture)
    }

    fn pixels(&mut self) -> Result<DynamicImage, Error> {
        let (width, height) = self.dimensions()?;
        let colour = self.decoder.colortype().map_err(explain)?;
        let mut samples = self.samples(colour)?;
        let image = match (colour, colour.num_samples()) {
            (ColorType::Gray(bits @ 1..8), _) => {
                samples.iter_mut().for_each(|level| *level *= u8::MAX / ((1 << bits) - 1));
                ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLuma8)
            }
            (ColorType::CMYK(_), _) => {
                samples.as_chunks_mut().0.iter_mut().for_each(from_cmyk);
                ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgba8)
            }
            (ColorType::YCbCr(_), _) => {
                samples.as_chunks_mut().0.iter_mut().for_each(from_ycbcr);
                ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgb8)
            }
            (_, 1) => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLuma8),
            (_, 2) => ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageLumaA8),
            (ColorType::RGB(_), _) => {
                ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgb8)
            }
            (ColorType::RGBA(_), _) => {
                ImageBuffer::from_raw(width, height, samples).map(DynamicImage::ImageRgba8)
            }
            _ => return Err(unsupported()),
        };
        image.ok_or_else(damaged)
    }

    /// A byte for each sample, pixel by pixel.
    fn samples(&mut self, colour: ColorType) -> Result<Vec<u8>, Error> {
        let width = self.dimensions()?.0 as usize;
        let mut decoded = DecodingResult::U8(Vec::new());
        let layout = self.decoder.read_image_to_buffer(&mut decoded).map_err(explain)?;
        let samples: Vec<u8> = match (decoded, usize::from(colour.bit_depth())) {
            (DecodingResult::U8(samples), 8) => samples,
            (DecodingResult::U16(samples), 16) => {
                samples.iter().map(|it| (it >> 8) as u8).collect()
            }
            (DecodingResult::U8(packed), bits @ (1 | 2 | 4)) if colour.num_samples() == 1 => {
                let unpack =
                    |&byte: &u8| (0..8).step_by(bits).map(move |skip| byte << skip >> (8 - bits));
                let rows = packed.chunks((width * bits).div_ceil(8).max(1));
                rows.flat_map(|row| row.iter().flat_map(unpack).take(width)).collect()
            }
            _ => return Err(unsupported()),
        };
        if layout.planes <= 1 {
            return Ok(samples);
        }
        let pixels = samples.len() / layout.planes;
        Ok((0..pixels)
            .flat_map(|pixel| samples.iter().skip(pixel).step_by(pixels))
            .copied()
            .collect())
    }

    /// The tiff crate refuses palettes, so it is given a copy whose page claims to be grey.
    fn palette(&mut self, index: usize) -> Result<DynamicImage, Error> {
        let (entry, value): (&[u8], usize) = match self.bytes.first() {
            Some(b'I') => (&[6, 1, 3, 0, 1, 0, 0, 0, 3, 0], 8),
            _ => (&[1, 6, 0, 3, 0, 0, 0, 1, 0, 3], 9),
        };
        let mut copy = self.bytes.to_vec();
        let directory = self.decoder.ifd_pointer().and_then(|it| copy.get_mut(it.0 as usize..));
        let claim = directory.and_then(|rest| rest.get_mut(memmem::find(rest, entry)? + value));
        *claim.ok_or_else(unsupported)? = BLACK_IS_ZERO;

        let mut grey = Tiff::open(&copy)?;
        grey.decoder.seek_to_image(index).map_err(explain)?;
        let colour = grey.decoder.colortype().map_err(explain)?;
        let map = self.decoder.get_tag_u16_vec(Tag::ColorMap).map_err(explain)?;
        let look_up = |index: u8| {
            let level = |channel| map.get(channel * map.len() / 3 + usize::from(index));
            [0, 1, 2].map(|channel| level(channel).map_or(0, |level| (level >> 8) as u8))
        };
        let samples = grey.samples(colour)?.into_iter().step_by(colour.num_samples().into());
        let (width, height) = self.dimensions()?;
        let image = ImageBuffer::from_raw(width, height, samples.flat_map(look_up).collect());
        image.map(DynamicImage::ImageRgb8).ok_or_else(damaged)
    }

    /// The withdrawn JPEG coding, which copiers still write, where it holds a whole JPEG file.
    fn old_jpeg(&mut self) -> Result<DynamicImage, Error> {
        let jpeg = self.number(JPEG_START).and_then(|start| self.bytes.get(start as usize..));
        let image = jpeg.map(|jpeg| image::load_from_memory_with_format(jpeg, ImageFormat::Jpeg));
        image.and_then(Result::ok).ok_or_else(unsupported)
    }

    pub(super) fn dimensions(&mut self) -> Result<(u32, u32), Error> {
        self.decoder.dimensions().map_err(explain)
    }

    pub(super) fn chunk_dimensions(&self) -> (u32, u32) {
        self.decoder.chunk_dimensions()
    }

    /// The strips or tiles, still compressed.
    pub(super) fn chunks(&mut self) -> Result<Vec<&'a [u8]>, Error> {
        let mut list = |strips, tiles| {
            let list = self.decoder.get_tag_u64_vec(strips);
            list.or_else(|_| self.decoder.get_tag_u64_vec(tiles)).map_err(explain)
        };
        let starts = list(Tag::StripOffsets, Tag::TileOffsets)?;
        let lengths = list(Tag::StripByteCounts, Tag::TileByteCounts)?;
        let chunk = |(start, length): (u64, u64)| {
            let rest = self.bytes.get(start as usize..).ok_or_else(damaged)?;
            Ok(rest.get(..length as usize).unwrap_or(rest))
        };
        starts.into_iter().zip(lengths).map(chunk).collect()
    }

    pub(super) fn number(&mut self, tag: Tag) -> Option<u32> {
        self.decoder.get_tag_unsigned(tag).ok()
    }

    fn ratio(&mut self, tag: Tag) -> Option<f64> {
        match self.decoder.get_tag(tag) {
            Ok(Value::Rational(over, under)) => Some(f64::from(over) / f64::from(under)),
            _ => None,
        }
    }
}

/// Leaves opaque RGBA.
fn from_cmyk(pixel: &mut [u8; 4]) {
    let [cyan, magenta, yellow, black] = pixel.map(|ink| u16::from(!ink));
    let [red, green, blue] = [cyan, magenta, yellow].map(|light| (light * black / 255) as u8);
    *pixel = [red, green, blue, u8::MAX];
}

/// ITU-T T.871, section 7.
fn from_ycbcr(pixel: &mut [u8; 3]) {
    let [luma, blue, red] = pixel.map(f32::from);
    let (blue, red) = (blue - 128.0, red - 128.0);
    *pixel = [1.402 * red, -0.344 * blue - 0.714 * red, 1.772 * blue].map(|it| (luma + it) as u8);
}

#[expect(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
fn explain(error: TiffError) -> Error {
    match error {
        TiffError::LimitsExceeded => too_large(),
        TiffError::UnsupportedError(_) => unsupported(),
        _ => damaged(),
    }
}

fn unsupported() -> Error {
    Error::Unsupported("this TIFF's compression or kind of colour".to_owned())
}

/// Half the usual, since samples may have to be copied once.
const MAX_BYTES: u64 = MAX_DECODED_BYTES / 2;
const THUMBNAIL_OR_MASK: u32 = 0b101;
const OLD_JPEG: u32 = 6;
const JPEG_START: Tag = Tag::Unknown(513);
const BLACK_IS_ZERO: u8 = 1;
const PALETTE: u32 = 3;
