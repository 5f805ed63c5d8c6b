//! One node of a message's tree of parts.

use serde::{Deserialize, Serialize};

use super::Parameters;

/// A part of a message: what it is, and how to fetch it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// Where its bytes are.
    pub section: Section,
    /// In lower case, such as `application/pdf`.
    pub media_type: String,
    /// How its bytes are encoded.
    pub encoding: Encoding,
    /// Its encoded size. Exchange gives an estimate, or nothing, which is 0 here.
    pub encoded_size: u64,
    /// The charset of its text.
    pub charset: Option<String>,
    /// The `method` of a calendar part (RFC 6047).
    pub method: Option<String>,
    /// Its Content-ID, without angle brackets.
    pub content_id: Option<String>,
    /// It is a picture that the body shows.
    pub embedded: bool,
    pub(crate) name: Option<String>,
    pub(crate) attached: bool,
    pub(crate) flow: Flow,
    #[serde(skip)]
    pub(crate) children: Vec<Self>,
}

impl Part {
    /// A whole message, as a file named after its subject.
    pub fn whole_message(subject: &str, size: u64) -> Self {
        let media_type = "message/rfc822".into();
        let mut part = Self { media_type, encoded_size: size, ..Self::default() };
        part.name_after_subject(subject);
        part
    }

    /// A part with what its Content-Type and Content-Disposition say.
    pub(crate) fn described(
        (media_type, of_type): (String, Parameters),
        (disposition, of_disposition): (String, Parameters),
    ) -> Self {
        let halves = media_type.split_once('/');
        let well_formed =
            halves.is_some_and(|(kind, subtype)| !kind.is_empty() && !subtype.is_empty());
        Self {
            media_type: if well_formed { media_type } else { "text/plain".into() },
            charset: of_type.text("charset"),
            method: of_type.text("method"),
            name: of_disposition.text("filename").or_else(|| of_type.text("name")),
            attached: disposition == "attachment",
            flow: match (of_type.is("format", "flowed"), of_type.is("delsp", "yes")) {
                (false, _) => Flow::Fixed,
                (true, false) => Flow::KeepSpace,
                (true, true) => Flow::DeleteSpace,
            },
            ..Self::default()
        }
    }

    /// A harmless name for it as a file, made up from its type if it has none.
    pub fn file_name(&self) -> String {
        let subtype = self.media_type.rsplit('/').next().unwrap_or_default();
        postroom_files::harmless_name(&self.name.clone().unwrap_or_else(|| match subtype {
            "calendar" => "invite.ics".into(),
            "plain" | "delivery-status" | "rfc822-headers" => "attachment.txt".into(),
            _ if subtype.len() <= 5 => format!("attachment.{subtype}"),
            _ => "attachment".into(),
        }))
    }

    /// Whether it makes its message an invitation or the like (RFC 6047), and is no mere file.
    pub fn is_scheduling_form(&self) -> bool {
        self.method.is_some() && self.name.is_none() && !self.attached
    }

    /// About how large it is once decoded.
    pub fn size(&self) -> u64 {
        match self.encoding {
            // A line of 76 characters and its end hold 57 bytes.
            Encoding::Base64 => self.encoded_size.saturating_mul(57) / 78,
            _ => self.encoded_size,
        }
    }

    /// Its type with the parameters that its content cannot be read without.
    pub(crate) fn declared_type(&self) -> String {
        // IMAP servers report ASCII where a part names no charset.
        let charset = self.charset.as_ref().filter(|name| !name.eq_ignore_ascii_case("us-ascii"));
        let parameters = [("charset", charset), ("method", self.method.as_ref())];
        let parameters =
            parameters.iter().filter_map(|(name, value)| Some(format!("; {name}={}", (*value)?)));
        self.media_type.clone() + &parameters.collect::<String>()
    }

    pub(crate) fn name_after_subject(&mut self, subject: &str) {
        let subject = if subject.is_empty() { "message" } else { subject };
        self.name.get_or_insert_with(|| format!("{}.eml", subject.replace(['/', '\\'], "-")));
    }

    pub(crate) fn set_content_id(&mut self, header: &[u8]) {
        let id = String::from_utf8_lossy(header);
        let id = id.trim().trim_matches(['<', '>']);
        self.content_id = Some(id.to_owned()).filter(|id| !id.is_empty());
    }
}

/// Which bytes of a message.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Section {
    /// All of it.
    #[default]
    Whole,
    /// The part with this IMAP number, such as `2.1`.
    Numbered(String),
    /// A part that postroom found by scanning the message itself.
    Range {
        /// Its offset in the message.
        start: u64,
        /// Its length.
        length: u64,
    },
}

/// A Content-Transfer-Encoding.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Encoding {
    /// Lines of text, as they are.
    #[default]
    Lines,
    /// Any bytes, as they are.
    Binary,
    /// Base64.
    Base64,
    /// Quoted-printable.
    QuotedPrintable,
    /// An encoding that MIME does not define, such as uuencode.
    Other(String),
}

impl Encoding {
    pub(crate) fn named(header: &[u8]) -> Self {
        match Parameters::split(header).0.as_str() {
            "base64" => Self::Base64,
            "quoted-printable" => Self::QuotedPrintable,
            "binary" => Self::Binary,
            name if name.starts_with("x-") || name.contains("uue") => {
                Self::Other(name.chars().filter(char::is_ascii_graphic).take(16).collect())
            }
            _ => Self::Lines,
        }
    }
}

/// Whether a space at the end of a line joins it to the next (RFC 3676).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Flow {
    #[default]
    Fixed,
    KeepSpace,
    DeleteSpace,
}
