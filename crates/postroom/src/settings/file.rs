//! The settings file, `settings.toml` in the home folder. It holds no secret.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use postroom_mail::Address;
use postroom_mail::net::{Endpoint, Secret};
use serde::{Deserialize, Deserializer, de};

use super::secrets::Vault;
use super::{
    Access, AccountSettings, DavSettings, IMAP_FORMS, Policy, Route, SMTP_FORMS, SendTo,
    SettingsError,
};

/// The file's content. Each value is checked as it is read, so that an error names its line.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    access: Option<Checked<Access>>,
    #[serde(deserialize_with = "send_to")]
    send_to: SendTo,
    unattended: bool,
    allow_dirs: Vec<PathBuf>,
    fetch_allow: Vec<String>,
    max_bytes: Option<std::num::NonZeroU64>,
    pub(super) ca_file: Option<PathBuf>,
    account: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    address: Checked<Address>,
    name: Option<String>,
    #[serde(default)]
    aliases: Vec<Checked<Address>>,
    signature: Option<String>,
    user: Option<String>,
    imap: Checked<Imap>,
    smtp: Option<Checked<Smtp>>,
    caldav: Option<Checked<Dav>>,
    carddav: Option<Checked<Dav>>,
}

impl File {
    pub(super) fn read(home: &Path) -> Result<Self, SettingsError> {
        let (path, text) = text_of(home)?;
        toml_edit::de::from_str(&text).map_err(|error| {
            // TOML takes a line that is added at the end for a part of the last account.
            let is_misplaced = |key| error.message().starts_with(&format!("unknown field `{key}`"));
            let fault = match FOR_ALL_ACCOUNTS.into_iter().any(is_misplaced) {
                true => "this setting is for all accounts, so it goes above the first [[account]]",
                false => error.message(),
            };
            fault_at(&path, &text, error.span(), fault)
        })
    }

    pub(super) fn policy(&self) -> Policy {
        let usual = Policy::default();
        Policy {
            access: self.access.as_ref().map_or(usual.access, |access| access.0),
            send_to: self.send_to.clone(),
            unattended: self.unattended,
            // It is true of one host, and the file serves them all.
            host_asks: false,
            allow_dirs: self.allow_dirs.clone(),
            fetch_allow: self.fetch_allow.clone(),
            max_bytes: self.max_bytes.map_or(usual.max_bytes, Into::into),
        }
    }

    pub(super) fn accounts(self, home: &Path, ca_file: Option<&Path>) -> Vec<AccountSettings> {
        let account = |entry: Entry| {
            let address = entry.address.0;
            AccountSettings {
                secret: Secret::Kept(Arc::new(Vault::new(home, &address, ca_file))),
                address: entry
                    .name
                    .and_then(|name| Address::new(&name, address.email()).ok())
                    .unwrap_or(address),
                aliases: entry.aliases.into_iter().map(|alias| alias.0).collect(),
                signature: entry.signature.filter(|signature| !signature.trim().is_empty()),
                user: entry.user,
                dav: DavSettings {
                    caldav: entry.caldav.map(|url| url.0.0),
                    carddav: entry.carddav.map(|url| url.0.0),
                },
                imap: entry.imap.0.0,
                smtp: entry.smtp.map(|smtp| smtp.0.0),
            }
        };
        self.account.into_iter().map(account).collect()
    }
}

pub(super) fn text_of(home: &Path) -> Result<(PathBuf, String), SettingsError> {
    let path = home.join("settings.toml");
    match super::read_if_there(&path) {
        Ok(text) => Ok((path, text)),
        Err(error) => {
            Err(SettingsError { place: path.display().to_string(), fault: error.to_string() })
        }
    }
}

/// The line itself is not repeated: someone may have put a password there.
pub(super) fn fault_at(
    path: &Path,
    text: &str,
    span: Option<std::ops::Range<usize>>,
    message: &str,
) -> SettingsError {
    let line = span
        .and_then(|span| text.get(..span.start))
        .map_or(1, |before| before.matches('\n').count() + 1);
    SettingsError { place: format!("{}, line {line}", path.display()), fault: message.to_owned() }
}

/// A value that is written as a string.
struct Checked<T>(T);
struct Imap(Route);
struct Smtp(Route);
struct Dav(String);

trait Setting: Sized {
    const FORM: &str;

    fn parse(text: &str) -> Option<Self>;
}

impl<'de, T: Setting> Deserialize<'de> for Checked<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = T::parse(String::deserialize(deserializer)?.trim());
        value.map(Self).ok_or_else(|| de::Error::custom(format!("it must be {}", T::FORM)))
    }
}

macro_rules! settings {
    ($($type:ty: $form:expr => $parse:expr;)*) => {$(
        impl Setting for $type {
            const FORM: &str = $form;

            fn parse(text: &str) -> Option<Self> {
                $parse(text)
            }
        }
    )*};
}

settings! {
    Access: "read, draft or send" => Access::named;
    Address: "one mail address" => |text: &str| text.parse().ok();
    Imap: IMAP_FORMS => |text| Route::parse(text, Endpoint::imap).map(Imap);
    Smtp: SMTP_FORMS => |text| Route::parse(text, Endpoint::smtp).map(Smtp);
    Dav: DavSettings::FORM => |text| DavSettings::url(text).map(Dav);
}

fn send_to<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SendTo, D::Error> {
    let list = SendTo::parse(&Vec::<String>::deserialize(deserializer)?.join(","));
    list.ok_or_else(|| de::Error::custom(format!("it must be {}", SendTo::FORM)))
}

const FOR_ALL_ACCOUNTS: [&str; 7] =
    ["access", "send_to", "unattended", "allow_dirs", "fetch_allow", "max_bytes", "ca_file"];
