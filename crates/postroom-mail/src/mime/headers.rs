//! The headers that postroom uses, decoded.

use chrono::{DateTime, NaiveDate, Utc};
use mail_parser::{HeaderValue, MessageParser};

use super::parameters::{decode_words, in_utf8};
use crate::Contact;

/// A message's headers. Whatever is missing or malformed is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields of RFC 5322 §3.6")]
pub struct Headers {
    pub from: Vec<Contact>,
    pub to: Vec<Contact>,
    pub cc: Vec<Contact>,
    pub bcc: Vec<Contact>,
    pub reply_to: Vec<Contact>,
    pub subject: String,
    pub date: Option<DateTime<Utc>>,
    /// The day of `date` by the sender's clock, which is what IMAP searches by.
    pub day: Option<NaiveDate>,
    /// Without its angle brackets, as are the ids below.
    pub message_id: Option<String>,
    pub in_reply_to: Vec<String>,
    pub references: Vec<String>,
    /// The addresses that it was delivered for, from the one that its sender used, which may be an
    /// alias, to that of the mailbox.
    pub delivered_to: Vec<String>,
    /// It came through a mailing list.
    pub list: bool,
    /// The addresses in List-Unsubscribe (RFC 2369).
    pub unsubscribe: Vec<String>,
    /// The sender offers one-click unsubscribing (RFC 8058).
    pub one_click: bool,
    /// The upload that this draft holds for postroom.
    pub upload: Option<String>,
    /// Its author's wishes for priority and receipts, which an edited draft keeps.
    pub options: Vec<(&'static str, String)>,
}

impl Headers {
    /// The header that marks a draft as holding an upload.
    pub(crate) const UPLOAD: &str = "X-Postroom-Upload";

    /// The names to ask an IMAP server for.
    pub(crate) const NAMES: &str = "FROM TO CC BCC REPLY-TO SUBJECT DATE MESSAGE-ID IN-REPLY-TO \
        X-ORIGINAL-TO X-DELIVERED-TO ENVELOPE-TO X-ENVELOPE-TO ORIGINAL-RECIPIENT \
        REFERENCES DELIVERED-TO LIST-ID LIST-UNSUBSCRIBE LIST-UNSUBSCRIBE-POST X-POSTROOM-UPLOAD \
        X-PRIORITY IMPORTANCE SENSITIVITY DISPOSITION-NOTIFICATION-TO";

    /// Reads a header block.
    pub fn parse(block: &[u8]) -> Self {
        let block = &*in_utf8(block);
        let Some(parsed) = MessageParser::default().parse_headers(block) else {
            return Self::default();
        };
        let values = |name: &'static str| {
            let named =
                move |header: &&mail_parser::Header<'_>| header.name().eq_ignore_ascii_case(name);
            parsed.headers().iter().filter(named)
        };
        // A repeated header is read whole: a recipient that is dropped here would go unseen.
        let contacts =
            |name| values(name).flat_map(|h| Contact::list(h.value.as_address())).collect();
        let decoded = |header: &mail_parser::Header<'_>| {
            block.get(header.offset_start as usize..header.offset_end as usize).map(decode_words)
        };
        let text = |name| decoded(values(name).next()?);
        // Each server writes above the last, so the lowest field is nearest to the sender.
        let deliveries = DELIVERY.iter().flat_map(|name| values(name).rev()).filter_map(decoded);
        let date = parsed.date().filter(|date| date.is_valid());
        let unsubscribe = text("List-Unsubscribe").unwrap_or_default();

        Self {
            from: contacts("From"),
            to: contacts("To"),
            cc: contacts("Cc"),
            bcc: contacts("Bcc"),
            reply_to: contacts("Reply-To"),
            subject: text("Subject").unwrap_or_default(),
            date: date.and_then(|date| DateTime::from_timestamp(date.to_timestamp(), 0)),
            day: date
                .and_then(|d| NaiveDate::from_ymd_opt(d.year.into(), d.month.into(), d.day.into())),
            message_id: parsed.message_id().map(str::to_owned),
            in_reply_to: ids(parsed.in_reply_to()),
            references: ids(parsed.references()),
            delivered_to: deliveries.flat_map(|value| bare_addresses(&value)).collect(),
            list: text("List-Id").is_some() || !unsubscribe.is_empty(),
            unsubscribe: unsubscribe
                .split('<')
                .filter_map(|item| Some(item.split_once('>')?.0.replace(char::is_whitespace, "")))
                .collect(),
            one_click: text("List-Unsubscribe-Post")
                .is_some_and(|value| value.eq_ignore_ascii_case("List-Unsubscribe=One-Click")),
            upload: text(Self::UPLOAD),
            options: OPTIONS.iter().filter_map(|name| Some((*name, text(name)?))).collect(),
        }
    }

    /// The ids of the messages that this one follows.
    pub fn ancestors(&self) -> impl Iterator<Item = &String> {
        self.references.iter().chain(&self.in_reply_to)
    }

    /// Everyone that it is addressed to.
    pub fn recipients(&self) -> impl Iterator<Item = &Contact> {
        self.to.iter().chain(&self.cc).chain(&self.bcc)
    }
}

fn ids(value: &HeaderValue<'_>) -> Vec<String> {
    value.as_text_list().unwrap_or_default().iter().map(ToString::to_string).collect()
}

/// Servers write `a@b`, `<a@b>`, `a@b, c@d` or `rfc822;a@b`.
fn bare_addresses(value: &str) -> Vec<String> {
    let words = value.split(|c: char| c.is_whitespace() || "<>,;".contains(c));
    words.filter(|word| word.contains('@')).map(str::to_owned).collect()
}

/// Those that name an alias come before the one that names the mailbox behind it.
const DELIVERY: &[&str] = &[
    "X-Original-To",
    "X-Delivered-To",
    "Envelope-To",
    "X-Envelope-To",
    "Original-Recipient",
    "Delivered-To",
];
const OPTIONS: &[&str] =
    &["X-Priority", "Importance", "Sensitivity", "Disposition-Notification-To"];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_alias_comes_before_the_mailbox_behind_it() {
        for field in [
            "X-Original-To: alias@example.test",
            "Envelope-to: alias@example.test",
            "X-Envelope-To: <alias@example.test>",
            "X-Delivered-To: alias@example.test",
            "Original-Recipient: rfc822;alias@example.test",
            "Delivered-To: alias@example.test",
        ] {
            let block = format!("Delivered-To: main@example.test\r\n{field}\r\n\r\n");
            let delivered_to = Headers::parse(block.as_bytes()).delivered_to;
            assert_eq!(delivered_to, ["alias@example.test", "main@example.test"], "{field}");
        }
        assert!(DELIVERY.iter().all(|name| Headers::NAMES.contains(&name.to_uppercase())));
    }

    #[test]
    fn raw_latin_1_is_read_beside_utf_8_and_encoded_words() {
        let headers = Headers::parse(
            b"From: J\xf6rg <j@example.test>\r\nTo: Zo\xc3\xab <z@example.test>\r\n\
              Subject: Gr\xfc\xdfe, 5 \x80 =?utf-8?Q?=E2=9C=93?=\r\n\r\n",
        );
        assert_eq!([&headers.from[0].name, &headers.to[0].name], ["Jörg", "Zoë"]);
        assert_eq!(headers.subject, "Grüße, 5 € ✓");
        assert_eq!(decode_words(b"caf\xe9.pdf"), "café.pdf");
    }
}
