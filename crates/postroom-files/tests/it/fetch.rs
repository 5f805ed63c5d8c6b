use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use postroom_files::*;
use postroom_testkit::Stack;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use url::Url;

/// An https server on loopback that counts its connections.
struct Web {
    port: u16,
    connections: Arc<AtomicUsize>,
}

impl Web {
    async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let web = Self { port: listener.local_addr().unwrap().port(), connections: Arc::default() };
        let (port, connections) = (web.port, web.connections.clone());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                connections.fetch_add(1, Ordering::SeqCst);
                let mut tls = Stack::dovecot().acceptor().accept(socket).await.unwrap();
                let mut request = [0; 2048];
                let length = tls.read(&mut request).await.unwrap();
                let path = str::from_utf8(&request[..length]).unwrap().split(' ').nth(1).unwrap();
                if path == "/hang" {
                    return std::future::pending().await;
                }
                let (head, body) = answer(path, port);
                let head = format!("HTTP/1.1 {head}\r\nConnection: close\r\n\r\n");
                tls.write_all(&[head.as_bytes(), &body].concat()).await.ok();
                tls.shutdown().await.ok();
            }
        });
        web
    }

    fn url(&self, host: &str, path: &str) -> Url {
        format!("https://{host}:{}{path}", self.port).parse().unwrap()
    }

    fn fetcher(&self) -> Fetcher {
        fetcher(&format!("LOCALHOST:{}", self.port))
    }

    async fn file(&self, path: &str) -> Result<VerifiedFile, FetchError> {
        self.fetcher().file(&self.url("localhost", path), None, 5000, &AnyHost).await
    }
}

fn fetcher(exempt: &str) -> Fetcher {
    Fetcher::new(Stack::dovecot().connector().config(), exempt).unwrap()
}

fn answer(path: &str, port: u16) -> (String, Vec<u8>) {
    let redirect = |to: String| (format!("302 Found\r\nLocation: {to}"), Vec::new());
    let ok = |headers: &str, body: &[u8]| (format!("200 OK{headers}"), body.to_vec());
    match path.split('/').collect::<Vec<_>>()[1..] {
        ["hops", "0"] | ["get.php"] => ok("", b"%PDF-1.7"),
        ["hops", left] => redirect(format!("/hops/{}", left.parse::<u8>().unwrap() - 1)),
        ["inward"] => redirect(format!("https://127.0.0.1:{port}/get.php")),
        ["plain"] => redirect(format!("http://localhost:{port}/get.php")),
        ["named"] => ok(
            "\r\nContent-Disposition: attachment; filename=\"x\"; filename*=UTF-8''..%2F%C3%A9.csv",
            b"a",
        ),
        ["page", _] => ok("\r\nContent-Type: text/html", b"<!doctype html>Sign in"),
        ["unlabelled.pdf"] => ok("", b"<html>Sign in"),
        ["short"] => ok("\r\nContent-Length: 9", b"abc"),
        ["gzip", size] => {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(&vec![b'a'; size.parse().unwrap()]).unwrap();
            ok("\r\nContent-Encoding: gzip", &gzip.finish().unwrap())
        }
        ["empty-members"] => {
            let member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            ok("\r\nContent-Encoding: gzip", &member.finish().unwrap().repeat(1000))
        }
        ["long-head"] => ok(&format!("\r\nX: {}", "a".repeat(1 << 20)), b"a"),
        _ => ("404 Not Found".to_owned(), Vec::new()),
    }
}

#[test]
fn the_address_rule_knows_every_family() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.1.1 172.31.0.1 192.168.0.1 192.0.0.8 \
        198.19.0.1 224.0.0.1 255.255.255.255 :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 64:ff9b::a00:1 \
        64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1 fc00::1 fe80::1 ff02::1 2600::5efe:a00:1";
    let public = "1.2.3.4 100.128.0.1 172.32.0.1 ::ffff:1.2.3.4 64:ff9b::102:304 2600::1";
    for (addresses, expected) in [(private, false), (public, true)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public_address(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[tokio::test]
async fn no_spelling_of_a_local_address_is_connected_to() {
    let web = Web::start().await;
    for host in
        ["localhost", "127.0.0.1", "127.1", "0x7f000001", "2130706433", "[::ffff:127.0.0.1]"]
    {
        let refused = fetcher("localhost:1").get(&web.url(host, "/get.php"), 99, &AnyHost).await;
        assert!(matches!(refused, Err(FetchError::NotPublic)), "{host}: {refused:?}");
    }
    assert_eq!(web.connections.load(Ordering::SeqCst), 0);
}

#[tokio::test]
async fn files_are_named_and_decoded() {
    let web = Web::start().await;
    for (path, name, size) in [
        ("/hops/5", "0.pdf", 8),
        ("/get.php", "get.php.pdf", 8),
        ("/named", "é.csv", 1),
        ("/page/a%20b.html", "a b.html", 22),
        ("/gzip/5000", "5000", 5000),
    ] {
        let file = web.file(path).await.unwrap();
        assert_eq!((file.name(), file.size()), (name, size));
    }
}

#[tokio::test]
async fn every_hop_and_body_is_judged() {
    let web = Web::start().await;
    for (path, cause) in [
        ("/hops/6", "more than 5"),
        ("/inward", "only public"),
        ("/plain", "only https"),
        ("/page/invoice.pdf", "web page"),
        ("/unlabelled.pdf", "web page"),
        ("/short", "fetch failed"),
        ("/gzip/5001", "larger than"),
        ("/empty-members", "larger than"),
        ("/long-head", "fetch failed"),
        ("/missing", "404"),
    ] {
        let error = web.file(path).await.unwrap_err().to_string();
        assert!(error.contains(cause), "{path}: {error}");
    }
    let post = async |path| {
        web.fetcher().post_form(&web.url("localhost", path), &[("a", "b")], &AnyHost).await
    };
    assert!(post("/named").await.is_ok());
    assert!(matches!(post("/hops/1").await, Err(FetchError::Status(302))));

    let impatient = web.fetcher().with_time_limit(Duration::from_millis(100));
    let hung = impatient.get(&web.url("localhost", "/hang"), 9, &AnyHost).await;
    assert!(matches!(hung, Err(FetchError::TimedOut(_))));
}

#[tokio::test]
async fn the_callers_rule_sees_a_redirects_host() {
    struct OnlyByName;
    #[async_trait]
    impl HostCheck for OnlyByName {
        async fn permit(&self, host: &str) -> Result<(), String> {
            (host == "localhost").then_some(()).ok_or(format!("not {host}"))
        }
    }
    let web = Web::start().await;
    let refused = web.fetcher().get(&web.url("localhost", "/inward"), 9, &OnlyByName).await;
    assert_eq!(refused.unwrap_err().to_string(), "not 127.0.0.1");
}
