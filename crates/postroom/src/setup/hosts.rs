//! The MCP hosts' configuration files, changed one field at a time so that all else stays.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstInputValue, CstObjectProp, CstRootNode};
use serde::Serialize;
use serde_json::{Map, Value};
use toml_edit::{DocumentMut, Item, Table};

/// A program that starts MCP servers.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Host {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    #[value(alias = "vs-code", alias = "code")]
    Vscode,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
}

/// One server's entry, whatever the file's format.
pub(crate) type Entry = Map<String, Value>;

impl Host {
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "Claude Desktop",
            Self::ClaudeCode => "Claude Code",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
        }
    }

    /// Its configuration for this user.
    pub(crate) fn file(self) -> Result<PathBuf> {
        let home = std::env::home_dir().context("this user has no home folder")?;
        let folder = |variable, usual: &str| {
            std::env::var_os(variable).map_or_else(|| home.join(usual), PathBuf::from)
        };
        Ok(match self {
            Self::ClaudeDesktop => match std::env::consts::OS {
                "macos" => home.join("Library/Application Support"),
                "windows" => packaged_claude(&folder("LOCALAPPDATA", "AppData/Local"))
                    .unwrap_or_else(|| folder("APPDATA", "AppData/Roaming")),
                _ => folder("XDG_CONFIG_HOME", ".config"),
            }
            .join("Claude/claude_desktop_config.json"),
            Self::ClaudeCode => folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
            Self::Cursor => home.join(".cursor/mcp.json"),
            Self::Vscode => folder("COPILOT_HOME", ".copilot").join("mcp-config.json"),
            Self::Codex => folder("CODEX_HOME", ".codex").join("config.toml"),
            Self::Gemini => home.join(".gemini/settings.json"),
        })
    }

    /// Whether an entry says `"type": "stdio"` or `"http"`.
    pub(crate) fn names_transport(self) -> bool {
        matches!(self, Self::ClaudeCode | Self::Vscode)
    }

    /// The fields for a Streamable HTTP server's address and headers.
    pub(crate) fn remote_fields(self) -> (&'static str, &'static str) {
        match self {
            Self::Gemini => ("httpUrl", "headers"),
            Self::Codex => ("url", "http_headers"),
            _ => ("url", "headers"),
        }
    }

    /// The entry called `name` in the configuration `text`.
    pub(crate) fn entry(self, text: &str, name: &str) -> Result<Option<Entry>> {
        let (all, key) = match self {
            Self::Codex => (Some(toml_edit::de::from_str::<Value>(text)?), TOML_KEY),
            _ => (CstRootNode::parse(text, &Default::default())?.to_serde_value(), JSON_KEY),
        };
        Ok(all.and_then(|all| all.get(key)?.get(name)?.as_object().cloned()))
    }

    /// `text` with the entry `name` made equal to `new`. Fields that are equal already are left
    /// untouched, with their comments.
    pub(crate) fn with_entry(self, text: &str, name: &str, new: &Entry) -> Result<String> {
        let old = self.entry(text, name)?.unwrap_or_default();
        let removed =
            old.keys().filter(|field| !new.contains_key(*field)).map(|field| (field, None));
        let changed = new.iter().filter(|(field, value)| old.get(*field) != Some(value));
        let changes = removed.chain(changed.map(|(field, value)| (field, Some(value))));
        let not_a_table = "its list of servers has not the usual shape";

        if self == Self::Codex {
            let mut document: DocumentMut = text.parse()?;
            let mut implicit = Table::new();
            implicit.set_implicit(true);
            let servers = document
                .entry(TOML_KEY)
                .or_insert(implicit.into())
                .as_table_like_mut()
                .context(not_a_table)?;
            let entry = servers
                .entry(name)
                .or_insert(Table::new().into())
                .as_table_like_mut()
                .context(not_a_table)?;
            for (field, value) in changes {
                match value {
                    Some(value) => entry.insert(
                        field,
                        Item::Value(value.serialize(toml_edit::ser::ValueSerializer::new())?),
                    ),
                    None => entry.remove(field),
                };
            }
            return Ok(document.to_string());
        }

        let root = CstRootNode::parse(text, &Default::default())?;
        let servers =
            root.object_value_or_create().and_then(|all| all.object_value_or_create(JSON_KEY));
        let entry = servers
            .and_then(|servers| servers.object_value_or_create(name))
            .context(not_a_table)?;
        for (field, value) in changes {
            match (entry.get(field), value) {
                (Some(property), Some(value)) => property.set_value(syntax_of(value)),
                (None, Some(value)) => drop(entry.append(field, syntax_of(value))),
                (property, None) => property.into_iter().for_each(CstObjectProp::remove),
            }
        }
        Ok(root.to_string())
    }
}

/// Claude Desktop's Windows package, its usual form since February 2026, has its own `%APPDATA%`.
fn packaged_claude(local: &Path) -> Option<PathBuf> {
    let roaming = local.join(r"Packages\Claude_pzs8sxrjxfjjc\LocalCache\Roaming");
    roaming.join("Claude").is_dir().then_some(roaming)
}

fn syntax_of(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(syntax_of).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields.iter().map(|(name, value)| (name.clone(), syntax_of(value))).collect(),
        ),
    }
}

const JSON_KEY: &str = "mcpServers";
const TOML_KEY: &str = "mcp_servers";
