//! Commands, built so that nobody's text can become syntax.

use std::fmt::Write;
use std::sync::Arc;

use crate::compose::Outgoing;

#[derive(Clone, Default)]
pub(super) struct Command {
    /// Shared, since a search is cloned for each of thousands of folders.
    pub(super) pieces: Arc<Vec<Piece>>,
    /// The folder that this command selects, and whether for writing.
    pub(super) opens: Option<(String, bool)>,
    /// The server may think for long before it answers.
    pub(super) slow: bool,
    /// The answer holds bodies or files.
    pub(super) downloads: bool,
}

#[derive(Clone)]
pub(super) enum Piece {
    Syntax(String),
    Literal(Vec<u8>),
    /// A literal that is streamed.
    Message(Outgoing),
    /// A line that is sent once the server asks for it.
    Reply(String),
}

impl Command {
    pub(super) fn new(syntax: impl AsRef<str>) -> Self {
        Self::default().piece(Piece::Syntax(syntax.as_ref().to_owned()))
    }

    pub(super) fn open(folder: &str, writable: bool) -> Self {
        let command = Self::new(if writable { "SELECT" } else { "EXAMINE" }).folder(folder);
        Self { opens: Some((folder.to_owned(), writable)), ..command }.slow()
    }

    /// `UID verb set rest`, as several commands if one line would be too long (RFC 7162 §4).
    pub(super) fn for_uids(verb: &str, uids: &[u32], rest: impl Fn(Self) -> Self) -> Vec<Self> {
        let mut uids = uids.to_vec();
        uids.sort_unstable();
        uids.dedup();
        let command = |some| rest(Self::new(format!("UID {verb} {}", uid_set(some))));
        uids.chunks(UIDS_IN_A_LINE).map(command).collect()
    }

    /// Adds a space and words of the protocol's own.
    pub(super) fn syntax(self, syntax: impl AsRef<str>) -> Self {
        self.piece(Piece::Syntax(format!(" {}", syntax.as_ref())))
    }

    /// Adds a space and any text, quoted or as a literal (RFC 3501 §4.3).
    pub(super) fn text(self, text: &str) -> Self {
        if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return self.syntax(quoted(text));
        }
        self.syntax("").piece(Piece::Literal(text.replace('\0', "").into_bytes()))
    }

    pub(super) fn folder(self, name: &str) -> Self {
        self.syntax(quoted_name(name))
    }

    pub(super) fn piece(mut self, piece: Piece) -> Self {
        Arc::make_mut(&mut self.pieces).push(piece);
        self
    }

    pub(super) fn slow(self) -> Self {
        Self { slow: true, ..self }
    }

    pub(super) fn download(self) -> Self {
        Self { downloads: true, ..self }
    }
}

/// A folder's or label's name in modified UTF-7, which is all printable ASCII.
pub(super) fn quoted_name(name: &str) -> String {
    quoted(&encodify::utf7::IMAP.encode(name))
}

/// RFC 3501 §9 `atom`, the only form that a keyword can take.
pub(super) fn is_keyword(label: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_graphic() && !b"(){%*\"\\]".contains(&byte);
    !label.is_empty() && label.bytes().all(allowed)
}

fn quoted(printable: &str) -> String {
    format!("\"{}\"", printable.replace('\\', "\\\\").replace('"', "\\\""))
}

fn uid_set(sorted: &[u32]) -> String {
    let mut set = String::new();
    for run in sorted.chunk_by(|a, b| a + 1 == *b) {
        let _ = match run {
            [first, .., last] => write!(set, "{first}:{last},"),
            _ => run.iter().try_for_each(|uid| write!(set, "{uid},")),
        };
    }
    set.pop();
    set
}

const UIDS_IN_A_LINE: usize = 600;
