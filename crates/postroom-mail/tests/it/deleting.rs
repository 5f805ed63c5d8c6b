//! Deleting a folder while mail arrives in it, or with a break between its steps.

use std::fs;

use postroom_mail::{Error, Maildir, Store};
use postroom_testkit::{Message, Proxy, Setup, Stack, User};

use crate::{imap, list, subjects};

/// A mailbox with an empty folder, behind a proxy.
struct Fixture {
    user: User,
    proxy: Proxy,
    store: Store,
    name: String,
}

impl Fixture {
    async fn new(setup: Setup) -> Self {
        let stack = Stack::of(setup);
        let (user, proxy) = (stack.user(), Proxy::new(stack.imaps()));
        let store = imap(stack, &user, &proxy.endpoint().url());
        let name = store.create_folder("Old").await.unwrap();
        Self { user, proxy, store, name }
    }

    /// Deletes the folder, and does `meanwhile` just before the server sees `command`.
    async fn delete(&self, command: &str, meanwhile: impl FnOnce()) -> Result<String, Error> {
        let mut hold = self.proxy.hold_before(command);
        let interference = async move {
            hold.reached().await;
            meanwhile();
            drop(hold);
        };
        tokio::join!(self.store.delete_folder("old"), interference).0
    }

    fn deliver(&self, folder: &str) {
        self.user.deliver(folder, Message::new("late").build());
    }

    /// The folders that have come of it.
    fn folders(&self) -> Vec<String> {
        let mut folders = self.user.folders();
        folders.retain(|folder| folder.starts_with("Old"));
        folders.sort();
        folders
    }
}

const SERVERS: [Setup; 3] = [Setup::Dovecot, Setup::BareDovecot, Setup::CyrusPostfix];

#[tokio::test]
async fn mail_that_arrives_after_the_first_look_keeps_its_folder() {
    for setup in SERVERS {
        let it = Fixture::new(setup).await;
        let outcome = it.delete(" RENAME ", || it.deliver("Old")).await;
        assert!(matches!(&outcome, Err(Error::FolderKept { name, .. }) if *name == it.name));
        assert_eq!(it.folders(), ["Old"]);
        assert_eq!(subjects(&list(&it.store, "Old").await), ["late"]);
    }
}

#[tokio::test]
async fn mail_that_arrives_after_the_last_look_is_not_deleted() {
    for setup in SERVERS {
        let it = Fixture::new(setup).await;
        // As a filter does that makes the folder which it names.
        let filter = || {
            if it.folders() != ["Old"] {
                it.user.create_folder("Old");
            }
            it.deliver("Old");
        };
        it.delete(" DELETE ", filter).await.unwrap();
        assert_eq!((it.folders(), it.user.uids("Old").len()), (vec!["Old".into()], 1));
    }
}

#[tokio::test]
async fn a_folder_that_is_made_below_it_meanwhile_stays_where_it_was_made() {
    let it = Fixture::new(Setup::Dovecot).await;
    let outcome = it.delete(" RENAME ", || it.user.create_folder("Old/New")).await;
    assert!(matches!(outcome, Err(Error::FolderKept { .. })), "{outcome:?}");
    assert_eq!(it.folders(), ["Old", "Old/New"]);
}

#[tokio::test]
async fn a_name_that_cannot_be_given_back_is_told() {
    let it = Fixture::new(Setup::Dovecot).await;
    let mut renamed = it.proxy.hold_before(" UNSUBSCRIBE ");
    let take_the_name = async {
        renamed.reached().await;
        it.user.create_folder("Old");
        drop(renamed);
    };
    let outcome = tokio::join!(it.delete(" RENAME ", || it.deliver("Old")), take_the_name).0;
    let Err(Error::FolderSetAside { set_aside, .. }) = outcome else { panic!("{outcome:?}") };
    assert_eq!(it.user.uids(&set_aside).len(), 1);
}

#[tokio::test]
async fn a_repeat_finishes_a_deletion_that_got_halfway() {
    for holds_mail in [false, true] {
        let it = Fixture::new(Setup::Dovecot).await;
        let mut hold = it.proxy.hold_before(" UNSUBSCRIBE ");
        tokio::select! {
            outcome = it.store.delete_folder("Old") => panic!("{outcome:?}"),
            () = hold.reached() => {}
        }
        let [aside] = &it.folders()[..] else { panic!("{:?}", it.folders()) };
        if holds_mail {
            it.deliver(aside);
        }
        assert_eq!(it.store.delete_folder("Old").await.is_err(), holds_mail);
        assert_eq!(it.folders(), Vec::from_iter(holds_mail.then_some("Old")));
    }
}

#[tokio::test]
async fn a_cut_at_any_step_leaves_what_the_result_says() {
    let cuts: [fn(&Proxy, &str); 2] = [Proxy::cut_before, Proxy::cut_after];
    for (command, cut) in
        [" RENAME ", " DELETE "].into_iter().flat_map(|it| cuts.map(|cut| (it, cut)))
    {
        let it = Fixture::new(Setup::Dovecot).await;
        cut(&it.proxy, command);
        let outcome = it.store.delete_folder("Old").await;
        assert_eq!(it.folders(), Vec::from_iter(outcome.is_err().then_some("Old")), "{outcome:?}");
        assert_eq!(it.proxy.traffic().faults, 1);
    }
}

#[tokio::test]
async fn a_maildir_folder_goes_with_its_bookkeeping_and_nothing_else() {
    for (file, is_kept) in [
        ("dovecot.index.log", false),
        ("courierimapkeywords/:list", false),
        ("tmp/arriving", true),
        ("cur/marked:2,T", true),
        ("new/.hidden", true),
        ("Nested/cur/mail", true),
    ] {
        let root = tempfile::tempdir().unwrap();
        let store = Store::new(Maildir::create(root.path().into()).unwrap());
        store.create_folder("Old").await.unwrap();
        let (folder, path) = (root.path().join(".Old"), root.path().join(".Old").join(file));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, "Subject: hi\n\n").unwrap();

        let outcome = store.delete_folder("Old").await;
        assert_eq!(matches!(outcome, Err(Error::FolderKept { .. })), is_kept, "{file}");
        let left = [path.exists(), folder.join("new").exists(), folder.join("tmp").exists()];
        assert_eq!(
            (left, store.overview().await.unwrap().len()),
            ([is_kept; 3], 1 + usize::from(is_kept))
        );
    }
}
