//! The readers of files, outside their sandbox.
//!
//! A changed byte would seldom get past a container's checksums and tables, so an input for one
//! holds its members, and is packed here. Each member follows a line such as `-- content.xml`.

use std::io::{Cursor, Write};

use memchr::memmem;
use postroom_read::{Options, read_here};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::STRANGER;

pub(crate) fn read(bytes: &[u8]) {
    read_named(bytes, "attachment");
}

/// A file gives a format or an error, and what stands outside the fence never quotes it.
pub(crate) fn read_named(bytes: &[u8], name: &str) {
    // Every page is read whichever is chosen, and with this choice none is drawn.
    let options = Options { pages: [u32::MAX].into_iter().collect(), ..Options::default() };
    let document = read_here(bytes, name, &options);
    assert!(document.error.is_some() || !document.format.is_empty());
    let error = document.error.map(|error| error.to_string());
    for words in document.notes.iter().chain(&error).chain([&document.format]) {
        assert!(!words.contains(STRANGER) && !words.contains(char::is_control), "{words}");
    }
}

pub(crate) fn zipped(bytes: &[u8]) {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, content) in members(bytes) {
        if zip.start_file(name, options).is_ok() {
            zip.write_all(content).unwrap();
        }
    }
    read(&zip.finish().unwrap().into_inner());
}

pub(crate) fn compound(bytes: &[u8]) {
    let empty = Cursor::new(Vec::new());
    let mut file = cfb::CompoundFile::create_with_version(cfb::Version::V3, empty).unwrap();
    // cfb panics when it is asked to write a name that the format forbids.
    let is_name = |name: &str| name.len() < 32 && !name.contains(['\\', ':', '!', '\0']);
    for (path, content) in members(bytes).filter(|(path, _)| path.split('/').all(is_name)) {
        let storage = path.rsplit_once('/').map_or("/", |(storage, _)| storage);
        let stream = file.create_storage_all(storage).and_then(|()| file.create_new_stream(path));
        if let Ok(mut stream) = stream {
            stream.write_all(content).unwrap();
        }
    }
    read(&file.into_inner().into_inner());
}

fn members(bytes: &[u8]) -> impl Iterator<Item = (&str, &[u8])> {
    let mut start = 0;
    let ends = memmem::find_iter(bytes, "\n-- ").chain([bytes.len()]);
    ends.take(MOST_MEMBERS).filter_map(move |end| {
        let member =
            bytes.get(std::mem::replace(&mut start, end + 1)..end)?.strip_prefix(b"-- ")?;
        let (name, content) = member.split_at(memchr::memchr(b'\n', member)?);
        Some((str::from_utf8(name).ok().filter(|name| name.len() < 200)?, content.get(1..)?))
    })
}

const MOST_MEMBERS: usize = 100;
