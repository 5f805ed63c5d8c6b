//! What a tool tells the model about a link or an upload.

use std::fmt;

use chrono::{DateTime, Utc};

use crate::{FileInfo, Grant, HumanSize, Progress, counted};

/// A new grant with its secrets, which exist nowhere else. `Display` is the text for the model.
#[derive(Clone)]
#[non_exhaustive]
pub struct UploadLink {
    /// The grant as it was stored.
    pub grant: Grant,
    /// The page for a person, with the ticket after `#`.
    pub page_url: String,
    /// A file is `PUT` here, with its name appended.
    pub put_url: String,
    /// The value of the `X-Upload-Ticket` header.
    pub ticket: String,
    /// Tells anyone who has it how the upload stands.
    pub status_url: String,
}

impl UploadLink {
    pub(crate) fn new(grant: Grant, base: &str, ticket: String, status_secret: &str) -> Self {
        Self {
            page_url: format!("{base}/u/{}#{ticket}", grant.id),
            put_url: format!("{base}/u/{}/", grant.id),
            status_url: format!("{base}/s/{status_secret}"),
            grant,
            ticket,
        }
    }

    /// A command for any shell, with `FILE` standing for the path. curl appends the file's name,
    /// and `-g` keeps it from reading brackets in that name as a pattern.
    pub fn curl(&self) -> String {
        let Self { ticket, put_url, .. } = self;
        // A proxy in the environment would be handed the file and the ticket, and reach nothing.
        let is_local = self.grant.port.is_some();
        let direct = if is_local { " --noproxy 127.0.0.1" } else { "" };
        // In Windows PowerShell, `curl` names another command.
        let curl = if is_local && cfg!(windows) { "curl.exe" } else { "curl" };
        format!(
            "{curl} -gsS --fail-with-body{direct} -H \"X-Upload-Ticket: {ticket}\" -T FILE {put_url}"
        )
    }
}

impl fmt::Display for UploadLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Grant { id, terms, ticket_expires, port, .. } = &self.grant;
        writeln!(f, "uploadId: {id}")?;
        let (minutes, cap) = (terms.minutes, HumanSize(terms.max_bytes));
        write!(f, "Expires {} ({minutes} min). Up to {cap}", Time(*ticket_expires))?;
        if !terms.accept.is_empty() {
            write!(f, ", only {}", terms.accept.join(", "))?;
        }
        writeln!(f, ".\nFor the person, this page: {}", self.page_url)?;
        writeln!(f, "With a shell, put the path in place of FILE:\n{}", self.curl())?;
        if terms.max_files > 1 {
            writeln!(
                f,
                "Several files: end the address with NAME?more=1 for all but the last. A NAME that \
                 is sent again replaces its file."
            )?;
        }
        writeln!(f, "If curl cannot connect or is denied, give the person the file and the page.")?;
        if port.is_some() {
            writeln!(f, "{LOCAL_ONLY}")?;
        }
        write!(f, "Then pass the uploadId. To wait for it: check_upload, or {}", self.status_url)
    }
}

/// A new download link. `Display` is the address alone.
#[derive(Clone)]
#[non_exhaustive]
pub struct DownloadLink {
    /// The address, which holds the secret.
    pub url: String,
    /// When it stops working.
    pub expires: DateTime<Utc>,
    /// Whether it names the loopback listener.
    pub is_local: bool,
}

impl DownloadLink {
    /// What the model should know about this link, and others made with it.
    pub fn conditions(&self) -> String {
        let private = format!("Private: give only to the person. Expires {}.", Time(self.expires));
        if self.is_local { format!("{private} {LOCAL_ONLY}") } else { private }
    }
}

impl fmt::Display for DownloadLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}

/// How an upload stands. `Display` says so, and what to do next, without naming its files.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UploadStatus {
    /// The grant as it is stored.
    pub grant: Grant,
    /// The upload is open, and the process that was to take it has ended.
    pub listener_gone: bool,
}

impl UploadStatus {
    /// Whether nothing more can arrive.
    pub fn is_settled(&self) -> bool {
        self.listener_gone
            || matches!(self.grant.progress(), Progress::Complete | Progress::Expired)
    }

    /// A line for each file that has arrived. The uploader chose the names.
    pub fn file_lines(&self) -> String {
        let line = |info: &FileInfo| format!("{info} sha256 {}", info.sha256);
        self.grant.infos().map(line).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for UploadStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Grant { id, files, used, failure, expires, ticket_expires, .. } = &self.grant;
        let count = counted(files.len(), "file");
        match (self.grant.progress(), used) {
            (_, Some(whereabouts)) => write!(f, "{id} has been used. {whereabouts}"),
            _ if self.listener_gone => write!(
                f,
                "{id} cannot be completed: the listener behind its link has gone, because the \
                 process that made it ended. Make a new upload link."
            ),
            (Progress::Waiting, _) => write!(
                f,
                "{id} is waiting: nothing has arrived yet. Its link works until {}.",
                Time(*ticket_expires)
            ),
            (Progress::Arriving, _) => write!(
                f,
                "{id} is still arriving, with {count} so far. It can be used once it is complete: \
                 the person presses Done on the page, or the last file goes without ?more=1."
            ),
            (Progress::Complete, _) if self.grant.is_claimed => write!(
                f,
                "{id} has been taken by another call, which is still running or whose outcome is \
                 unknown. See what that call did. To use the file again, make a new upload link."
            ),
            (Progress::Complete, _) => {
                write!(f, "{id} is complete, with {count}. Use it by {}.", Time(*expires))
            }
            (Progress::Expired, _) => write!(f, "{id} has expired. Make a new upload link."),
        }?;
        if self.is_settled() {
            return Ok(());
        }
        failure.iter().try_for_each(|failure| write!(f, " The last try failed: {failure}."))
    }
}

struct Time(DateTime<Utc>);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.format("%Y-%m-%dT%H:%MZ").fmt(f)
    }
}

const LOCAL_ONLY: &str = "These links work only on this computer.";
