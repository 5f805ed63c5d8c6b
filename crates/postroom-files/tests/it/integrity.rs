//! Prints the catch rates: `cargo test -p postroom-files catch_rates -- --nocapture`.

use std::io::{Cursor, Write};

use postroom_files::{MediaType, Proof, decode_content};

const SIDE: u16 = 48;
const TRIALS: usize = 100;

fn noise(length: usize) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(4);
    (0..length).map(|at| (at / 40) as u8 % 128 + rng.u8(..16)).collect()
}

fn png() -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer =
        png::Encoder::new(&mut bytes, SIDE.into(), SIDE.into()).write_header().unwrap();
    writer.write_image_data(&noise(usize::from(SIDE * SIDE))).unwrap();
    writer.finish().unwrap();
    bytes
}

fn jpeg() -> Vec<u8> {
    let (mut bytes, pixels) = (Vec::new(), noise(usize::from(SIDE * SIDE) * 3));
    let encoder = jpeg_encoder::Encoder::new(&mut bytes, 95);
    encoder.encode(&pixels, SIDE, SIDE, jpeg_encoder::ColorType::Rgb).unwrap();
    bytes
}

fn gif() -> Vec<u8> {
    let frame = gif::Frame::from_indexed_pixels(SIDE, SIDE, noise(usize::from(SIDE * SIDE)), None);
    let mut encoder = gif::Encoder::new(Vec::new(), SIDE, SIDE, &noise(768)).unwrap();
    encoder.write_frame(&frame).unwrap();
    encoder.into_inner().unwrap()
}

fn zip() -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["a.xml", "b.xml"] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(&noise(2000)).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn pdf() -> Vec<u8> {
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    zlib.write_all(format!("BT <{}> Tj ET", hex::encode(noise(2000))).as_bytes()).unwrap();
    let data = zlib.finish().unwrap();
    let head = format!("<</Length {}/Filter/FlateDecode>>\nstream\n", data.len());
    let objects: [&[u8]; 4] = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R>>",
        &[head.as_bytes(), &data, b"\nendstream"].concat(),
    ];
    let (mut file, mut table) = (b"%PDF-1.4\n".to_vec(), "0000000000 65535 f \n".to_owned());
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    let start = file.len();
    write!(file, "xref\n0 5\n{table}trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n{start}\n%%EOF\n")
        .unwrap();
    file
}

/// Damages a run of 4 to 64 characters, and leaves the base64 valid.
fn damaged(base64: &str, how: &str, rng: &mut fastrand::Rng) -> String {
    let length = 4 * rng.usize(1..=16);
    let (before, rest) = base64.split_at(rng.usize(..base64.len() - 2 * length - 4));
    let (run, next, after) = (&rest[..length], &rest[length..2 * length], &rest[2 * length..]);
    match how {
        "dropped" => [before, next, after].concat(),
        "repeated" => [before, run, run, next, after].concat(),
        _ => [before, next, run, after].concat(),
    }
}

#[tokio::test]
async fn catch_rates() {
    let mut shortfalls = Vec::new();
    for (name, bytes, proof, floors) in [
        ("a.png", png(), Proof::Whole, [100, 100, 100]),
        ("a.zip", zip(), Proof::Whole, [97, 97, 95]),
        ("a.pdf", pdf(), Proof::Structure, [97, 97, 85]),
        ("a.gif", gif(), Proof::Structure, [90, 90, 40]),
        ("a.jpg", jpeg(), Proof::Structure, [20, 20, 10]),
    ] {
        let check = async |bytes| Proof::of(bytes, MediaType::from_name(name)).await;
        assert_eq!(check(bytes.clone()).await, Ok(proof), "{name}");
        assert!(check(bytes[..bytes.len() - 30].to_vec()).await.is_err(), "{name} cut short");

        let base64 = base64_simd::STANDARD.encode_to_string(&bytes);
        for (how, floor) in ["dropped", "repeated", "swapped"].into_iter().zip(floors) {
            let (mut rng, mut caught) = (fastrand::Rng::with_seed(5), 0);
            for _ in 0..TRIALS {
                let typed = decode_content(&damaged(&base64, how, &mut rng), u64::MAX).unwrap();
                caught += usize::from(check(typed).await.is_err());
            }
            println!("{name} ({} bytes) {how}: {caught} of {TRIALS}", bytes.len());
            shortfalls.extend((caught < floor).then_some((name, how, caught)));
        }
    }
    assert_eq!(shortfalls, []);
}

#[tokio::test]
async fn a_whole_file_under_another_name_or_with_a_tail_passes() {
    for bytes in [png(), jpeg(), gif(), zip(), pdf()] {
        let with_tail = [&bytes[..], b"\n"].concat();
        assert!(Proof::of(with_tail, MediaType::from_name("a.png")).await.is_ok());
    }
}
