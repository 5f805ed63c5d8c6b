//! Mailboxes and outboxes, against real servers and through the public interface.
#![cfg(test)]

mod budgets;
mod cancelling;
mod connections;
mod deleting;
mod delivery;
mod mailboxes;
mod quirks;
mod refusals;

use postroom_files::{Spool, VerifiedFile};
use postroom_mail::compose::{Letter, Text};
use postroom_mail::net::{Endpoint, Secret, Server, client_config};
use postroom_mail::{
    Envelope, Imap, Outbox, Position, Query, Scope, Smtp, Store, Summary, Verdict,
};
use postroom_testkit::{Stack, User};

fn server(stack: &Stack, user: &User, url: &str) -> Server {
    Server {
        endpoint: Endpoint::imap(url).or(Endpoint::smtp(url)).unwrap(),
        user: user.address.clone(),
        secret: Secret::Password(user.password.clone()),
        tls: client_config(Some(stack.ca_file().as_ref())).unwrap(),
    }
}

fn imap(stack: &Stack, user: &User, url: &str) -> Store {
    Store::new(Imap::new(server(stack, user, url)))
}

async fn search(store: &Store, folder: &str, query: &Query) -> Vec<Summary> {
    let scope = Scope::Folder(store.folder(folder).await.unwrap());
    store.search(&scope, query, 20, Position::default()).await.unwrap().messages
}

async fn list(store: &Store, folder: &str) -> Vec<Summary> {
    search(store, folder, &Query::default()).await
}

fn subjects(messages: &[Summary]) -> Vec<&str> {
    messages.iter().map(|message| message.headers.subject.as_str()).collect()
}

fn letter(from: &str, to: &str, subject: &str) -> Letter {
    let mut letter = Letter::new(from.parse().unwrap());
    letter.to = vec![to.parse().unwrap()];
    letter.subject = subject.into();
    letter.text = Text::authored("Hello.\n.\n..dots", None, &[]).unwrap();
    letter
}

fn envelope(letter: &Letter) -> Envelope {
    Envelope { from: letter.from.clone(), to: letter.recipients() }
}

async fn send(outbox: &Smtp, letter: &Letter) -> Verdict {
    match outbox.hand_over(&envelope(letter), &letter.seal().unwrap(), &drop).await {
        Ok(handover) => handover.commit().await,
        Err(error) => Verdict::NotSent(error),
    }
}

async fn file(name: &str, bytes: &[u8]) -> VerifiedFile {
    let mut spool = Spool::new(u64::MAX).unwrap();
    spool.write(bytes).await.unwrap();
    spool.finish(name, None).await.unwrap()
}
