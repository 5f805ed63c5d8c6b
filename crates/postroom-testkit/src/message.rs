use std::sync::atomic::{AtomicU64, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};

/// Builds a sample message. Text that is not ASCII is encoded as a mail program would encode it.
#[derive(Clone, Debug)]
pub struct Message {
    headers: Vec<(String, String)>,
    text: Option<String>,
    html: Option<String>,
    pictures: Vec<String>,
    files: Vec<String>,
}

impl Message {
    /// A message from `Dana Whitfield <dana@sender.test>`, with a date and a Message-ID of its own.
    pub fn new(subject: &str) -> Self {
        static NUMBER: AtomicU64 = AtomicU64::new(1);
        let number = NUMBER.fetch_add(1, Ordering::Relaxed);
        Self { headers: vec![], text: None, html: None, pictures: vec![], files: vec![] }
            .from("Dana Whitfield <dana@sender.test>")
            .to("someone@example.test")
            .header("Subject", &encode_words(subject))
            .header("Date", "Tue, 03 Nov 2026 09:30:00 +0000")
            .header("Message-ID", &format!("<sample-{number}@sender.test>"))
            .header("MIME-Version", "1.0")
    }

    /// Sets the sender: an address, or `Name <address>`.
    pub fn from(self, sender: &str) -> Self {
        match sender.split_once(" <") {
            Some((name, rest)) => self.header("From", &format!("{} <{rest}", encode_words(name))),
            None => self.header("From", sender),
        }
    }

    /// Sets the `To` header.
    pub fn to(self, recipients: &str) -> Self {
        self.header("To", recipients)
    }

    /// Sets a header exactly as given, in place of any other of that name.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(key, _)| !key.eq_ignore_ascii_case(name));
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Sets the plain body.
    pub fn text(self, text: &str) -> Self {
        Self { text: Some(body("plain", text)), ..self }
    }

    /// Sets the HTML body.
    pub fn html(self, html: &str) -> Self {
        Self { html: Some(body("html", html)), ..self }
    }

    /// Attaches a file in base64.
    pub fn attach(mut self, name: &str, content_type: &str, data: &[u8]) -> Self {
        self.files.push(file("attachment", name, content_type, data));
        self
    }

    /// Adds a picture that the HTML body can show as `cid:NAME`.
    pub fn inline(mut self, name: &str, content_type: &str, data: &[u8]) -> Self {
        let part = file("inline", name, content_type, data);
        self.pictures.push(format!("Content-ID: <{name}>\r\n{part}"));
        self
    }

    /// Attaches a part exactly as given: its headers, an empty line and its body.
    pub fn part(mut self, part: &str) -> Self {
        self.files.push(crlf(part));
        self
    }

    /// The message's bytes.
    pub fn build(&self) -> Vec<u8> {
        let html = multipart("related", self.html.iter().chain(&self.pictures));
        let bodies = multipart("alternative", self.text.iter().chain(&html));
        let bodies = bodies.unwrap_or_else(|| body("plain", "Hello.\n"));
        let content = multipart("mixed", [&bodies].into_iter().chain(&self.files));
        let headers = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n"));
        headers.chain(content).collect::<String>().into_bytes()
    }
}

/// `length` bytes that depend only on `seed`.
pub fn random_bytes(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// The SHA-256 of `data`, in lower-case hexadecimal.
pub fn sha256(data: &[u8]) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, data);
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// Wraps two or more parts. One part stands for itself.
fn multipart<'a>(kind: &str, parts: impl Iterator<Item = &'a String>) -> Option<String> {
    let parts: Vec<_> = parts.collect();
    if parts.len() < 2 {
        return parts.first().copied().cloned();
    }
    // A nested message is shorter than the one around it, so the length tells their lines apart.
    let boundary = format!("={kind}-{}=", parts.iter().map(|part| part.len()).sum::<usize>());
    let head = format!("Content-Type: multipart/{kind}; boundary=\"{boundary}\"\r\n\r\n");
    let parts: String = parts.iter().map(|part| format!("--{boundary}\r\n{part}\r\n")).collect();
    Some(format!("{head}{parts}--{boundary}--\r\n"))
}

fn body(kind: &str, text: &str) -> String {
    let head = format!("Content-Type: text/{kind}; charset=utf-8\r\n");
    if text.is_ascii() && text.lines().all(|line| line.len() < 998) {
        return format!("{head}\r\n{}", crlf(text));
    }
    head + &in_base64(crlf(text).as_bytes())
}

fn file(disposition: &str, name: &str, content_type: &str, data: &[u8]) -> String {
    let name = if name.is_ascii() && !name.contains(['"', '\\', '\r', '\n']) {
        format!("=\"{name}\"")
    } else {
        format!("*=utf-8''{}", name.bytes().map(|byte| format!("%{byte:02X}")).collect::<String>())
    };
    let disposition = format!("Content-Disposition: {disposition}; filename{name}");
    format!("Content-Type: {content_type}\r\n{disposition}\r\n{}", in_base64(data))
}

fn in_base64(data: &[u8]) -> String {
    let mut part = String::from("Content-Transfer-Encoding: base64\r\n\r\n");
    for line in data.chunks(57) {
        BASE64_STANDARD.encode_string(line, &mut part);
        part.push_str("\r\n");
    }
    part
}

fn encode_words(text: &str) -> String {
    if text.is_ascii() {
        return text.to_owned();
    }
    format!("=?utf-8?B?{}?=", BASE64_STANDARD.encode(text))
}
