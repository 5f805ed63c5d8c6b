//! Sending a stored draft, whichever program wrote it.

use std::io::BufReader;

use postroom_files::VerifiedFile;

use super::Outgoing;
use super::headers::{HeaderBlock, new_message_id};
use super::outgoing::{Lines, Segment};
use crate::mime::read_header_block;
use crate::{Address, Error, Result};

impl Outgoing {
    /// The message in `draft`, with its body byte for byte. It gets today's date and a new
    /// Message-ID, and `from` becomes its sender if it names none.
    pub fn from_draft(draft: &VerifiedFile, from: &Address) -> Result<Self> {
        let lines = Lines::of(draft)?;
        if lines.binary {
            return Err(Error::Unsupported(
                "send that draft, which holds raw binary: use a mail program",
            ));
        }
        let block = read_header_block(BufReader::new(draft.reader()))?;
        // What was not read as header would go as body, with any Bcc in it.
        if !block.ends_with(b"\r\n\r\n") && block != b"\r\n" && (block.len() as u64) < draft.size()
        {
            return Err(Error::Unsupported(
                "send that draft, whose header is too long: use a mail program",
            ));
        }
        let message_id = new_message_id(from);
        let (mut head, mut bcc_header) = (HeaderBlock::default(), Vec::new());
        head.date().ids("Message-ID", [&message_id]);

        let (mut name, mut has_sender) = (String::new(), false);
        for line in
            block.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n"))
        {
            if !line.starts_with(b" ") && !line.starts_with(b"\t") {
                let field = line.split(|byte| *byte == b':').next().unwrap_or_default();
                name = String::from_utf8_lossy(field).trim().to_lowercase();
            }
            has_sender |= name == "from";
            match name.as_str() {
                "bcc" => bcc_header.extend(line),
                // Mail programs keep notes in a draft's other fields, such as where its copy goes.
                _ if name.starts_with("content-") || KEPT.contains(&name.as_str()) => {
                    head.0.extend(line)
                }
                _ => {}
            }
        }
        if !has_sender {
            head.addresses("From", std::slice::from_ref(from));
        }

        let mut segments = vec![
            Segment::Bytes(head.finish()),
            Segment::Verbatim(draft.clone(), block.len() as u64),
        ];
        segments.extend((!lines.ends_with_line_end).then(|| Segment::Bytes(b"\r\n".into())));
        Ok(Self { message_id, bcc_header, segments: segments.into(), eight_bit: lines.eight_bit })
    }
}

const KEPT: &[&str] = &[
    "autocrypt",
    "cc",
    "disposition-notification-to",
    "from",
    "importance",
    "in-reply-to",
    "mime-version",
    "organization",
    "references",
    "reply-to",
    "sensitivity",
    "subject",
    "thread-index",
    "thread-topic",
    "to",
    "x-priority",
];

#[cfg(test)]
mod tests {
    use postroom_files::Spool;

    use super::*;
    use crate::compose::Edition;

    async fn delivered(draft: &str) -> Result<String> {
        let draft = Spool::from_bytes(draft.as_bytes(), "a.eml", None).await.unwrap();
        let message = Outgoing::from_draft(&draft, &"me@example.test".parse().unwrap())?;
        Ok(String::from_utf8(
            message.chunks(Edition::Delivered).flat_map(|chunk| chunk.unwrap()).collect(),
        )
        .unwrap())
    }

    #[tokio::test]
    async fn nothing_private_in_a_draft_is_delivered() {
        let private = ["Bcc", "Resent-Bcc", "X-Original-Bcc", "Fcc", "X-Mozilla-Draft-Info"];
        let fields = private.map(|name| format!("{name}: secret,\r\n secret\r\n")).concat();
        let sent = delivered(&format!("{fields}To: a@example.test\r\n\r\nHi\r\n")).await.unwrap();
        assert!(sent.contains("To: a@example.test") && !sent.contains("secret"), "{sent}");

        let padding = "X-Note: a\r\n".repeat(100_000);
        assert!(delivered(&format!("{padding}{fields}\r\nHi\r\n")).await.is_err());
    }
}
