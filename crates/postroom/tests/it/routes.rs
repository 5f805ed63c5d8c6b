//! Every route by which a file comes in or goes out.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use postroom_state::{Location, State};
use postroom_testkit::{Message, Stack, User, random_bytes, sha256};
use rmcp::model::{
    ClientCapabilities, ClientConfig, ElicitRequestParams, ElicitResult, ElicitationAction,
};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::host::{Host, assert_holds, handle, postroom, two_users};

/// An https server on loopback that answers every request alike, and counts them.
struct Site {
    host: String,
    requests: Arc<AtomicUsize>,
}

impl Site {
    async fn serving(body: &'static str) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = Self {
            host: format!("localhost:{}", listener.local_addr().unwrap().port()),
            requests: Arc::default(),
        };
        let requests = site.requests.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                // A fetch is dropped halfway when another source of its message fails.
                let Ok(mut client) = Stack::dovecot().acceptor().accept(client).await else {
                    continue;
                };
                let Ok(1..) = client.read(&mut [0; 4096]).await else { continue };
                requests.fetch_add(1, Ordering::SeqCst);
                let answer = format!(
                    "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                );
                client.write_all(answer.as_bytes()).await.ok();
                client.shutdown().await.ok();
            }
        });
        site
    }

    fn item(&self) -> Value {
        json!({ "url": format!("https://{}/web.txt", self.host) })
    }

    fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

/// Runs the command in `link` as it was printed, and gives what it printed.
pub(crate) async fn curl(link: &str, name: &str, bytes: &[u8]) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    let command =
        link.lines().find(|line| line.starts_with("curl ")).unwrap().replace("FILE", name);
    let output = tokio::process::Command::new("sh")
        .args(["-c", &command])
        .current_dir(&folder)
        .output()
        .await;
    String::from_utf8(output.unwrap().stdout).unwrap()
}

async fn download(result: &str, options: &[&str]) -> Vec<u8> {
    let url = result.lines().find(|line| line.starts_with("http://")).unwrap();
    tokio::process::Command::new("curl")
        .args(["-sf", url])
        .args(options)
        .output()
        .await
        .unwrap()
        .stdout
}

#[tokio::test]
async fn the_draft_that_holds_an_upload_is_no_way_to_its_file() {
    let (host, _alice, bob) = two_users().await;
    curl(&host.call("create_upload_link", json!({})).await, "a.txt", b"abc").await;
    let listing =
        host.call("search_emails", json!({ "folder": "drafts", "hasAttachment": true })).await;
    let id = handle(&listing, "msg_");
    let read = host.call("read_email", json!({ "ids": [id] })).await;
    let thread = host.call("read_thread", json!({ "id": id })).await;
    assert!(![listing, read, thread].concat().contains("fref_"));
    for (tool, arguments) in [
        ("forward_email", json!({ "id": id, "to": [bob.address] })),
        ("send_email", json!({ "to": [bob.address], "attachments": [id] })),
        ("create_download_link", json!({ "refs": [id] })),
        ("read_attachment", json!({ "refs": [id] })),
    ] {
        assert_holds(&host.refusal(tool, arguments).await, &["only holds an upload"]);
    }
}

#[tokio::test]
async fn one_bad_source_spends_nothing_and_all_six_then_arrive() {
    let (_, alice, bob) = two_users().await;
    let (site, folder) = (Site::serving("from the web").await, tempfile::tempdir().unwrap());
    let folder = folder.path().join("shared");
    std::fs::create_dir(&folder).unwrap();
    std::fs::write(folder.join("disk.txt"), "from disk").unwrap();
    let host = Host::with(
        &alice,
        &[("POSTROOM_FETCH_ALLOW", &site.host), ("POSTROOM_ALLOW_DIRS", folder.to_str().unwrap())],
    )
    .await;
    let link = host.call("create_upload_link", json!({})).await;
    let mut items = vec![
        json!({ "uploadId": handle(&link, "upl_") }),
        json!({ "fileRef": host.file_ref(&alice, "mail.txt", b"from mail").await, "sha256": sha256(b"from mail") }),
        site.item(),
        json!({ "path": folder.join("disk.txt") }),
        json!({ "text": "from text", "filename": "text.txt" }),
        json!({ "content": "ZnJvbSBiYXNlNjQ=", "filename": "base64.txt" }),
    ];
    let message = |items: &[Value]| json!({ "to": [bob.address], "attachments": items });
    assert_holds(
        &host.refusal("send_email", message(&items)).await,
        &["attachments[0]", "nothing has arrived"],
    );

    curl(&link, "upload.txt", b"from upload").await;
    let waiting = handle(&host.call("search_emails", json!({ "folder": "drafts" })).await, "msg_");
    assert_holds(
        &host.refusal("send_draft", json!({ "id": waiting, "to": [bob.address] })).await,
        &["holds an upload"],
    );
    let good = std::mem::replace(&mut items[3], json!({ "path": "/mnt/sandbox/out.pdf" }));
    assert_holds(
        &host.refusal("send_email", message(&items)).await,
        &["attachments[3]", "create_upload_link"],
    );
    items[3] = good;
    assert_holds(
        &host.call("send_email", message(&items)).await,
        &["6 files", "attachments[5] is unverified"],
    );

    let received = bob.wait_for("INBOX", 1).await[0].parse();
    let texts: Vec<_> =
        received.files.iter().map(|file| String::from_utf8_lossy(&file.data)).collect();
    assert_eq!(
        texts,
        ["upload", "mail", "the web", "disk", "text", "base64"]
            .map(|place| format!("from {place}"))
    );
    assert!(alice.uids("drafts").is_empty());
    assert_holds(&host.refusal("send_email", message(&items)).await, &["Already sent"]);
    let again = json!({ "to": [alice.address], "attachments": [items[0]] });
    assert_holds(&host.refusal("send_email", again).await, &["has been used", "Sent copy, msg_"]);
}

#[tokio::test]
async fn a_full_mailbox_is_named_and_a_live_link_is_never_mailed() {
    let (host, alice, bob) = two_users().await;
    alice.set_quota(20_000);
    let link = host.call("create_upload_link", json!({})).await;
    assert_holds(
        &host.refusal("send_email", json!({ "to": [bob.address], "body": link })).await,
        &["live upload"],
    );

    assert_holds(&curl(&link, "large.bin", &random_bytes(1, 50_000)).await, &["mailbox is full"]);
    curl(&link, "small.eml", b"Subject: x\n\nbare line feeds\n").await;
    let status = host.call("check_upload", json!({ "uploadId": handle(&link, "upl_") })).await;
    assert_holds(&status, &["is complete", "small.eml"]);
}

#[tokio::test]
async fn a_link_names_the_routes_that_need_no_curl() {
    let (host, alice, _) = two_users().await;
    assert_holds(
        &host.call("create_upload_link", json!({})).await,
        &["cannot connect or is denied, give the person", "put its folder in allow_dirs"],
    );
    let folder = tempfile::TempDir::with_prefix("shared").unwrap();
    let host =
        Host::with(&alice, &[("POSTROOM_ALLOW_DIRS", folder.path().to_str().unwrap())]).await;
    let link = host.call("create_upload_link", json!({})).await;
    assert_holds(&link, &["path attaches a file from the folders in allow_dirs"]);
}

#[tokio::test]
async fn an_expired_upload_is_swept_and_the_persons_own_draft_is_not() {
    let (host, alice, _) = two_users().await;
    let own = alice.deliver("drafts", Message::new("postroom upload: a.txt").text("mine").build());
    let link = host.call("create_upload_link", json!({})).await;
    curl(&link, "a.txt", b"abc").await;
    assert_eq!(alice.uids("drafts").len(), 2);

    let grants = State::new(Location::File(alice.home.join("state.db"))).grant_store();
    let mut grant = grants.grant(&handle(&link, "upl_").parse().unwrap()).await.unwrap().unwrap();
    (grant.version, grant.expires) = (grant.version + 1, chrono::Utc::now());
    assert!(grants.replace(&grant).await.unwrap());
    Host::of(&alice).await.call("list_folders", json!({})).await;
    assert_eq!((alice.uids("drafts"), alice.uids("trash")), (vec![own], vec![]));
}

#[tokio::test]
async fn a_file_is_downloaded_or_saved_and_an_upload_id_is_neither() {
    let (alice, folder, bytes) = (
        Stack::dovecot().user(),
        tempfile::TempDir::with_prefix("shared").unwrap(),
        random_bytes(1, 300_000),
    );
    let host =
        Host::with(&alice, &[("POSTROOM_ALLOW_DIRS", folder.path().to_str().unwrap())]).await;
    let file = host.file_ref(&alice, "a.bin", &bytes).await;

    let result = host.call("create_download_link", json!({ "refs": [file] })).await;
    assert!(
        download(&result, &[]).await == bytes
            && download(&result, &["-r", "10-19"]).await == bytes[10..20]
    );
    host.call("save_attachment", json!({ "refs": [file, file] })).await;
    let saved: Vec<_> = std::fs::read_dir(&folder)
        .unwrap()
        .map(|one| std::fs::read(one.unwrap().path()).unwrap())
        .collect();
    assert!(saved == [bytes.clone(), bytes]);

    let upload = handle(&host.call("create_upload_link", json!({})).await, "upl_");
    host.refusal("create_download_link", json!({ "refs": [upload] })).await;
    host.refusal("save_attachment", json!({ "refs": [file], "directory": std::env::temp_dir() }))
        .await;
}

#[tokio::test]
async fn call_stays_up_for_its_upload_and_mcp_ends_with_its_input() {
    let (host, alice, _) = two_users().await;
    let mut call = postroom(&alice.env())
        .args(["call", "create_upload_link"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut link = vec![0; 4096];
    let length = call.stdout.as_mut().unwrap().read(&mut link).await.unwrap();
    assert_holds(
        &curl(&String::from_utf8_lossy(&link[..length]), "a.txt", b"abc").await,
        &[&sha256(b"abc")],
    );
    assert!(call.wait().await.unwrap().success());

    let upload = handle(&host.call("create_upload_link", json!({})).await, "upl_");
    let Host { client, mut server } = host;
    client.cancel().await.unwrap();
    assert!(server.wait().await.unwrap().success());
    assert_holds(
        &Host::of(&alice).await.call("check_upload", json!({ "uploadId": upload })).await,
        &["has gone"],
    );
}

/// A host whose person gives this answer to every question.
struct Person(ElicitationAction);

impl rmcp::ClientHandler for Person {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.capabilities = ClientCapabilities::builder().enable_elicitation().build();
        info
    }

    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: rmcp::service::RequestContext<rmcp::RoleClient>,
    ) -> Result<ElicitResult, rmcp::ErrorData> {
        Ok(ElicitResult::new(self.0.clone()).with_content(json!({ "send": true })))
    }
}

async fn saves_draft(user: &User, site: &Site, answer: ElicitationAction) -> bool {
    let mut command = postroom(&user.env());
    command.env("POSTROOM_FETCH_ALLOW", &site.host).arg("mcp");
    let host = Host::start_as(Person(answer), &mut command).await;
    !host.attempt("save_draft", json!({ "attachments": [site.item()] })).await.1
}

#[tokio::test]
async fn nothing_is_fetched_without_the_persons_leave() {
    let (_, alice, bob) = two_users().await;
    let site = Site::serving("from the web").await;
    let (allowed, files) = (("POSTROOM_FETCH_ALLOW", site.host.as_str()), json!([site.item()]));
    for (settings, tool, cause) in [
        (vec![], "send_email", "public"),
        (vec![allowed], "save_draft", "confirmed"),
        (
            vec![allowed, ("POSTROOM_ACCESS", "draft"), ("POSTROOM_UNATTENDED", "1")],
            "save_draft",
            "url cannot be used",
        ),
        (vec![allowed, ("POSTROOM_SEND_TO", "@example.test")], "send_email", "Nothing was fetched"),
    ] {
        let host = Host::with(&alice, &settings).await;
        assert_holds(
            &host.refusal(tool, json!({ "to": [bob.address], "attachments": files })).await,
            &[cause],
        );
    }
    assert!(!saves_draft(&alice, &site, ElicitationAction::Decline).await);
    assert_eq!(site.requests(), 0);
    assert!(saves_draft(&alice, &site, ElicitationAction::Accept).await);
    assert_eq!(site.requests(), 1);
}

#[tokio::test]
async fn unsubscribing_trusts_only_what_a_sender_may_decide() {
    let (_, alice, list) = two_users().await;
    let site = Site::serving("").await;
    let host = Host::with(&alice, &[("POSTROOM_FETCH_ALLOW", &site.host)]).await;
    let unsubscribe = async |from: &str, offer: String, post: &str| {
        let message = Message::new("News")
            .from(from)
            .header("List-Unsubscribe", &offer)
            .header("List-Unsubscribe-Post", post);
        let (id, _) = host.receive(&alice, message.text("hi")).await;
        !host.attempt("unsubscribe", json!({ "id": id })).await.1
    };
    let (web, mail) = (
        format!("<https://{}/u>", site.host),
        format!("<mailto:{}?subject=I%20resign&cc={}>", list.address, alice.address),
    );

    assert!(!unsubscribe("news@elsewhere.test", format!("{web}, {mail}"), "").await);
    assert_eq!((site.requests(), list.uids("INBOX").len()), (0, 0));
    assert!(unsubscribe("news@elsewhere.test", web, "List-Unsubscribe=One-Click").await);
    assert!(unsubscribe("news@example.test", mail, "").await);
    let request = list.wait_for("INBOX", 1).await[0].parse();
    assert_eq!(
        (site.requests(), request.header("Subject"), request.header("Cc")),
        (1, Some("unsubscribe"), None)
    );
}
