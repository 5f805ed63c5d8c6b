use std::sync::Arc;
use std::time::Duration;

use chrono::DateTime;
use futures_util::future::join_all;
use postroom_files::*;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

struct Site {
    transfers: Transfers,
    store: Arc<MemoryStore>,
    folder: tempfile::TempDir,
}

impl Site {
    fn new() -> Self {
        let (store, folder) = (Arc::new(MemoryStore::default()), tempfile::tempdir().unwrap());
        let staging = Arc::new(FolderStaging::new(folder.path(), 1000).unwrap());
        let transfers = Transfers::new(store.clone(), staging)
            .with_downloads(Arc::new(Digits))
            .with_stall_limit(Duration::from_millis(500));
        Self { transfers, store, folder }
    }

    async fn link(&self, max_bytes: u64) -> UploadLink {
        self.transfers
            .create_upload(Terms { max_bytes, ..Terms::new("ann", "mail") })
            .await
            .unwrap()
    }

    async fn change(&self, link: &UploadLink, field: &str, value: Value) {
        let mut grant = self.store.grant(&link.grant.id).await.unwrap().unwrap();
        grant.version += 1;
        let mut json = serde_json::to_value(grant).unwrap();
        json[field] = value;
        assert!(self.store.replace(&serde_json::from_value(json).unwrap()).await.unwrap());
    }

    async fn status(&self, link: &UploadLink) -> String {
        self.transfers.check("ann", &link.grant.id, Duration::ZERO).await.unwrap().to_string()
    }

    fn staged(&self) -> usize {
        let entries = self.folder.path().read_dir().unwrap().flatten();
        entries.filter(|entry| entry.file_name() != "lock").count()
    }
}

struct Digits;

#[async_trait]
impl Downloads for Digits {
    async fn open(&self, link: &DownloadRecord) -> Result<VerifiedFile, HookError> {
        Ok(Spool::from_bytes(b"0123456789", &link.location, None).await?)
    }
}

/// Sends a request as written, and leaves the connection open.
async fn begin(method: &str, url: &str, headers: &str, body: &str) -> TcpStream {
    let (host, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut socket = TcpStream::connect(host).await.unwrap();
    let host = if headers.contains("Host:") { String::new() } else { format!("Host: {host}\r\n") };
    let request =
        format!("{method} /{path} HTTP/1.1\r\n{host}Connection: close\r\n{headers}\r\n{body}");
    socket.write_all(request.as_bytes()).await.unwrap();
    socket
}

/// The status, head and body of the answer.
async fn send(method: &str, url: &str, headers: &str, body: &str) -> (u16, String, String) {
    let mut answer = String::new();
    begin(method, url, headers, body).await.read_to_string(&mut answer).await.unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), head.to_owned(), body.to_owned())
}

async fn put(link: &UploadLink, ticket: &str, name: &str, body: &str) -> (u16, Value) {
    let headers = format!("X-Upload-Ticket: {ticket}\r\nContent-Length: {}\r\n", body.len());
    let (status, _, body) = send("PUT", &format!("{}{name}", link.put_url), &headers, body).await;
    (status, serde_json::from_str(&body).unwrap())
}

#[cfg(unix)]
#[tokio::test]
async fn the_printed_command_uploads_a_file_that_is_used_once() {
    let (site, source) = (Site::new(), tempfile::tempdir().unwrap());
    let link = site.link(100).await;
    assert_eq!(send("GET", link.put_url.trim_end_matches('/'), "", "").await.0, 200);
    std::fs::write(source.path().join("Müller [1].csv"), "a,b").unwrap();
    let text = link.to_string();
    let command = text.lines().find(|line| line.starts_with("curl")).unwrap();
    let command = command.replace("FILE", "'Müller [1].csv'");
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", &command]).current_dir(&source).env("no_proxy", "127.0.0.1");
    assert!(shell.output().await.unwrap().status.success());

    let (transfers, id) = (&site.transfers, &link.grant.id);
    let files = transfers.files("ann", "mail", id).await.unwrap();
    assert_eq!((files[0].name(), files[0].sha256()), ("Müller [1].csv", Sha256::of("a,b")));
    assert!(send("GET", &link.status_url, "", "").await.2.contains("\"complete\""));
    assert!(matches!(transfers.files("bob", "mail", id).await, Err(TransferError::Unknown)));
    assert!(matches!(transfers.files("ann", "crm", id).await, Err(TransferError::OtherScope)));

    transfers.mark_used("ann", id, "See Sent.").await.unwrap();
    assert!(
        transfers.files("ann", "mail", id).await.unwrap_err().to_string().ends_with("See Sent.")
    );
    assert_eq!(site.staged(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_of_fifty_uploads_wins() {
    let site = Site::new();
    let link = site.link(100).await;
    let answers = join_all((0..50).map(|_| put(&link, &link.ticket, "a", "x"))).await;
    let count = |status| answers.iter().filter(|answer| answer.0 == status).count();
    assert_eq!((count(200), count(404), site.staged()), (1, 49, 1));
}

#[tokio::test]
async fn chained_files_share_a_cap_and_are_usable_only_when_done() {
    let site = Site::new();
    let link = site.link(5).await;
    let (_, first) = put(&link, &link.ticket, "a/b%0D%0A%FF?more=1", "123").await;
    assert_eq!(first["filename"], "b \u{fffd}");
    let ticket = first["nextTicket"].as_str().unwrap();
    assert_eq!(put(&link, &link.ticket, "c", "1").await.0, 404);
    assert_eq!(put(&link, ticket, "c", "456").await.0, 413);
    let (_, second) = put(&link, ticket, "..?more=1", "45").await;
    let files = async || site.transfers.files("ann", "mail", &link.grant.id).await;
    assert!(files().await.unwrap_err().to_string().contains("still arriving, with 2 files"));

    let ticket = format!("X-Upload-Ticket: {}\r\n", second["nextTicket"].as_str().unwrap());
    assert_eq!(send("POST", &format!("{}done", link.put_url), &ticket, "").await.0, 200);
    assert_eq!(files().await.unwrap()[1].name(), "file");
}

#[tokio::test]
async fn a_refused_stalled_or_broken_transfer_frees_the_ticket() {
    let site = Site::new();
    let link = site.link(2000).await;
    let (url, ticket) =
        (format!("{}a", link.put_url), format!("X-Upload-Ticket: {}\r\n", link.ticket));
    let too_long = format!("7d1\r\n{}\r\n0\r\n\r\n", "x".repeat(2001));
    for (header, body, status) in [
        ("Content-Length: 2001\r\nExpect: 100-continue", "", 413),
        ("Transfer-Encoding: chunked", &*too_long, 413),
        ("Content-Length: 1\r\nContent-Type: multipart/form-data", "x", 415),
        ("Content-Length: 0", "", 400),
        ("Content-Length: 1001", &*"x".repeat(1001), 507),
        ("Content-Length: 0\r\nOrigin: https://example.com", "", 403),
        ("Content-Length: 0\r\nHost: example.com", "", 403),
        ("Content-Length: 9", "x", 408),
    ] {
        assert_eq!(
            send("PUT", &url, &format!("{ticket}{header}\r\n"), body).await.0,
            status,
            "{header}"
        );
    }
    let mut broken = begin("PUT", &url, &format!("{ticket}Content-Length: 9\r\n"), "x").await;
    broken.shutdown().await.unwrap();
    let wait = site.transfers.check("ann", &link.grant.id, Duration::from_millis(300));
    assert!(wait.await.unwrap().to_string().contains("broke off"));
    assert_eq!(site.staged(), 0);
    assert_eq!(put(&link, &link.ticket, "a", "x").await.0, 200);
}

#[tokio::test]
async fn a_renamed_file_is_not_an_allowed_type() {
    let site = Site::new();
    let terms = Terms { accept: vec!["application/pdf".into()], ..Terms::new("", "") };
    let link = site.transfers.create_upload(terms).await.unwrap();
    assert_eq!(put(&link, &link.ticket, "a.pdf", "plain words").await.0, 415);
    assert_eq!(put(&link, &link.ticket, "scan", "%PDF-1.7\n").await.0, 200);
}

#[tokio::test]
async fn time_ends_claims_tickets_and_uploads() {
    let site = Site::new();
    let (link, past) = (site.link(9).await, serde_json::json!(DateTime::UNIX_EPOCH));
    site.change(&link, "claimed_until", past.clone()).await;
    let (_, answer) = put(&link, &link.ticket, "a?more=1", "x").await;
    let ticket = answer["nextTicket"].as_str().unwrap();
    assert!(site.transfers.holds_live_credential(&format!("see_{ticket}_")).await.unwrap());

    site.change(&link, "ticket_expires", past.clone()).await;
    assert_eq!(put(&link, ticket, "b", "x").await, put(&link, "wrong", "b", "x").await);
    assert!(!site.transfers.holds_live_credential(ticket).await.unwrap());
    assert!(site.status(&link).await.contains("expired"));

    site.change(&link, "expires", past).await;
    site.transfers.sweep("ann", "gateway").await.unwrap();
    assert_eq!(site.staged(), 1);
    site.transfers.sweep("ann", "mail").await.unwrap();
    assert_eq!(site.staged(), 0);
}

#[tokio::test]
async fn a_listener_that_has_gone_is_named() {
    let site = Site::new();
    let staging = Arc::new(FolderStaging::new(site.folder.path(), 1).unwrap());
    let other = Transfers::new(site.store.clone(), staging);
    let link = other.create_upload(Terms::new("ann", "mail")).await.unwrap();
    assert!(site.status(&link).await.contains("nothing has arrived"));
    drop(other);
    let status = site.transfers.check("ann", &link.grant.id, Duration::from_secs(5)).await;
    assert!(status.unwrap().listener_gone);
}

#[tokio::test]
async fn downloads_are_attachments_with_ranges() {
    let site = Site::new();
    let url = site.transfers.create_download("ann", "é.html", "é.html").await.unwrap().url;
    let (_, head, _) = send("GET", &url, "", "").await;
    assert!(head.contains("attachment; filename=\"_.html\"; filename*=UTF-8''%C3%A9.html"));
    assert!(head.contains("nosniff") && head.contains("sandbox"));
    for (range, expected) in [
        ("2-4", (206, "234")),
        ("-2", (206, "89")),
        ("8-99", (206, "89")),
        ("10-", (416, "")),
        ("x", (200, "0123456789")),
    ] {
        let (status, _, body) = send("GET", &url, &format!("Range: bytes={range}\r\n"), "").await;
        assert_eq!((status, &*body), expected, "{range}");
    }

    let link = site.link(9).await;
    put(&link, &link.ticket, "a", "x").await;
    for wrong in [link.put_url.replace("/u/", "/d/"), link.status_url.replace("/s/", "/d/") + "/"] {
        assert_eq!(send("GET", &format!("{wrong}a"), "", "").await.0, 404);
    }
}
