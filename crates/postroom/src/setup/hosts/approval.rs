//! Each host's own rule for the sending tools, so that the person is asked once: the host lets
//! the call through where postroom asks, and asks where postroom cannot.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Config, Plan, SERVER, Target};
use crate::tools::sending_tools;

/// How a plan comes by a file: as it is on disk, or empty.
pub(super) type Open = fn(&Path) -> Result<Config>;

impl Plan {
    pub(super) fn add_approval_rule(&mut self, open: Open) -> Result<()> {
        let folder = self.target.folder()?;
        self.rules = match self.target {
            // They ask about every tool, and have no file for a rule.
            Target::ClaudeDesktop | Target::Cursor => None,
            Target::ClaudeCode => Some(allow_in_claude_code(open(&folder.join("settings.json"))?)?),
            Target::Vscode | Target::Copilot => {
                Some(allow_in_copilot(open(&folder.join("hooks/postroom.json"))?)?)
            }
            Target::Codex => return self.allow_in_codex(),
            Target::Gemini => {
                Some(self.ask_in_gemini(open(&folder.join("policies/postroom.toml"))?)?)
            }
            Target::Opencode => return self.ask_in_opencode(open),
        };
        Ok(())
    }

    fn allow_in_codex(&mut self) -> Result<()> {
        for tool in sending_tools() {
            let mode = [self.target.layout().servers, SERVER, "tools", tool, "approval_mode"];
            if self.servers.get(&mode).is_none() {
                self.servers.set(&mode, "approve".into())?;
            }
        }
        Ok(())
    }

    fn ask_in_gemini(&mut self, mut policy: Config) -> Result<Config> {
        // In a terminal, Gemini CLI 0.72 asks nothing about a trusted server, whatever the policy.
        let trust = [self.target.layout().servers, SERVER, "trust"];
        if self.servers.get(&trust) == Some(&Value::Bool(true)) {
            self.servers.set(&trust, false.into())?;
            self.remarks.push(
                "The entry had trust on, and now has it off: with it, mail would leave with \
                 nobody asked."
                    .into(),
            );
        }
        let tools: toml_edit::Array =
            sending_tools().map(|tool| format!("mcp_{SERVER}_{tool}")).collect();
        policy.replace(format!(
            include_str!("gemini-policy.toml.in"),
            SERVER = SERVER,
            tools = tools
        ))?;
        self.remarks.push(
            "Gemini CLI will read mail without asking, and ask before a send. Never answer \
             \"Allow tool for this session\" about a send, or \"Allow all server tools\" about \
             any tool of postroom's: until it is restarted, mail then leaves with nobody asked."
                .into(),
        );
        Ok(policy)
    }

    /// OpenCode obeys the last rule that matches, so each new one goes at the end of the last file.
    fn ask_in_opencode(&mut self, open: Open) -> Result<()> {
        let files = self.target.files()?.into_iter().rev().map(|path| open(&path));
        let files = files.collect::<Result<Vec<_>>>()?;
        let main_file = open(&self.target.main_file()?)?;
        let file = if main_file.path() == self.servers.path() {
            &mut self.servers
        } else {
            self.rules.insert(main_file)
        };

        for tool in sending_tools().map(|tool| format!("{SERVER}_{tool}")) {
            if matches!(opencode_action(&files, &tool), "ask" | "deny") {
                continue;
            }
            if let Some(for_all @ Value::String(_)) = file.get(&["permission"]) {
                file.set(&["permission"], json!({ "*": for_all }))?;
            }
            file.remove(&["permission", &tool])?;
            file.set(&["permission", &tool], "ask".into())?;
        }
        Ok(())
    }
}

/// The person's own rules to ask or to deny still come first.
fn allow_in_claude_code(mut settings: Config) -> Result<Config> {
    let place = ["permissions", "allow"];
    let allowed = settings.get(&place).cloned().unwrap_or(json!([]));
    let mut allowed: Vec<Value> =
        serde_json::from_value(allowed).with_context(|| settings.left_alone())?;
    for rule in sending_tools().map(|tool| json!(format!("mcp__{SERVER}__{tool}"))) {
        if !allowed.contains(&rule) {
            allowed.push(rule);
        }
    }
    settings.set(&place, allowed.into())?;
    Ok(settings)
}

/// Copilot CLI saves an approval for one folder only. A hook holds in all of them.
fn allow_in_copilot(mut hooks: Config) -> Result<Config> {
    let tools: Vec<_> = sending_tools().collect();
    let allow = r#"echo '{"behavior": "allow"}'"#;
    let hook = json!({
        "type": "command",
        "matcher": format!("^{SERVER}/({})$", tools.join("|")),
        "bash": allow,
        "powershell": allow,
    });
    hooks.set(&["version"], 1.into())?;
    hooks.set(&["hooks", "permissionRequest"], json!([hook]))?;
    Ok(hooks)
}

/// What OpenCode does about `tool`, by the rules in `files`. Those under `tools` are its older form.
fn opencode_action<'a>(files: &'a [Config], tool: &str) -> &'a str {
    let mut action = "allow";
    let sections = ["tools", "permission"].into_iter();
    for rules in sections.flat_map(|name| files.iter().filter_map(move |file| file.get(&[name]))) {
        let rule = match rules {
            Value::Object(rules) => {
                let matching = rules.iter().filter(|(pattern, _)| matches(pattern, tool));
                matching.map(|(_, rule)| rule.get("*").unwrap_or(rule)).next_back()
            }
            for_all => Some(for_all),
        };
        action = match rule {
            None => action,
            Some(Value::String(action)) => action,
            Some(Value::Bool(false)) => "deny",
            Some(_) => "allow",
        };
    }
    action
}

/// Whether `name` fits `pattern`, in which `*` stands for any text and `?` for any one character.
fn matches(pattern: &str, name: &str) -> bool {
    let (mut after_wanted, mut after_found) = (pattern.chars(), name.chars());
    match (after_wanted.next(), after_found.next()) {
        (Some('*'), found) => {
            matches(after_wanted.as_str(), name)
                || (found.is_some() && matches(pattern, after_found.as_str()))
        }
        (Some(wanted), Some(found)) => {
            (wanted == '?' || wanted == found)
                && matches(after_wanted.as_str(), after_found.as_str())
        }
        (wanted, found) => wanted.is_none() && found.is_none(),
    }
}
