//! Pictures. Each sample is white with a black top left quarter, which shows how it was turned.

use std::io::Cursor;

use image::{DynamicImage, GrayImage, ImageFormat, Rgb, RgbImage, Rgba, RgbaImage};
use postroom_read::{Document, Error, Image, Options, read_here};

/// The picture of a part, checked against the limits of a result.
pub(crate) fn shown(document: &Document, number: u32) -> GrayImage {
    assert_eq!(document.error, None);
    let Image { kind, bytes } = document.parts[&number].image.as_ref().unwrap();
    assert!(bytes.len() <= Image::MAX_BYTES);
    let format = ImageFormat::from_mime_type(kind.media_type()).unwrap();
    image::load_from_memory_with_format(bytes, format).unwrap().into_luma8()
}

pub(crate) fn black_corner(picture: &GrayImage) -> &'static str {
    let corners =
        [("top left", 1, 1), ("top right", 7, 1), ("bottom left", 1, 7), ("bottom right", 7, 7)];
    let level = |x: u32, y: u32| picture[(picture.width() * x / 8, picture.height() * y / 8)][0];
    match corners.iter().filter(|&&(_, x, y)| level(x, y) < 128).collect::<Vec<_>>()[..] {
        [(corner, ..)] => corner,
        _ => "not one",
    }
}

fn read(bytes: &[u8]) -> Document {
    read_here(bytes, "misnamed.txt", &Options::default())
}

fn sample(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, y| {
        Rgb([if x < width / 2 && y < height / 2 { 0 } else { 255 }; 3])
    })
}

fn encode(picture: impl Into<DynamicImage>, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    picture.into().write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

type Tags<'a> = &'a [(u16, &'a [u16])];

/// A little-endian TIFF of 16 by 8 pixels: a strip and further tags for each page.
fn tiff(pages: &[(Vec<u8>, Tags<'_>)]) -> Vec<u8> {
    let mut file = b"II*\0".to_vec();
    for (strip, own) in pages {
        let (start, length) = ([file.len() as u16 + 4], [strip.len() as u16]);
        let mut tags: Vec<(u16, &[u16])> =
            vec![(256, &[16]), (257, &[8]), (273, &start), (278, &[8]), (279, &length)];
        tags.extend(*own);
        tags.sort();
        let (mut data, mut directory) = (strip.clone(), (tags.len() as u16).to_le_bytes().to_vec());
        for (tag, values) in tags {
            // Resolutions are fractions, given here as four halves.
            let (kind, count) =
                if matches!(tag, 282 | 283) { (5, 1) } else { (3, values.len() as u16) };
            let value = if values.len() == 1 { values[0] } else { start[0] + data.len() as u16 };
            data.extend(values.iter().flat_map(|value| value.to_le_bytes()));
            directory
                .extend([tag, kind, count, 0, value, 0].iter().flat_map(|it| it.to_le_bytes()));
        }
        file.extend((u32::from(start[0]) + data.len() as u32).to_le_bytes());
        file.extend([data, directory].concat());
    }
    [file, vec![0; 4]].concat()
}

fn bits(text: &str) -> Vec<u8> {
    let digits: Vec<u8> = text.bytes().filter(|digit| *digit != b' ').collect();
    let byte =
        |digits: &[u8]| (0..).zip(digits).map(|(place, digit)| (digit - b'0') << (7 - place)).sum();
    digits.chunks(8).map(byte).collect()
}

#[test]
fn reads_each_format_by_its_content() {
    let formats = [
        ImageFormat::Jpeg,
        ImageFormat::Png,
        ImageFormat::Gif,
        ImageFormat::WebP,
        ImageFormat::Bmp,
    ];
    let files = formats.map(|format| encode(sample(128, 64), format));
    // The same sample, coded by libheif's `heif-enc`.
    let heic = include_bytes!("../fixtures/black-corner.heic").to_vec();
    for file in files.iter().chain([&heic]) {
        let picture = shown(&read(file), 1);
        assert_eq!((picture.dimensions(), black_corner(&picture)), ((128, 64), "top left"));
        assert!(matches!(read(&file[..40]).error, Some(Error::Damaged(_))));
    }
}

#[test]
fn turns_a_photograph_upright_scales_it_and_hands_over_its_metadata() {
    let jpeg = encode(sample(2000, 100), ImageFormat::Jpeg);
    let exif = b"Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0words in the metadata";
    let segment = [0xff, 0xe1, 0, exif.len() as u8 + 2];
    let document = read(&[&jpeg[..2], &segment, exif, &jpeg[2..]].concat());
    let picture = shown(&document, 1);
    assert_eq!((picture.dimensions(), black_corner(&picture)), ((78, 1568), "top right"));
    assert!(document.unshown.contains("words in the metadata"));
}

#[test]
fn noise_still_fits_a_result() {
    let mut noise = GrayImage::new(1400, 1400);
    fastrand::Rng::with_seed(1).fill(&mut noise);
    assert_eq!(shown(&read(&encode(noise, ImageFormat::Bmp)), 1).dimensions(), (1400, 1400));
}

#[test]
fn transparency_gets_a_backdrop_that_shows_the_drawing() {
    for (ink, backdrop) in [(0, 255), (255, 0)] {
        let drawing =
            RgbaImage::from_fn(8, 8, |x, _| Rgba([ink, ink, ink, if x < 4 { 255 } else { 0 }]));
        let picture = shown(&read(&encode(drawing, ImageFormat::Png)), 1);
        assert_eq!([picture[(0, 0)][0], picture[(7, 0)][0]], [ink, backdrop]);
    }
}

#[test]
fn a_long_screenshot_keeps_its_width_over_several_pages() {
    let document = read(&encode(sample(40, 4000), ImageFormat::Png));
    let pages: Vec<_> = (1..=document.count).map(|number| shown(&document, number)).collect();
    assert_eq!(pages.iter().map(GrayImage::width).collect::<Vec<_>>(), [40; 3]);
    assert!(pages.iter().map(GrayImage::height).sum::<u32>() > 4000);
}

#[test]
fn refuses_a_picture_of_too_many_pixels_before_decoding_it() {
    let mut gif = encode(sample(8, 8), ImageFormat::Gif);
    gif[6..10].fill(0xee);
    assert!(matches!(read(&gif).error, Some(Error::TooLarge(_))));
}

#[test]
fn reads_every_page_of_a_tiff_in_its_own_coding() {
    // The run lengths of ITU-T T.4: no white, 8 black and 8 white; and 16 white.
    let (half, blank, end_of_line) = ("00110101 000101 10011", "101010", "000000000001");
    let rows = |row: &dyn Fn(&str) -> Vec<u8>| [row(half).repeat(4), row(blank).repeat(4)].concat();
    let group3 = bits(&[half, blank].map(|row| format!("{end_of_line}{row}").repeat(4)).concat());
    let group4 = bits("001 00110101 000101 1  111 111 111  0001 1  1 1 1");
    let reversed = group4.iter().map(|byte| byte.reverse_bits()).collect();
    let packed = [[0, 255].repeat(4), vec![255; 8]].concat();
    let inverted = packed.iter().map(|byte| !byte).collect();
    let document = read(&tiff(&[
        (rows(&bits), &[(259, &[2]), (262, &[0])]),
        (group3, &[(259, &[3]), (262, &[0])]),
        (group4, &[(259, &[4]), (262, &[0])]),
        (reversed, &[(259, &[4]), (262, &[0]), (266, &[2])]),
        (packed.clone(), &[(254, &[1]), (262, &[1])]),
        (packed, &[(262, &[1])]),
        (inverted, &[(262, &[3]), (320, &[65535, 0, 65535, 0, 65535, 0])]),
        (sample(16, 8).into_raw(), &[(258, &[8, 8, 8]), (262, &[2]), (277, &[3])]),
    ]));
    assert_eq!(document.count, 7, "the thumbnail is no page");
    for number in 1..=7 {
        assert_eq!(black_corner(&shown(&document, number)), "top left", "page {number}");
    }
}

#[test]
fn a_fax_of_standard_resolution_is_stretched_to_its_true_shape() {
    let tags: Tags<'_> = &[(262, &[1]), (282, &[200, 0, 1, 0]), (283, &[100, 0, 1, 0])];
    assert_eq!(shown(&read(&tiff(&[(vec![255; 16], tags)])), 1).dimensions(), (16, 16));
}
