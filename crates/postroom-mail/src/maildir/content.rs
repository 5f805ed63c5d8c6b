//! Reading a message's file as an IMAP server would present it.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};

use super::index::Entry;
use crate::blob::Blob;
use crate::mime::{Headers, Layout, Section, read_header_block, scan};
use crate::{Error, Fetched, Locator, Result, Summary, Want};

impl Entry {
    /// A summary without its layout, which would take the whole file to find.
    pub(super) fn heading(&self, at: &Locator) -> Result<Summary> {
        let file = self.open()?;
        let metadata = file.metadata()?;
        let block = read_header_block(BufReader::new(file))?;
        Ok(Summary {
            at: at.clone(),
            flags: self.flags(),
            received: metadata.modified()?.into(),
            size: metadata.len(),
            headers: Headers::parse(&block),
            layout: Layout::default(),
            thread: None,
            footprint: Summary::footprint_of(&block),
        })
    }

    pub(super) fn layout(&self) -> Result<Layout> {
        Ok(Layout::of(scan(BufReader::with_capacity(BUFFER, self.open()?))?))
    }

    pub(super) fn fetch(&self, want: &Want) -> Result<Fetched> {
        let mut file = self.open()?;
        let (start, length) = match want.section {
            Section::Whole => (0, file.metadata()?.len()),
            Section::Range { start, length } => (start, length),
            Section::Numbered(_) => return Err(Error::EmptyPart),
        };
        let length = length.min(want.limit.unwrap_or(u64::MAX));
        file.seek(SeekFrom::Start(start))?;
        let section = BufReader::with_capacity(BUFFER, file.take(length));

        let bytes = if length <= BUFFER as u64 {
            let mut bytes = Vec::new();
            copy(section, &mut bytes, want.binary)?;
            bytes.into()
        } else {
            let mut writer = BufWriter::with_capacity(BUFFER, tempfile::tempfile()?);
            copy(section, &mut writer, want.binary)?;
            let mut file = writer.into_inner().map_err(io::Error::from)?;
            let length = file.stream_position()?;
            Blob::Disk(file.into(), 0..length)
        };
        Ok(Fetched { flags: self.flags(), bytes })
    }
}

/// Maildir files usually end their lines with LF alone, and mail ends them with CRLF.
fn copy(mut section: impl BufRead, to: &mut impl Write, binary: bool) -> io::Result<()> {
    if binary {
        return io::copy(&mut section, to).map(drop);
    }
    let mut line = Vec::new();
    while section.read_until(b'\n', &mut line)? > 0 {
        if line.ends_with(b"\n") && !line.ends_with(b"\r\n") {
            line.insert(line.len() - 1, b'\r');
        }
        to.write_all(&line)?;
        line.clear();
    }
    Ok(())
}

const BUFFER: usize = 64 * 1024;
