//! One server's entry in a host's configuration, whatever the host calls its fields.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::target::{Layout, Target};
use crate::hosts::Asker;
use crate::settings::Settings;

/// An entry. The fields that postroom does not know stay as they are.
pub(super) struct Entry {
    layout: Layout,
    fields: Map<String, Value>,
}

impl Entry {
    pub(super) fn new(target: Target, old: Option<&Value>) -> Self {
        let fields = old.and_then(Value::as_object).cloned().unwrap_or_default();
        Self { layout: target.layout(), fields }
    }

    /// Makes it start `postroom mcp`, with the options that the person has given that command.
    pub(super) fn run_connector(&mut self) -> Result<()> {
        ensure!(
            self.url().is_none(),
            "its server named postroom is at an address. To run postroom on this computer, \
             rename or delete that entry first"
        );
        self.run_postroom(self.arguments_for("mcp").unwrap_or_else(|| vec![json!("mcp")]))?;
        if let Some((field, enough)) = self.layout.call_timeout {
            self.fields.entry(field).or_insert(enough.into());
        }
        if let Some(passed) = self.passed_variables()? {
            for name in KEYRING_VARIABLES.map(Value::from) {
                if !passed.contains(&name) {
                    passed.push(name);
                }
            }
        }
        Ok(())
    }

    /// Says who asks before a send. Both variables are set, since hosts pass on the shell's.
    pub(super) fn pin_asker(&mut self, asker: Asker) -> Result<()> {
        if self.url().is_some() {
            return Ok(());
        }
        let host_asks = if asker == Asker::Host { "1" } else { "0" };
        let variables = self.variables()?;
        variables.insert(UNATTENDED.into(), "0".into());
        variables.insert(HOST_ASKS.into(), host_asks.into());
        Ok(())
    }

    pub(super) fn is_unattended(&self) -> bool {
        let value = self.variable(UNATTENDED).and_then(Value::as_str).unwrap_or_default();
        ["1", "true", "yes"].contains(&value.trim().to_lowercase().as_str())
    }

    /// Puts the gateway in front of the server, or brings a gateway's entry up to date.
    pub(super) fn wrap(&mut self) -> Result<()> {
        let wrapped = self.arguments_for("gateway");
        // Added even if they are there, so that unwrapping leaves the person's own.
        let keyring = KEYRING_VARIABLES.map(Value::from);
        if let Some(passed) = self.passed_variables()?
            && !(wrapped.is_some() && passed.ends_with(&keyring))
        {
            passed.extend(keyring);
        }
        let arguments = match wrapped {
            Some(arguments) => arguments,
            None => self.take_server()?,
        };
        self.run_postroom(arguments)?;
        // No rule makes the host ask about this server's tools.
        self.pin_asker(Asker::Postroom)
    }

    /// Takes the home folder and limits of `connector`, where it has none of its own. A gateway
    /// judges a mailbox's files by its own settings, and must not be a way round the connector's.
    pub(super) fn inherit_limits(&mut self, connector: &Self) -> Result<()> {
        for name in CARRIED_VARIABLES {
            if let Some(value) = connector.variable(name) {
                self.variables()?.entry(name).or_insert_with(|| value.clone());
            }
        }
        Ok(())
    }

    /// Undoes [`Self::wrap`].
    pub(super) fn unwrap(&mut self) -> Result<()> {
        let Some(arguments) = self.arguments_for("gateway") else { return Ok(()) };
        for name in CARRIED_VARIABLES.into_iter().chain([UNATTENDED, HOST_ASKS]) {
            self.take_variable(name);
        }
        if let Some(field) = self.layout.passed_variables
            && let Some(Value::Array(passed)) = self.fields.get(field)
            && let Some(own) = passed.strip_suffix(&KEYRING_VARIABLES.map(Value::from))
        {
            self.set_list(field, own.to_vec());
        }
        let command = arguments.iter().skip_while(|word| *word != "--").skip(1);
        let command: Vec<_> = command.cloned().collect();
        if command.is_empty() {
            return self.restore_remote(&arguments);
        }
        self.set_command(command);
        Ok(())
    }

    /// The gateway's arguments for this entry's server. An address and its headers are taken out.
    fn take_server(&mut self) -> Result<Vec<Value>> {
        ensure!(
            self.own_arguments().is_none(),
            "that server is postroom itself, which has the file routes already"
        );
        let command = self.command();
        if !command.is_empty() {
            return Ok([json!("gateway"), json!("--")].into_iter().chain(command).collect());
        }
        let is_sse = self.fields.get("type").is_some_and(|kind| kind == "sse");
        let (Some(url), false) = (self.url().cloned(), is_sse) else {
            bail!(
                "the gateway wraps a command or a Streamable HTTP address, and that entry has neither"
            );
        };
        let has_login = |field: &&str| self.fields.get(*field).is_some_and(|login| login != false);
        ensure!(
            !LOGIN_FIELDS.iter().any(has_login),
            "that server's login cannot be carried over. Wrap it by hand, with \
             `gateway --url URL --header-env Header=VARIABLE`"
        );

        self.fields.retain(|field, _| field != "url" && field != self.layout.untyped_url);
        if let Some(kind) = self.fields.get_mut("type") {
            *kind = self.layout.local_type.into();
        }
        let mut arguments = vec![json!("gateway"), json!("--url"), url];
        let headers = self.fields.shift_remove(self.layout.headers);
        for (header, value) in headers.iter().filter_map(Value::as_object).flatten() {
            let variable = format!("GATEWAY_{}", header.to_uppercase().replace('-', "_"));
            arguments.extend([json!("--header-env"), json!(format!("{header}={variable}"))]);
            self.variables()?.insert(variable, value.clone());
        }
        Ok(arguments)
    }

    /// Makes it name the address and headers that the gateway's `arguments` give.
    fn restore_remote(&mut self, arguments: &[Value]) -> Result<()> {
        let values = |option: &'static str| {
            let pairs = arguments.array_windows();
            pairs.filter(move |[name, _]| name == option).filter_map(|[_, value]| value.as_str())
        };
        let url = values("--url").next().context(
            "that gateway's entry has neither `-- COMMAND` nor `--url URL`. Change it by hand",
        )?;
        self.fields
            .retain(|field, _| field != "command" && Some(&**field) != self.layout.arguments);
        if self.layout.needs_type || self.fields.contains_key("type") {
            self.fields.insert("type".into(), self.layout.remote_type.into());
            self.fields.insert("url".into(), url.into());
        } else {
            self.fields.insert(self.layout.untyped_url.into(), url.into());
        }

        let mut headers = Map::new();
        for (header, variable) in values("--header-env").filter_map(|pair| pair.split_once('=')) {
            let value = self.take_variable(variable).with_context(|| {
                format!(
                    "the entry does not hold {variable}, its {header} header. Change it by hand"
                )
            })?;
            headers.insert(header.into(), value);
        }
        if !headers.is_empty() {
            self.fields.insert(self.layout.headers.into(), headers.into());
        }
        Ok(())
    }

    /// Makes it start this very binary, by its whole path: hosts often have no PATH to speak of.
    fn run_postroom(&mut self, arguments: Vec<Value>) -> Result<()> {
        if self.layout.needs_type && !self.fields.contains_key("command") {
            self.fields.insert("type".into(), self.layout.local_type.into());
        }
        let program = serde_json::to_value(lasting_path()?)?;
        self.set_command([program].into_iter().chain(arguments).collect());

        // A host is not started from this shell, and must not get more access than is set here.
        for name in CARRIED_VARIABLES {
            let value = match std::env::var(name).unwrap_or_default() {
                value if value.trim().is_empty() => continue,
                _ if name == "POSTROOM_HOME" => serde_json::to_value(Settings::home()?)?,
                value => value.into(),
            };
            self.variables()?.insert(name.into(), value);
        }
        Ok(())
    }

    /// Its arguments, if it runs that command of postroom's.
    fn arguments_for(&self, command: &str) -> Option<Vec<Value>> {
        self.own_arguments().filter(|all| all.first().is_some_and(|first| first == command))
    }

    /// Its arguments, if it runs postroom.
    fn own_arguments(&self) -> Option<Vec<Value>> {
        let command = self.command();
        let (program, arguments) = command.split_first()?;
        (Path::new(program.as_str()?).file_stem()? == "postroom").then(|| arguments.to_vec())
    }

    /// The program, and then its arguments.
    fn command(&self) -> Vec<Value> {
        let fields = ["command"].into_iter().chain(self.layout.arguments);
        let words = fields
            .filter_map(|field| self.fields.get(field))
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        words.cloned().collect()
    }

    fn set_command(&mut self, command: Vec<Value>) {
        let Some(field) = self.layout.arguments else { return self.set_list("command", command) };
        let mut words = command.into_iter();
        self.fields.insert("command".into(), words.next().into());
        self.set_list(field, words.collect());
    }

    /// An empty list is left out.
    fn set_list(&mut self, field: &str, items: Vec<Value>) {
        if items.is_empty() {
            self.fields.shift_remove(field);
        } else {
            self.fields.insert(field.into(), items.into());
        }
    }

    fn url(&self) -> Option<&Value> {
        self.fields.get(self.layout.untyped_url).or_else(|| self.fields.get("url"))
    }

    fn variable(&self, name: &str) -> Option<&Value> {
        self.fields.get(self.layout.environment)?.get(name)
    }

    fn variables(&mut self) -> Result<&mut Map<String, Value>> {
        let field = self.layout.environment;
        let variables = self.fields.entry(field).or_insert(json!({})).as_object_mut();
        variables.with_context(|| format!("the entry's {field} is not a table"))
    }

    /// Removes a variable, and their table too if it was the last.
    fn take_variable(&mut self, name: &str) -> Option<Value> {
        let variables = self.fields.get_mut(self.layout.environment)?.as_object_mut()?;
        let value = variables.shift_remove(name)?;
        if variables.is_empty() {
            self.fields.shift_remove(self.layout.environment);
        }
        Some(value)
    }

    /// The names of the variables that the host passes on, if it passes on only those.
    fn passed_variables(&mut self) -> Result<Option<&mut Vec<Value>>> {
        let Some(field) = self.layout.passed_variables else { return Ok(None) };
        let names = self.fields.entry(field).or_insert(json!([])).as_array_mut();
        names.map(Some).with_context(|| format!("the entry's {field} is not a list"))
    }
}

impl From<Entry> for Value {
    fn from(entry: Entry) -> Self {
        entry.fields.into()
    }
}

/// Where this binary is, unless `uvx` has only unpacked it in its cache.
fn lasting_path() -> Result<PathBuf> {
    let path = std::env::current_exe()?;
    ensure!(
        !path.iter().any(|part| part.to_string_lossy().starts_with("archive-v")),
        "this copy is in uv's cache, which may be emptied at any time. \
         Run `uv tool install postroom`, then `postroom install` without uvx"
    );
    Ok(path)
}

const UNATTENDED: &str = "POSTROOM_UNATTENDED";
const HOST_ASKS: &str = "POSTROOM_HOST_ASKS";

/// The variables that an entry takes from the shell that installs it. None holds a secret.
const CARRIED_VARIABLES: [&str; 3] = ["POSTROOM_HOME", "POSTROOM_ACCESS", "POSTROOM_SEND_TO"];

/// The variables that lead to the session's D-Bus, and so to the keyring.
const KEYRING_VARIABLES: [&str; 2] = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];

/// The fields for logins that only the host itself can carry out.
const LOGIN_FIELDS: [&str; 6] = [
    "auth",
    "authProviderType",
    "bearer_token_env_var",
    "env_http_headers",
    "headersHelper",
    "oauth",
];
