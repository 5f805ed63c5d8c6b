//! Links on the loopback listener, and requests on them as they go over the wire.

use std::sync::Arc;
use std::time::Duration;

use postroom_files::*;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub(crate) struct Site {
    pub(crate) transfers: Transfers,
    pub(crate) store: Arc<MemoryStore>,
    pub(crate) folder: tempfile::TempDir,
}

impl Site {
    pub(crate) fn new() -> Self {
        let (store, folder) = (Arc::new(MemoryStore::default()), tempfile::tempdir().unwrap());
        let staging = Arc::new(FolderStaging::new(folder.path(), 1000).unwrap());
        let transfers = Transfers::new(store.clone(), staging).with_downloads(Arc::new(Digits));
        Self { transfers, store, folder }
    }

    pub(crate) async fn link(&self, max_bytes: u64) -> UploadLink {
        self.transfers
            .create_upload(Terms { max_bytes, ..Terms::new("ann", "mail") })
            .await
            .unwrap()
    }

    pub(crate) async fn change(&self, link: &UploadLink, field: &str, value: Value) {
        let mut grant = self.store.grant(&link.grant.id).await.unwrap().unwrap();
        grant.version += 1;
        let mut json = serde_json::to_value(grant).unwrap();
        json[field] = value;
        assert!(self.store.replace(&serde_json::from_value(json).unwrap()).await.unwrap());
    }

    pub(crate) async fn status(&self, link: &UploadLink) -> String {
        self.transfers.check("ann", &link.grant.id, Duration::ZERO).await.unwrap().to_string()
    }

    /// The names and contents of a complete upload's files.
    pub(crate) async fn contents(&self, link: &UploadLink) -> Vec<String> {
        let mut contents = Vec::new();
        for file in self.transfers.files("ann", "mail", &link.grant.id).await.unwrap() {
            let text = String::from_utf8(file.to_vec().await.unwrap()).unwrap();
            contents.push(format!("{}: {text}", file.name()));
        }
        contents
    }

    pub(crate) fn staged(&self) -> usize {
        let entries = self.folder.path().read_dir().unwrap().flatten();
        entries.filter(|entry| entry.file_name().to_string_lossy().ends_with(".staged")).count()
    }
}

struct Digits;

#[async_trait]
impl Downloads for Digits {
    async fn open(&self, link: &DownloadRecord) -> Result<VerifiedFile, HookError> {
        match link.location.as_str() {
            "gone" => Err(HookError::Gone("<b> has left".into())),
            "down" => Err(HookError::Failed("the shelf is down".into())),
            name => Ok(Spool::from_bytes(b"0123456789", name, None).await?),
        }
    }
}

/// Sends a request as written, and leaves the connection open.
pub(crate) async fn begin(method: &str, url: &str, headers: &str, body: &str) -> TcpStream {
    let (host, path) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut socket = TcpStream::connect(host).await.unwrap();
    let host = if headers.contains("Host:") { String::new() } else { format!("Host: {host}\r\n") };
    let request =
        format!("{method} /{path} HTTP/1.1\r\n{host}Connection: close\r\n{headers}\r\n{body}");
    socket.write_all(request.as_bytes()).await.unwrap();
    socket
}

/// The status, head and body of the answer.
pub(crate) async fn send(
    method: &str,
    url: &str,
    headers: &str,
    body: &str,
) -> (u16, String, String) {
    let mut answer = String::new();
    begin(method, url, headers, body).await.read_to_string(&mut answer).await.unwrap();
    let (head, body) = answer.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), head.to_owned(), body.to_owned())
}

pub(crate) async fn put(link: &UploadLink, ticket: &str, name: &str, body: &str) -> (u16, Value) {
    ask(link, "PUT", name, &format!("X-Upload-Ticket: {ticket}\r\n"), body).await
}

/// A request with the link's own ticket.
pub(crate) async fn own(link: &UploadLink, method: &str, name: &str, body: &str) -> (u16, Value) {
    ask(link, method, name, &ticket_header(link), body).await
}

/// Presses Done on a page that shows `terms`.
pub(crate) async fn confirm(link: &UploadLink, terms: &Value) -> (u16, Value) {
    let list = terms["list"].as_str().unwrap();
    ask(link, "POST", "done", &format!("{}X-Upload-List: {list}\r\n", ticket_header(link)), "")
        .await
}

pub(crate) async fn terms(link: &UploadLink) -> Value {
    own(link, "GET", "terms", "").await.1
}

/// Sends the first of a file's two bytes.
pub(crate) async fn begin_slowly(link: &UploadLink, name: &str) -> TcpStream {
    let headers = format!("{}Content-Length: 2\r\n", ticket_header(link));
    begin("PUT", &format!("{}{name}", link.put_url), &headers, "1").await
}

/// The same, once the server lists it.
pub(crate) async fn start_arriving(link: &UploadLink, name: &str) -> TcpStream {
    let socket = begin_slowly(link, name).await;
    until(async || terms(link).await["arriving"][0].is_object()).await;
    socket
}

/// Sends the second byte, and gives the answer's status.
pub(crate) async fn finish_slowly(mut socket: TcpStream) -> u16 {
    let mut answer = String::new();
    socket.write_all(b"2").await.unwrap();
    socket.read_to_string(&mut answer).await.unwrap();
    answer[9..12].parse().unwrap()
}

pub(crate) async fn until(is_so: impl AsyncFn() -> bool) {
    for _ in 0..6000 {
        if is_so().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("it did not happen within a minute");
}

fn ticket_header(link: &UploadLink) -> String {
    format!("X-Upload-Ticket: {}\r\n", link.ticket)
}

async fn ask(
    link: &UploadLink,
    method: &str,
    name: &str,
    headers: &str,
    body: &str,
) -> (u16, Value) {
    let headers = format!("{headers}Content-Length: {}\r\n", body.len());
    let (status, _, body) = send(method, &format!("{}{name}", link.put_url), &headers, body).await;
    (status, serde_json::from_str(&body).unwrap())
}
