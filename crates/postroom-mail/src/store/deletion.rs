//! Deleting a folder without losing mail that arrives in it meanwhile.
//!
//! IMAP's DELETE takes whatever the folder holds by then. So the folder is first set aside under a
//! name that no filter or mail program knows, and looked at again there. A crash between the steps
//! leaves it under that name with all that it holds, and a repeat goes on from there.

use postroom_files::counted;

use super::Store;
use super::folders::{is_below, real_name};
use crate::mailbox::only;
use crate::{Error, Folder, Result};

impl Store {
    /// Deletes a folder that has no role, no mail and no folders, and gives its real name.
    pub async fn delete_folder(&self, typed: &str) -> Result<String> {
        let (name, aside) = match self.ordinary(typed).await {
            Ok(folder) => (folder.name.clone(), self.set_aside(folder).await?),
            Err(missing @ Error::NoFolder(_)) => self.left_aside(typed).await?.ok_or(missing)?,
            Err(error) => return Err(error),
        };
        let outcome = match self.delete_if_empty(&aside).await {
            Ok(()) => Ok(()),
            Err(cause) => self.put_back(aside, &name, cause).await,
        };
        self.memory().folders = None;
        outcome.map(|()| name)
    }

    async fn set_aside(&self, folder: Folder) -> Result<Folder> {
        check_childless(&folder, &self.folders().await?)?;
        let held = only(self.mailbox.counts(std::slice::from_ref(&folder.name)).await)?.total;
        if held > 0 {
            let reason = format!("it holds {}. Empty it first", counted(held, "message"));
            return Err(Error::FolderKept { name: folder.name, reason });
        }

        let name = format!("{}{MARK}{:0DIGITS$x}", folder.name, fastrand::u32(..));
        self.memory().folders = None;
        // If only the answer was lost, the folder is there.
        if let Err(error) = self.mailbox.rename_folder(&folder.name, &name).await
            && self.exists(&name).await != Ok(true)
        {
            return Err(error.into_interrupted());
        }
        Ok(Folder { name, ..folder })
    }

    /// The real name that `typed` had, and its folder, if an earlier call got no further.
    async fn left_aside(&self, typed: &str) -> Result<Option<(String, Folder)>> {
        let folders = self.folders().await?;
        let sought = real_name(&folders, typed.trim()).to_lowercase();
        Ok(folders.iter().find_map(|folder| {
            let (name, number) = folder.name.rsplit_once(MARK)?;
            let is_ours = number.len() == DIGITS && number.bytes().all(|it| it.is_ascii_hexdigit());
            (is_ours && name.to_lowercase() == sought).then(|| (name.to_owned(), folder.clone()))
        }))
    }

    async fn delete_if_empty(&self, aside: &Folder) -> Result<()> {
        check_childless(aside, &self.list().await?)?;
        self.mailbox.delete_folder(&aside.name).await
    }

    /// Gives the folder its name back, and fails with `cause`, unless it has gone after all.
    async fn put_back(&self, aside: Folder, name: &str, cause: Error) -> Result<()> {
        let name = name.to_owned();
        let renamed = self.mailbox.rename_folder(&aside.name, &name).await;
        let Ok(folders) = self.list().await else {
            return Err(cause.into_interrupted());
        };
        let exists = |name: &str| folders.iter().any(|folder| folder.name == name);
        match cause {
            _ if renamed.is_err() && exists(&aside.name) => {
                Err(Error::FolderSetAside { name, set_aside: aside.name })
            }
            Error::FolderKept { reason, .. } => Err(Error::FolderKept { name, reason }),
            _ if exists(&name) => Err(cause),
            // Only the answer to the deletion was lost.
            _ => Ok(()),
        }
    }

    async fn exists(&self, name: &str) -> Result<bool> {
        Ok(self.list().await?.iter().any(|folder| folder.name == name))
    }
}

fn check_childless(folder: &Folder, folders: &[Folder]) -> Result<()> {
    if folders.iter().any(|other| is_below(other, folder)) {
        let reason = "it has folders below it. Delete those first".into();
        return Err(Error::FolderKept { name: folder.name.clone(), reason });
    }
    Ok(())
}

const MARK: &str = "-deleting-";
const DIGITS: usize = 8;
