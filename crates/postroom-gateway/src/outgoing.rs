//! A message on its way to the upstream. Files in it are encoded as they are written.

use std::io;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use postroom_files::{ByteStream, VerifiedFile};
use serde_json::Value;

use crate::rpc::{Envelope, Id, Meta};
use crate::rules::Encoding;

/// A message, and what a transport must know about it.
#[derive(Clone, Default)]
pub(crate) struct Outgoing {
    pub(crate) body: Body,
    pub(crate) id: Option<Id>,
    pub(crate) method: Option<String>,
    /// The tool, prompt, resource or task that it is about.
    pub(crate) subject: Option<String>,
    pub(crate) meta: Meta,
    /// The request that it cancels.
    pub(crate) cancels: Option<Id>,
    /// The arguments that HTTP repeats in headers, by the header's last part.
    pub(crate) mirrored: Vec<(String, String)>,
}

impl Outgoing {
    pub(crate) fn new(text: &str, envelope: &Envelope<'_>) -> Self {
        let params = envelope.params();
        let is_cancellation = envelope.method.as_deref() == Some(crate::rpc::CANCELLED);
        let mut body = Body::default();
        body.push(text, 0);
        Self {
            body,
            id: envelope.id(),
            method: envelope.method.clone(),
            cancels: params.request_id().filter(|_| is_cancellation),
            subject: params.name.or(params.uri).or(params.task_id),
            meta: params.meta.unwrap_or_default(),
            mirrored: Vec::new(),
        }
    }

    /// A message that the gateway wrote itself.
    pub(crate) fn own(text: &str) -> Self {
        Envelope::parse(text).map(|envelope| Self::new(text, &envelope)).unwrap_or_default()
    }

    pub(crate) fn is(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    /// Its id, if it is a request.
    pub(crate) fn request_id(&self) -> Option<&Id> {
        self.method.as_ref().and(self.id.as_ref())
    }

    pub(crate) fn progress_token(&self) -> Option<&Value> {
        self.meta.0.get("progressToken")
    }
}

/// A file, and how it is to be written.
#[derive(Clone)]
pub(crate) struct Placed {
    pub(crate) file: VerifiedFile,
    pub(crate) encoding: Encoding,
}

/// JSON text with gaps for files.
#[derive(Clone, Default)]
pub(crate) struct Body {
    /// Each file, after the text before it, with the number of strings that it stands inside.
    files: Vec<(Bytes, Placed, usize)>,
    rest: Vec<u8>,
}

impl Body {
    /// Adds text that stands inside `quoting` strings.
    pub(crate) fn push(&mut self, text: &str, quoting: usize) {
        match quoting {
            // Between tokens, a line break is space like any other. On stdio it ends a message.
            0 => self.rest.extend(text.bytes().map(without_line_break)),
            _ => self.rest.extend(escape(text.as_bytes().to_vec(), quoting)),
        }
    }

    pub(crate) fn push_string(&mut self, quoting: usize, content: impl FnOnce(&mut Self)) {
        self.push("\"", quoting);
        content(self);
        self.push("\"", quoting);
    }

    pub(crate) fn push_file(&mut self, placed: &Placed, quoting: usize) {
        if placed.encoding == Encoding::DataUri {
            self.push(&format!("data:{};base64,", placed.file.media_type().essence()), quoting);
        }
        self.files.push((std::mem::take(&mut self.rest).into(), placed.clone(), quoting));
    }

    pub(crate) fn end_line(&mut self) {
        self.rest.push(b'\n');
    }

    pub(crate) fn text(&self) -> String {
        let pieces = self.files.iter().map(|(before, ..)| &**before).chain([&*self.rest]);
        pieces.map(String::from_utf8_lossy).collect()
    }

    /// The size of its files before they are encoded.
    pub(crate) fn file_bytes(&self) -> u64 {
        self.files.iter().map(|(_, placed, _)| placed.file.size()).sum()
    }

    pub(crate) async fn len(&self) -> io::Result<usize> {
        self.stream().try_fold(0, async |sum, chunk| Ok(sum + chunk.len())).await
    }

    pub(crate) fn stream(&self) -> ByteStream {
        let once = |bytes: Bytes| stream::iter([Ok(bytes)]).boxed();
        let mut pieces = Vec::new();
        for (before, placed, quoting) in &self.files {
            pieces.extend([once(before.clone()), encoded(placed, *quoting)]);
        }
        pieces.push(once(self.rest.clone().into()));
        stream::iter(pieces).flatten().boxed()
    }
}

pub(crate) fn without_line_break(byte: u8) -> u8 {
    if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }
}

fn encoded(Placed { file, encoding }: &Placed, quoting: usize) -> ByteStream {
    if *encoding == Encoding::Text {
        return file.stream().map_ok(move |chunk| escape(chunk.into(), quoting).into()).boxed();
    }
    // Base64 has no character that needs an escape. It takes three bytes at a time.
    let (mut held, mut left) = (Vec::new(), file.size());
    let encode = move |chunk: Bytes| {
        left = left.saturating_sub(chunk.len() as u64);
        held.extend_from_slice(&chunk);
        let ready = if left == 0 { held.len() } else { held.len() / 3 * 3 };
        let digits = base64_simd::STANDARD.encode_to_string(held.drain(..ready).as_slice());
        Bytes::from(digits)
    };
    file.stream().map_ok(encode).boxed()
}

/// Works on bytes, as `serde_json` does not, so that a piece may end inside a character.
fn escape(bytes: Vec<u8>, times: usize) -> Vec<u8> {
    (0..times).fold(bytes, |bytes, _| {
        let mut escaped = Vec::with_capacity(bytes.len());
        for byte in bytes {
            match byte {
                b'"' | b'\\' => escaped.extend([b'\\', byte]),
                b'\n' => escaped.extend(b"\\n"),
                b'\r' => escaped.extend(b"\\r"),
                b'\t' => escaped.extend(b"\\t"),
                ..b' ' => escaped.extend(format!("\\u{byte:04x}").bytes()),
                _ => escaped.push(byte),
            }
        }
        escaped
    })
}
