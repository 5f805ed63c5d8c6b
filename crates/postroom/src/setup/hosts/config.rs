//! A JSON or TOML file of a host's, changed one value at a time so that all else stays.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde::Serialize;
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::settings::{read_if_there, replace_file};

/// A configuration file, with changes that may not be saved yet. Its name gives its format.
pub(crate) struct Config {
    path: PathBuf,
    saved: String,
    text: String,
    /// What `text` means.
    values: Object,
}

impl Config {
    /// Reads the file. One that is not there is empty.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let mut config = Self::empty(path)?;
        config.saved = read_if_there(path).with_context(|| config.left_alone())?;
        config.replace(config.saved.clone())?;
        Ok(config)
    }

    /// The file as if it were not there. It returns a `Result` to stand in for [`Self::open`].
    pub(super) fn empty(path: &Path) -> Result<Self> {
        let (saved, text, values) = Default::default();
        Ok(Self { path: std::path::absolute(path)?, saved, text, values })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// The value that `keys` lead to, from the outermost table inwards.
    pub(super) fn get(&self, keys: &[&str]) -> Option<&Value> {
        let (first, inner) = keys.split_first()?;
        inner.iter().try_fold(self.values.get(*first)?, |value, key| value.get(key))
    }

    /// Puts `value` there. Whatever is equal already is left untouched, with its comments.
    pub(super) fn set(&mut self, keys: &[&str], value: Value) -> Result<()> {
        self.change(keys, Some(value))
    }

    pub(super) fn remove(&mut self, keys: &[&str]) -> Result<()> {
        self.change(keys, None)
    }

    /// Takes `text` in place of all that the file holds.
    pub(super) fn replace(&mut self, text: String) -> Result<()> {
        self.values = self.parse(&text).with_context(|| self.left_alone())?;
        self.text = text;
        Ok(())
    }

    pub(super) fn is_changed(&self) -> bool {
        self.text != self.saved
    }

    pub(super) fn save(&self) -> Result<()> {
        replace_file(&self.path, self.text.as_bytes()).with_context(|| self.left_alone())
    }

    /// What an error about this file begins with.
    pub(super) fn left_alone(&self) -> String {
        format!("{} was left as it is", self.path.display())
    }

    fn change(&mut self, keys: &[&str], value: Option<Value>) -> Result<()> {
        let text = self.changed_text(keys, value).with_context(|| self.left_alone())?;
        self.replace(text)
    }

    fn changed_text(&self, keys: &[&str], value: Option<Value>) -> Result<String> {
        let (last, outer) = keys.split_last().context("no setting was named")?;
        let mut wanted = self.values.clone();
        let table = outer.iter().try_fold(&mut wanted, |table, key| {
            let inner = table.entry(*key).or_insert_with(|| Object::new().into());
            inner.as_object_mut().with_context(|| format!("its {key} is not a table"))
        })?;
        match value {
            Some(value) => table.insert((*last).to_owned(), value),
            None => table.shift_remove(*last),
        };

        let text = if self.is_toml() {
            let mut document: DocumentMut = self.text.parse()?;
            update_toml(document.as_table_mut(), &self.values, &wanted)?;
            document.to_string()
        } else {
            let root = CstRootNode::parse(&self.text, &Default::default())?;
            update_json(&root.object_value_or_set(), &self.values, &wanted);
            root.to_string()
        };
        ensure!(self.parse(&text)? == wanted, "it gives one name twice. Delete one of the two");
        Ok(text)
    }

    fn parse(&self, text: &str) -> Result<Object> {
        if self.is_toml() {
            return Ok(toml_edit::de::from_str(text)?);
        }
        let values = CstRootNode::parse(text, &Default::default())?.to_serde_value();
        Ok(values.map(serde_json::from_value).transpose()?.unwrap_or_default())
    }

    fn is_toml(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "toml")
    }
}

type Object = Map<String, Value>;

/// One step from an old table to a new one.
enum Change<'a> {
    Remove,
    /// A table that stays, with its old and new content.
    Update(&'a Object, &'a Object),
    /// More items at the end of a list.
    Append(&'a [Value]),
    Set(&'a Value),
}

fn changes<'a>(old: &'a Object, new: &'a Object) -> impl Iterator<Item = (&'a str, Change<'a>)> {
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    let changed = new.iter().filter(|(key, value)| old.get(*key) != Some(value));
    let changed = changed.map(|(key, value)| {
        let change = match (old.get(key), value) {
            (Some(Value::Object(old)), Value::Object(new)) => Change::Update(old, new),
            (Some(Value::Array(old)), Value::Array(new)) => {
                new.strip_prefix(old.as_slice()).map_or(Change::Set(value), Change::Append)
            }
            _ => Change::Set(value),
        };
        (key.as_str(), change)
    });
    removed.map(|key| (key.as_str(), Change::Remove)).chain(changed)
}

fn update_json(object: &CstObject, old: &Object, new: &Object) {
    for (key, change) in changes(old, new) {
        match (change, object.get(key)) {
            (Change::Remove, Some(property)) => property.remove(),
            (Change::Remove, None) => {}
            (Change::Update(old, new), _) => {
                update_json(&object.object_value_or_set(key), old, new)
            }
            (Change::Append(items), _) => {
                let list = object.array_value_or_set(key);
                for item in items {
                    list.append(json_syntax(item));
                }
            }
            (Change::Set(value), Some(property)) => property.set_value(json_syntax(value)),
            (Change::Set(value), None) => {
                object.append(key, json_syntax(value));
            }
        }
    }
}

fn json_syntax(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_syntax).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), json_syntax(value))).collect(),
        ),
    }
}

fn update_toml(table: &mut dyn TableLike, old: &Object, new: &Object) -> Result<()> {
    for (key, change) in changes(old, new) {
        let unusual = || format!("its {key} is written in an unusual way");
        match (change, table.get_mut(key)) {
            (Change::Remove, _) => {
                table.remove(key);
            }
            (Change::Update(old, new), item) => {
                update_toml(
                    item.and_then(Item::as_table_like_mut).with_context(unusual)?,
                    old,
                    new,
                )?;
            }
            (Change::Append(items), item) => {
                let list = item.and_then(Item::as_array_mut).with_context(unusual)?;
                for item in items {
                    list.push(toml_value(item)?);
                }
            }
            (Change::Set(value), Some(Item::Value(old))) => {
                let comments = old.decor().clone();
                *old = toml_value(value)?;
                *old.decor_mut() = comments;
            }
            (Change::Set(value), _) => {
                table.insert(key, toml_item(value)?);
            }
        }
    }
    Ok(())
}

/// A table that holds tables gets a heading, and all else goes on one line.
fn toml_item(value: &Value) -> Result<Item> {
    match value {
        Value::Object(fields) if fields.values().any(Value::is_object) => {
            let mut table = Table::new();
            table.set_implicit(true);
            update_toml(&mut table, &Object::new(), fields)?;
            Ok(table.into())
        }
        _ => Ok(toml_value(value)?.into()),
    }
}

fn toml_value(value: &Value) -> Result<toml_edit::Value> {
    Ok(value.serialize(toml_edit::ser::ValueSerializer::new())?)
}
