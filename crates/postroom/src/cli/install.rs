//! `postroom install`.

use anstream::println;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::settings::{Settings, read_if_there, replace_file};
use crate::setup::hosts::{Entry, Host};

#[derive(clap::Args)]
pub(super) struct Install {
    /// The program that your assistant runs in
    #[arg(ignore_case = true)]
    host: Host,
    /// Only show the entry, and change nothing
    #[arg(long)]
    print: bool,
    /// Instead, put the gateway in front of the host's server NAME
    #[arg(long, value_name = "NAME")]
    wrap: Option<String>,
    /// Instead, take the gateway away from the host's server NAME
    #[arg(long, value_name = "NAME", conflicts_with = "wrap")]
    unwrap: Option<String>,
}

impl Install {
    pub(super) fn run(self) -> Result<()> {
        let path = self.host.file()?;
        let unchanged = || format!("{} was left as it is", path.display());
        let text = read_if_there(&path).with_context(unchanged)?;
        let name = self.wrap.as_deref().or(self.unwrap.as_deref()).unwrap_or("postroom");
        let old = self.host.entry(&text, name).with_context(unchanged)?;
        let existing = || {
            old.clone().with_context(|| format!("{} has no server named {name}", path.display()))
        };

        let entry = match (&self.wrap, &self.unwrap) {
            (Some(_), _) => self.wrapped(existing()?)?,
            (_, Some(_)) => self.unwrapped(existing()?),
            // What the person has added to the entry stays, and is not printed: it may be a secret.
            _ => self.running(
                old.clone().filter(|_| !self.print).unwrap_or_default(),
                vec!["mcp".into()],
            )?,
        };
        if self.print {
            println!("{}", self.host.with_entry("", name, &entry)?.trim_end());
        } else if old.as_ref() == Some(&entry) {
            println!("Nothing to change: {} has that entry for {name} already.", path.display());
        } else {
            replace_file(
                &path,
                self.host.with_entry(&text, name, &entry).with_context(unchanged)?.as_bytes(),
            )?;
            println!(
                "Wrote {name} to {}. Restart {} to load it.",
                path.display(),
                self.host.title()
            );
        }
        let lacks_mailbox = || Settings::load().is_ok_and(|settings| settings.accounts.is_empty());
        if name == "postroom" && !self.print && lacks_mailbox() {
            println!("It needs a mailbox to start: `postroom account add` connects one.");
        }
        Ok(())
    }

    /// `entry`, starting this very binary with `arguments`. Hosts often have no PATH to speak of.
    fn running(&self, mut entry: Entry, arguments: Vec<Value>) -> Result<Entry> {
        if self.host.names_transport()
            && (entry.contains_key("type") || !entry.contains_key("command"))
        {
            entry.insert("type".into(), "stdio".into());
        }
        entry.shift_remove(self.host.remote_fields().0);
        entry.insert("command".into(), json!(lasting_path()?));
        entry.insert("args".into(), arguments.into());
        // A host is not started from this shell, and must not get more access than is set here.
        for name in CARRIED {
            let Some(value) = std::env::var(name).ok().filter(|value| !value.trim().is_empty())
            else {
                continue;
            };
            let value =
                if name == "POSTROOM_HOME" { json!(Settings::home()?) } else { json!(value) };
            environment(&mut entry)?.insert(name.into(), value);
        }
        Ok(entry)
    }

    fn wrapped(&self, mut entry: Entry) -> Result<Entry> {
        if gateway_arguments(&entry).is_some() {
            return Ok(entry);
        }
        ensure!(
            own_arguments(&entry).is_none(),
            "that server is postroom itself, which has the file routes already"
        );
        let (url_field, headers_field) = self.host.remote_fields();
        let mut arguments = vec![json!("gateway")];
        match (entry.get("command").cloned(), entry.get(url_field).cloned()) {
            (Some(command), _) => {
                arguments.extend([json!("--"), command].into_iter().chain(arguments_of(&entry)))
            }
            (None, Some(url)) if entry.get("type").is_none_or(|kind| kind != "sse") => {
                let by_hand =
                    ["bearer_token_env_var", "env_http_headers", "oauth", "headersHelper"];
                ensure!(
                    !by_hand.iter().any(|field| entry.contains_key(*field)),
                    "that server's login cannot be carried over. Wrap it by hand, with `gateway --url URL --header-env Header=VARIABLE`"
                );
                arguments.extend([json!("--url"), url]);
                let headers = entry.shift_remove(headers_field);
                for (header, value) in headers.iter().filter_map(Value::as_object).flatten() {
                    let variable = format!("GATEWAY_{}", header.to_uppercase().replace('-', "_"));
                    arguments
                        .extend([json!("--header-env"), json!(format!("{header}={variable}"))]);
                    environment(&mut entry)?.insert(variable, value.clone());
                }
            }
            _ => bail!(
                "the gateway wraps a command or a Streamable HTTP address, and that entry has neither"
            ),
        }
        self.running(entry, arguments)
    }

    fn unwrapped(&self, mut entry: Entry) -> Entry {
        let Some(arguments) = gateway_arguments(&entry) else { return entry };
        entry.retain(|field, _| field != "command" && field != "args");
        take_variables(&mut entry, |name| CARRIED.contains(&name));
        let mut inner = arguments.iter().skip_while(|argument| *argument != "--").skip(1).cloned();
        if let Some(command) = inner.next() {
            entry.insert("command".into(), command);
            entry.extend(
                Some(Vec::from_iter(inner))
                    .filter(|rest| !rest.is_empty())
                    .map(|rest| ("args".into(), rest.into())),
            );
            return entry;
        }

        let (url_field, headers_field) = self.host.remote_fields();
        let values = |flag: &'static str| {
            arguments.array_windows().filter(move |[name, _]| name == flag).map(|[_, value]| value)
        };
        let mut headers = Entry::new();
        for (header, variable) in
            values("--header-env").filter_map(|pair| pair.as_str()?.split_once('='))
        {
            let taken = take_variables(&mut entry, |name| name == variable);
            headers.extend(taken.into_iter().map(|value| (header.to_owned(), value)));
        }
        entry.extend(values("--url").map(|url| (url_field.to_owned(), url.clone())));
        entry.extend((!headers.is_empty()).then(|| (headers_field.to_owned(), headers.into())));
        entry.extend(self.host.names_transport().then(|| ("type".to_owned(), "http".into())));
        entry
    }
}

/// Where this binary is, unless `uvx` has only unpacked it in its cache.
fn lasting_path() -> Result<std::path::PathBuf> {
    let path = std::env::current_exe()?;
    ensure!(
        !path.iter().any(|part| part.to_string_lossy().starts_with("archive-v")),
        "this copy is in uv's cache, which may be emptied at any time. \
         Run `uv tool install postroom`, then `postroom install` without uvx"
    );
    Ok(path)
}

fn arguments_of(entry: &Entry) -> Vec<Value> {
    entry.get("args").and_then(Value::as_array).cloned().unwrap_or_default()
}

/// The arguments of an entry that runs postroom.
fn own_arguments(entry: &Entry) -> Option<Vec<Value>> {
    let program = std::path::Path::new(entry.get("command")?.as_str()?).file_stem()?;
    (program == "postroom").then(|| arguments_of(entry))
}

fn gateway_arguments(entry: &Entry) -> Option<Vec<Value>> {
    own_arguments(entry).filter(|all| all.first().is_some_and(|first| first == "gateway"))
}

fn environment(entry: &mut Entry) -> Result<&mut Entry> {
    entry
        .entry("env")
        .or_insert(json!({}))
        .as_object_mut()
        .context("the entry's env is not a table")
}

/// Removes the chosen variables, and `env` too if they were all that it held. Gives their values.
fn take_variables(entry: &mut Entry, is_chosen: impl Fn(&str) -> bool) -> Vec<Value> {
    let Some(Value::Object(variables)) = entry.get_mut("env") else { return Vec::new() };
    let chosen: Vec<_> = variables.keys().filter(|name| is_chosen(name)).cloned().collect();
    let taken: Vec<_> = chosen.iter().filter_map(|name| variables.shift_remove(name)).collect();
    if variables.is_empty() && !taken.is_empty() {
        entry.shift_remove("env");
    }
    taken
}

/// The variables that an entry inherits. None holds a secret.
const CARRIED: [&str; 3] = ["POSTROOM_HOME", "POSTROOM_ACCESS", "POSTROOM_SEND_TO"];
