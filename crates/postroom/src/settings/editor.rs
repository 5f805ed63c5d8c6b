//! Changing the settings file.

use std::path::{Path, PathBuf};

use postroom_mail::Address;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table};

use super::file::{fault_at, text_of};
use super::{AccountSettings, SettingsError};

/// The file as text to change, with the person's comments and order kept.
pub(crate) struct Editor {
    path: PathBuf,
    document: DocumentMut,
}

impl Editor {
    pub(crate) fn open(home: &Path) -> Result<Self, SettingsError> {
        let (path, text) = text_of(home)?;
        let document = text
            .parse()
            .map_err(|e: toml_edit::TomlError| fault_at(&path, &text, e.span(), e.message()))?;
        Ok(Self { path, document })
    }

    /// Adds `account`, or brings its entry up to date.
    pub(crate) fn put(&mut self, account: &AccountSettings) {
        let aliases = toml_edit::Array::from_iter(account.aliases.iter().map(ToString::to_string));
        let fields = [
            ("address", Some(account.address.email().into())),
            ("name", Some(account.address.name()).filter(|name| !name.is_empty()).map(Into::into)),
            ("aliases", Some(aliases).filter(|aliases| !aliases.is_empty()).map(Into::into)),
            ("signature", account.signature.as_deref().map(Into::into)),
            ("user", account.user.as_deref().map(Into::into)),
            ("imap", Some(account.imap.url("imap").into())),
            ("smtp", account.smtp.as_ref().map(|smtp| smtp.url("smtp").into())),
            ("caldav", account.dav.caldav.as_deref().map(Into::into)),
            ("carddav", account.dav.carddav.as_deref().map(Into::into)),
        ];
        let Some(entries) = self.entries() else { return };
        if !entries.iter().any(|entry| is_for(entry, &account.address)) {
            entries.push(Table::from_iter([("address", account.address.email())]));
        }
        for entry in entries.iter_mut().filter(|entry| is_for(entry, &account.address)) {
            for (key, value) in fields.iter().cloned() {
                match value {
                    Some(value) => *entry.entry(key).or_insert(Item::None) = Item::Value(value),
                    None => drop(entry.remove(key)),
                }
            }
        }
    }

    /// Removes the account of `address`, and says whether there was one.
    pub(crate) fn remove(&mut self, address: &Address) -> bool {
        self.entries().is_some_and(|entries| {
            let before = entries.len();
            entries.retain(|entry| !is_for(entry, address));
            entries.len() < before
        })
    }

    /// Names the file of extra certificates, and gives the one that was named before, if another.
    pub(crate) fn trust(&mut self, ca_file: &Path) -> Option<String> {
        let path = ca_file.to_string_lossy();
        let before = self.document.insert("ca_file", path.as_ref().into())?;
        before.as_str().filter(|before| *before != path).map(str::to_owned)
    }

    pub(crate) fn save(self) -> std::io::Result<PathBuf> {
        super::replace_file(&self.path, self.document.to_string().as_bytes()).map(|()| self.path)
    }

    fn entries(&mut self) -> Option<&mut ArrayOfTables> {
        let entries = self.document.entry("account").or_insert(ArrayOfTables::new().into());
        if let Ok(tables) = entries.clone().into_array_of_tables() {
            *entries = tables.into();
        }
        entries.as_array_of_tables_mut()
    }
}

fn is_for(entry: &Table, address: &Address) -> bool {
    entry
        .get("address")
        .and_then(Item::as_str)
        .is_some_and(|text| text.parse().as_ref() == Ok(address))
}
