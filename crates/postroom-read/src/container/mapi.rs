//! The properties of an Outlook message (MS-OXPROPS), which msg files and winmail.dat both carry.

use std::collections::BTreeMap;

use chrono::DateTime;
use encoding_rs::{Encoding, UTF_8, UTF_16LE, WINDOWS_1252};

use super::{heading, person};
use crate::format::Output;
use crate::{Error, office, text};

/// The properties of a message, a recipient or an attachment: for each id, a type and a value.
#[derive(Default)]
pub(super) struct Properties {
    values: BTreeMap<u16, (u16, Vec<u8>)>,
    /// That of strings which are not Unicode.
    pub(super) encoding: Option<&'static Encoding>,
}

impl Properties {
    pub(super) fn insert(&mut self, id: u16, kind: u16, value: Vec<u8>) {
        self.values.insert(id, (kind, value));
    }

    /// Keeps a named property, if its name is a number that cannot be taken for a fixed id.
    pub(super) fn insert_named(&mut self, number: Option<u32>, kind: u16, value: Vec<u8>) {
        if let Some(Ok(id @ FIRST_NAMED..)) = number.map(u16::try_from) {
            self.insert(id, kind, value);
        }
    }

    pub(super) fn bytes(&self, id: u16) -> Option<&[u8]> {
        self.values.get(&id).map(|(_, value)| value.as_slice())
    }

    /// A string that is not blank.
    pub(super) fn text(&self, id: u16) -> Option<String> {
        self.decoded(id, self.encoding.unwrap_or(WINDOWS_1252))
    }

    pub(super) fn code_page(&self, id: u16) -> Option<&'static Encoding> {
        codepage::to_encoding(u16::from_le_bytes(*self.bytes(id)?.first_chunk()?))
    }

    pub(super) fn file_name(&self) -> Option<String> {
        let given =
            [LONG_FILE_NAME, FILE_NAME, DISPLAY_NAME].into_iter().find_map(|id| self.text(id));
        // Outlook keeps a signed message whole, as an attachment with no name.
        given
            .or_else(|| (self.text(MEDIA_TYPE)? == "multipart/signed").then(|| "signed.eml".into()))
    }

    /// The code page of the message's language, unless that is a western one.
    pub(super) fn locale_code_page(&self) -> Option<&'static Encoding> {
        codepage::to_encoding(match *self.bytes(LOCALE)?.first_chunk()? {
            [0x1e, _] => 874,
            [0x11, _] => 932,
            [0x04, 0x08 | 0x10] => 936,
            [0x12, _] => 949,
            [0x04, _] => 950,
            [0x05 | 0x0e | 0x15 | 0x18 | 0x1b | 0x24, _] => 1250,
            [0x02 | 0x19 | 0x22 | 0x23 | 0x2f, _] => 1251,
            [0x08, _] => 1253,
            [0x1f, _] => 1254,
            [0x0d, _] => 1255,
            [0x01 | 0x29, _] => 1256,
            [0x25..=0x27, _] => 1257,
            _ => return None,
        })
    }

    /// Writes a message's headers and its body, in the richest form that it has.
    pub(super) fn show(&self, recipients: &[Self], out: &Output<'_>) -> Result<(), Error> {
        let sender = self.address(SENDER_SMTP_ADDRESS, SENDER_ADDRESS);
        let of_kind = |kind: u8, display: u16| {
            let is_of_kind =
                |one: &&Self| one.bytes(RECIPIENT_KIND).and_then(<[u8]>::first) == Some(&kind);
            let people = recipients.iter().filter(is_of_kind).map(|one| {
                let address = one.address(SMTP_ADDRESS, ADDRESS);
                person(one.text(DISPLAY_NAME).as_deref(), address.as_deref())
            });
            let people = people.collect::<Vec<_>>().join(", ");
            if people.is_empty() { self.text(display).unwrap_or_default() } else { people }
        };
        let fields = [
            ("From", person(self.text(SENDER_NAME).as_deref(), sender.as_deref())),
            ("To", of_kind(1, DISPLAY_TO)),
            ("Cc", of_kind(2, DISPLAY_CC)),
            ("Bcc", of_kind(3, DISPLAY_BCC)),
            ("Date", self.time(SENT).or_else(|| self.time(DELIVERED)).unwrap_or_default()),
            ("Subject", self.text(SUBJECT).unwrap_or_default()),
        ];
        let times = TIMES.map(|(name, id)| (name, self.time(id).unwrap_or_default()));
        let details = DETAILS.map(|(name, id)| (name, self.text(id).unwrap_or_default()));
        heading(fields.into_iter().chain(times).chain(details), out);

        let plain = self.text(BODY).unwrap_or_default();
        if let Some(html) = self.html() {
            text::mail_html(&html, out);
        } else if let Some(rtf) = self.rtf() {
            office::rtf_body(&rtf, out)?;
        } else {
            if plain.is_empty() && self.bytes(RTF).is_some_and(|rtf| !rtf.is_empty()) {
                out.note("the body of the message is damaged, and is not shown");
            }
            out.text(1, plain);
            return Ok(());
        }
        out.unshown(plain);
        Ok(())
    }

    /// Outlook also writes UTF-8 under another code page's number.
    fn html(&self) -> Option<String> {
        let is_utf8 = str::from_utf8(self.bytes(HTML)?).is_ok_and(|html| !html.is_ascii());
        let stated = self.code_page(INTERNET_CODE_PAGE).or(self.encoding);
        self.decoded(HTML, if is_utf8 { UTF_8 } else { stated.unwrap_or(WINDOWS_1252) })
    }

    fn rtf(&self) -> Option<Vec<u8>> {
        let packed = self.bytes(RTF)?;
        let (&[size, _, kind, _], rest) =
            packed.split_first_chunk::<16>().and_then(|(head, rest)| {
                Some((<&[[u8; 4]; 4]>::try_from(head.as_chunks().0).ok()?, rest))
            })?;
        // compressed-rtf refuses padding, and panics on the size that Outlook states for plain RTF.
        if &kind == b"MELA" {
            return Some(rest.to_vec());
        }
        let packed = packed.get(..(u32::from_le_bytes(size) as usize).checked_add(4)?.max(16))?;
        let rtf = compressed_rtf::decompress_rtf(packed).ok()?;
        Some(encoding_rs::mem::encode_latin1_lossy(&rtf).into_owned())
    }

    /// Exchange's own addresses are directory paths, which tell a reader nothing.
    fn address(&self, smtp: u16, other: u16) -> Option<String> {
        self.text(smtp).or_else(|| self.text(other).filter(|address| address.contains('@')))
    }

    fn time(&self, id: u16) -> Option<String> {
        let ticks = i64::from_le_bytes(*self.bytes(id)?.first_chunk()?);
        let time = DateTime::from_timestamp(ticks / 10_000_000 - SECONDS_FROM_1601_TO_1970, 0)?;
        Some(time.format("%Y-%m-%dT%H:%M:%SZ").to_string())
    }

    fn decoded(&self, id: u16, narrow: &'static Encoding) -> Option<String> {
        let (kind, value) = self.values.get(&id)?;
        let text = if *kind == UNICODE { UTF_16LE } else { narrow }.decode(value).0;
        Some(text.trim_end_matches('\0').trim().to_owned()).filter(|text| !text.is_empty())
    }
}

// Types.
pub(super) const OBJECT: u16 = 0x000d;
pub(super) const STRING: u16 = 0x001e;
pub(super) const UNICODE: u16 = 0x001f;
pub(super) const BINARY: u16 = 0x0102;

// Ids.
pub(super) const SUBJECT: u16 = 0x0037;
const SENT: u16 = 0x0039;
const RECIPIENT_KIND: u16 = 0x0c15;
const SENDER_NAME: u16 = 0x0c1a;
const SENDER_ADDRESS: u16 = 0x0c1f;
const DISPLAY_BCC: u16 = 0x0e02;
const DISPLAY_CC: u16 = 0x0e03;
const DISPLAY_TO: u16 = 0x0e04;
const DELIVERED: u16 = 0x0e06;
pub(super) const BODY: u16 = 0x1000;
const RTF: u16 = 0x1009;
const HTML: u16 = 0x1013;
const DISPLAY_NAME: u16 = 0x3001;
const ADDRESS: u16 = 0x3003;
pub(super) const FILE_DATA: u16 = 0x3701;
pub(super) const FILE_NAME: u16 = 0x3704;
const LONG_FILE_NAME: u16 = 0x3707;
const MEDIA_TYPE: u16 = 0x370e;
const SMTP_ADDRESS: u16 = 0x39fe;
const INTERNET_CODE_PAGE: u16 = 0x3fde;
const LOCALE: u16 = 0x3ff1;
pub(super) const MESSAGE_CODE_PAGE: u16 = 0x3ffd;
const SENDER_SMTP_ADDRESS: u16 = 0x5d01;
/// From here on, a file gives out its own ids. Such a property is kept under its name's number.
pub(super) const FIRST_NAMED: u16 = 0x8000;

/// Of appointments and tasks.
const TIMES: [(&str, u16); 3] = [("Start", 0x820d), ("End", 0x820e), ("Due", 0x8105)];
/// Of appointments and contacts.
const DETAILS: [(&str, u16); 10] = [
    ("Location", 0x8208),
    ("Repeats", 0x8232),
    ("Company", 0x3a16),
    ("Title", 0x3a17),
    ("Email", 0x8083),
    ("Work phone", 0x3a08),
    ("Home phone", 0x3a09),
    ("Mobile phone", 0x3a1c),
    ("Address", 0x3a15),
    ("Web page", 0x3a51),
];

const SECONDS_FROM_1601_TO_1970: i64 = 11_644_473_600;
