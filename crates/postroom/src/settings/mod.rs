//! What the person has set up.

mod editor;
mod environment;
mod file;
mod secrets;
mod send_to;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use postroom_files::{create_private_folder, expand_home};
use postroom_mail::Address;
use postroom_mail::net::{Endpoint, Secret};
use postroom_state::Location;

pub(crate) use editor::Editor;
pub(crate) use environment::is_filled_in;
pub(crate) use secrets::{Credential, Stored, Vault};
pub use send_to::SendTo;
pub(crate) use send_to::is_within;

/// All settings, checked.
#[derive(Clone)]
pub struct Settings {
    /// The mailboxes. The first is the one that a tool uses unless told otherwise.
    pub accounts: Vec<AccountSettings>,
    /// What the assistant may do.
    pub policy: Policy,
    /// Extra certificates to trust.
    pub ca_file: Option<PathBuf>,
    /// The folder for state.
    pub home: PathBuf,
    /// PostgreSQL, in place of the SQLite file in `home`.
    pub database_url: Option<String>,
}

impl Settings {
    /// Where the state is kept.
    pub fn state_location(&self) -> Location {
        match &self.database_url {
            Some(url) => Location::Postgres(url.clone()),
            None => Location::File(self.home.join("state.db")),
        }
    }
}

/// One mailbox.
#[derive(Clone)]
pub struct AccountSettings {
    /// Its address, with the display name that its mail carries.
    pub address: Address,
    /// Other addresses that it may send from.
    pub aliases: Vec<Address>,
    /// What ends each message.
    pub signature: Option<String>,
    /// The login name, where it is not what the address implies.
    pub user: Option<String>,
    /// What proves the login.
    pub secret: Secret,
    /// Where its mail is.
    pub imap: Route,
    /// Where its mail leaves. Without one, it can read and draft.
    pub smtp: Option<Route>,
    /// Where its calendars and address books are.
    pub dav: DavSettings,
}

/// Servers that are entered with the mailbox's login and password.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DavSettings {
    /// Any address on the CalDAV server.
    pub caldav: Option<String>,
    /// Any address on the CardDAV server.
    pub carddav: Option<String>,
}

impl DavSettings {
    pub(crate) const FORM: &str =
        "an https:// address with no password in it, or http:// on loopback";

    /// `text`, if it can be a DAV server's address.
    pub(crate) fn url(text: &str) -> Option<String> {
        postroom_calendar::Server::authority(text).map(|_| text.trim().to_owned())
    }

    /// These servers, and those of `other` where there is none.
    pub(crate) fn or(self, other: Self) -> Self {
        Self { caldav: self.caldav.or(other.caldav), carddav: self.carddav.or(other.carddav) }
    }

    /// Each server as `host:port`.
    pub(crate) fn servers(&self) -> impl Iterator<Item = String> {
        let urls = self.caldav.iter().chain(&self.carddav);
        urls.filter_map(|url| postroom_calendar::Server::authority(url))
    }
}

impl AccountSettings {
    /// The servers that its secret is shown to.
    pub fn servers(&self) -> Vec<Endpoint> {
        let routes = [&self.imap].into_iter().chain(&self.smtp);
        routes
            .filter_map(
                |route| if let Route::Server(server) = route { Some(server.clone()) } else { None },
            )
            .collect()
    }
}

/// A server, or a local folder in its place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    /// A server, over TLS.
    Server(Endpoint),
    /// A Maildir.
    Maildir(PathBuf),
}

impl Route {
    /// Reads `maildir:PATH`, what `server` accepts, or a bare host whose port tells how TLS begins.
    pub fn parse(text: &str, server: fn(&str) -> Option<Endpoint>) -> Option<Self> {
        if let Some(path) = text.strip_prefix("maildir:") {
            return std::path::absolute(expand_home(Path::new(path))).ok().map(Self::Maildir);
        }
        let schemes: &[&str] = match text.rsplit_once(':').map(|(_, port)| port) {
            None | Some("993" | "465") => &["imaps", "smtps"],
            Some("143" | "587" | "25") => &["imap", "smtp"],
            Some(_) => &[],
        };
        let bare = schemes.iter().find_map(|scheme| server(&format!("{scheme}://{text}")));
        let is_meant = |bare: &Endpoint| bare.host.contains('.') && !text.contains('/');
        server(text).or(bare.filter(is_meant)).map(Self::Server)
    }

    /// What [`Self::parse`] reads. `protocol` is `imap` or `smtp`.
    pub fn url(&self, protocol: &str) -> String {
        match self {
            Self::Maildir(path) => format!("maildir:{}", path.display()),
            Self::Server(server) => {
                format!("{protocol}{}://{server}", if server.starttls { "" } else { "s" })
            }
        }
    }
}

/// What the assistant may do.
#[derive(Clone, Debug)]
pub struct Policy {
    /// The highest class of tool.
    pub access: Access,
    /// Who may be mailed or fetched from.
    pub send_to: SendTo,
    /// The person's approval is not asked for.
    pub unattended: bool,
    /// The host asks the person before each send, so a send may go where no form can be shown.
    pub host_asks: bool,
    /// The folders that `path` and `save_attachment` may use.
    pub allow_dirs: Vec<PathBuf>,
    /// Each `host:port` that is exempt from the public-address rule.
    pub fetch_allow: Vec<String>,
    /// The cap on the files of one message, upload or fetch.
    pub max_bytes: u64,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            access: Access::Send,
            send_to: SendTo::default(),
            unattended: false,
            host_asks: false,
            allow_dirs: Vec::new(),
            fetch_allow: Vec::new(),
            max_bytes: 20 << 20,
        }
    }
}

/// A level of access, and the class of the tools that need it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Changes nothing.
    Read,
    /// Changes the mailbox, and sends nothing.
    Draft,
    /// Reaches other people.
    Send,
}

impl Access {
    /// Its name in settings and docs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Draft => "draft",
            Self::Send => "send",
        }
    }

    /// The level called `name`, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Read, Self::Draft, Self::Send]
            .into_iter()
            .find(|level| level.name().eq_ignore_ascii_case(name))
    }
}

/// A setting that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {fault}")]
pub struct SettingsError {
    /// The variable, or the file and line.
    pub place: String,
    /// What is wrong, and what would be right.
    pub fault: String,
}

/// The text of a file that may not exist yet.
pub(crate) fn read_if_there(path: &Path) -> io::Result<String> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        // Notepad starts a file with a byte order mark, which the JSON parser refuses.
        text => Ok(text?.trim_start_matches('\u{feff}').to_owned()),
    }
}

/// Writes a file whole or not at all. A link stays a link, an old file keeps its permissions, and
/// a new one can be read by this user only.
pub(crate) fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(Path::new("."));
    create_private_folder(folder)?;

    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

pub(crate) const IMAP_FORMS: &str =
    "imaps://host:port, imap://host:port (STARTTLS) or maildir:PATH";
pub(crate) const SMTP_FORMS: &str =
    "smtps://host:port, smtp://host:port (STARTTLS) or maildir:PATH";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_may_be_named_as_a_provider_names_it() {
        let smtp = |typed| Route::parse(typed, Endpoint::smtp).map(|route| route.url("smtp"));
        for (typed, expected) in [
            ("Mail.example.com", Some("smtps://mail.example.com:465")),
            ("mail.example.com:587", Some("smtp://mail.example.com:587")),
            ("smtp://mail.example.com:465", Some("smtp://mail.example.com:465")),
            ("mail.example.com:1025", None),
            ("imaps://mail.example.com:993", None),
            ("me@example.com", None),
            ("none", None),
        ] {
            assert_eq!(smtp(typed).as_deref(), expected, "{typed}");
        }
        assert!(!smtp("maildir:~/Mail").unwrap().contains('~'));
    }
}
