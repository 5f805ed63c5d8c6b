//! Settings from `POSTROOM_` variables, which override the file and are enough on their own.

use std::path::{Path, PathBuf};

use postroom_files::{HumanSize, expand_home};
use postroom_mail::Address;
use postroom_mail::net::{Endpoint, Secret};
use postroom_mail::provider::Provider;

use super::file::File;
use super::{
    Access, AccountSettings, DavSettings, IMAP_FORMS, Policy, Route, SMTP_FORMS, SendTo, Settings,
    SettingsError,
};

impl Settings {
    /// Reads the settings file and the environment. No secret is read, and nothing is contacted.
    pub fn load() -> Result<Self, SettingsError> {
        let saved = Self::from_file(&Self::home()?)?;
        Ok(Self {
            accounts: overridden_accounts(saved.accounts)?,
            policy: saved.policy.overridden()?,
            database_url: parsed("POSTROOM_DATABASE_URL", "a postgres:// address", |url| {
                url.starts_with("postgres").then(|| url.to_owned())
            })?,
            ..saved
        })
    }

    /// The folder for settings and state.
    pub(crate) fn home() -> Result<PathBuf, SettingsError> {
        let home = variable("POSTROOM_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(std::env::home_dir()?.join(".postroom")));
        let home = home.and_then(|home| std::path::absolute(expand_home(&home)).ok());
        home.ok_or_else(|| missing("POSTROOM_HOME", "this user has no home folder"))
    }

    /// The accounts and rules that the file in `home` gives.
    pub(crate) fn from_file(home: &Path) -> Result<Self, SettingsError> {
        let file = File::read(home)?;
        let ca_file = variable("POSTROOM_CA_FILE").map(PathBuf::from).or(file.ca_file.clone());
        let (policy, ca_file) = (file.policy(), ca_file.as_deref().map(expand_home));
        let accounts = file.accounts(home, ca_file.as_deref());
        Ok(Self { accounts, policy, ca_file, home: home.to_owned(), database_url: None })
    }
}

impl Policy {
    /// This policy, with whatever the environment sets in its place.
    pub fn overridden(self) -> Result<Self, SettingsError> {
        refuse_misspelt_limits()?;
        let flag = |text: &str| match text.to_lowercase().as_str() {
            "1" | "true" | "yes" => Some(true),
            "0" | "false" | "no" => Some(false),
            _ => None,
        };
        let folders =
            |text: String| std::env::split_paths(&text).filter(|path| path != "").collect();
        let list = |text: String| text.split(',').map(|item| item.trim().to_owned()).collect();
        let bytes = |text: &str| Some(HumanSize::parse(text)?.0).filter(|bytes| *bytes > 0);
        Ok(Self {
            access: parsed("POSTROOM_ACCESS", "read, draft or send", Access::named)?
                .unwrap_or(self.access),
            send_to: parsed("POSTROOM_SEND_TO", SendTo::FORM, SendTo::parse)?
                .unwrap_or(self.send_to),
            unattended: parsed("POSTROOM_UNATTENDED", "1 or 0", flag)?.unwrap_or(self.unattended),
            host_asks: parsed("POSTROOM_HOST_ASKS", "1 or 0", flag)?.unwrap_or(self.host_asks),
            allow_dirs: variable("POSTROOM_ALLOW_DIRS").map_or(self.allow_dirs, folders),
            fetch_allow: variable("POSTROOM_FETCH_ALLOW").map_or(self.fetch_allow, list),
            max_bytes: parsed("POSTROOM_MAX_BYTES", "a number of bytes, or such as 25MB", bytes)?
                .unwrap_or(self.max_bytes),
        })
    }
}

/// `POSTROOM_ADDRESS` names the only account. Without it, the variables apply to the first.
fn overridden_accounts(
    mut saved: Vec<AccountSettings>,
) -> Result<Vec<AccountSettings>, SettingsError> {
    let imap = parsed("POSTROOM_IMAP", IMAP_FORMS, |text| Route::parse(text, Endpoint::imap))?;
    if let Some(address) =
        parsed("POSTROOM_ADDRESS", "one mail address", |text| text.parse::<Address>().ok())?
    {
        saved.retain(|account| account.address == address);
        if saved.is_empty() {
            saved.push(unsaved_account(address, imap.clone())?);
        }
    }
    let Some(account) = saved.first_mut() else { return Ok(saved) };
    let smtp = parsed("POSTROOM_SMTP", SMTP_FORMS, |text| Route::parse(text, Endpoint::smtp))?;
    account.smtp = smtp.or(account.smtp.take());
    let url = |name| parsed(name, DavSettings::FORM, DavSettings::url);
    let dav = DavSettings { caldav: url("POSTROOM_CALDAV")?, carddav: url("POSTROOM_CARDDAV")? };
    account.dav = dav.or(account.dav.clone());
    account.user = variable("POSTROOM_USER").or(account.user.take());
    if let Some(imap) = imap {
        account.imap = imap;
    }
    if let Some(password) =
        std::env::var("POSTROOM_PASSWORD").ok().filter(|text| is_filled_in(text))
    {
        account.secret = Secret::Password(password);
    } else if matches!(account.secret, Secret::Password(_)) && !account.servers().is_empty() {
        return Err(missing("POSTROOM_PASSWORD", "the mail server needs a login"));
    }
    Ok(saved)
}

fn unsaved_account(
    address: Address,
    imap: Option<Route>,
) -> Result<AccountSettings, SettingsError> {
    let provider = Provider::of_domain(address.domain());
    let unknown = format!(
        "{} is no known provider. Give {IMAP_FORMS}, or run `postroom account add`",
        address.domain()
    );
    Ok(AccountSettings {
        imap: imap
            .or_else(|| Route::parse(provider?.imap, Endpoint::imap))
            .ok_or_else(|| missing("POSTROOM_IMAP", &unknown))?,
        smtp: provider.and_then(|provider| Route::parse(provider.smtp, Endpoint::smtp)),
        address,
        aliases: Vec::new(),
        signature: None,
        user: None,
        dav: DavSettings::default(),
        secret: Secret::Password(String::new()),
    })
}

/// A slip in the name of a limit would leave the assistant with no limit, and nothing would show it.
fn refuse_misspelt_limits() -> Result<(), SettingsError> {
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let is_meant = |limit: &&str| {
            name != *limit
                && strsim::osa_distance(&name.to_uppercase(), limit) <= 2
                && variable(limit).is_none()
        };
        if let Some(limit) = ["POSTROOM_ACCESS", "POSTROOM_SEND_TO"].into_iter().find(is_meant) {
            let fault = format!("there is no such setting. Did you mean {limit}?");
            return Err(SettingsError { place: name.into_owned(), fault });
        }
    }
    Ok(())
}

/// For a field that was left blank, hosts pass an empty value or their own placeholder.
pub(crate) fn is_filled_in(value: &str) -> bool {
    !value.is_empty() && !value.starts_with("${user_config.")
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| is_filled_in(value))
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
