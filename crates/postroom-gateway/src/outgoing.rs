//! A message on its way to the upstream. Files in it are encoded as they are written.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use postroom_files::{ByteStream, VerifiedFile};

use crate::escapes::escape;
use crate::grants::sentence;
use crate::progress::Progress;
use crate::rpc::{CANCELLED, Envelope, Id, Meta};
use crate::rules::Encoding;
use crate::splice::{self, Splice};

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
    /// `None` unless the client asked for progress.
    pub(crate) progress: Option<Arc<Progress>>,
    pub(crate) turn: Turn,
}

impl Outgoing {
    pub(crate) fn new(text: &str, envelope: &Envelope<'_>) -> Self {
        let params = envelope.params();
        let is_cancellation = envelope.method.as_deref() == Some(CANCELLED);
        Self {
            body: Body::new(text, Vec::new()),
            id: envelope.id(),
            method: envelope.method.clone(),
            cancels: if is_cancellation { params.request_id() } else { None },
            meta: params.meta(),
            progress: params.wanted_progress().map(|token| Arc::new(Progress::new(token))),
            subject: params.name.or(params.uri).or(params.task_id),
            mirrored: Vec::new(),
            turn: Turn::default(),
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
}

/// A queued message's turn. The transport takes it to send the message; whoever takes it first
/// keeps the message from being sent.
#[derive(Clone, Default)]
pub(crate) struct Turn(Arc<AtomicBool>);

impl Turn {
    /// Says whether it was still to be had.
    pub(crate) fn take(&self) -> bool {
        !self.0.swap(true, Ordering::Relaxed)
    }
}

/// What is put into a call.
pub(crate) enum Insert {
    Text(String),
    File(Placed),
}

/// A file, and how it is to be written.
#[derive(Clone)]
pub(crate) struct Placed {
    pub(crate) file: VerifiedFile,
    pub(crate) encoding: Encoding,
}

impl Placed {
    /// An error is the text of a refusal.
    pub(crate) async fn new(file: VerifiedFile, encoding: Encoding) -> Result<Self, String> {
        if encoding == Encoding::Text && !file.is_text().await.map_err(sentence)? {
            let info = file.info();
            return Err(format!("it takes text, and {info} is not UTF-8, so it would be damaged."));
        }
        Ok(Self { file, encoding })
    }

    /// The file in its encoding, escaped `escapes` times.
    pub(crate) fn stream(&self, escapes: usize) -> ByteStream {
        let file = &self.file;
        match self.encoding {
            Encoding::Text => {
                file.stream().map_ok(move |chunk| escape(chunk.into(), escapes).into()).boxed()
            }
            Encoding::Base64 => base64(file),
            Encoding::DataUri => {
                let start = format!("data:{};base64,", file.media_type().essence());
                once(escape(start.into(), escapes)).chain(base64(file)).boxed()
            }
        }
    }
}

/// JSON text on one line, with gaps for files.
#[derive(Clone, Default)]
pub(crate) struct Body {
    /// Each file, after the text before it, with the number of times that it is escaped.
    files: Vec<(Bytes, Placed, usize)>,
    rest: Bytes,
}

impl Body {
    /// `text`, with the splices made.
    pub(crate) fn new(text: &str, splices: Vec<Splice<Insert>>) -> Self {
        let (mut files, mut written) = (Vec::new(), Vec::new());
        let rest = splice::walk(text, splices, |before, splice| {
            written.extend(before.bytes().map(without_line_break));
            let escapes = splice.escapes();
            match splice.content {
                Insert::Text(text) => written.extend(escape(text.into(), escapes)),
                Insert::File(file) => {
                    files.push((std::mem::take(&mut written).into(), file, escapes))
                }
            }
        });
        written.extend(rest.bytes().map(without_line_break));
        Self { files, rest: written.into() }
    }

    /// The size of its files before they are encoded.
    pub(crate) fn file_bytes(&self) -> u64 {
        self.files.iter().map(|(_, placed, _)| placed.file.size()).sum()
    }

    pub(crate) async fn len(&self) -> io::Result<usize> {
        self.stream().try_fold(0, async |sum, chunk| Ok(sum + chunk.len())).await
    }

    pub(crate) fn stream(&self) -> ByteStream {
        let mut pieces = Vec::new();
        for (before, placed, escapes) in &self.files {
            pieces.extend([once(before.clone()), placed.stream(*escapes)]);
        }
        pieces.push(once(self.rest.clone()));
        stream::iter(pieces).flatten().boxed()
    }
}

/// Between tokens, a line break is space like any other. On stdio it ends a message.
pub(crate) fn without_line_break(byte: u8) -> u8 {
    if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }
}

pub(crate) fn once(bytes: impl Into<Bytes>) -> ByteStream {
    stream::iter([Ok(bytes.into())]).boxed()
}

/// All of a stream of UTF-8, for which `capacity` bytes are set aside.
pub(crate) async fn collect(stream: ByteStream, capacity: usize) -> io::Result<String> {
    let append = async |mut bytes: Vec<u8>, chunk: Bytes| {
        bytes.extend_from_slice(&chunk);
        Ok(bytes)
    };
    let bytes = stream.try_fold(Vec::with_capacity(capacity), append).await?;
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// Base64 has no character that needs an escape. It takes three bytes at a time.
fn base64(file: &VerifiedFile) -> ByteStream {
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
