//! What holds for any input to this crate's private parsers. Each check panics if it does not.

#![allow(clippy::unwrap_used, reason = "a panic is how a check fails")]

use std::fmt::Debug;
use std::io::{self, BufReader};
use std::ops::Range;

use encodify::{base64, qp};
use postroom_files::{Spool, harmless_name};
use tokio::io::AsyncWriteExt;

use crate::budget::Budget;
use crate::compose::{Attachment, Edition, Letter, Text};
pub use crate::imap::fuzzing::{responses as imap_responses, strings as imap_strings};
use crate::mime::{
    Decoder, Encoding, Headers, Layout, PIECE, Part, Section, decode_text, read_header_block, scan,
};
use crate::net::Wire;
use crate::outbox::reply::Reply;
use crate::{Address, Result};

/// Replies are the same however their bytes arrive.
pub async fn smtp_replies(bytes: &[u8]) {
    in_any_pieces(bytes, async |wire| Ok(Reply::read(wire).await?.to_string())).await;
}

/// A message has the same parts however it is buffered, and they lie in order inside each other.
pub fn message(bytes: &[u8]) {
    let root = scan(bytes).unwrap();
    assert_eq!(root, scan(BufReader::with_capacity(piece_size(bytes), bytes)).unwrap());
    check_part(&root, bytes);
    check_layout(root);

    let headers = Headers::parse(&read_header_block(bytes).unwrap());
    let mut reply = Letter::new(sam(""));
    if reply.address_reply(&headers, true, |_| false).is_ok() {
        reply.follow(&headers);
        reply.subject = headers.subject;
        assert_eq!(recipients(&sealed(&reply)).len(), reply.to.len() + reply.cc.len());
    }
}

/// Decoding undoes encoding, and gives the same bytes wherever one of its pieces ends.
pub fn transfer_encodings(bytes: &[u8]) {
    let decoded = |encoded: &[u8], encoding: &Encoding| {
        let pieces: Result<Vec<_>> = Decoder::new(encoded, encoding.clone()).collect();
        pieces.ok().map(|pieces| pieces.concat())
    };
    let before = PIECE - bytes.len() / 2 % PIECE;
    for (encoding, encoded, filler) in [
        (Encoding::Base64, base64::MIME.encode(bytes), "AAAA".repeat(before / 4)),
        (Encoding::QuotedPrintable, qp::BINARY.encode(bytes), "A".repeat(before / 4 * 4)),
    ] {
        assert_eq!(decoded(encoded.as_bytes(), &encoding).as_deref(), Some(bytes));
        let filler = (filler + &"\n".repeat(1 + before % 4)).into_bytes();
        let apart = decoded(&filler, &encoding).zip(decoded(bytes, &encoding));
        let together = decoded(&[&filler, bytes].concat(), &encoding);
        assert!(together == apart.map(|(filler, rest)| [filler, rest].concat()), "{encoding:?}");
    }
}

/// What is written reads back the same, and no text adds a recipient or a part.
pub async fn letter([name, subject, file_name, body]: [&str; 4]) {
    let mut spool = Spool::new(u64::MAX).unwrap();
    spool.write(body.as_bytes()).await.unwrap();
    let file = spool.finish(file_name, Some("application/x-fuzz")).await.unwrap();
    let letter = Letter {
        to: vec![sam(name)],
        subject: subject.to_owned(),
        text: Text { plain: body.to_owned(), html: String::new() },
        attachments: vec![Attachment { file: file.clone(), content_id: None }],
        ..Letter::new(sam(""))
    };
    let bytes = sealed(&letter);
    assert_eq!(recipients(&bytes), [letter.from.email()]);
    assert_eq!(words(&Headers::parse(&bytes).subject), words(subject));

    let [text, attached] = <[Part; 2]>::try_from(scan(bytes.as_slice()).unwrap().children).unwrap();
    assert_eq!(words(&decode_text(content(&text, &bytes), &text).unwrap()), words(body));
    assert_eq!(words(&attached.file_name()), words(file.name()));
    let pieces = Decoder::new(content(&attached, &bytes), attached.encoding.clone());
    assert_eq!(pieces.flat_map(Result::unwrap).collect::<Vec<_>>(), body.as_bytes());
}

/// All that `read` gives until it fails, which must not depend on how `bytes` arrive.
pub(crate) async fn in_any_pieces<T: Debug + PartialEq>(
    bytes: &[u8],
    read: impl AsyncFn(&mut Wire) -> Result<T>,
) -> Vec<T> {
    let read_all = async |size| {
        let (near, mut far) = tokio::io::duplex(size);
        let reading = async {
            let (mut wire, mut items) = (Wire::over(near, String::new()), Vec::new());
            wire.meter = Budget::IMAP.start();
            loop {
                match read(&mut wire).await {
                    Ok(item) => items.push(item),
                    Err(error) => return (items, error.to_string()),
                }
            }
        };
        tokio::join!(async move { far.write_all(bytes).await }, reading).1
    };
    let whole = read_all(bytes.len().max(1)).await;
    assert_eq!(whole, read_all(piece_size(bytes)).await);
    whole.0
}

pub(crate) fn check_layout(root: Part) {
    let layout = Layout::of(root);
    assert!(layout.texts().all(|part| part.children.is_empty()));
    for name in layout.files.iter().map(Part::file_name) {
        assert_eq!(harmless_name(&name), name);
    }
}

fn check_part(part: &Part, message: &[u8]) {
    let mut free = range(part);
    for child in &part.children {
        let taken = range(child);
        assert!(taken.is_empty() || (free.start <= taken.start && taken.end <= free.end));
        free.start = taken.end;
        check_part(child, message);
    }
    if part.children.is_empty() {
        let _ = decode_text(content(part, message), part);
    }
}

fn range(part: &Part) -> Range<usize> {
    match part.section {
        Section::Range { start, length } => start as usize..(start + length) as usize,
        _ => 0..part.encoded_size as usize,
    }
}

fn content<'a>(part: &Part, message: &'a [u8]) -> &'a [u8] {
    message.get(range(part)).unwrap()
}

fn sealed(letter: &Letter) -> Vec<u8> {
    let message = letter.seal().unwrap();
    let bytes: Vec<_> = message.chunks(Edition::Filed).flat_map(io::Result::unwrap).collect();
    assert_eq!(bytes.len() as u64, message.size(Edition::Filed));
    bytes
}

fn recipients(message: &[u8]) -> Vec<String> {
    Headers::parse(message).recipients().map(|contact| contact.email.clone()).collect()
}

fn sam(name: &str) -> Address {
    Address::new(name, "sam@example.test").unwrap()
}

/// Folding and line ends change the space between words.
fn words(text: &str) -> Vec<&str> {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    words.filter(|word| !word.is_empty()).collect()
}

fn piece_size(bytes: &[u8]) -> usize {
    1 + bytes.len() % 13
}
