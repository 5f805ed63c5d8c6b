//! Folders by name or role, and the rules for changing them.

use std::sync::Arc;

use super::Store;
use crate::{Counts, Error, Folder, Result, Role};

impl Store {
    /// Every folder that can hold mail, those with a role first, and how much each holds.
    pub async fn overview(&self) -> Result<Vec<(Folder, Option<Counts>)>> {
        let mut folders = self.list().await?.to_vec();
        folders.retain(|folder| folder.selectable);
        let names: Vec<_> = folders.iter().take(MOST_COUNTED).map(|f| f.name.clone()).collect();
        let mut counts = self.mailbox.counts(&names).await?.into_iter();
        Ok(folders.into_iter().map(|folder| (folder, counts.next().and_then(Result::ok))).collect())
    }

    /// The real name of the folder that `typed` means: a name in any letter case, with `/`
    /// between its levels, or a role such as `sent`.
    pub async fn folder(&self, typed: &str) -> Result<String> {
        match Role::named(typed.trim()) {
            Some(Role::Inbox) => Ok("INBOX".into()),
            _ => Ok(self.look_up(typed).await?.name),
        }
    }

    /// The same, for a folder that mail is to go to. One that a role names is made if need be.
    pub async fn destination(&self, typed: &str) -> Result<String> {
        match self.folder(typed).await {
            Err(Error::NoFolderFor(role)) => self.folder_for(role).await,
            found => found,
        }
    }

    /// The folder that has `role`, which is made if there is none.
    pub async fn folder_for(&self, role: Role) -> Result<String> {
        if let Some(folder) = self.pick(|folders| with_role(folders, role)).await? {
            return Ok(folder.name);
        }
        if role >= Role::All {
            return Err(Error::NoFolderFor(role));
        }
        self.create_folder(&role.to_string()).await
    }

    /// The role of the folder with the real name `name`.
    pub async fn role_of(&self, name: &str) -> Result<Option<Role>> {
        Ok(self.folders().await?.iter().find(|folder| folder.name == name).and_then(|f| f.role))
    }

    /// Makes a folder, and gives its real name.
    pub async fn create_folder(&self, typed: &str) -> Result<String> {
        let name = self.unused_name(typed, None).await?;
        self.memory().folders = None;
        self.mailbox.create_folder(&name).await.map(|()| name)
    }

    /// Renames a folder that has no role, and gives its old and new real names.
    pub async fn rename_folder(&self, typed: &str, new_typed: &str) -> Result<(String, String)> {
        let folder = self.ordinary(typed).await?;
        let new_name = self.unused_name(new_typed, Some(&folder)).await?;
        self.memory().folders = None;
        self.mailbox.rename_folder(&folder.name, &new_name).await.map(|()| (folder.name, new_name))
    }

    /// The folders that a search of everything covers: not Trash, Junk or what is below them.
    pub(super) fn searchable(folders: &[Folder]) -> Vec<Folder> {
        // Gmail's other folders are views of this one.
        if let Some(all) = with_role(folders, Role::All) {
            return vec![all.clone()];
        }
        let unwanted = |folder: &&Folder| {
            matches!(folder.role, Some(Role::Trash | Role::Junk | Role::Flagged))
        };
        let unwanted: Vec<_> = folders.iter().filter(unwanted).collect();
        let wanted =
            |folder: &&Folder| !unwanted.iter().any(|no| no == folder || is_below(folder, no));
        folders.iter().filter(|folder| folder.selectable).filter(wanted).cloned().collect()
    }

    /// The folders as last listed.
    pub async fn folders(&self) -> Result<Arc<[Folder]>> {
        let remembered = self.memory().folders.clone();
        match remembered {
            Some(folders) => Ok(folders),
            None => self.list().await,
        }
    }

    pub(super) async fn list(&self) -> Result<Arc<[Folder]>> {
        let mut folders = self.mailbox.folders().await?;
        folders.sort_by_cached_key(|folder| folder.name.to_lowercase());
        Role::fill_in(&mut folders);
        folders.sort_by_key(|folder| (folder.role.is_none(), folder.role));
        Ok(self.memory().folders.insert(folders.into()).clone())
    }

    async fn look_up(&self, typed: &str) -> Result<Folder> {
        self.pick(|folders| meant_by(folders, typed)).await?.ok_or_else(|| {
            match Role::named(typed.trim()) {
                Some(role) => Error::NoFolderFor(role),
                None => Error::NoFolder(typed.to_owned()),
            }
        })
    }

    /// Chooses among the folders as last listed, and then among those that there are now.
    async fn pick(&self, choose: impl Fn(&[Folder]) -> Option<&Folder>) -> Result<Option<Folder>> {
        let remembered = self.memory().folders.clone();
        match remembered.as_deref().and_then(&choose) {
            Some(folder) => Ok(Some(folder.clone())),
            None => Ok(choose(&self.list().await?).cloned()),
        }
    }

    pub(super) async fn ordinary(&self, typed: &str) -> Result<Folder> {
        let folders = self.list().await?;
        // A level that only holds other folders can be renamed too.
        let name = real_name(&folders, typed.trim()).to_lowercase();
        let level = folders.iter().find(|it| !it.selectable && it.name.to_lowercase() == name);
        let folder = self.look_up(typed).await.or_else(|error| level.cloned().ok_or(error))?;
        let family = folders.iter().filter(|other| **other == folder || is_below(other, &folder));
        match family.filter_map(|member| member.role).next() {
            None => Ok(folder),
            Some(role) => {
                let reason = format!("mail programs rely on it for {role}");
                Err(Error::FolderKept { name: folder.name, reason })
            }
        }
    }

    /// A folder that is `renamed` may take its own name in another letter case.
    async fn unused_name(&self, typed: &str, renamed: Option<&Folder>) -> Result<String> {
        let folders = self.list().await?;
        let typed = typed.trim();
        if typed.split('/').any(str::is_empty)
            || typed.contains(|c: char| c.is_control() || "*%".contains(c))
        {
            let fault = "write its levels with / between them, and without * or %";
            return Err(Error::FolderName { name: typed.to_owned(), fault });
        }
        let name = real_name(&folders, typed);
        let is_in_the_way = |other: &&Folder| match Some(*other) == renamed {
            true => other.name == name,
            false => other.selectable && other.name.to_lowercase() == name.to_lowercase(),
        };
        match folders.iter().find(is_in_the_way) {
            Some(taken) => Err(Error::FolderExists(taken.name.clone())),
            None => Ok(name),
        }
    }
}

fn meant_by<'a>(folders: &'a [Folder], typed: &str) -> Option<&'a Folder> {
    let selectable = || folders.iter().filter(|folder| folder.selectable);
    let sought = [typed.trim().to_lowercase(), real_name(folders, typed.trim()).to_lowercase()];
    // `sent` is the role on any server, even one that also has an ordinary folder called that.
    let by_role = || with_role(folders, Role::named(typed.trim())?);
    let by_name = || selectable().find(|folder| folder.name == typed);
    let first = if typed == typed.to_lowercase() {
        by_role().or_else(by_name)
    } else {
        by_name().or_else(by_role)
    };
    first.or_else(|| selectable().find(|folder| sought.contains(&folder.name.to_lowercase())))
}

fn with_role(folders: &[Folder], role: Role) -> Option<&Folder> {
    let having =
        |role| folders.iter().find(|folder| folder.selectable && folder.role == Some(role));
    // On Gmail, to archive is to leave a message in All Mail only.
    having(role).or_else(|| {
        having(Role::All).filter(|all| role == Role::Archive && all.name.starts_with('['))
    })
}

/// `typed` with the server's separator, and under INBOX where the server keeps everything there.
pub(super) fn real_name(folders: &[Folder], typed: &str) -> String {
    let separator = folders.iter().find_map(|folder| folder.separator).unwrap_or('/');
    let (name, prefix) = (typed.replace('/', &separator.to_string()), format!("INBOX{separator}"));
    let mut others = folders.iter().filter(|folder| folder.name != "INBOX").peekable();
    let under_inbox =
        others.peek().is_some() && others.all(|folder| folder.name.starts_with(&prefix));
    if under_inbox && !name.to_uppercase().starts_with(&prefix) { prefix + &name } else { name }
}

pub(super) fn is_below(folder: &Folder, parent: &Folder) -> bool {
    let rest = folder.name.strip_prefix(&parent.name);
    rest.zip(parent.separator).is_some_and(|(rest, separator)| rest.starts_with(separator))
}

/// Counting is a command for each folder, and some people have thousands.
const MOST_COUNTED: usize = 200;
