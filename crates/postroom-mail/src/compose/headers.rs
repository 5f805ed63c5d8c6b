//! Writing header fields. mail-builder encodes and folds each value.

use mail_builder::headers::Header;
use mail_builder::headers::content_type::ContentType;
use mail_builder::headers::message_id::MessageId;
use mail_builder::headers::raw::Raw;
use mail_builder::headers::text::Text;
use postroom_files::random_digits;

use crate::Address;

#[derive(Default)]
pub(super) struct HeaderBlock(pub(super) Vec<u8>);

impl HeaderBlock {
    pub(super) fn field(&mut self, name: &str, value: &impl Header) -> &mut Self {
        self.0.extend(name.bytes().chain(*b": "));
        value.write_header(&mut self.0, name.len() + 2);
        self
    }

    /// For values of postroom's own.
    pub(super) fn raw(&mut self, name: &str, value: &str) -> &mut Self {
        self.field(name, &Raw::new(value))
    }

    pub(super) fn text(&mut self, name: &str, value: &str) -> &mut Self {
        self.field(name, &Text::new(value.replace(char::is_control, " ")))
    }

    pub(super) fn date(&mut self) -> &mut Self {
        self.raw("Date", &chrono::Local::now().to_rfc2822())
    }

    /// Writes nothing for an empty list.
    pub(super) fn addresses(&mut self, name: &str, list: &[Address]) -> &mut Self {
        use mail_builder::headers::address::Address as Written;
        let written = list.iter().map(|one| {
            Written::new_address(Some(one.name()).filter(|n| !n.is_empty()), one.email())
        });
        if list.is_empty() { self } else { self.field(name, &Written::new_list(written.collect())) }
    }

    /// Leaves out what cannot be an id, since these come from strangers' messages.
    pub(super) fn ids<'a>(
        &mut self,
        name: &str,
        ids: impl IntoIterator<Item = &'a String>,
    ) -> &mut Self {
        let ids: Vec<_> = ids.into_iter().map(String::as_str).filter(|id| is_id(id)).collect();
        if ids.is_empty() { self } else { self.field(name, &MessageId::from(ids)) }
    }

    /// `filename` goes by RFC 2231, and `name` by RFC 2047, which is what Outlook reads.
    pub(super) fn file(&mut self, media_type: &str, disposition: &str, name: &str) -> &mut Self {
        let mut old_name = String::new();
        if name.is_ascii() && !name.contains(['"', '\\']) {
            old_name.push_str(name);
        } else {
            let fold = encodify::Fold::HEADER;
            encodify::rfc2047::B.encode_words("utf-8", name, &mut 7, fold, &mut old_name);
        }
        self.0.extend(format!("Content-Type: {media_type};\r\n name=\"{old_name}\"\r\n").bytes());
        self.field(
            "Content-Disposition",
            &ContentType::new(disposition).attribute("filename", name),
        )
    }

    /// The fields and the empty line after them.
    pub(super) fn finish(&mut self) -> Vec<u8> {
        self.0.extend(b"\r\n");
        std::mem::take(&mut self.0)
    }
}

/// A new Message-ID, which tells nothing of this computer.
pub(super) fn new_message_id(from: &Address) -> String {
    format!("{}@{}", random_digits(), from.domain())
}

fn is_id(id: &str) -> bool {
    (1..900).contains(&id.len()) && !id.contains(|c: char| c.is_control() || "<>".contains(c))
}
