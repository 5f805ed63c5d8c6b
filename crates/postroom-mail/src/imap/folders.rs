//! Listing, counting and managing folders.

use super::Imap;
use super::command::Command;
use super::exchange::Answer;
use super::session::Session;
use super::value::Value;
use crate::budget::Allowance;
use crate::{Counts, Error, Folder, Limit, Query, Result, Role};

impl Imap {
    pub(super) async fn list(&self) -> Result<Vec<Folder>> {
        let mut session = self.lease().await?;
        let (verb, roles) = match (session.has("SPECIAL-USE"), session.has("LIST-EXTENDED")) {
            (true, true) => ("LIST", " RETURN (SPECIAL-USE)"),
            (false, _) if session.has("XLIST") => ("XLIST", ""),
            _ => ("LIST", ""),
        };
        let answer = session.run(Command::new(format!(r#"{verb} "" "*"{roles}"#))).await?;
        answer.check("list the folders")?;
        let folders: Vec<_> = answer.named(verb).filter_map(folder).collect();
        // The list is kept, and a search of everything sends commands for each folder.
        if folders.len() > MOST_FOLDERS {
            return Err(Error::OverBudget(Limit::Count(MOST_FOLDERS, "folders")));
        }
        Allowance::new(ALL_NAMES).spend(folders.iter().map(|folder| folder.name.len()).sum())?;
        Ok(folders)
    }

    pub(super) async fn status(&self, folders: &[String]) -> Result<Vec<Result<Counts>>> {
        let mut session = self.lease().await?;
        if session.has("MOVE") || session.has("UIDPLUS") {
            return session.status(folders).await;
        }
        // Here what postroom moves stays behind, marked as deleted, and STATUS would count it.
        drop(session);
        let all = self.search(folders, &Query::default()).await?;
        let unread =
            self.search(folders, &Query { unread: Some(true), ..Query::default() }).await?;
        let counts = all.into_iter().zip(unread).map(|(all, unread)| {
            Ok(Counts { total: all?.uids.len() as u64, unread: unread?.uids.len() as u64 })
        });
        Ok(counts.collect())
    }
}

impl Session {
    pub(super) async fn status(&mut self, folders: &[String]) -> Result<Vec<Result<Counts>>> {
        let status =
            |folder: &String| Command::new("STATUS").folder(folder).syntax("(MESSAGES UNSEEN)");
        if self.selected.as_ref().is_some_and(|open| folders.contains(&open.folder)) {
            // The open folder's counts are those that this connection last heard of.
            self.run(Command::new("NOOP")).await?;
        }
        let answers = self.exchange(folders.iter().map(status).collect()).await?;
        let counts = folders.iter().zip(&answers).map(|(folder, answer)| {
            answer.check("count the folder")?;
            counts_of(folder, &answers).ok_or_else(|| Error::NoFolder(folder.clone()))
        });
        Ok(counts.collect())
    }

    pub(super) async fn create_folder(&mut self, name: &str) -> Result<()> {
        self.run(Command::new("CREATE").folder(name)).await?.check("create the folder")?;
        self.subscribe(None, Some(name)).await;
        Ok(())
    }

    pub(super) async fn rename_folder(&mut self, name: &str, new_name: &str) -> Result<()> {
        self.leave_folder().await?;
        let rename = Command::new("RENAME").folder(name).folder(new_name);
        self.run(rename).await?.check("rename the folder")?;
        self.subscribe(Some(name), Some(new_name)).await;
        Ok(())
    }

    pub(super) async fn delete_folder(&mut self, name: &str) -> Result<()> {
        self.leave_folder().await?;
        // STATUS counts mail that is only marked as deleted, which is still somebody's mail.
        let held = crate::mailbox::only(self.status(&[name.to_owned()]).await)?.total;
        if held > 0 {
            let held = postroom_files::counted(held, "message");
            let reason =
                format!("it holds {held}, just arrived or marked as deleted and not purged");
            return Err(Error::FolderKept { name: name.to_owned(), reason });
        }
        self.run(Command::new("DELETE").folder(name)).await?.check("delete the folder")?;
        self.subscribe(Some(name), None).await;
        Ok(())
    }

    /// Servers hang up when the open folder goes away. CLOSE would expunge, so INBOX is opened.
    async fn leave_folder(&mut self) -> Result<()> {
        self.run(Command::open("INBOX", false)).await?.check("open INBOX")
    }

    /// Many mail programs show subscribed folders only. A failure here undoes nothing.
    async fn subscribe(&mut self, old: Option<&str>, new: Option<&str>) {
        let old = old.map(|name| Command::new("UNSUBSCRIBE").folder(name));
        let new = new.map(|name| Command::new("SUBSCRIBE").folder(name));
        self.exchange(old.into_iter().chain(new).collect()).await.ok();
    }
}

fn folder(values: &[Value]) -> Option<Folder> {
    let [attributes, separator, name, ..] = values else { return None };
    let attributes: Vec<_> = attributes.list().iter().map(Value::upper).collect();
    let has = |wanted: &str| attributes.iter().any(|attribute| attribute == wanted);
    // XLIST gives INBOX under a local name that cannot be opened.
    let inbox = has("\\INBOX") || name.upper() == "INBOX";
    Some(Folder {
        name: if inbox { "INBOX".into() } else { name.name() },
        separator: separator.text().chars().next(),
        role: attributes.iter().find_map(|attribute| Role::of_attribute(attribute)),
        selectable: !has("\\NOSELECT") && !has("\\NONEXISTENT"),
    })
}

fn counts_of(folder: &str, answers: &[Answer]) -> Option<Counts> {
    let is_it = |name: &Value| name.name() == folder || folder == "INBOX" && name.upper() == folder;
    let mut statuses = answers.iter().flat_map(|answer| answer.named("STATUS"));
    let items = statuses.find(|values| values.first().is_some_and(is_it))?.get(1)?.list();
    let item = |name| items.iter().skip_while(|item| item.upper() != name).nth(1)?.number();
    Some(Counts { total: item("MESSAGES")?, unread: item("UNSEEN").unwrap_or(0) })
}

const MOST_FOLDERS: usize = 20_000;
const ALL_NAMES: usize = 4 << 20;
