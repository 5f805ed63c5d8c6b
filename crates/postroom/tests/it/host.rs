//! Plays an MCP host: starts the binary and calls its tools.

use std::process::Stdio;

use postroom_testkit::{Message, Stack, User};
use rmcp::model::{CallToolRequestParams, CallToolResult, Tool};
use rmcp::service::RunningService;
use rmcp::{ClientHandler, RoleClient, ServiceExt};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

pub(crate) struct Host<C: ClientHandler = ()> {
    pub(crate) client: RunningService<RoleClient, C>,
    pub(crate) server: Child,
}

/// The binary with nothing in its environment but `settings`, in a host that does its own asking.
pub(crate) fn postroom<K: AsRef<str>, V: AsRef<str>>(settings: &[(K, V)]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_postroom"));
    command.env_clear().envs([("TZ", "UTC"), ("POSTROOM_HOST_ASKS", "1")]).kill_on_drop(true);
    command.envs(settings.iter().map(|(name, value)| (name.as_ref(), value.as_ref())));
    command
}

/// A host for one new user, and a second user to write to.
pub(crate) async fn two_users() -> (Host, User, User) {
    let (alice, bob) = (Stack::dovecot().user(), Stack::dovecot().user());
    (Host::of(&alice).await, alice, bob)
}

/// Every word of `text` that starts with `prefix`.
pub(crate) fn handles(text: &str, prefix: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with(prefix) && *word != prefix).map(String::from).collect()
}

pub(crate) fn handle(text: &str, prefix: &str) -> String {
    handles(text, prefix).into_iter().next().unwrap_or_else(|| panic!("no {prefix} in {text}"))
}

#[track_caller]
pub(crate) fn assert_holds(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

impl Host {
    pub(crate) async fn of(user: &User) -> Self {
        Self::with(user, &[]).await
    }

    pub(crate) async fn with(user: &User, settings: &[(&str, &str)]) -> Self {
        Self::start(postroom(&user.env()).envs(settings.iter().copied()).arg("mcp")).await
    }

    pub(crate) async fn start(command: &mut Command) -> Self {
        Self::start_as((), command).await
    }
}

impl<C: ClientHandler> Host<C> {
    pub(crate) async fn start_as(client: C, command: &mut Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let pipes = (server.stdout.take().unwrap(), server.stdin.take().unwrap());
        Self { client: client.serve(pipes).await.unwrap(), server }
    }

    pub(crate) async fn tools(&self) -> Vec<Tool> {
        self.client.list_all_tools().await.unwrap()
    }

    pub(crate) async fn result(&self, tool: &'static str, arguments: Value) -> CallToolResult {
        let arguments = arguments.as_object().unwrap().clone();
        self.client
            .call_tool(CallToolRequestParams::new(tool).with_arguments(arguments))
            .await
            .unwrap()
    }

    /// The text of a call, and whether it is a refusal.
    pub(crate) async fn attempt(&self, tool: &'static str, arguments: Value) -> (String, bool) {
        let result = self.result(tool, arguments).await;
        (result.content[0].as_text().unwrap().text.clone(), result.is_error == Some(true))
    }

    pub(crate) async fn call(&self, tool: &'static str, arguments: Value) -> String {
        let (text, refused) = self.attempt(tool, arguments).await;
        assert!(!refused, "{tool} was refused: {text}");
        text
    }

    pub(crate) async fn refusal(&self, tool: &'static str, arguments: Value) -> String {
        let (text, refused) = self.attempt(tool, arguments).await;
        assert!(refused, "{tool} was not refused: {text}");
        text
    }

    /// A result and all of its later pages.
    pub(crate) async fn pages(&self, tool: &'static str, arguments: Value) -> Vec<String> {
        let mut pages = vec![self.call(tool, arguments).await];
        while let Some((_, cursor)) = pages.last().unwrap().rsplit_once("\ncursor: ") {
            pages.push(self.call(tool, json!({ "cursor": cursor })).await);
            assert!(pages.len() < 50);
        }
        pages
    }

    /// Delivers `message` to the inbox, and gives its id and what `read_email` says of it.
    pub(crate) async fn receive(&self, user: &User, message: Message) -> (String, String) {
        user.deliver("INBOX", message.build());
        let id = handle(&self.call("search_emails", json!({ "limit": 1 })).await, "msg_");
        let text = self.call("read_email", json!({ "ids": [id] })).await;
        (id, text)
    }

    /// Delivers a message with one file, and gives the file's reference.
    pub(crate) async fn file_ref(&self, user: &User, name: &str, bytes: &[u8]) -> String {
        let message = Message::new(name).text("hi").attach(name, "application/octet-stream", bytes);
        handle(&self.receive(user, message).await.1, "fref_")
    }
}
