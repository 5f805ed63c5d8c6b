//! A stored message as others may have it: without what only its author was meant to see.

use std::io::{self, BufRead, BufReader, Read};

use postroom_files::{FileReader, Spool, SpoolError, VerifiedFile};

/// A message that has lost its private header fields, and no other byte.
#[derive(Clone, Debug)]
pub struct Redacted {
    /// What is left, under the same name and type.
    pub file: VerifiedFile,
    /// One of the fields named blind recipients. The others are a mail program's notes.
    pub had_bcc: bool,
}

impl Redacted {
    /// `message` without Bcc and its like, or `None` if it has none and can go as it is.
    pub async fn of(message: &VerifiedFile) -> Result<Option<Self>, SpoolError> {
        let (mut has_private, mut had_bcc) = (false, false);
        let mut header = HeaderLines::of(message);
        while let Some((field, _)) = header.next()? {
            has_private |= field != Field::Public;
            had_bcc |= field == Field::Blind;
        }
        if !has_private {
            return Ok(None);
        }

        let (mut spool, mut body) = (Spool::new(message.size())?, 0);
        let mut header = HeaderLines::of(message);
        while let Some((field, line)) = header.next()? {
            body += line.len() as u64;
            if field == Field::Public {
                spool.write(line).await?;
            }
        }
        spool.write_stream(message.stream_range(body..)).await?;
        let file = spool.finish(message.name(), None).await?;
        Ok(Some(Self { file: file.with_media_type(message.media_type().clone()), had_bcc }))
    }

    /// What a result should say about the file, after its name.
    pub fn caveat(&self) -> &'static str {
        if self.had_bcc {
            "goes without its Bcc header"
        } else {
            "goes without the private headers that a mail program kept in it"
        }
    }
}

/// Reads a header up to its empty line. A very long line comes in pieces.
struct HeaderLines {
    message: BufReader<FileReader>,
    line: Vec<u8>,
    field: Field,
}

impl HeaderLines {
    fn of(message: &VerifiedFile) -> Self {
        Self { message: BufReader::new(message.reader()), line: Vec::new(), field: Field::Public }
    }

    /// The next line, and the field that it begins or continues (RFC 5322 §2.2.3).
    fn next(&mut self) -> io::Result<Option<(Field, &[u8])>> {
        let at_line_start = self.line.last().is_none_or(|last| *last == b'\n');
        self.line.clear();
        self.message.by_ref().take(PIECE).read_until(b'\n', &mut self.line)?;
        match self.line.as_slice() {
            [] => return Ok(None),
            _ if !at_line_start => {}
            b"\n" | b"\r\n" => return Ok(None),
            [b' ' | b'\t', ..] => {}
            line => self.field = Field::begun_by(line),
        }
        Ok(Some((self.field, &self.line)))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Public,
    /// Bcc, Resent-Bcc, X-Original-Bcc, X-MS-Exchange-Organization-BCC and the like.
    Blind,
    /// Where a copy is filed, how the message is tagged, or which account wrote it.
    Note,
}

impl Field {
    fn begun_by(line: &[u8]) -> Self {
        let line = String::from_utf8_lossy(line);
        let Some((name, _)) = line.split_once(':') else { return Self::Public };
        let name = name.trim_start_matches('\u{feff}').trim_end().to_ascii_lowercase();
        if name.split('-').any(|word| word == "bcc") {
            Self::Blind
        } else if NOTES.contains(&name.as_str())
            || NOTE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        {
            Self::Note
        } else {
            Self::Public
        }
    }
}

const NOTES: &[&str] = &[
    "fcc",
    "gcc",
    "x-account-key",
    "x-draft-from",
    "x-draft-info",
    "x-gmail-labels",
    "x-identity-key",
    "x-keywords",
    "x-label",
];
const NOTE_PREFIXES: &[&str] =
    &["x-evolution-", "x-kmail-", "x-mozilla-", "x-mutt-", "x-postroom-"];
const PIECE: u64 = 64 * 1024;

#[cfg(test)]
mod tests {
    use super::*;

    async fn redacted(message: &str) -> Option<(String, bool)> {
        let file = Spool::from_bytes(message.as_bytes(), "a.eml", None).await.unwrap();
        let Redacted { file: left, had_bcc } = Redacted::of(&file).await.unwrap()?;
        assert_eq!((left.name(), left.media_type()), (file.name(), file.media_type()));
        Some((String::from_utf8(left.to_vec().await.unwrap()).unwrap(), had_bcc))
    }

    #[tokio::test]
    async fn private_fields_go_and_every_other_byte_stays() {
        let long = "x".repeat(PIECE as usize - "Bcc: ".len());
        let private = [
            "Bcc: a@example.test".to_owned(),
            "BCC :a@example.test,\n\tb@example.test,\n c@example.test".to_owned(),
            "Resent-Bcc: a@example.test".to_owned(),
            "X-Original-Bcc: a@example.test".to_owned(),
            "X-MS-Exchange-Organization-BCC: a@example.test".to_owned(),
            format!("Bcc: {long}\n a@example.test"),
            format!("Bcc: {long}To: a@example.test"),
        ];
        let public = [
            "To: d@example.test,\n Bcc: e@example.test".to_owned(),
            "Subject: Bcc: é".to_owned(),
            "X-Abccd: 1".to_owned(),
            format!("Abc: {long}Bcc: words"),
        ];
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..40 {
            let end = random.choice(["\n", "\r\n"]).unwrap();
            let mut fields: Vec<_> = public.iter().chain(random.choice(&private)).collect();
            fields.extend(private.iter().filter(|_| random.bool()));
            random.shuffle(&mut fields);
            let body = random.choice(["", "\n", "\nBcc: in the body\n\nno line end"]).unwrap();
            let message = |fields: &[&String]| {
                let header: String = fields.iter().flat_map(|field| [field, "\n"]).collect();
                (header + body).replace('\n', end)
            };
            let whole = message(&fields);
            fields.retain(|field| public.contains(field));
            assert!(redacted(&whole).await == Some((message(&fields), true)));
            assert!(redacted(&message(&fields)).await.is_none());
        }
    }

    #[tokio::test]
    async fn a_mail_programs_notes_go_too() {
        let draft = "FCC: imap://me@host/Sent\nX-Mozilla-Draft-Info: internal/draft\nTo: a\n\nHi";
        assert_eq!(redacted(draft).await, Some(("To: a\n\nHi".into(), false)));
    }
}
