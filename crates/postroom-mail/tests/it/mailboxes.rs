//! One suite, run on every kind of mailbox.

use postroom_mail::compose::Letter;
use postroom_mail::{
    Body, Change, Download, Error, Field, Locator, Maildir, Position, Query, Role, Scope, Store,
    Term, Total,
};
use postroom_testkit::{Message, Setup, Stack, User, random_bytes};

use crate::{imap, letter, list, search, subjects};

macro_rules! on_every_mailbox {
    ($($test:ident),* $(,)?) => {
        on_every_mailbox!(@on maildir, None, $($test),*);
        on_every_mailbox!(@on dovecot, Some(super::Setup::Dovecot), $($test),*);
        on_every_mailbox!(@on bare_dovecot, Some(super::Setup::BareDovecot), $($test),*);
        on_every_mailbox!(@on cyrus, Some(super::Setup::CyrusPostfix), $($test),*);
    };
    (@on $kind:ident, $setup:expr, $($test:ident),*) => {
        mod $kind {
            $(#[tokio::test]
            async fn $test() {
                super::$test(&super::Fixture::new($setup)).await;
            })*
        }
    };
}

on_every_mailbox!(
    pages_are_stable_while_mail_comes_and_goes,
    search_terms_stay_text,
    bodies_and_files_are_told_apart,
    files_come_back_byte_for_byte,
    malformed_mail_never_fails_a_listing,
    a_move_gives_the_new_place_and_ends_the_old,
    marks_change_only_what_was_asked,
    a_renumbered_folder_makes_ids_stale,
    folders_are_managed_with_care,
    a_search_of_everything_gives_each_message_once,
    a_thread_is_found_across_folders,
    only_an_upload_draft_can_be_erased,
);

/// A store, and a way to fill it that does not use the code under test.
struct Fixture {
    store: Store,
    user: Option<User>,
    folder: tempfile::TempDir,
    delivered: std::cell::Cell<u32>,
}

impl Fixture {
    fn new(setup: Option<Setup>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let stack = setup.map(Stack::of);
        let user = stack.map(Stack::user);
        let store = match stack.zip(user.as_ref()) {
            Some((stack, user)) => imap(stack, user, &stack.imaps().url()),
            None => Store::new(Maildir::new(folder.path())),
        };
        for name in ["", ".sent", ".trash", ".archive"] {
            for part in ["cur", "new", "tmp"] {
                std::fs::create_dir_all(folder.path().join(name).join(part)).unwrap();
            }
        }
        Self { store, user, folder, delivered: 0.into() }
    }

    fn deliver(&self, folder: &str, message: impl AsRef<[u8]>) {
        if let Some(user) = &self.user {
            user.deliver(folder, message.as_ref());
            return;
        }
        let directory = if folder == "INBOX" { String::new() } else { format!(".{folder}") };
        let name = format!("{:05}", self.delivered.replace(self.delivered.get() + 1));
        let unix_lines = String::from_utf8_lossy(message.as_ref()).replace("\r\n", "\n");
        std::fs::write(self.folder.path().join(directory).join("new").join(name), unix_lines)
            .unwrap();
    }

    fn deliver_numbered(&self, numbers: std::ops::Range<u32>) {
        numbers
            .for_each(|n| self.deliver("INBOX", Message::new(&n.to_string()).text("hi").build()));
    }

    async fn inbox(&self) -> Vec<Locator> {
        list(&self.store, "INBOX").await.into_iter().map(|message| message.at).collect()
    }

    async fn all_pages(&self, scope: &Scope, query: &Query, size: usize) -> Vec<String> {
        let (mut found, mut position) = (Vec::new(), Some(Position::default()));
        while let Some(start) = position {
            let page = self.store.search(scope, query, size, start).await.unwrap();
            found.extend(subjects(&page.messages).into_iter().map(String::from));
            position = page.after(size);
        }
        found
    }
}

async fn pages_are_stable_while_mail_comes_and_goes(it: &Fixture) {
    assert!(it.inbox().await.is_empty());
    it.deliver_numbered(0..7);
    let (inbox, all) = (Scope::Folder("INBOX".into()), Query::default());
    let first = it.store.search(&inbox, &all, 4, Position::default()).await.unwrap();
    assert_eq!(
        (first.total, subjects(&first.messages)),
        (Total::Exact(7), vec!["6", "5", "4", "3"])
    );

    it.deliver_numbered(7..9);
    let shown: Vec<_> = first.messages[..3].iter().map(|message| message.at.clone()).collect();
    it.store.relocate(&shown, &it.store.folder("archive").await.unwrap()).await.unwrap();
    let second = it.store.search(&inbox, &all, 4, first.after(3).unwrap()).await.unwrap();
    assert_eq!(subjects(&second.messages), ["3", "2", "1", "0"]);
    assert!(second.after(4).is_none());
    assert_eq!(it.all_pages(&inbox, &all, 2).await, ["8", "7", "3", "2", "1", "0"]);
}

async fn search_terms_stay_text(it: &Fixture) {
    it.deliver("INBOX", Message::new("say \"hi\" \\ now").text("alpha").build());
    it.deliver("INBOX", "From: =?utf-8?Q?M=C3=BCller?= <m@example.test>\r\nSubject: =?utf-8?B?6K+35rGC?=\r\n\r\nbeta\r\n");
    let not_alpha = Term { negated: true, ..Term::new(Field::Text, "alpha") };
    for (terms, expected) in [
        (vec![Term::new(Field::From, "müller")], vec!["请求"]),
        (vec![Term::new(Field::Subject, "\"hi\" \\")], vec!["say \"hi\" \\ now"]),
        (vec![Term::new(Field::Text, "x\r\na DELETE INBOX")], vec![]),
        (vec![not_alpha], vec!["请求"]),
        (
            ["ALPHA", "请求", "z z"].map(|text| Term::new(Field::Text, text)).into(),
            vec!["请求", "say \"hi\" \\ now"],
        ),
    ] {
        assert_eq!(subjects(&search(&it.store, "INBOX", &Query::any_of(terms)).await), expected);
    }
}

async fn bodies_and_files_are_told_apart(it: &Fixture) {
    let related = |subject: &str, part: &str| {
        format!(
            "Subject: {subject}\nMIME-Version: 1.0\nContent-Type: multipart/alternative; boundary=a\n\n--a\n\nstub\n--a\n\
             Content-Type: multipart/related; boundary=r\n\n--r\nContent-Type: text/html\n\n<p>real</p>\n\
             --r\n{part}\nContent-ID: <x>\n\nbytes\n--r--\n--a--\n"
        )
        .replace('\n', "\r\n")
    };
    it.deliver(
        "INBOX",
        related("pdf", "Content-Type: application/pdf; name*0*=utf-8''caf%C3; name*1*=%A9.pdf"),
    );
    it.deliver("INBOX", related("logo", "Content-Type: image/png"));

    let with_files =
        search(&it.store, "INBOX", &Query { has_files: Some(true), ..Query::default() }).await;
    assert_eq!(subjects(&with_files), ["pdf"]);
    assert_eq!(with_files[0].layout.files[0].file_name(), "café.pdf");
    let message = it.store.read_one(&with_files[0].at, 1000).await.unwrap();
    assert_eq!(
        (message.rich, message.plain),
        (vec![Body::Html("<p>real</p>".into())], vec![Body::Plain("stub".into())])
    );
    assert!(!message.cut && it.store.read_one(&with_files[0].at, 5).await.unwrap().cut);
    assert!(!list(&it.store, "INBOX").await[1].flags.seen);
}

async fn files_come_back_byte_for_byte(it: &Fixture) {
    let contents = [random_bytes(1, 300_001), Vec::new(), random_bytes(2, 57)];
    let attach = |message: Message, bytes: &Vec<u8>| {
        message.attach("a.bin", "application/octet-stream", bytes)
    };
    it.deliver("INBOX", contents.iter().fold(Message::new("files").text("hi"), attach).build());
    let message = list(&it.store, "INBOX").await.remove(0);
    let parts = message.layout.files.iter().chain(&message.layout.files[..1]);
    let parts: Vec<_> =
        parts.map(|part| Download { at: message.at.clone(), part: part.clone() }).collect();

    let files = it.store.download(&parts, 1 << 20).await.unwrap();
    assert_eq!(files.len(), 4);
    for (file, expected) in files.into_iter().zip(contents.iter().cycle()) {
        assert!(file.unwrap().to_vec().await.unwrap() == *expected);
    }
    let capped = it.store.download_one(parts[0].clone(), 300_000).await;
    assert_eq!(capped.err(), Some(Error::TooLarge { limit: 300_000 }));
}

async fn malformed_mail_never_fails_a_listing(it: &Fixture) {
    let level = |n| format!("Content-Type: multipart/mixed; boundary=b{n}x\r\n\r\n--b{n}x\r\n");
    it.deliver(
        "INBOX",
        format!("Subject: deep\r\n{}\r\nbottom\r\n", (0..95).map(level).collect::<String>()),
    );
    it.deliver(
        "INBOX",
        b"From: \xff\xfe <\r\nDate: 99 Foo\r\nSubject: =?bad?X?\r\nContent-Type: ;;\r\n\r\n",
    );
    it.deliver(
        "INBOX",
        "Subject: lost\r\nContent-Type: multipart/mixed; boundary=b\r\n\r\nno parts\r\n",
    );

    let messages = it.store.read(&it.inbox().await, 1000).await.unwrap();
    let bodies: Vec<_> = messages.into_iter().map(|message| message.unwrap().rich).collect();
    assert_eq!(bodies, ["no parts\n", "", "bottom\n"].map(|text| vec![Body::Plain(text.into())]));
}

async fn a_move_gives_the_new_place_and_ends_the_old(it: &Fixture) {
    it.deliver_numbered(0..3);
    let [two, _, zero] = <[Locator; 3]>::try_from(it.inbox().await).unwrap();
    let missing = Locator { uid: 9999, ..two.clone() };
    let trash = it.store.folder_for(Role::Trash).await.unwrap();

    let moved = it.store.relocate(&[two.clone(), missing, zero], &trash).await.unwrap();
    assert_eq!(moved[1], Err(Error::Gone));
    let places: Vec<_> = moved.into_iter().flatten().flatten().collect();
    let found: Vec<_> = it.store.summaries(&places).await.unwrap().into_iter().flatten().collect();
    assert_eq!(subjects(&found), ["2", "0"]);
    assert_eq!(subjects(&list(&it.store, "INBOX").await), ["1"]);
    assert_eq!(it.store.overview().await.unwrap()[0].1.unwrap().total, 1);

    it.store.relocate(&places[..1], "INBOX").await.unwrap();
    assert_eq!(subjects(&list(&it.store, "INBOX").await), ["2", "1"]);
    assert_eq!(it.store.read_one(&two, 10).await.err(), Some(Error::Gone));
}

async fn marks_change_only_what_was_asked(it: &Fixture) {
    it.deliver_numbered(0..2);
    let inbox = it.inbox().await;
    it.store.mark(&inbox, &Change { flagged: Some(true), ..Change::default() }).await.unwrap();
    let some = [inbox[0].clone(), Locator { uid: 9999, ..inbox[0].clone() }];
    let marked = it.store.mark(&some, &Change { seen: Some(true), ..Change::default() }).await;
    assert_eq!(marked, Ok(vec![Ok(()), Err(Error::Gone)]));

    let query = |unread| Query { unread: Some(unread), flagged: Some(true), ..Query::default() };
    assert_eq!(subjects(&search(&it.store, "INBOX", &query(true)).await), ["0"]);
    assert_eq!(subjects(&search(&it.store, "INBOX", &query(false)).await), ["1"]);
}

async fn a_renumbered_folder_makes_ids_stale(it: &Fixture) {
    it.deliver_numbered(0..1);
    let folder = it.store.create_folder("Work").await.unwrap();
    let old =
        it.store.relocate(&it.inbox().await, &folder).await.unwrap().remove(0).unwrap().unwrap();
    it.inbox().await;
    match &it.user {
        Some(user) => user.change_uid_validity("Work"),
        None => std::fs::remove_file(it.folder.path().join(".Work/postroom-uids")).unwrap(),
    }
    assert_eq!(it.store.read_one(&old, 10).await.err(), Some(Error::Stale));
    assert_eq!(it.store.relocate(&[old], "INBOX").await, Ok(vec![Err(Error::Stale)]));
    assert_eq!(list(&it.store, "Work").await.len(), 1);
}

async fn folders_are_managed_with_care(it: &Fixture) {
    let kept = |result: Result<String, Error>| matches!(result, Err(Error::FolderKept { .. }));
    it.store.create_folder("Büro & Co").await.unwrap();
    let name = it.store.create_folder("Büro & Co/请求").await.unwrap();
    assert_eq!(it.store.folder("büro & co/请求").await.as_ref(), Ok(&name));
    assert!(matches!(it.store.create_folder("büro & co").await, Err(Error::FolderExists(_))));

    it.deliver_numbered(0..1);
    it.store.relocate(&it.inbox().await, &name).await.unwrap();
    it.store.rename_folder("Büro & Co", "Work").await.unwrap();
    assert_eq!(subjects(&list(&it.store, "Work/请求").await), ["0"]);
    for precious in ["Work", "Work/请求", "sent", "INBOX"] {
        assert!(kept(it.store.delete_folder(precious).await), "{precious}");
    }

    it.store.create_folder("Empty").await.unwrap();
    it.store.delete_folder("empty").await.unwrap();
    assert_eq!(it.store.folder("Empty").await, Err(Error::NoFolder("Empty".into())));
}

fn dated(day: u32, subject: &str, links: &str) -> String {
    format!(
        "Subject: {subject}\r\nDate: {day} Mar 2026 12:00:00 +0000\r\nMessage-ID: <{day}@t>\r\n{links}\r\nhi\r\n"
    )
}

async fn a_search_of_everything_gives_each_message_once(it: &Fixture) {
    for (folder, day) in
        [("archive", 3), ("archive", 1), ("INBOX", 2), ("INBOX", 3), ("sent", 4), ("trash", 5)]
    {
        it.deliver(folder, dated(day, &day.to_string(), ""));
    }
    for size in [1, 3, 10] {
        assert_eq!(
            it.all_pages(&Scope::Everywhere, &Query::default(), size).await,
            ["4", "3", "2", "1"]
        );
    }
    let day = |day| chrono::NaiveDate::from_ymd_opt(2026, 3, day);
    let query = Query { since: day(2), before: day(4), ..Query::default() };
    assert_eq!(it.all_pages(&Scope::Everywhere, &query, 5).await, ["3", "2"]);
}

async fn a_thread_is_found_across_folders(it: &Fixture) {
    it.deliver("archive", dated(1, "Plans", ""));
    it.deliver("sent", dated(2, "Re: Plans", "References: <1@t>\r\n"));
    it.deliver("INBOX", dated(9, "Plans", ""));
    it.deliver("sent", dated(4, "Something else", "In-Reply-To: <3@t>\r\n"));
    it.deliver("INBOX", dated(3, "AW: Plans", "In-Reply-To: <2@t>\r\n"));
    let thread = it.store.thread(&it.inbox().await[0]).await.unwrap();
    assert_eq!(subjects(&thread.messages), ["Plans", "Re: Plans", "AW: Plans", "Something else"]);
}

async fn only_an_upload_draft_can_be_erased(it: &Fixture) {
    let own = Letter { to: Vec::new(), ..letter("a@example.test", "b@example.test", "own") };
    let upload = Letter { upload: Some("upl_1".into()), subject: "upload".into(), ..own.clone() };
    // As a mail program would leave it that keeps every header through an edit.
    let to = vec!["b@example.test".parse().unwrap()];
    let addressed = Letter { to, subject: "addressed".into(), ..upload.clone() };
    for draft in [own, addressed, upload] {
        it.store.file_draft(&draft.seal().unwrap()).await.unwrap().unwrap();
    }
    let mut drafts = list(&it.store, "drafts").await;
    it.store.erase_upload("upl_2", &drafts).await.unwrap();
    assert_eq!(subjects(&list(&it.store, "drafts").await), ["upload", "addressed", "own"]);

    // As one would that keeps the header, and gives it another Message-ID.
    drafts[2].headers.upload = Some("upl_1".into());
    it.store.erase_upload("upl_1", &drafts).await.unwrap();
    assert_eq!(subjects(&list(&it.store, "drafts").await), ["addressed", "own"]);
}
