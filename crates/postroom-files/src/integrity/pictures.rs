//! PNG, JPEG and GIF.

use std::io::Cursor;

use memchr::memmem;
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{MAX_INFLATED_BYTES, Proof, Verdict};

/// The chunks' CRCs cover every byte, so nothing is inflated. A decoder would skip a damaged
/// ancillary chunk without a word.
pub(super) fn png(bytes: &[u8]) -> Verdict {
    let mut rest = bytes.strip_prefix(b"\x89PNG\r\n\x1a\n").ok_or("its PNG signature is broken")?;
    loop {
        let (chunk, crc, after) = png_chunk(rest).ok_or("the PNG ends before its last chunk")?;
        if crc32fast::hash(chunk) != crc {
            return Err("a PNG chunk fails its CRC");
        } else if chunk.starts_with(b"IEND") {
            return Ok(Proof::Whole);
        }
        rest = after;
    }
}

pub(super) fn jpeg(bytes: &[u8]) -> Verdict {
    const BROKEN: &str = "the JPEG does not decode";
    memmem::find(bytes, b"\xff\xda")
        .and_then(|scan| memmem::find(bytes.get(scan..)?, b"\xff\xd9"))
        .ok_or("the JPEG has no end marker")?;
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(Cursor::new(bytes), options);
    match decoder.decode_headers() {
        Err(DecodeErrors::Unsupported(_)) => return Ok(Proof::None),
        headers => headers.map_err(|_| BROKEN)?,
    }
    if decoder.output_buffer_size().is_none_or(|size| size as u64 > MAX_INFLATED_BYTES) {
        return Ok(Proof::None);
    }
    decoder.decode().map(|_| Proof::Structure).map_err(|_| BROKEN)
}

pub(super) fn gif(bytes: &[u8]) -> Verdict {
    let broken = |_| "the GIF does not decode";
    let mut decoder = gif::DecodeOptions::new().read_info(bytes).map_err(broken)?;
    let mut pixels = 0;
    while decoder.next_frame_info().map_err(broken)?.is_some() {
        pixels += decoder.buffer_size() as u64;
        if pixels > MAX_INFLATED_BYTES {
            return Ok(Proof::None);
        }
        decoder.read_into_buffer(&mut vec![0; decoder.buffer_size()]).map_err(broken)?;
    }
    Ok(Proof::Structure)
}

/// A chunk's type and data, its CRC, and what follows it.
fn png_chunk(bytes: &[u8]) -> Option<(&[u8], u32, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (chunk, rest) =
        rest.split_at_checked((u32::from_be_bytes(*length) as usize).checked_add(4)?)?;
    let (crc, rest) = rest.split_first_chunk()?;
    Some((chunk, u32::from_be_bytes(*crc), rest))
}
