//! Setting up an MCP host: its entry for a server, and its rule about asking before a send.

mod approval;
mod config;
mod entry;
mod target;

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

pub(crate) use self::config::Config;
use self::entry::Entry;
pub(crate) use self::target::Target;
use crate::hosts::Asker;

/// The name of postroom's own entry, by which the hosts' rules find its tools.
pub(crate) const SERVER: &str = "postroom";

/// Changes to a host's files. Nothing is written until all of them have been worked out.
pub(crate) struct Plan {
    /// The file that lists the servers.
    pub(crate) servers: Config,
    /// The file for the rule about asking, where that is another.
    pub(crate) rules: Option<Config>,
    /// What the person should know about the changes.
    pub(crate) remarks: Vec<String>,
    target: Target,
}

impl Plan {
    /// Adds postroom to the host, or brings its entry up to date.
    pub(crate) fn install(target: Target) -> Result<Self> {
        Self::own_entry(target, Self::file_listing(target, SERVER)?, Config::open)
    }

    /// What [`Self::install`] writes for a person who has no configuration yet.
    pub(crate) fn example(target: Target) -> Result<Self> {
        Self::own_entry(target, Config::empty(&target.main_file()?)?, Config::empty)
    }

    /// Puts the gateway in front of the server `name`.
    pub(crate) fn wrap(target: Target, name: &str) -> Result<(Self, Config)> {
        let servers = Self::file_listing(target, SERVER)?;
        let own = Self { servers, rules: None, remarks: Vec::new(), target };
        let for_user = own.servers.get(&[target.layout().servers, SERVER]);
        let own = match own.project_meant(SERVER, for_user.is_some())? {
            Some(project) => own.servers.get(&in_project(&project, SERVER)),
            None => for_user,
        };
        let own = Entry::new(target, own);
        Self::edit(target, name, |entry| {
            entry.wrap()?;
            entry.inherit_limits(&own)
        })
    }

    /// Takes the gateway away from the server `name`.
    pub(crate) fn unwrap(target: Target, name: &str) -> Result<(Self, Config)> {
        Self::edit(target, name, Entry::unwrap)
    }

    /// Writes the files that have changed, and returns their paths.
    pub(crate) fn save(&self) -> Result<Vec<&Path>> {
        let mut files: Vec<_> = [&self.servers].into_iter().chain(&self.rules).collect();
        // If the second file cannot be written, somebody must still ask. So a rule to ask is
        // written before the entry that relies on it, and a rule to allow after the entry.
        if self.target.host().asker == Asker::Host {
            files.reverse();
        }
        files.retain(|file| file.is_changed());
        files.into_iter().map(|file| file.save().map(|()| file.path())).collect()
    }

    fn own_entry(target: Target, servers: Config, open: approval::Open) -> Result<Self> {
        let mut plan = Self { servers, rules: None, remarks: Vec::new(), target };
        let place = [target.layout().servers, SERVER];
        let mut entry = Entry::new(target, plan.servers.get(&place));
        entry.run_connector().with_context(|| plan.servers.left_alone())?;
        plan.put(&place, entry)?;

        // These take the place of the user's entry in their folder, under the same rules.
        for project in plan.projects_with(SERVER) {
            let place = in_project(&project, SERVER);
            plan.put(&place, Entry::new(target, plan.servers.get(&place)))?;
        }
        plan.add_approval_rule(open)?;
        Ok(plan)
    }

    /// Stores one of postroom's own entries, with the settings that say who asks.
    fn put(&mut self, place: &[&str], mut entry: Entry) -> Result<()> {
        if entry.is_unattended() {
            self.remarks.push(
                "The entry had POSTROOM_UNATTENDED on, and now has it off: with it, mail would \
                 leave with nobody asked."
                    .into(),
            );
        }
        entry.pin_asker(self.target.host().asker).with_context(|| self.servers.left_alone())?;
        self.servers.set(place, entry.into())
    }

    /// Changes the entry `name`. Returns that entry by itself too, for showing.
    fn edit(
        target: Target,
        name: &str,
        change: impl FnOnce(&mut Entry) -> Result<()>,
    ) -> Result<(Self, Config)> {
        let servers = Self::file_listing(target, name)?;
        let mut plan = Self { servers, rules: None, remarks: Vec::new(), target };
        let for_user = [target.layout().servers, name];
        let project = plan.project_meant(name, plan.servers.get(&for_user).is_some())?;
        let place = match &project {
            Some(project) => &in_project(project, name)[..],
            None => &for_user,
        };
        let path = plan.servers.path();
        let Some(old) = plan.servers.get(place) else {
            bail!("{} has no server named {name}", path.display());
        };

        let mut entry = Entry::new(target, Some(old));
        change(&mut entry)?;
        let (entry, mut alone) = (Value::from(entry), Config::empty(path)?);
        alone.set(place, entry.clone())?;
        plan.servers.set(place, entry)?;
        Ok((plan, alone))
    }

    /// The file whose entry `name` the host uses, or else the one where a new entry belongs.
    fn file_listing(target: Target, name: &str) -> Result<Config> {
        for path in target.files()? {
            let file = Config::open(&path)?;
            if file.get(&[target.layout().servers, name]).is_some() {
                return Ok(file);
            }
        }
        Config::open(&target.main_file()?)
    }

    /// The project whose server `name` is meant, unless it is the user's own.
    fn project_meant(&self, name: &str, user_has_one: bool) -> Result<Option<String>> {
        let mut projects = self.projects_with(name);
        if projects.is_empty() {
            return Ok(None);
        }
        let here = std::env::current_dir()?;
        let around = projects.iter().filter(|project| here.starts_with(project));
        if let Some(nearest) = around.max_by_key(|project| project.len()) {
            return Ok(Some(nearest.clone()));
        }
        if user_has_one {
            return Ok(None);
        }
        if projects.len() > 1 {
            bail!(
                "several projects have a server named {name}. Run this in the one that you mean: {}",
                projects.join(", ")
            );
        }
        Ok(projects.pop())
    }

    /// The folders with a server `name` of their own: Claude Code's "local scope".
    fn projects_with(&self, name: &str) -> Vec<String> {
        if self.target != Target::ClaudeCode {
            return Vec::new();
        }
        let projects = self.servers.get(&["projects"]).and_then(Value::as_object);
        let folders = projects.into_iter().flat_map(|projects| projects.keys());
        folders
            .filter(|folder| self.servers.get(&in_project(folder, name)).is_some())
            .cloned()
            .collect()
    }
}

fn in_project<'a>(folder: &'a str, name: &'a str) -> [&'a str; 4] {
    ["projects", folder, Target::ClaudeCode.layout().servers, name]
}
