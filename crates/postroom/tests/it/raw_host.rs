//! A host that writes JSON-RPC by hand, for what an SDK would not send or would not show.

use std::process::Stdio;
use std::time::Duration;

use postroom_testkit::User;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout};

use crate::host::postroom;

/// The two ways in which a form reaches a host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Revision {
    /// As a request of the server's.
    Old,
    /// As `input_required`.
    Current,
}

pub(crate) struct RawHost {
    pub(crate) server: Child,
    pub(crate) input: Option<ChildStdin>,
    output: Lines<BufReader<ChildStdout>>,
    meta: Value,
    last_id: u64,
    /// The progress notifications so far.
    pub(crate) progress: Vec<Value>,
}

/// A question on the person's screen.
pub(crate) struct Form {
    pub(crate) params: Value,
    /// The id of the call that it belongs to.
    pub(crate) call: u64,
    /// The id of the server's request, or the parameters with which to make the call again.
    reply_to: Value,
}

impl Form {
    pub(crate) fn text(&self) -> &str {
        self.params["message"].as_str().unwrap()
    }
}

impl RawHost {
    /// A host called `name` that can show forms.
    pub(crate) async fn start(
        user: &User,
        revision: Revision,
        name: &str,
        settings: &[(&str, &str)],
    ) -> Self {
        let mut command = postroom(&user.env());
        command
            .envs(settings.iter().copied())
            .arg("mcp")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let (input, output) =
            (server.stdin.take(), BufReader::new(server.stdout.take().unwrap()).lines());
        let mut host =
            Self { server, input, output, meta: json!({}), last_id: 0, progress: Vec::new() };

        let (client, capabilities) =
            (json!({ "name": name, "version": "1" }), json!({ "elicitation": { "form": {} } }));
        if revision == Revision::Current {
            host.meta = json!({
                "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                "io.modelcontextprotocol/clientInfo": client,
                "io.modelcontextprotocol/clientCapabilities": capabilities,
            });
            return host;
        }
        let hello = json!({ "protocolVersion": "2025-11-25", "clientInfo": client, "capabilities": capabilities });
        host.request("initialize", hello).await;
        host.next().await;
        host.notify("notifications/initialized", json!({})).await;
        host
    }

    /// One in which nobody is asked.
    pub(crate) async fn unattended(user: &User, settings: &[(&str, &str)]) -> Self {
        Self::start(
            user,
            Revision::Old,
            "test",
            &[&[("POSTROOM_UNATTENDED", "1")], settings].concat(),
        )
        .await
    }

    pub(crate) async fn write(&mut self, line: &str) {
        self.input.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    pub(crate) async fn request(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        params["_meta"] = self.meta.clone();
        params["_meta"]["progressToken"] = self.last_id.into();
        let id = self.last_id;
        self.write(
            &json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string(),
        )
        .await;
        id
    }

    pub(crate) async fn notify(&mut self, method: &str, params: Value) {
        self.write(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string())
            .await;
    }

    pub(crate) async fn cancel(&mut self, id: u64) {
        self.notify("notifications/cancelled", json!({ "requestId": id })).await;
    }

    /// Any next message.
    pub(crate) async fn receive(&mut self) -> Value {
        let line = tokio::time::timeout(Duration::from_secs(120), self.output.next_line()).await;
        serde_json::from_str(&line.unwrap().unwrap().unwrap()).unwrap()
    }

    /// The next message that is no progress notification.
    pub(crate) async fn next(&mut self) -> Value {
        loop {
            let message = self.receive().await;
            if message["method"] != "notifications/progress" {
                return message;
            }
            self.progress.push(message["params"].clone());
        }
    }

    pub(crate) async fn begin(&mut self, tool: &str, arguments: &Value) -> u64 {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments })).await
    }

    /// The text of the next result.
    pub(crate) async fn result(&mut self) -> String {
        let message = self.next().await;
        let blocks = message["result"]["content"]
            .as_array()
            .unwrap_or_else(|| panic!("no result: {message}"));
        blocks.iter().map(|block| block["text"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
    }

    /// The text of a call that asks nothing.
    pub(crate) async fn call(&mut self, tool: &str, arguments: &Value) -> String {
        self.begin(tool, arguments).await;
        self.result().await
    }

    /// Makes a call that asks.
    pub(crate) async fn ask(&mut self, tool: &str, arguments: &Value) -> Form {
        self.begin(tool, arguments).await;
        self.form(json!({ "name": tool, "arguments": arguments })).await
    }

    /// The next message, which is a question about `call`.
    pub(crate) async fn form(&mut self, mut call: Value) -> Form {
        let mut message = self.next().await;
        if message["method"] == "elicitation/create" {
            return Form {
                params: message["params"].take(),
                call: self.last_id,
                reply_to: message["id"].take(),
            };
        }
        assert_eq!(message["result"]["resultType"], "input_required", "{message}");
        call["requestState"] = message["result"]["requestState"].take();
        let params = message["result"]["inputRequests"]["approval"]["params"].take();
        Form { params, call: self.last_id, reply_to: call }
    }

    pub(crate) async fn answer(&mut self, form: &Form, answer: Value) {
        if !form.reply_to.is_object() {
            return self
                .write(
                    &json!({ "jsonrpc": "2.0", "id": form.reply_to, "result": answer }).to_string(),
                )
                .await;
        }
        let mut call = form.reply_to.clone();
        call["inputResponses"] = json!({ "approval": answer });
        self.request("tools/call", call).await;
    }

    /// Makes a call and says yes. Gives the question and the result.
    pub(crate) async fn approve(&mut self, tool: &str, arguments: &Value) -> (String, String) {
        let form = self.ask(tool, arguments).await;
        self.answer(&form, yes()).await;
        (form.text().to_owned(), self.result().await)
    }
}

pub(crate) fn yes() -> Value {
    json!({ "action": "accept", "content": { "send": true } })
}
