//! `docs/tools.md`, written from the tool lists that the binary gives in each set-up.

use std::process::Stdio;

use rmcp::model::Tool;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::project;
use crate::commands::OFFLINE;
use crate::host::{Host, postroom};

/// Run with `UPDATE=1` to accept a change.
#[tokio::test]
async fn the_tool_reference_is_current() {
    let (written, path) = (reference().await, project().join("docs/tools.md"));
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(&path, &written).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap();
    assert!(written == stored, "docs/tools.md is out of date: run this test with UPDATE=1");
}

async fn reference() -> String {
    let home = TempDir::new().unwrap();
    let calendar = ("POSTROOM_CALDAV", "http://127.0.0.1:1/");
    let folders = ("POSTROOM_ALLOW_DIRS", home.path().to_str().unwrap());
    let at =
        async |access| on_stdio(&home, &[calendar, folders, ("POSTROOM_ACCESS", access)]).await;
    let (read, draft, send) = tokio::join!(at("read"), at("draft"), at("send"));
    let classes = [("read", read), ("draft", draft), ("send", send)];
    // What a set-up lists, and none before it, needs what that set-up adds.
    let setups = [
        ("", on_stdio(&home, &[]).await),
        ("a calendar", on_stdio(&home, &[calendar]).await),
        ("`postroom serve`", hosted(&home, &[folders]).await),
        ("allowed folders, and stdio", classes[2].1.clone()),
        ("several accounts", of_two_accounts(calendar).await),
    ];

    let (mut index, mut sections) = (String::new(), String::new());
    for tool in &classes[2].1 {
        let name = &*tool.name;
        let class = classes.iter().find(|(_, tools)| named(tools, name).is_some()).unwrap().0;
        let listings: Vec<_> = setups
            .iter()
            .filter_map(|(needs, tools)| Some((*needs, named(tools, name)?)))
            .collect();
        index += &format!("| [`{name}`](#{name}) | {class} | {} |\n", listings[0].0);
        let schemas = listings.iter().map(|(needs, tool)| (*needs, schema(tool)));
        sections += &section(tool, &format!("Class: {class}. "), &schemas.collect::<Vec<_>>());
    }
    let item = |tools| {
        schema(named(tools, "send_email").unwrap())["properties"]["attachments"]["items"].clone()
    };
    let attachment = table(&setups.each_ref().map(|(needs, tools)| (*needs, item(tools))));

    let mut gateway = String::new();
    for tool in of_gateway(&home).await.iter().filter(|tool| tool.name != "add_document") {
        gateway += &section(tool, "", &[("", schema(tool))]);
    }
    let parts = [
        ("index", index),
        ("connector", sections),
        ("attachment", attachment),
        ("gateway", gateway),
    ];
    let fill = |page: String, (mark, part): &(&str, String)| {
        page.replace(&format!("{{{mark}}}"), part.trim())
    };
    parts.iter().fold(include_str!("reference.md.in").to_owned(), fill)
}

fn section(tool: &Tool, class: &str, schemas: &[(&str, Value)]) -> String {
    let description = tool.description.as_deref().unwrap();
    format!("\n### {}\n\n{class}{description}\n{}", tool.name, table(schemas))
}

/// The properties of all `schemas`, each with what the first that has it needs.
fn table(schemas: &[(&str, Value)]) -> String {
    let mut rows = Vec::<(&String, String)>::new();
    for (place, (needs, schema)) in schemas.iter().enumerate() {
        for (position, (name, property)) in
            schema["properties"].as_object().unwrap().iter().enumerate()
        {
            if rows.iter().any(|(known, _)| *known == name) {
                continue;
            }
            let required =
                schema["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            let notes = [
                required.then(|| "Required".to_owned()),
                property["description"].as_str().map(|text| text.replace('*', "\\*")),
                (place > 0).then(|| format!("Needs {needs}")),
            ];
            let notes = notes.into_iter().flatten().collect::<Vec<_>>().join(". ");
            rows.insert(
                position,
                (name, format!("| `{name}` | {} | {notes} |\n", kind(name, property))),
            );
        }
    }
    let rows: String = rows.into_iter().map(|(_, row)| row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\n| Argument | Type | Notes |\n|---|---|---|\n{rows}")
    }
}

fn kind(name: &str, property: &Value) -> String {
    let code = |word: &str| format!("`{word}`");
    match (name, property["type"].as_str().unwrap(), property["enum"].as_array()) {
        ("attachments", ..) => "array of [attachments](#an-attachment)".into(),
        ("account", ..) => "string".into(),
        (_, _, Some(choices)) => {
            choices.iter().filter_map(Value::as_str).map(code).collect::<Vec<_>>().join(", ")
        }
        (_, "array", _) => format!("array of {}s", property["items"]["type"].as_str().unwrap()),
        (_, kind, _) => kind.into(),
    }
}

fn named<'a>(tools: &'a [Tool], name: &str) -> Option<&'a Tool> {
    tools.iter().find(|tool| tool.name == name)
}

fn schema(tool: &Tool) -> Value {
    (*tool.input_schema).clone().into()
}

fn offline(home: &TempDir, settings: &[(&str, &str)]) -> Command {
    let mut command = postroom(&[OFFLINE, settings].concat());
    command.env("POSTROOM_HOME", home.path());
    command
}

async fn on_stdio(home: &TempDir, settings: &[(&str, &str)]) -> Vec<Tool> {
    Host::start(offline(home, settings).arg("mcp")).await.tools().await
}

async fn of_two_accounts(calendar: (&str, &str)) -> Vec<Tool> {
    let home = TempDir::new().unwrap();
    let account = |name| {
        format!(
            "[[account]]\naddress = '{name}@example.test'\nimap = 'maildir:{name}'\nsmtp = 'maildir:out'\n"
        )
    };
    std::fs::write(home.path().join("settings.toml"), account("a") + &account("b")).unwrap();
    Host::start(postroom(&[calendar]).env("POSTROOM_HOME", home.path()).arg("mcp"))
        .await
        .tools()
        .await
}

async fn hosted(home: &TempDir, settings: &[(&str, &str)]) -> Vec<Tool> {
    let token = offline(home, settings).args(["token", "create"]).output().await.unwrap().stdout;
    let mut serve = offline(home, settings);
    serve.args(["serve", "--listen", "127.0.0.1:0"]).stderr(Stdio::piped());
    let mut server = serve.spawn().unwrap();
    let mut log = BufReader::new(server.stderr.take().unwrap()).lines();
    let url = loop {
        let line = log.next_line().await.unwrap().expect("the server ended");
        if let Some(url) = serde_json::from_str::<Value>(&line).unwrap_or_default()["url"].as_str()
        {
            break url.to_owned();
        }
    };

    let tls = (*postroom_mail::net::client_config(None).unwrap()).clone();
    let client = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy().build();
    let request = (client.unwrap().post(url))
        .bearer_auth(String::from_utf8(token).unwrap().trim())
        .header("Accept", "application/json, text/event-stream")
        .header("Content-Type", "application/json")
        .body(json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" }).to_string());
    let answer = request.send().await.unwrap().text().await.unwrap();
    let mut answer: Value = serde_json::from_str(&answer).unwrap();
    serde_json::from_value(answer["result"]["tools"].take()).unwrap()
}

async fn of_gateway(home: &TempDir) -> Vec<Tool> {
    let mut gateway = offline(home, &[]);
    gateway.envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
    Host::start(gateway.args(["gateway", "--", "python3", "-c", UPSTREAM])).await.tools().await
}

/// A server with one tool, which takes a file.
const UPSTREAM: &str = r#"
import json, sys
schema = {"type": "object", "properties": {"content_base64": {"type": "string"}}}
greeting = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "documents", "version": "1"},
}
listing = {"tools": [{"name": "add_document", "inputSchema": schema}]}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        answer = listing if request["method"] == "tools/list" else greeting
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": answer}), flush=True)
"#;
