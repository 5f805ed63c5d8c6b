use std::net::Ipv4Addr;

use base64::prelude::{BASE64_STANDARD, Engine};
use postroom_testkit::{Endpoint, Protocol, User};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

/// Just enough of IMAP and SMTP to talk to the rig. IMAP commands are tagged `a`.
pub(crate) struct Client(BufReader<TlsStream<TcpStream>>);

impl Client {
    pub(crate) async fn connect(to: Endpoint) -> Self {
        let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, to.port)).await.unwrap();
        if to.starttls {
            let mut plain = BufReader::new(&mut socket);
            plain.read_line(&mut String::new()).await.unwrap();
            let commands: &[_] = match to.protocol {
                Protocol::Imap => &["a STARTTLS"],
                Protocol::Smtp => &["EHLO test", "STARTTLS"],
            };
            for command in commands {
                exchange(&mut plain, command).await;
            }
        }
        let tls = to.stack.connector().connect(Ipv4Addr::LOCALHOST.into(), socket).await;
        let mut stream = BufReader::new(tls.unwrap());
        if !to.starttls {
            stream.read_line(&mut String::new()).await.unwrap();
        }
        Self(stream)
    }

    pub(crate) async fn log_in(to: Endpoint, user: &User) -> Self {
        let mut client = Self::connect(to).await;
        let plain = BASE64_STANDARD.encode(format!("\0{}\0{}", user.address, user.password));
        if to.protocol == Protocol::Imap {
            client.expect(&format!("a LOGIN {} {}", user.address, user.password), "a OK").await;
        } else {
            client.expect("EHLO test", "250").await;
            client.expect(&format!("AUTH PLAIN {plain}"), "235").await;
        }
        client
    }

    /// Logs in to SMTP and goes as far as the `354`.
    pub(crate) async fn begin_message(via: Endpoint, from: &User, to: &User) -> Self {
        let mut client = Self::log_in(via, from).await;
        client.expect(&format!("MAIL FROM:<{}>", from.address), "250").await;
        client.expect("RCPT TO:<nobody@example.test>", "550").await;
        client.expect(&format!("RCPT TO:<{}>", to.address), "250").await;
        client.expect("DATA", "354").await;
        client
    }

    /// The whole answer, or nothing if the connection closed.
    pub(crate) async fn say(&mut self, command: &str) -> String {
        exchange(&mut self.0, command).await
    }

    pub(crate) async fn expect(&mut self, command: &str, wanted: &str) -> String {
        let answer = self.say(command).await;
        assert!(answer.contains(wanted), "{command} gave {answer:?}");
        answer
    }
}

async fn exchange(
    stream: &mut BufReader<impl AsyncRead + AsyncWrite + Unpin>,
    command: &str,
) -> String {
    let mut answer = String::new();
    if stream.write_all(format!("{command}\r\n").as_bytes()).await.is_err() {
        return answer;
    }
    loop {
        let mut line = String::new();
        let closed = stream.read_line(&mut line).await.is_err();
        answer.push_str(&line);
        if closed || !(line.starts_with("* ") || line.get(3..4) == Some("-")) {
            return answer;
        }
    }
}
