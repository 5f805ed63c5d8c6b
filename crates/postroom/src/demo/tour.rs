//! `postroom demo`: a real MCP client drives the real server, and says what happens.

#![allow(clippy::print_stdout, reason = "the tour is its output")]

use std::process::Stdio;

use anstream::println;
use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result, ensure};
use postroom_files::{HumanSize, Sha256};
use postroom_mail::{Download, Maildir, Position, Query, Scope, Store};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};

use super::{Sample, invoice};

pub(crate) async fn tour() -> Result<()> {
    let sample = Sample::create().await?;
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("POSTROOM_"))
    {
        command.env_remove(name);
    }
    let mut server = command
        .arg("mcp")
        .env("POSTROOM_ADDRESS", Sample::OWNER)
        .env("POSTROOM_IMAP", format!("maildir:{}", sample.mailbox().display()))
        .env("POSTROOM_SMTP", format!("maildir:{}", sample.outbox().display()))
        .env("POSTROOM_HOME", sample.home())
        .env("POSTROOM_UNATTENDED", "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let pipes = server.stdout.take().zip(server.stdin.take()).context("the server has no pipes")?;
    let guide =
        Guide { client: ().serve(pipes).await?, outbox: Store::new(Maildir::new(sample.outbox())) };

    println!(
        "A real MCP client calls the real server, on a sample mailbox. No mail leaves this computer,\n\
         so you are not asked before each send, as you would be in your assistant.\n\
         What other people wrote stands between <untrusted> lines, for the model to take as data."
    );
    guide.send_the_invoice().await?;
    guide.accept_the_invitation().await?;

    guide.attach_a_picture().await?;

    guide.client.cancel().await?;
    server.wait().await?;
    heading(
        "Next: `postroom account add` connects your own mailbox, and `postroom install HOST` your assistant.",
    );
    Ok(())
}

struct Guide {
    client: RunningService<RoleClient, ()>,
    outbox: Store,
}

impl Guide {
    async fn send_the_invoice(&self) -> Result<()> {
        heading("\"Send Sam the invoice that Dana mailed me.\"");
        let id = handle(&self.call("search_emails", &json!({ "from": "dana" })).await?, "msg_")?;
        let file = handle(&self.call("read_email", &json!({ "ids": [id] })).await?, "fref_")?;
        let pdf = invoice::pdf()?;

        heading("The model reads what the file says, and never the file.");
        let said = self.call("read_attachment", &json!({ "refs": [file] })).await?;
        println!(
            "That is at most {} tokens. As base64 it would be about {}.",
            postroom_read::tokens::estimate(&said),
            base64_tokens(&pdf),
        );

        heading("The model names the file, and postroom moves it.");
        let send = json!({
            "to": ["sam@example.com"],
            "subject": "The printer's invoice",
            "body": "Here it is, Sam.",
            "attachments": [{ "fileRef": file }],
        });
        self.call("send_email", &send).await?;
        self.prove_arrival(&pdf).await?;
        let call = send.to_string().len();
        println!(
            "The call was {call} bytes. As base64, the {} file is about {} tokens, to type without a slip.",
            HumanSize(pdf.len() as u64),
            base64_tokens(&pdf),
        );
        Ok(())
    }

    async fn accept_the_invitation(&self) -> Result<()> {
        heading("\"Accept Noor's invitation.\"");
        let id = handle(&self.call("search_emails", &json!({ "from": "noor" })).await?, "msg_")?;
        self.call("read_email", &json!({ "ids": [id] })).await?;
        self.call("respond_to_invite", &json!({ "id": id, "response": "accept" })).await.map(drop)
    }

    async fn attach_a_picture(&self) -> Result<()> {
        heading(
            "A model retypes a picture as base64, and drops 32 characters. It is still valid base64.",
        );
        let mut typed = base64_simd::STANDARD.encode_to_string(CHART);
        typed.replace_range(typed.len() / 2..typed.len() / 2 + 32, "");
        let send = |file| json!({ "to": ["sam@example.com"], "subject": "The chart", "attachments": [file] });
        let damaged = send(json!({ "filename": "chart.png", "content": typed }));
        ensure!(self.attempt("send_email", &damaged).await?.1, "the damaged picture was sent");

        heading("So it asks for an upload link, and the picture goes straight from the disk.");
        let link = self.call("create_upload_link", &json!({})).await?;
        let page = link.split_whitespace().find_map(|word| word.split_once('#'));
        let (address, ticket) = page.context("the result holds no page")?;
        let tls = postroom_mail::net::client_config(None)?;
        let http = reqwest::Client::builder()
            .tls_backend_preconfigured((*tls).clone())
            .no_proxy()
            .build()?;
        let put =
            http.put(format!("{address}/chart.png")).header("X-Upload-Ticket", ticket).body(CHART);
        println!(
            "\n{CALL}> PUT {address}/chart.png{CALL:#}\n  {}",
            put.send().await?.error_for_status()?.text().await?
        );

        self.call("send_email", &send(json!({ "uploadId": handle(&link, "upl_")? }))).await?;
        self.prove_arrival(CHART).await
    }

    /// Compares `expected` with the file on the latest message in the outbox.
    async fn prove_arrival(&self, expected: &[u8]) -> Result<()> {
        let (inbox, all) = (Scope::Folder("INBOX".into()), Query::default());
        let mut latest =
            self.outbox.search(&inbox, &all, 1, Position::default()).await?.messages.pop();
        let (at, part) = latest
            .take()
            .and_then(|mut m| Some((m.at, m.layout.files.pop()?)))
            .context("no file arrived")?;
        let arrived = self.outbox.download_one(Download { at, part }, u64::MAX).await?.sha256();
        println!(
            "\nSHA-256 of the original: {}\nSHA-256 of Sam's copy:   {arrived}",
            Sha256::of(expected)
        );
        ensure!(arrived == Sha256::of(expected), "the file did not arrive whole");
        println!("{GOOD}It arrived whole.{GOOD:#}");
        Ok(())
    }

    async fn call(&self, tool: &'static str, arguments: &Value) -> Result<String> {
        let (text, refused) = self.attempt(tool, arguments).await?;
        ensure!(!refused, "{tool} was refused");
        Ok(text)
    }

    /// Shows a call and its result, and says whether that is a refusal.
    async fn attempt(&self, tool: &'static str, arguments: &Value) -> Result<(String, bool)> {
        println!(
            "\n{CALL}> {tool} {}{CALL:#}",
            postroom_read::one_line(&arguments.to_string(), 200)
        );
        let request = CallToolRequestParams::new(tool)
            .with_arguments(arguments.as_object().cloned().unwrap_or_default());
        let result = self.client.call_tool(request).await?;
        let text: String = result
            .content
            .iter()
            .filter_map(|block| Some(block.as_text()?.text.as_str()))
            .collect();
        text.lines().for_each(|line| println!("  {line}"));
        Ok((text, result.is_error == Some(true)))
    }
}

fn heading(text: &str) {
    println!("\n{HEADING}{text}{HEADING:#}");
}

/// The first handle in `text` that starts with `prefix`.
fn handle(text: &str, prefix: &str) -> Result<String> {
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let found = words.find(|word| word.starts_with(prefix) && word.len() > prefix.len());
    found.map(str::to_owned).with_context(|| format!("the result holds no {prefix} handle"))
}

/// Base64 of ordinary files costs the o200k_base tokenizer about 0.9 tokens a byte, and others more.
fn base64_tokens(file: &[u8]) -> String {
    format!("{},000", file.len() * 9 / 10_000)
}

const CHART: &[u8] = include_bytes!("chart.png");
const HEADING: Style = Style::new().bold();
const CALL: Style = AnsiColor::Cyan.on_default();
const GOOD: Style = AnsiColor::Green.on_default();
