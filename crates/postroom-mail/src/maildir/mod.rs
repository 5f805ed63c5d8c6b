//! A mailbox in a local Maildir++ folder.

mod content;
pub(crate) mod index;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::{fs, io};

use async_trait::async_trait;
use encodify::utf7;

use self::index::{Entry, Index};
use crate::compose::{Edition, Outgoing};
use crate::mailbox::blocking;
use crate::{
    Change, Counts, Error, Fetched, Flags, Folder, Known, Locator, Mailbox, Matches, Query, Result,
    Summary, Want,
};

/// A mailbox in a local folder: INBOX is the folder itself, and `A.B` is its child `.A.B`.
#[derive(Clone)]
pub struct Maildir {
    root: PathBuf,
}

impl Maildir {
    /// The mailbox at `root`.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// The same, made empty if it does not exist.
    pub fn create(root: PathBuf) -> io::Result<Self> {
        index::create(&root).map(|()| Self { root })
    }

    fn path(&self, folder: &str) -> Result<PathBuf> {
        if folder == "INBOX" {
            return Ok(self.root.clone());
        }
        if folder.contains(['/', '\\', ':']) || folder.split('.').any(str::is_empty) {
            let fault = "its levels must be non-empty and hold no slash or colon";
            return Err(Error::FolderName { name: folder.to_owned(), fault });
        }
        Ok(self.root.join(format!(".{}", utf7::IMAP.encode(folder))))
    }

    fn existing(&self, folder: &str) -> Result<PathBuf> {
        if !self.root.join("cur").is_dir() {
            let root = self.root.display();
            return Err(Error::Disk(format!("{root} is not a Maildir: it has no cur folder")));
        }
        let path = self.path(folder).ok().filter(|path| path.join("cur").is_dir());
        path.ok_or_else(|| Error::NoFolder(folder.to_owned()))
    }

    fn index(&self, folder: &str) -> Result<Index> {
        Ok(Index::load(&self.existing(folder)?)?)
    }

    fn names(&self) -> Result<Vec<String>> {
        let mut names = vec!["INBOX".to_owned()];
        for child in fs::read_dir(self.existing("INBOX")?)? {
            let child = child?;
            if let Some(name) = child.file_name().to_str().and_then(|name| name.strip_prefix('.'))
                && child.path().join("cur").is_dir()
            {
                names.push(utf7::IMAP.decode_lossy(name));
            }
        }
        Ok(names)
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let maildir = self.clone();
        blocking(|| work(maildir)).await
    }

    /// The same, for work that is long enough to stop once its caller has gone.
    async fn while_awaited<T: Send + 'static>(
        &self,
        work: impl FnOnce(Self, Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let waiting = Arc::new(());
        let caller = Caller(Arc::downgrade(&waiting));
        self.with(|maildir| work(maildir, caller)).await
    }

    /// Does `work` on the file of each item's message, reading each folder once.
    async fn for_each<I: Clone + Send + Sync + 'static, T: Send + 'static>(
        &self,
        items: &[I],
        message: fn(&I) -> &Locator,
        work: impl Fn(&Self, &Entry, &I) -> Result<T> + Send + 'static,
    ) -> Result<Vec<Result<T>>> {
        let items = items.to_vec();
        self.while_awaited(move |maildir, caller| {
            let mut indexes = HashMap::new();
            let answers = caller.awaits(&items).map(|item| {
                let at = message(item);
                match indexes.entry(&at.folder).or_insert_with(|| maildir.index(&at.folder)) {
                    Ok(index) => work(&maildir, index.entry(at)?, item),
                    Err(Error::NoFolder(_)) => Err(Error::Gone),
                    Err(error) => Err(error.clone()),
                }
            });
            Ok(answers.collect())
        })
        .await
    }

    /// Where the files at `paths` are, once `folder` has numbered them.
    async fn locate(
        &self,
        folder: &str,
        paths: Vec<Result<PathBuf>>,
    ) -> Result<Vec<Result<Option<Locator>>>> {
        let folder = Arc::<str>::from(folder);
        self.with(move |maildir| {
            let index = maildir.index(&folder)?;
            let (validity, uids) = (index.validity, index.uids());
            let place = |path: &Path| {
                Some(Locator { folder: folder.clone(), validity, uid: *uids.get(path)? })
            };
            Ok(paths.into_iter().map(|path| Ok(place(&path?))).collect())
        })
        .await
    }

    fn matches(&self, folder: &str, query: &Query, caller: &Caller) -> Result<Matches> {
        let Index { validity, entries } = self.index(folder)?;
        let unverified = query.reads_bodies();
        let uids = caller.awaits(entries).filter(|(uid, entry)| {
            let heading = || entry.heading(&Locator { folder: folder.into(), validity, uid: *uid });
            query.admits(&entry.flags())
                && (unverified
                    || !query.reads_headers()
                    || heading().is_ok_and(|h| query.matches(&h, "")))
        });
        Ok(Matches {
            validity,
            uids: uids.map(|(uid, _)| uid).collect(),
            unverified,
            partial: None,
        })
    }
}

#[async_trait]
impl Mailbox for Maildir {
    async fn folders(&self) -> Result<Vec<Folder>> {
        let folder = |name| Folder { name, separator: Some('.'), role: None, selectable: true };
        self.with(move |maildir| Ok(maildir.names()?.into_iter().map(folder).collect())).await
    }

    async fn counts(&self, folders: &[String]) -> Result<Vec<Result<Counts>>> {
        let folders = folders.to_vec();
        let count = |maildir: &Self, folder: &str| {
            let files = index::files_of(&maildir.existing(folder)?)?;
            let flags = files.iter().map(Entry::flags).filter(|flags| !flags.deleted);
            Ok(flags.fold(Counts::default(), |Counts { total, unread }, flags| Counts {
                total: total + 1,
                unread: unread + u64::from(!flags.seen),
            }))
        };
        self.with(move |maildir| Ok(folders.iter().map(|folder| count(&maildir, folder)).collect()))
            .await
    }

    async fn find(&self, folders: &[String], query: &Query) -> Result<Vec<Result<Matches>>> {
        let (folders, query) = (folders.to_vec(), query.clone());
        self.while_awaited(move |maildir, caller| {
            let matches = |folder: &String| maildir.matches(folder, &query, &caller);
            Ok(caller.awaits(&folders).map(matches).collect())
        })
        .await
    }

    async fn summaries(&self, messages: &[Locator], _: Known) -> Result<Vec<Result<Summary>>> {
        self.for_each(
            messages,
            |at| at,
            |_, entry, at| Ok(Summary { layout: entry.layout()?, ..entry.heading(at)? }),
        )
        .await
    }

    async fn have_files(&self, messages: &[Locator]) -> Result<Vec<Result<bool>>> {
        self.for_each(messages, |at| at, |_, entry, _| Ok(entry.layout()?.has_attachments())).await
    }

    async fn fetch(&self, wants: &[Want]) -> Result<Vec<Result<Fetched>>> {
        self.for_each(wants, |want| &want.at, |_, entry, want| entry.fetch(want)).await
    }

    async fn append(
        &self,
        folder: &str,
        flags: &Flags,
        message: &Outgoing,
    ) -> Result<Option<Locator>> {
        let letters = [(flags.draft, 'D'), (flags.flagged, 'F'), (flags.seen, 'S')];
        let letters: String =
            letters.iter().filter(|(on, _)| *on).map(|(_, letter)| letter).collect();
        let (directory, message) = (self.existing(folder)?, message.clone());
        let path = blocking(move || {
            let path = index::path_in(&directory, &index::unique_name(), &letters);
            index::stage(&directory, &message, Edition::Filed)?
                .persist(&path)
                .map_err(|e| e.error)?;
            Ok(path)
        });
        crate::mailbox::only(self.locate(folder, vec![path.await]).await)
    }

    async fn relocate(
        &self,
        messages: &[Locator],
        folder: &str,
    ) -> Result<Vec<Result<Option<Locator>>>> {
        let directory = self.existing(folder)?;
        let paths = self.for_each(messages, |at| at, move |_, entry, _| entry.move_to(&directory));
        self.locate(folder, paths.await?).await
    }

    async fn mark(&self, messages: &[Locator], change: &Change) -> Result<Vec<Result<()>>> {
        if change.add_label.is_some() || change.remove_label.is_some() {
            return Err(Error::Unsupported("keep labels: use flagged, or move to a folder"));
        }
        let changes = [('S', change.seen), ('R', change.answered), ('F', change.flagged)];
        self.for_each(
            messages,
            |at| at,
            move |maildir, entry, at| entry.mark(&maildir.path(&at.folder)?, &changes),
        )
        .await
    }

    async fn erase(&self, messages: &[Locator]) -> Result<Vec<Result<()>>> {
        self.for_each(messages, |at| at, |_, entry, _| Ok(fs::remove_file(&entry.path)?)).await
    }

    async fn create_folder(&self, name: &str) -> Result<()> {
        self.existing("INBOX")?;
        Ok(index::create(&self.path(name)?)?)
    }

    async fn rename_folder(&self, name: &str, new_name: &str) -> Result<()> {
        for old in self.names()? {
            if let Some(rest) =
                old.strip_prefix(name).filter(|rest| rest.is_empty() || rest.starts_with('.'))
            {
                fs::rename(self.path(&old)?, self.path(&format!("{new_name}{rest}"))?)?;
            }
        }
        Ok(())
    }

    async fn delete_folder(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.with(move |maildir| match index::remove_if_empty(&maildir.existing(&name)?) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => {
                Err(Error::FolderKept { name, reason: "it holds mail or other files".into() })
            }
            removed => Ok(removed?),
        })
        .await
    }
}

/// Whoever waits for work on another thread, which dropping a future does not stop.
struct Caller(Weak<()>);

impl Caller {
    /// `items`, for as long as the caller waits. After that nobody reads the result.
    fn awaits<I: IntoIterator>(&self, items: I) -> impl Iterator<Item = I::Item> {
        items.into_iter().take_while(|_| self.0.strong_count() > 0)
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn work_stops_when_its_caller_is_dropped() {
        let ((began, begun), (ended, end)) = (oneshot::channel(), oneshot::channel());
        let maildir = Maildir::new("unused");
        let work = maildir.while_awaited(|_, caller| {
            began.send(()).unwrap();
            let step = |_: &u32| std::thread::sleep(std::time::Duration::from_millis(1));
            ended.send(caller.awaits(0..60_000).inspect(step).count()).unwrap();
            Ok(())
        });
        tokio::select! {
            _ = work => panic!("it ran to its end"),
            _ = begun => {}
        }
        assert!(end.await.unwrap() < 60_000);
    }
}
