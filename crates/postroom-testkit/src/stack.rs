use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::net::lock;
use crate::{Endpoint, Protocol, User};

/// Which servers a [`Stack`] runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setup {
    /// Dovecot as it comes.
    Dovecot,
    /// Dovecot offering only IMAP4rev1, with German folder names, no roles and `.` as separator.
    BareDovecot,
    /// Dovecot that also takes XOAUTH2, with tokens from [`User::issue_token`].
    OAuthDovecot,
    /// Cyrus as Debian sets it up, with every folder below `INBOX.`, and Postfix, which delivers
    /// a moment after it has accepted a message.
    CyrusPostfix,
}

impl Setup {
    fn name(self) -> &'static str {
        match self {
            Self::Dovecot => "dovecot",
            Self::BareDovecot => "bare-dovecot",
            Self::OAuthDovecot => "oauth-dovecot",
            Self::CyrusPostfix => "cyrus-postfix",
        }
    }
}

/// An IMAP and an SMTP server on loopback. Mail to an address that is not one of its users is
/// refused at RCPT.
#[derive(Debug, Deserialize)]
pub struct Stack {
    root: PathBuf,
    control: u16,
    separator: char,
    prefix: String,
    folders: BTreeMap<String, String>,
    imap: u16,
    imaps: u16,
    smtp: u16,
    smtps: u16,
}

impl Stack {
    /// Dovecot as it comes.
    pub fn dovecot() -> &'static Self {
        Self::of(Setup::Dovecot)
    }

    /// The stack of a set-up. Its SMTP SIZE is 40,000,000.
    pub fn of(setup: Setup) -> &'static Self {
        Self::shared(setup, None)
    }

    /// The stack of a set-up whose SMTP SIZE is `size`.
    pub fn with_size(setup: Setup, size: u64) -> &'static Self {
        Self::shared(setup, Some(size))
    }

    /// A fresh mailbox, empty but for its special folders.
    pub fn user(&'static self) -> User {
        let ((address, password, home), _) = self.ask(json!({"do": "user"}), &[]);
        User { address, password, home, stack: self }
    }

    /// The address of a new, empty PostgreSQL database.
    pub fn database(&self) -> String {
        self.ask(json!({"do": "database"}), &[]).0
    }

    /// IMAP over implicit TLS.
    pub fn imaps(&'static self) -> Endpoint {
        Endpoint { protocol: Protocol::Imap, starttls: false, port: self.imaps, stack: self }
    }

    /// IMAP with STARTTLS.
    pub fn imap(&'static self) -> Endpoint {
        Endpoint { starttls: true, port: self.imap, ..self.imaps() }
    }

    /// SMTP over implicit TLS.
    pub fn smtps(&'static self) -> Endpoint {
        Endpoint { protocol: Protocol::Smtp, starttls: false, port: self.smtps, stack: self }
    }

    /// SMTP with STARTTLS.
    pub fn smtp(&'static self) -> Endpoint {
        Endpoint { starttls: true, port: self.smtp, ..self.smtps() }
    }

    /// The authority behind the certificate, which is for `localhost` and `127.0.0.1`.
    pub fn ca_file(&self) -> PathBuf {
        self.root.join("ca.pem")
    }

    /// The server's own certificate.
    pub fn certificate_file(&self) -> PathBuf {
        self.root.join("server.pem")
    }

    /// The key of [`Self::certificate_file`].
    pub fn key_file(&self) -> PathBuf {
        self.root.join("server.key")
    }

    /// The name of the folder for `drafts`, `sent`, `trash`, `junk` or `archive`, without prefix.
    pub fn folder(&self, role: &str) -> &str {
        &self.folders[role]
    }

    /// What the server puts between the levels of a folder's name.
    pub fn separator(&self) -> char {
        self.separator
    }

    /// What the server puts before the name of every folder but INBOX.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// One exchange with the control port, which `rig/mailstack/__main__.py` describes.
    pub(crate) fn ask<T: DeserializeOwned>(
        &self,
        mut request: Value,
        blobs: &[&[u8]],
    ) -> (T, Vec<Vec<u8>>) {
        request["blobs"] = blobs.iter().map(|blob| blob.len()).collect();
        let mut control = TcpStream::connect((Ipv4Addr::LOCALHOST, self.control)).expect("connect");
        let frame = [format!("{request}\n").into_bytes(), blobs.concat()].concat();
        control.write_all(&frame).expect("ask the stack");

        let mut control = BufReader::new(control);
        let mut answer: Value = read_json(&mut control);
        if let Some(error) = answer["error"].as_str() {
            panic!("{} failed on the stack:\n{error}", request["do"]);
        }
        let lengths = Vec::<usize>::deserialize(&answer["blobs"]).expect("lengths");
        let blobs = lengths.into_iter().map(|length| {
            let mut blob = vec![0; length];
            control.read_exact(&mut blob).expect("a whole blob");
            blob
        });
        (serde_json::from_value(answer["value"].take()).expect("an answer"), blobs.collect())
    }

    fn shared(setup: Setup, size: Option<u64>) -> &'static Self {
        static STACKS: Mutex<BTreeMap<(Setup, Option<u64>), &Stack>> = Mutex::new(BTreeMap::new());
        let mut stacks = lock(&STACKS);
        stacks.entry((setup, size)).or_insert_with(|| Box::leak(Box::new(Self::start(setup, size))))
    }

    fn start(setup: Setup, size: Option<u64>) -> Self {
        // Cargo sets this for the crate under test, which is a sibling of this one.
        let manifest = std::env::var_os("CARGO_MANIFEST_DIR")
            .unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
        let mut python = Command::new("python3")
            .args(["-m", "mailstack", setup.name()])
            .args(size.map(|size| size.to_string()))
            .current_dir(PathBuf::from(manifest).join("../../rig"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("start python3");
        let stack = read_json(&mut BufReader::new(python.stdout.take().expect("piped output")));
        // The servers stop when this pipe closes, which the end of the process does.
        std::mem::forget(python);
        stack
    }
}

fn read_json<T: DeserializeOwned>(reader: &mut impl BufRead) -> T {
    let mut line = String::new();
    reader.read_line(&mut line).expect("read from the stack");
    serde_json::from_str(&line).expect("the stack failed, and said why on standard error")
}
