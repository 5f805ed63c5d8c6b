//! Internet mail (RFC 5322 and MIME), one message or an mbox of them.

use std::borrow::Cow;

use mail_parser::decoders::base64::base64_decode;
use mail_parser::decoders::quoted_printable::quoted_printable_decode;
use mail_parser::mailbox::mbox::{self, MessageIterator};
use mail_parser::{Address, Message, MessageParser, MessagePart, MimeHeaders, PartType};

use super::{heading, named_after, person};
use crate::format::{Input, Output, detect};
use crate::{Error, Unit, text};

pub(super) fn read(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    let bytes = input.bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(input.bytes).trim_ascii_start();
    if !is_mail(bytes, input.has_extension("eml")) {
        return Err(Error::Unrecognised);
    }
    if bytes.starts_with(b"From ") && !input.has_extension("eml") {
        let messages: Vec<_> = MessageIterator::new(bytes).flatten().collect();
        if messages.len() > 1 {
            out.begin("mbox of messages", Unit::Whole, 1);
            for raw in messages.iter().map(mbox::Message::contents) {
                let headers = MessageParser::default().parse_headers(raw);
                let name = named_after(headers.as_ref().and_then(Message::subject), "eml");
                out.file(name, raw.len() as u64, || Ok(raw.to_vec()));
            }
            return Ok(());
        }
    }
    out.begin("mail message", Unit::Whole, 1);
    show(bytes, out)
}

/// A memo may start with From, To and Subject too, so it takes a header that only programs write.
pub(super) fn is_mail(bytes: &[u8], is_named_so: bool) -> bool {
    let head = String::from_utf8_lossy(bytes.get(..64 * 1024).unwrap_or(bytes));
    let lines = head.lines().skip(usize::from(head.starts_with("From ")));
    let mut names = lines
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with([' ', '\t']))
        .map_while(|line| {
            Some(line.split_once(':')?.0).filter(|name| !name.contains([' ', '<', '{']))
        });
    names.any(|name| is_named_so || TELLING.iter().any(|own| name.eq_ignore_ascii_case(own)))
}

pub(super) fn show(bytes: &[u8], out: &Output<'_>) -> Result<(), Error> {
    let message = MessageParser::default().parse(bytes);
    let message = message.ok_or_else(|| Error::damaged("it has no mail headers"))?;
    show_headers(bytes.get(..message.root_part().offset_body as usize).unwrap_or(bytes), out);

    // The HTML form is what people see.
    for (id, part) in (0..).zip(&message.parts) {
        match (&part.body, message.html_body.contains(&id), message.text_body.contains(&id)) {
            (PartType::Multipart(_), ..) => continue,
            (PartType::Html(html), true, _) => text::mail_html(html, out),
            (PartType::Text(text), true, _) => out.text(1, format!("{}\n", text.trim_end())),
            (PartType::Html(text) | PartType::Text(text), false, true) => {
                out.unshown(text.as_ref())
            }
            _ => attach(part, bytes, out),
        }
        if part.is_encoding_problem {
            out.note("a part of the message is badly encoded or cut short");
        }
    }
    Ok(())
}

/// mail-parser reads raw header bytes as UTF-8, and old programs wrote them in their own charset.
fn show_headers(block: &[u8], out: &Output<'_>) {
    let block = detect(block).decode(block).0;
    let Some(message) = MessageParser::default().parse_headers(block.as_bytes()) else { return };
    let fields = [
        ("From", people(message.from())),
        ("Reply-To", people(message.reply_to().filter(|to| Some(*to) != message.from()))),
        ("To", people(message.to())),
        ("Cc", people(message.cc())),
        ("Bcc", people(message.bcc())),
        ("Date", message.date().map(mail_parser::DateTime::to_rfc3339).unwrap_or_default()),
        ("Subject", message.subject().unwrap_or_default().to_owned()),
    ];
    heading(fields, out);
}

fn attach(part: &MessagePart<'_>, raw: &[u8], out: &Output<'_>) {
    let subtype = part.content_type().and_then(|kind| kind.subtype()).unwrap_or("plain");
    let name = match (part.attachment_name(), part.message(), subtype) {
        (Some(name), ..) => name.to_owned(),
        (None, Some(message), _) => named_after(message.subject(), "eml"),
        (None, None, "plain") => "attachment.txt".to_owned(),
        (None, None, "calendar") => "invite.ics".to_owned(),
        (None, None, "ms-tnef") => "winmail.dat".to_owned(),
        (None, None, subtype) => format!("attachment.{subtype}"),
    };
    let bytes = as_sent(part, raw);
    let size = bytes.as_ref().map_or(part.len(), |bytes| bytes.len());
    let broken = || Error::damaged("the inner file is badly encoded or cut short");
    out.file(name, size as u64, || bytes.map(Cow::into_owned).ok_or_else(broken));
}

/// mail-parser turns text files into UTF-8, and a file has to keep its own bytes.
fn as_sent<'a>(part: &'a MessagePart<'_>, raw: &'a [u8]) -> Option<Cow<'a, [u8]>> {
    let encoded = raw.get(part.offset_body as usize..part.offset_end as usize)?;
    match (&part.body, part.encoding) {
        _ if part.is_encoding_problem => None,
        (PartType::Binary(bytes) | PartType::InlineBinary(bytes), _) => Some(bytes.as_ref().into()),
        (_, mail_parser::Encoding::Base64) => base64_decode(encoded).map(Cow::Owned),
        (_, mail_parser::Encoding::QuotedPrintable) => {
            quoted_printable_decode(encoded).map(Cow::Owned)
        }
        (_, mail_parser::Encoding::None) => Some(encoded.into()),
    }
}

fn people(field: Option<&Address<'_>>) -> String {
    let people = field.into_iter().flat_map(Address::iter);
    people.map(|one| person(one.name(), one.address())).collect::<Vec<_>>().join(", ")
}

const TELLING: [&str; 5] =
    ["Content-Type", "Message-ID", "MIME-Version", "Received", "Return-Path"];
