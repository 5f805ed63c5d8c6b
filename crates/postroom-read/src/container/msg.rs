//! Outlook's msg files (MS-OXMSG).

use std::io::{self, Cursor, Write};
use std::time::UNIX_EPOCH;

use cfb::{CompoundFile, Version};
use encoding_rs::Encoding;

use super::mapi::{self, Properties};
use super::named_after;
use crate::format::{Compound, Output, detect};
use crate::{Error, Unit};

pub(super) fn read(file: &Compound<'_>, out: &Output<'_>) -> Result<(), Error> {
    if !file.names("/").iter().any(|name| name.starts_with(VALUE)) {
        return Err(Error::Unrecognised);
    }
    out.begin("Outlook message", Unit::Whole, 1);
    let mut message = properties(file, "", MESSAGE_HEADER, None)?;
    // The code page for the internet is often not that of the stored strings.
    let stated = message.code_page(mapi::MESSAGE_CODE_PAGE).or_else(|| message.locale_code_page());
    message.encoding = stated.or_else(|| {
        let texts = [mapi::SUBJECT, mapi::BODY].map(|id| message.bytes(id).unwrap_or_default());
        Some(detect(&texts.concat()))
    });
    let load = |storage: &String| properties(file, storage, OTHER_HEADER, message.encoding);
    let recipients: Result<Vec<_>, _> = storages(file, "__recip").iter().map(load).collect();
    let shown = message.show(&recipients?, out);

    for storage in storages(file, "__attach") {
        let attachment = load(&storage)?;
        let (name, object) = (attachment.file_name(), format!("{storage}/{VALUE}3701000D"));
        if let Some(bytes) = attachment.bytes(mapi::FILE_DATA).filter(|_| !file.has(&object)) {
            let name = name.unwrap_or_else(|| "attachment".into());
            out.file(name, bytes.len() as u64, || Ok(bytes.to_vec()));
        } else if file.has(&format!("{object}/{FIXED}")) {
            let bytes = standalone(file, &object)?;
            let subject = name.as_deref().map(|name| name.trim_end_matches(".msg"));
            out.file(named_after(subject, "msg"), bytes.len() as u64, || Ok(bytes));
        } else {
            out.note("attachments that are links, or objects of other programs, are not shown");
        }
    }
    shown
}

fn storages(file: &Compound<'_>, prefix: &str) -> Vec<String> {
    let mut names = file.names("/");
    names.retain(|name| name.starts_with(prefix));
    names.sort();
    names
}

/// Values of a fixed size share one stream, after a header. Each other value has its own.
fn properties(
    file: &Compound<'_>,
    storage: &str,
    header: usize,
    encoding: Option<&'static Encoding>,
) -> Result<Properties, Error> {
    let mut properties = Properties::default();
    properties.encoding = encoding;
    let names =
        if storage.is_empty() { file.read(NAME_LIST).unwrap_or_default() } else { Vec::new() };
    let mut insert = |id: u16, kind, value| match id.checked_sub(mapi::FIRST_NAMED) {
        Some(index) => properties.insert_named(number_at(&names, index), kind, value),
        None => properties.insert(id, kind, value),
    };
    let fixed = file.read(&format!("{storage}/{FIXED}")).unwrap_or_default();
    for &[a, b, c, d, _, _, _, _, ref value @ ..] in
        fixed.get(header..).unwrap_or(&[]).as_chunks::<16>().0
    {
        let kind = u16::from_le_bytes([a, b]);
        if ![mapi::OBJECT, mapi::STRING, mapi::UNICODE, mapi::BINARY].contains(&kind) {
            insert(u16::from_le_bytes([c, d]), kind, value.to_vec());
        }
    }
    for name in file.names(&format!("{storage}/")) {
        let tag = name.strip_prefix(VALUE).and_then(|tag| u32::from_str_radix(tag, 16).ok());
        if let Some(tag) = tag.filter(|&tag| tag as u16 != mapi::OBJECT) {
            let value = file.read(&format!("{storage}/{name}"))?;
            insert((tag >> 16) as u16, tag as u16, value);
        }
    }
    Ok(properties)
}

/// The name of a named property, unless that is a string (§2.2.3.1.2).
fn number_at(names: &[u8], index: u16) -> Option<u32> {
    let &[a, b, c, d, kind, ..] = names.as_chunks::<8>().0.get(usize::from(index))?;
    (kind & 1 == 0).then_some(u32::from_le_bytes([a, b, c, d]))
}

/// An attached message is a storage, not a file. This saves it as Outlook would, always alike.
fn standalone(file: &Compound<'_>, storage: &str) -> Result<Vec<u8>, Error> {
    let copy = || -> io::Result<Vec<u8>> {
        let mut saved = CompoundFile::create_with_version(Version::V3, Cursor::new(Vec::new()))?;
        let own = file.walk(storage).into_iter().map(|entry| (storage, entry));
        let names = file.walk(NAMES).into_iter().map(|entry| ("", entry));
        for (parent, (path, is_stream)) in own.chain(names) {
            let place = path.trim_start_matches('/').strip_prefix(parent).unwrap_or_default();
            if is_stream {
                let mut bytes = file.read(&path).map_err(io::Error::other)?;
                if place.strip_prefix('/') == Some(FIXED) && bytes.len() >= ATTACHED_HEADER {
                    bytes.splice(
                        ATTACHED_HEADER..ATTACHED_HEADER,
                        [0; MESSAGE_HEADER - ATTACHED_HEADER],
                    );
                }
                saved.create_stream(place)?.write_all(&bytes)?;
            } else if !place.is_empty() {
                saved.create_storage_all(place)?;
                saved.set_created_time(place, UNIX_EPOCH)?;
                saved.set_modified_time(place, UNIX_EPOCH)?;
            }
        }
        saved.flush()?;
        Ok(saved.into_inner().into_inner())
    };
    copy().map_err(|_| Error::damaged("a message inside it is broken"))
}

const VALUE: &str = "__substg1.0_";
const FIXED: &str = "__properties_version1.0";
/// The names of named properties, which attached messages share with their parent.
const NAMES: &str = "__nameid_version1.0";
const NAME_LIST: &str = "__nameid_version1.0/__substg1.0_00030102";
const MESSAGE_HEADER: usize = 32;
const ATTACHED_HEADER: usize = 24;
const OTHER_HEADER: usize = 8;
