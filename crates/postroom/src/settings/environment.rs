//! Settings from `POSTROOM_` variables.

use std::path::PathBuf;

use postroom_mail::Address;
use postroom_mail::net::{Endpoint, Secret};
use postroom_mail::provider::Provider;

use super::{Access, AccountSettings, DavSettings, Policy, Route, SendTo, Settings, SettingsError};

impl Settings {
    /// Reads the environment. Nothing is opened or contacted.
    pub fn load() -> Result<Self, SettingsError> {
        let default_home = || Some(std::env::home_dir()?.join(".postroom"));
        let home = variable("POSTROOM_HOME").map(PathBuf::from).or_else(default_home);
        Ok(Self {
            accounts: account()?.into_iter().collect(),
            policy: Policy::default().overridden()?,
            ca_file: variable("POSTROOM_CA_FILE").map(PathBuf::from),
            home: home.ok_or_else(|| missing("POSTROOM_HOME", "this user has no home folder"))?,
            database_url: parsed("POSTROOM_DATABASE_URL", "a postgres:// address", |url| {
                url.starts_with("postgres").then(|| url.to_owned())
            })?,
        })
    }
}

impl Policy {
    /// This policy, with whatever the environment sets in its place.
    pub fn overridden(self) -> Result<Self, SettingsError> {
        let flag = |text: &str| match text.to_lowercase().as_str() {
            "1" | "true" | "yes" => Some(true),
            "0" | "false" | "no" => Some(false),
            _ => None,
        };
        let folders =
            |text: String| std::env::split_paths(&text).filter(|path| path != "").collect();
        let list = |text: String| text.split(',').map(|item| item.trim().to_owned()).collect();
        let bytes = |text: &str| text.replace('_', "").parse().ok().filter(|bytes| *bytes > 0);
        Ok(Self {
            access: parsed("POSTROOM_ACCESS", "read, draft or send", Access::named)?
                .unwrap_or(self.access),
            send_to: parsed("POSTROOM_SEND_TO", SendTo::FORM, SendTo::parse)?
                .unwrap_or(self.send_to),
            unattended: parsed("POSTROOM_UNATTENDED", "1 or 0", flag)?.unwrap_or(self.unattended),
            allow_dirs: variable("POSTROOM_ALLOW_DIRS").map_or(self.allow_dirs, folders),
            fetch_allow: variable("POSTROOM_FETCH_ALLOW").map_or(self.fetch_allow, list),
            max_bytes: parsed("POSTROOM_MAX_BYTES", "a number of bytes", bytes)?
                .unwrap_or(self.max_bytes),
        })
    }
}

impl DavSettings {
    /// These servers, with whatever the environment sets in their place.
    fn overridden(self) -> Result<Self, SettingsError> {
        let url = |name| {
            let accepted =
                |url: &str| postroom_calendar::Server::accepts(url).then(|| url.to_owned());
            parsed(
                name,
                "an https:// address with no password in it, or http:// on loopback",
                accepted,
            )
        };
        Ok(Self {
            caldav: url("POSTROOM_CALDAV")?.or(self.caldav),
            carddav: url("POSTROOM_CARDDAV")?.or(self.carddav),
        })
    }
}

fn account() -> Result<Option<AccountSettings>, SettingsError> {
    let address =
        parsed("POSTROOM_ADDRESS", "one mail address", |text| text.parse::<Address>().ok())?;
    let Some(address) = address else { return Ok(None) };
    let provider = Provider::of_domain(address.domain());
    let imap = parsed("POSTROOM_IMAP", IMAP_FORMS, |text| Route::parse(text, Endpoint::imap))?;
    let imap = imap.or_else(|| Route::parse(provider?.imap, Endpoint::imap)).ok_or_else(|| {
        missing(
            "POSTROOM_IMAP",
            &format!("{} is no known provider. Give {IMAP_FORMS}", address.domain()),
        )
    })?;
    let smtp = parsed("POSTROOM_SMTP", SMTP_FORMS, |text| Route::parse(text, Endpoint::smtp))?;
    let smtp = smtp.or_else(|| Route::parse(provider?.smtp, Endpoint::smtp));

    let password = std::env::var("POSTROOM_PASSWORD").unwrap_or_default();
    if password.is_empty()
        && [Some(&imap), smtp.as_ref()].iter().any(|r| matches!(r, Some(Route::Server(_))))
    {
        return Err(missing("POSTROOM_PASSWORD", "the mail server needs a login"));
    }
    Ok(Some(AccountSettings {
        address,
        aliases: Vec::new(),
        signature: None,
        user: variable("POSTROOM_USER"),
        secret: Secret::Password(password),
        imap,
        smtp,
        dav: DavSettings::default().overridden()?,
    }))
}

/// Hosts pass an empty value for a field that was left blank.
fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// The value is not repeated in the error, since it may hold a password.
fn parsed<T>(
    name: &str,
    form: &str,
    parse: impl Fn(&str) -> Option<T>,
) -> Result<Option<T>, SettingsError> {
    let invalid = || SettingsError { place: name.to_owned(), fault: format!("it must be {form}") };
    variable(name).map(|value| parse(&value).ok_or_else(invalid)).transpose()
}

fn missing(name: &str, why: &str) -> SettingsError {
    SettingsError { place: name.to_owned(), fault: format!("it is not set, and {why}") }
}

const IMAP_FORMS: &str = "imaps://host:port, imap://host:port (STARTTLS) or maildir:PATH";
const SMTP_FORMS: &str = "smtps://host:port, smtp://host:port (STARTTLS) or maildir:PATH";
