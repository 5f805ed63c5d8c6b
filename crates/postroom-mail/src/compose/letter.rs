//! A message as its author means it, and its MIME tree.

use std::io;

use postroom_files::{VerifiedFile, random_digits};

use super::headers::{HeaderBlock, new_message_id};
use super::outgoing::{Lines, Segment};
use super::{Outgoing, Text};
use crate::Address;
use crate::mime::Headers;

/// A message before it is encoded.
#[derive(Clone)]
#[allow(missing_docs, reason = "the fields of RFC 5322 §3.6")]
pub struct Letter {
    pub from: Address,
    pub to: Vec<Address>,
    pub cc: Vec<Address>,
    pub bcc: Vec<Address>,
    pub reply_to: Vec<Address>,
    pub subject: String,
    pub in_reply_to: Vec<String>,
    pub references: Vec<String>,
    /// As in [`Headers::options`].
    pub options: Vec<(&'static str, String)>,
    pub text: Text,
    /// What makes it an invitation, or the answer to one.
    pub calendar: Option<CalendarPart>,
    /// Only verified files can be attached, so a message never goes with half of one.
    pub attachments: Vec<Attachment>,
    /// The upload that this draft holds. Such a draft is not for sending.
    pub upload: Option<String>,
}

/// The form of a message that calendar programs read (RFC 6047).
#[derive(Clone)]
pub struct CalendarPart {
    /// The METHOD of the text.
    pub method: &'static str,
    /// iCalendar.
    pub text: String,
}

/// A file in a message.
#[derive(Clone)]
pub struct Attachment {
    /// The file.
    pub file: VerifiedFile,
    /// The id by which the body can show it. If the body does not, it goes as a plain file.
    pub content_id: Option<String>,
}

impl Letter {
    /// An empty letter to nobody.
    pub fn new(from: Address) -> Self {
        Self {
            from,
            to: Vec::new(),
            cc: Vec::new(),
            bcc: Vec::new(),
            reply_to: Vec::new(),
            subject: String::new(),
            in_reply_to: Vec::new(),
            references: Vec::new(),
            options: Vec::new(),
            text: Text::default(),
            calendar: None,
            attachments: Vec::new(),
            upload: None,
        }
    }

    /// Everyone who is to get it, each once.
    pub fn recipients(&self) -> Vec<Address> {
        let mut seen = std::collections::BTreeSet::new();
        self.to
            .iter()
            .chain(&self.cc)
            .chain(&self.bcc)
            .filter(|to| seen.insert(to.key()))
            .cloned()
            .collect()
    }

    /// Encodes it under a new Message-ID, which begins with its upload if it holds one.
    pub fn seal(&self) -> io::Result<Outgoing> {
        let upload = self.upload.as_ref().map(|upload| format!("{upload}.")).unwrap_or_default();
        let message_id = upload + &new_message_id(&self.from);
        let (mut head, mut bcc) = (HeaderBlock::default(), HeaderBlock::default());
        bcc.addresses("Bcc", &self.bcc);
        head.date()
            .addresses("From", std::slice::from_ref(&self.from))
            .addresses("Reply-To", &self.reply_to)
            .addresses("To", &self.to)
            .addresses("Cc", &self.cc)
            .text("Subject", &self.subject)
            .ids("Message-ID", [&message_id])
            .ids("In-Reply-To", &self.in_reply_to)
            .ids("References", &self.references)
            .raw("MIME-Version", "1.0");
        for (name, value) in &self.options {
            head.text(name, value);
        }
        if let Some(upload) = &self.upload {
            head.raw(Headers::UPLOAD, upload);
        }

        let Entity { mut segments, eight_bit } = self.tree()?;
        let eight_bit = eight_bit || !head.0.is_ascii();
        segments.insert(0, Segment::Bytes(head.0));
        Ok(Outgoing { message_id, bcc_header: bcc.0, segments: segments.into(), eight_bit })
    }

    /// mixed(alternative(plain, related(html, pictures), calendar), files), less the levels with
    /// one part.
    fn tree(&self) -> io::Result<Entity> {
        let has_html = !self.text.html.is_empty();
        let (mut related, mut mixed) = (Vec::new(), Vec::new());
        for attachment in &self.attachments {
            let shown = attachment.content_id.as_ref().is_some_and(|id| self.text.shows(id));
            if shown { &mut related } else { &mut mixed }
                .push(Entity::file(attachment, if shown { "inline" } else { "attachment" })?);
        }
        let mut forms = vec![Entity::text("plain", &self.text.plain)];
        if has_html {
            related.insert(0, Entity::text("html", &self.text.html));
            forms.push(Entity::multipart("related; type=\"text/html\"", related));
        }
        if let Some(CalendarPart { method, text }) = &self.calendar {
            forms.push(Entity::text(&format!("calendar; method={method}"), text));
        }
        mixed.insert(0, Entity::multipart("alternative", forms));
        Ok(Entity::multipart("mixed", mixed))
    }
}

/// A part's headers and content. It always ends with a line end.
#[derive(Default)]
struct Entity {
    segments: Vec<Segment>,
    eight_bit: bool,
}

impl Entity {
    fn text(subtype: &str, text: &str) -> Self {
        let mut bytes = HeaderBlock::default()
            .raw("Content-Type", &format!("text/{subtype}; charset=utf-8"))
            .raw("Content-Transfer-Encoding", "quoted-printable")
            .finish();
        let lines: String = text
            .lines()
            .flat_map(|line| line.split('\r'))
            .flat_map(|line| [line, "\r\n"])
            .collect();
        encodify::qp::BODY.encode_append(lines, &mut bytes);
        Self { segments: vec![Segment::Bytes(bytes)], eight_bit: false }
    }

    fn file(Attachment { file, content_id }: &Attachment, disposition: &str) -> io::Result<Self> {
        // A message may not be encoded (RFC 2046 §5.2.1). One that would not survive as lines
        // goes as plain bytes, still named `.eml`.
        let is_message = file.media_type().essence().starts_with("message/");
        let lines = is_message.then(|| Lines::of(file)).transpose()?;
        let lines =
            lines.filter(|lines| !lines.binary && !lines.overlong && lines.ends_with_line_end);
        let (media_type, encoding, content) = match lines {
            Some(lines) => {
                let encoding = if lines.eight_bit { "8bit" } else { "7bit" };
                (file.media_type().as_str(), encoding, Segment::Verbatim(file.clone(), 0))
            }
            None if is_message => {
                ("application/octet-stream", "base64", Segment::Base64(file.clone()))
            }
            None => (file.media_type().as_str(), "base64", Segment::Base64(file.clone())),
        };

        let head = HeaderBlock::default()
            .file(media_type, disposition, file.name())
            .ids("Content-ID", content_id)
            .raw("Content-Transfer-Encoding", encoding)
            .finish();
        Ok(Self { segments: vec![Segment::Bytes(head), content], eight_bit: encoding == "8bit" })
    }

    fn multipart(subtype: &str, mut parts: Vec<Self>) -> Self {
        if parts.len() == 1 {
            return parts.pop().unwrap_or_default();
        }
        // `=_` occurs in neither base64 nor quoted-printable.
        let boundary = format!("=_{}", random_digits());
        let eight_bit = parts.iter().any(|part| part.eight_bit);
        let encoding = if eight_bit { "Content-Transfer-Encoding: 8bit\r\n" } else { "" };
        let head =
            format!("Content-Type: multipart/{subtype};\r\n boundary=\"{boundary}\"\r\n{encoding}");

        let mut segments = vec![Segment::Bytes(head.into())];
        for part in parts {
            segments.push(Segment::Bytes(format!("\r\n--{boundary}\r\n").into()));
            segments.extend(part.segments);
        }
        segments.push(Segment::Bytes(format!("\r\n--{boundary}--\r\n").into()));
        Self { segments, eight_bit }
    }
}
