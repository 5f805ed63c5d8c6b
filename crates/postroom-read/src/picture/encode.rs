//! Scales and encodes decoded pixels.

use image::codecs::png::PngEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ExtendedColorType, ImageBuffer, ImageEncoder};
use jpeg_encoder::{ColorType, Encoder};
use pic_scale::{ImageSize, ImageStore, ImageStoreMut, PicScaleError, ResamplingFunction, Scaler};

use super::damaged;
use crate::{Error, Image, ImageType};

/// Models scale down whatever is longer than this many pixels.
pub(crate) const LONG_SIDE: u32 = 1568;

/// Encodes RGBA pixels that are all opaque and need no scaling.
pub(crate) fn encode_opaque(rgba: &[u8], width: u32, height: u32) -> Result<Image, Error> {
    let pixels = rgba.as_chunks::<4>().0;
    if pixels.iter().all(|[red, green, blue, _]| red == green && green == blue) {
        let grey: Vec<u8> = pixels.iter().map(|&[grey, ..]| grey).collect();
        return jpeg(&grey, width, height, ColorType::Luma);
    }
    jpeg(rgba, width, height, ColorType::Rgba)
}

/// Opaque grey or RGB pixels, as they are stored.
pub(super) struct Picture {
    samples: Vec<u8>,
    channels: usize,
    width: u32,
    height: u32,
    orientation: Orientation,
    source: Source,
    /// A pixel's height over its width, which is 2 on a standard fax.
    pub(super) pixel_aspect: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Photograph,
    /// May have sharp edges and few colours, which PNG keeps better.
    Drawing,
}

impl Picture {
    pub(super) fn new(image: DynamicImage, orientation: Orientation, source: Source) -> Self {
        let (width, height, colour) = (image.width(), image.height(), image.color());
        let (samples, channels) = match (colour.has_color(), colour.has_alpha()) {
            (false, false) => (image.into_luma8().into_raw(), 1),
            (true, false) => (image.into_rgb8().into_raw(), 3),
            (_, true) => (flatten(image.into_rgba8().into_raw()), 3),
        };
        Self { samples, channels, width, height, orientation, source, pixel_aspect: 1.0 }
    }

    /// How many sections it takes for a tall picture to keep a legible width.
    pub(super) fn sections(&self) -> u32 {
        let is_upright = self.orientation == Orientation::NoTransforms;
        let is_tall = self.height > 2 * LONG_SIDE && self.height / 3 >= self.width;
        if is_upright && is_tall {
            self.height.div_ceil(LONG_SIDE.max(self.width * 3 / 2))
        } else {
            1
        }
    }

    pub(super) fn encode_section(&self, index: u32) -> Result<Image, Error> {
        let step = self.height.div_ceil(self.sections());
        let top = (index * step).min(self.height);
        self.encode_rows(top, (step + step / 30).min(self.height - top))
    }

    pub(super) fn encode(&self) -> Result<Image, Error> {
        self.encode_rows(0, self.height)
    }

    fn encode_rows(&self, top: u32, rows: u32) -> Result<Image, Error> {
        let stride = self.width as usize * self.channels;
        let samples = self.samples.get(top as usize * stride..(top + rows) as usize * stride);
        let samples = samples.filter(|samples| !samples.is_empty()).ok_or_else(damaged)?;
        let shape = [f64::from(self.width), f64::from(rows) * self.pixel_aspect];
        let scale = shape.iter().map(|side| f64::from(LONG_SIDE) / side).fold(1.0, f64::min);
        let [width, height] = shape.map(|side| ((side * scale).round() as u32).max(1));

        let [from, to] = [(self.width, rows), (width, height)]
            .map(|(width, height)| ImageSize::new(width as usize, height as usize));
        let scaled = resize(samples, self.channels, from, to).map_err(|_| damaged())?;
        let image = match self.channels {
            1 => ImageBuffer::from_raw(width, height, scaled).map(DynamicImage::ImageLuma8),
            _ => ImageBuffer::from_raw(width, height, scaled).map(DynamicImage::ImageRgb8),
        };
        let mut image = image.ok_or_else(damaged)?;
        image.apply_orientation(self.orientation);

        let (samples, width, height) = (image.as_bytes(), image.width(), image.height());
        let lossless = (self.source == Source::Drawing)
            .then(|| png(samples, width, height, image.color().into()));
        let colour = if self.channels == 1 { ColorType::Luma } else { ColorType::Rgb };
        lossless.flatten().map_or_else(|| jpeg(samples, width, height, colour), Ok)
    }
}

/// Lays RGBA on white, or on black where white would swallow it, and leaves RGB in the same buffer.
fn flatten(mut samples: Vec<u8>) -> Vec<u8> {
    let pixels = samples.as_chunks::<4>().0;
    let is_light =
        |&[red, green, blue, alpha]: &[u8; 4]| alpha < 128 || red.min(green).min(blue) > 200;
    let backdrop = if pixels.iter().all(is_light) && pixels.iter().any(|it| it.last() >= Some(&128))
    {
        0
    } else {
        255
    };
    let count = pixels.len();
    for index in 0..count {
        let Some(&[red, green, blue, alpha]) = samples.as_chunks().0.get(index) else { break };
        let alpha = u32::from(alpha);
        let mix = |part| ((u32::from(part) * alpha + backdrop * (255 - alpha)) / 255) as u8;
        if let Some(pixel) = samples.as_chunks_mut().0.get_mut(index) {
            *pixel = [red, green, blue].map(mix);
        }
    }
    samples.truncate(count * 3);
    samples
}

fn resize(
    samples: &[u8],
    channels: usize,
    from: ImageSize,
    to: ImageSize,
) -> Result<Vec<u8>, PicScaleError> {
    if from == to {
        return Ok(samples.to_vec());
    }
    let scaler = Scaler::new(ResamplingFunction::CatmullRom);
    let mut scaled = vec![0; to.width * to.height * channels];
    if channels == 1 {
        scaler.plan_planar_resampling(from, to)?.resample(
            &ImageStore::from_slice(samples, from.width, from.height)?,
            &mut ImageStoreMut::from_slice(&mut scaled, to.width, to.height)?,
        )?;
    } else {
        scaler.plan_rgb_resampling(from, to)?.resample(
            &ImageStore::from_slice(samples, from.width, from.height)?,
            &mut ImageStoreMut::from_slice(&mut scaled, to.width, to.height)?,
        )?;
    }
    Ok(scaled)
}

/// `None` if it would be heavy.
fn png(samples: &[u8], width: u32, height: u32, colour: ExtendedColorType) -> Option<Image> {
    let mut bytes = Vec::new();
    PngEncoder::new(&mut bytes).write_image(samples, width, height, colour).ok()?;
    (bytes.len() <= LIGHT).then_some(Image { kind: ImageType::Png, bytes })
}

/// Lowers the quality a little to be light, and as far as it must to fit a result.
fn jpeg(samples: &[u8], width: u32, height: u32, colour: ColorType) -> Result<Image, Error> {
    for (quality, limit) in
        [(75, 2 * LIGHT), (55, Image::MAX_BYTES), (30, Image::MAX_BYTES), (10, Image::MAX_BYTES)]
    {
        let mut bytes = Vec::with_capacity(LIGHT);
        let encoder = Encoder::new(&mut bytes, quality);
        encoder.encode(samples, width as u16, height as u16, colour).map_err(|_| damaged())?;
        if bytes.len() <= limit {
            return Ok(Image { kind: ImageType::Jpeg, bytes });
        }
    }
    Err(Error::TooLarge("the picture does not fit a result at any quality".to_owned()))
}

/// Three pictures of this weight share a result.
const LIGHT: usize = Image::MAX_BYTES / 3;
