//! winmail.dat (MS-OXTNEF), in which Outlook wraps a formatted body and all of its files.

use super::mapi::{self, Properties};
use super::named_after;
use crate::format::Output;
use crate::{Error, Unit};

/// Reads what follows the signature.
pub(super) fn read(records: &[u8], out: &Output<'_>) -> Result<(), Error> {
    out.begin("winmail.dat", Unit::Whole, 1);
    let mut contents = Contents::default();
    let is_whole = contents.load(Fields(records)).is_some();
    let shown = contents.message.show(&[], out);

    for attachment in &mut contents.attachments {
        attachment.encoding = contents.message.encoding;
        let name = attachment.file_name();
        let Some(bytes) = attachment.bytes(mapi::FILE_DATA) else {
            out.note("attachments that come without their content are not shown");
            continue;
        };
        let name = match name {
            name if bytes.starts_with(b"\x78\x9f\x3e\x22") => {
                named_after(name.as_deref().map(|name| name.trim_end_matches(".dat")), "dat")
            }
            name => name.unwrap_or_else(|| "attachment".into()),
        };
        out.file(name, bytes.len() as u64, || Ok(bytes.to_vec()));
    }
    if is_whole {
        shown
    } else {
        Err(Error::damaged("it is cut short, or a record in it is broken"))
    }
}

#[derive(Default)]
struct Contents {
    message: Properties,
    attachments: Vec<Properties>,
}

impl Contents {
    /// Takes in records until one is broken, which gives `None`.
    fn load(&mut self, mut fields: Fields<'_>) -> Option<()> {
        let _key = fields.u16()?;
        // Some gateways add a line break.
        while !fields.0.iter().all(|byte| matches!(byte, 0 | b'\r' | b'\n')) {
            let (_level, attribute, size) = (fields.take(1)?, fields.u32()?, fields.u32()?);
            let (value, checksum) = (fields.take(size as usize)?, fields.u16()?);
            let is_intact =
                || value.iter().fold(0_u16, |sum, &byte| sum.wrapping_add(byte.into())) == checksum;
            let (message, attachment) = (&mut self.message, self.attachments.last_mut());
            match attribute as u16 {
                CODE_PAGE => message.encoding = codepage::to_encoding(Fields(value).u16()?),
                SUBJECT => message.insert(mapi::SUBJECT, mapi::STRING, value.to_vec()),
                BODY => message.insert(mapi::BODY, mapi::STRING, value.to_vec()),
                MESSAGE_PROPERTIES => Fields(value).properties(message)?,
                NEXT_ATTACHMENT => self.attachments.push(Properties::default()),
                FILE_DATA | ATTACHMENT_PROPERTIES if !is_intact() => return None,
                FILE_NAME => attachment?.insert(mapi::FILE_NAME, mapi::STRING, value.to_vec()),
                FILE_DATA => attachment?.insert(mapi::FILE_DATA, mapi::BINARY, value.to_vec()),
                ATTACHMENT_PROPERTIES => Fields(value).properties(attachment?)?,
                _ => {}
            }
        }
        Some(())
    }
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    /// Reads a list of MAPI properties (§2.1.3.4), keeping the first value of each.
    fn properties(mut self, properties: &mut Properties) -> Option<()> {
        for _ in 0..self.u32()? {
            let (tagged_kind, id) = (self.u16()?, self.u16()?);
            let mut name = None;
            if id >= mapi::FIRST_NAMED {
                let (_set, is_string, number) = (self.take(16)?, self.u32()? == 1, self.u32()?);
                self.padded(if is_string { number } else { 0 })?;
                name = (!is_string).then_some(number);
            }
            let kind = tagged_kind & !MULTIPLE;
            let fixed_size = match kind {
                mapi::OBJECT | mapi::STRING | mapi::UNICODE | mapi::BINARY => None,
                0x05..=0x07 | 0x14 | 0x40 => Some(8),
                0x48 => Some(16),
                _ => Some(4),
            };
            let has_count = fixed_size.is_none() || kind != tagged_kind;
            for index in 0..if has_count { self.u32()? } else { 1 } {
                let size = fixed_size.or_else(|| self.u32())?;
                let value = self.padded(size)?;
                // An object starts with the id of its interface.
                let value = if kind == mapi::OBJECT { value.get(16..)? } else { value };
                match (index, id) {
                    (0, mapi::FIRST_NAMED..) => properties.insert_named(name, kind, value.to_vec()),
                    (0, _) => properties.insert(id, kind, value.to_vec()),
                    _ => {}
                }
            }
        }
        Some(())
    }

    fn padded(&mut self, size: u32) -> Option<&'a [u8]> {
        let value = self.take(size as usize)?;
        self.take(value.len().next_multiple_of(4) - value.len());
        Some(value)
    }

    fn take(&mut self, size: usize) -> Option<&'a [u8]> {
        self.0.split_off(..size)
    }

    fn u16(&mut self) -> Option<u16> {
        Some(u16::from_le_bytes(*self.take(2)?.first_chunk()?))
    }

    fn u32(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(*self.take(4)?.first_chunk()?))
    }
}

const SUBJECT: u16 = 0x8004;
const BODY: u16 = 0x800c;
const FILE_DATA: u16 = 0x800f;
const FILE_NAME: u16 = 0x8010;
const NEXT_ATTACHMENT: u16 = 0x9002;
const MESSAGE_PROPERTIES: u16 = 0x9003;
const ATTACHMENT_PROPERTIES: u16 = 0x9005;
const CODE_PAGE: u16 = 0x9007;
const MULTIPLE: u16 = 0x1000;
