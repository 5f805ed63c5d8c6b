//! The hosts that can be set up: where each keeps its servers, and what it calls their fields.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::hosts::{self, Host};

/// A host, as `postroom install` names it.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Target {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    #[value(alias = "vs-code", alias = "code")]
    Vscode,
    #[value(alias = "copilot-cli")]
    Copilot,
    Codex,
    #[value(alias = "gemini-cli")]
    Gemini,
    Opencode,
}

impl Target {
    pub(crate) fn host(self) -> &'static Host {
        match self {
            Self::ClaudeDesktop => &hosts::CLAUDE_DESKTOP,
            Self::ClaudeCode => &hosts::CLAUDE_CODE,
            Self::Cursor => &hosts::CURSOR,
            Self::Vscode => &hosts::VS_CODE,
            Self::Copilot => &hosts::COPILOT_CLI,
            Self::Codex => &hosts::CODEX,
            Self::Gemini => &hosts::GEMINI_CLI,
            Self::Opencode => &hosts::OPENCODE,
        }
    }

    pub(super) fn layout(self) -> Layout {
        match self {
            Self::ClaudeDesktop | Self::Cursor => USUAL,
            Self::ClaudeCode | Self::Vscode | Self::Copilot => Layout { needs_type: true, ..USUAL },
            Self::Codex => Layout {
                servers: "mcp_servers",
                headers: "http_headers",
                call_timeout: Some(("tool_timeout_sec", CALL_TIMEOUT_SECONDS)),
                passed_variables: Some("env_vars"),
                ..USUAL
            },
            Self::Gemini => Layout {
                untyped_url: "httpUrl",
                call_timeout: Some(("timeout", CALL_TIMEOUT_SECONDS * 1000)),
                ..USUAL
            },
            Self::Opencode => Layout {
                servers: "mcp",
                arguments: None,
                environment: "environment",
                needs_type: true,
                local_type: "local",
                remote_type: "remote",
                ..USUAL
            },
        }
    }

    /// The folder of the host's settings for this user.
    pub(super) fn folder(self) -> Result<PathBuf> {
        Ok(match self {
            Self::ClaudeDesktop => desktop_settings()?.join("Claude"),
            Self::ClaudeCode => folder("CLAUDE_CONFIG_DIR", ".claude")?,
            Self::Cursor => home()?.join(".cursor"),
            Self::Vscode | Self::Copilot => folder("COPILOT_HOME", ".copilot")?,
            Self::Codex => folder("CODEX_HOME", ".codex")?,
            Self::Gemini => folder("GEMINI_CLI_HOME", "")?.join(".gemini"),
            Self::Opencode => folder("XDG_CONFIG_HOME", ".config")?.join("opencode"),
        })
    }

    /// The files that the host reads servers from. An earlier one overrides a later one.
    pub(super) fn files(self) -> Result<Vec<PathBuf>> {
        let names: &[&str] = match self {
            Self::ClaudeCode => {
                return Ok(vec![folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json")]);
            }
            Self::ClaudeDesktop => &["claude_desktop_config.json"],
            Self::Cursor => &["mcp.json"],
            Self::Vscode | Self::Copilot => &["mcp-config.json"],
            Self::Codex => &["config.toml"],
            Self::Gemini => &["settings.json"],
            Self::Opencode => &["opencode.jsonc", "opencode.json", "config.json"],
        };
        let folder = self.folder()?;
        Ok(names.iter().map(|name| folder.join(name)).collect())
    }

    /// The file that has the last word: the first that is there, or else the very first.
    pub(super) fn main_file(self) -> Result<PathBuf> {
        let file = self.files()?.into_iter().min_by_key(|file| !file.exists());
        file.context("the host has no configuration file")
    }
}

/// What a host calls the parts of a server's entry.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// The table of all entries.
    pub(super) servers: &'static str,
    /// Without this field, `command` is a list of the program and its arguments.
    pub(super) arguments: Option<&'static str>,
    pub(super) environment: &'static str,
    pub(super) headers: &'static str,
    /// The field for a Streamable HTTP address in an entry that has no `type`.
    pub(super) untyped_url: &'static str,
    /// Whether an entry must have a `type`.
    pub(super) needs_type: bool,
    pub(super) local_type: &'static str,
    pub(super) remote_type: &'static str,
    /// The field and value that give a call enough time, where progress does not extend it.
    pub(super) call_timeout: Option<(&'static str, u64)>,
    /// The list of variables to pass on, in a host that withholds the rest.
    pub(super) passed_variables: Option<&'static str>,
}

/// Where desktop programs keep their settings.
fn desktop_settings() -> Result<PathBuf> {
    match std::env::consts::OS {
        "macos" => Ok(home()?.join("Library/Application Support")),
        "windows" => {
            // Claude Desktop's package, its usual form since February 2026, has its own %APPDATA%.
            let packaged = folder("LOCALAPPDATA", "AppData/Local")?
                .join(r"Packages\Claude_pzs8sxrjxfjjc\LocalCache\Roaming");
            if packaged.join("Claude").is_dir() {
                return Ok(packaged);
            }
            folder("APPDATA", "AppData/Roaming")
        }
        _ => folder("XDG_CONFIG_HOME", ".config"),
    }
}

/// The folder that `variable` names, or else `usual` in the home folder.
fn folder(variable: &str, usual: &str) -> Result<PathBuf> {
    match std::env::var_os(variable) {
        Some(path) if !path.is_empty() => Ok(path.into()),
        _ => Ok(home()?.join(usual)),
    }
}

fn home() -> Result<PathBuf> {
    std::env::home_dir().context("this user has no home folder")
}

const USUAL: Layout = Layout {
    servers: "mcpServers",
    arguments: Some("args"),
    environment: "env",
    headers: "headers",
    untyped_url: "url",
    needs_type: false,
    local_type: "stdio",
    remote_type: "http",
    call_timeout: None,
    passed_variables: None,
};

/// Enough to fetch, send and file 25 MB at 256 kbit/s. postroom itself gives up on a dead link.
const CALL_TIMEOUT_SECONDS: u64 = 3600;
