//! Zip and gzip. Nothing is unpacked until it is asked for.

use flate2::bufread::{GzDecoder, MultiGzDecoder};

use crate::format::{Input, Output, unpack};
use crate::{Error, Unit};

pub(super) fn zip(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    let zip = input.zip()?;
    out.begin("zip archive", Unit::Whole, 1);
    for entry in zip.entries() {
        let entry = entry?;
        // macOS adds a folder of file attributes that its users never see.
        if entry.name.ends_with(['/', '\\']) || entry.name.starts_with("__MACOSX/") {
            continue;
        }
        if entry.is_encrypted {
            out.note("files in it are encrypted, and are read with `password`");
        }
        let password = input.options.password.as_deref();
        out.file(entry.name, entry.size, || zip.read_index(entry.index, password));
    }
    Ok(())
}

pub(super) fn gzip(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    let decoder = GzDecoder::new(input.bytes);
    let header = decoder.header().ok_or_else(|| Error::damaged("its gzip header is broken"))?;
    let name = match (header.filename(), input.name.rsplit_once('.')) {
        (Some(own), _) => String::from_utf8_lossy(own).into_owned(),
        (None, Some((stem, _))) if input.has_extension("tgz") => format!("{stem}.tar"),
        (None, stem) => stem.map_or(input.name, |(stem, _)| stem).to_owned(),
    };
    let size = input.bytes.last_chunk().map_or(0, |&size| u32::from_le_bytes(size)).into();
    out.begin("gzip archive", Unit::Whole, 1);
    out.file(name, size, || unpack(MultiGzDecoder::new(input.bytes), 0));
    Ok(())
}
