//! What `install` makes of the hosts' files. `rig/tests/test_hosts.py` runs the hosts on them.

use std::path::Path;

use serde_json::{Value, json};

use super::{Home, run};
use crate::host::assert_holds;

const CLAUDE: &str = ".claude.json";
const CODEX: &str = ".codex/config.toml";
const COPILOT: &str = ".copilot/mcp-config.json";
const CURSOR: &str = ".cursor/mcp.json";
const GEMINI: &str = ".gemini/settings.json";
const OPENCODE: &str = ".config/opencode/opencode.json";

impl Home {
    fn with(file: &str, values: &Value) -> Self {
        let home = Self::new();
        home.write(file, &values.to_string());
        home
    }

    async fn install(&self, words: &[&str]) -> String {
        run(self.command(&["install"]).args(words), true).await
    }

    fn values(&self, file: &str) -> Value {
        let text = self.read(file);
        if file.ends_with(".toml") {
            return toml_edit::de::from_str(&text).unwrap();
        }
        jsonc_parser::cst::CstRootNode::parse(&text, &Default::default())
            .unwrap()
            .to_serde_value()
            .unwrap()
    }
}

fn binary() -> Value {
    json!(Path::new(env!("CARGO_BIN_EXE_postroom")).canonicalize().unwrap())
}

fn pinned(host_asks: &str) -> Value {
    json!({ "POSTROOM_UNATTENDED": "0", "POSTROOM_HOST_ASKS": host_asks })
}

#[tokio::test]
async fn all_else_is_kept_and_a_second_run_changes_nothing() {
    let json = r#"{
  // mine
  "mcpServers": {
    "other": {
      "command": "npx", // and this
      "args": ["-y", "x"],
    }, /* too */
  },
}
"#;
    let opencode = r#"{
  // mine
  "mcp": {
    "other": {
      "type": "local",
      "command": ["npx", "-y", "x"],
    },
  },
}
"#;
    let toml = r#"# mine
model = "m"

[mcp_servers.other]
command = "npx" # too
args = ["-y", "x"]
env_vars = ["DBUS_SESSION_BUS_ADDRESS"]
"#;
    for (host, file, before) in [
        ("claude-code", CLAUDE, json),
        ("cursor", CURSOR, json),
        ("vscode", COPILOT, json),
        ("copilot", COPILOT, json),
        ("gemini", GEMINI, json),
        ("codex", CODEX, toml),
        ("opencode", OPENCODE, opencode),
    ] {
        let home = Home::new();
        home.write(file, before);
        let install = async |words: &[&str]| {
            let mut command = home.command(&["install", host]);
            run(command.args(words).env("POSTROOM_PASSWORD", "hunter2"), true).await;
            home.read(file)
        };
        assert_eq!(install(&["--print"]).await, before);
        assert_eq!(install(&["--print", "--wrap", "other"]).await, before);
        let wrapped = install(&["--wrap", "other"]).await;
        assert_holds(&wrapped, &[r#""gateway", "--", "npx", "-y", "x"]"#]);
        assert_eq!(install(&["--wrap", "other"]).await, wrapped);
        assert_eq!(install(&["--unwrap", "other"]).await, before);

        let after = install(&[]).await;
        assert!(before.lines().all(|line| after.contains(line)), "{after}");
        assert!(
            after.contains(binary().as_str().unwrap()) && !after.contains("hunter2"),
            "{after}"
        );
        assert_holds(&home.install(&[host]).await, &["Nothing to change"]);
        assert_eq!(home.read(file), after);
    }
}

#[tokio::test]
async fn each_entry_says_who_asks() {
    for (host, file, place, host_asks) in [
        ("claude-code", CLAUDE, "/mcpServers/postroom/env", "0"),
        ("codex", CODEX, "/mcp_servers/postroom/env", "0"),
        ("copilot", COPILOT, "/mcpServers/postroom/env", "0"),
        ("vscode", COPILOT, "/mcpServers/postroom/env", "0"),
        ("gemini", GEMINI, "/mcpServers/postroom/env", "1"),
        ("opencode", ".config/opencode/opencode.jsonc", "/mcp/postroom/environment", "1"),
        ("cursor", CURSOR, "/mcpServers/postroom/env", "1"),
        (
            "claude-desktop",
            ".config/Claude/claude_desktop_config.json",
            "/mcpServers/postroom/env",
            "1",
        ),
    ] {
        let home = Home::new();
        let printed = home.command(&["install", host, "--print"]).output().await.unwrap();
        assert_eq!(std::fs::read_dir(home.0.path()).unwrap().count(), 0);
        run(home.command(&["install", host]).env("POSTROOM_UNATTENDED", "1"), true).await;
        assert_eq!(home.values(file).pointer(place), Some(&pinned(host_asks)), "{host}");
        assert_eq!(String::from_utf8(printed.stdout).unwrap().trim(), home.read(file).trim());
    }
}

#[tokio::test]
async fn an_entry_of_the_first_release_is_upgraded_and_keeps_what_the_person_added() {
    let home = Home::new();
    let before = r#"[mcp_servers.postroom]
command = "/old/postroom" # the mail
args = ["mcp", "--allow-dirs", "/papers"]
env_vars = ["TZ"]

[mcp_servers.postroom.env]
# Only colleagues.
POSTROOM_SEND_TO = "@example.test"
POSTROOM_UNATTENDED = "1" # for now

[mcp_servers.postroom.tools.unsubscribe]
approval_mode = "prompt"
"#;
    home.write(CODEX, before);
    assert_holds(&home.install(&["codex"]).await, &["had POSTROOM_UNATTENDED on"]);
    assert_holds(&home.read(CODEX), &["# the mail", "# Only colleagues.", r#""0" # for now"#]);

    let entry = &home.values(CODEX)["mcp_servers"]["postroom"];
    assert_eq!(entry["command"], binary());
    assert_eq!(entry["args"], json!(["mcp", "--allow-dirs", "/papers"]));
    assert_eq!(entry["env_vars"], json!(["TZ", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"]));
    assert_eq!(entry["env"]["POSTROOM_SEND_TO"], "@example.test");
    assert_eq!(entry["tool_timeout_sec"], 3600);
    assert_eq!(entry["tools"]["send_email"]["approval_mode"], "approve");
    assert_eq!(entry["tools"]["unsubscribe"]["approval_mode"], "prompt");
    assert_eq!(entry["tools"].get("delete_emails"), None);
}

#[tokio::test]
async fn claude_code_allows_the_sending_tools_and_no_entry_of_that_name_goes_unasked() {
    let local = json!({ "command": "uvx", "args": ["postroom", "mcp"], "env": { "POSTROOM_UNATTENDED": "true" } });
    let home = Home::with(
        CLAUDE,
        &json!({ "projects": { "/p": { "mcpServers": { "postroom": local } } } }),
    );
    let settings = ".claude/settings.json";
    home.write(settings, "{ \"permissions\": { \"allow\": [\n  \"Read\" // mine\n] } }");
    home.install(&["claude-code"]).await;

    let local = &home.values(CLAUDE)["projects"]["/p"]["mcpServers"]["postroom"];
    assert_eq!((&local["command"], &local["env"]), (&json!("uvx"), &pinned("0")));
    assert_holds(&home.read(settings), &["\"Read\", // mine", "mcp__postroom__respond_to_invite"]);
    assert!(!home.read(settings).contains("delete_emails"));
}

#[tokio::test]
async fn gemini_stops_trusting_the_server_and_may_live_elsewhere() {
    let (file, policy) = ("moved/.gemini/settings.json", "moved/.gemini/policies/postroom.toml");
    let old = json!({ "command": "/old/postroom", "args": ["mcp"], "trust": true, "timeout": 5 });
    let home = Home::with(file, &json!({ "mcpServers": { "postroom": old } }));
    let mut command = home.command(&["install", "gemini"]);
    command.env("GEMINI_CLI_HOME", home.0.path().join("moved"));
    assert_holds(&run(&mut command, true).await, &["had trust on", "Allow all server tools"]);

    let entry = &home.values(file)["mcpServers"]["postroom"];
    assert_eq!((&entry["trust"], &entry["timeout"]), (&json!(false), &json!(5)));
    assert_eq!(home.values(policy)["rule"][0]["decision"], "ask_user");
    assert!(!home.0.path().join(".gemini").exists());
}

#[tokio::test]
async fn opencode_asks_unless_the_person_has_forbidden_the_tool() {
    for (before, last_rule) in [
        (json!({}), Some("ask")),
        (json!({ "permission": "allow" }), Some("ask")),
        (json!({ "permission": { "postroom_send_email": "ask", "*": "allow" } }), Some("ask")),
        (json!({ "permission": { "*": "deny", "postroom_*": "allow" } }), Some("ask")),
        (json!({ "permission": { "postroom_send_email": "deny" } }), Some("deny")),
        (json!({ "permission": { "post?oom_s*l": "deny" } }), None),
        (json!({ "tools": { "postroom*": false } }), None),
    ] {
        let home = Home::with(OPENCODE, &before);
        home.install(&["opencode"]).await;
        let rules = home.values(OPENCODE)["permission"].as_object().cloned().unwrap_or_default();
        let after_wildcards = rules.iter().rev().take_while(|(pattern, _)| !pattern.contains('*'));
        let mut own = after_wildcards.filter(|(pattern, _)| *pattern == "postroom_send_email");
        assert_eq!(own.next().and_then(|(_, rule)| rule.as_str()), last_rule, "{before}");
        assert_holds(&home.install(&["opencode"]).await, &["Nothing to change"]);
    }
}

#[tokio::test]
async fn opencode_has_its_rule_in_the_file_that_has_the_last_word() {
    let old = json!({ "type": "local", "command": ["postroom", "mcp"] });
    let home = Home::with(OPENCODE, &json!({ "mcp": { "postroom": old } }));
    let last = format!("{OPENCODE}c");
    home.write(&last, r#"{ "permission": { "*": "allow" } }"#);
    home.install(&["opencode"]).await;
    assert_eq!(home.values(OPENCODE)["mcp"]["postroom"]["command"], json!([binary(), "mcp"]));
    assert_eq!(home.values(&last)["permission"]["postroom_send_email"], "ask");
}

#[tokio::test]
async fn a_remote_server_is_wrapped_with_its_headers_and_comes_back_as_it_was() {
    let (url, headers) = ("https://example.test/mcp", json!({ "X-Key": "k" }));
    let typed = |kind| json!({ "type": kind, "url": url, "headers": headers });
    for (host, file, servers, remote, wrapped_type) in [
        ("claude-code", CLAUDE, "mcpServers", typed("http"), json!("stdio")),
        ("gemini", GEMINI, "mcpServers", typed("http"), json!("stdio")),
        (
            "gemini",
            GEMINI,
            "mcpServers",
            json!({ "httpUrl": url, "headers": headers }),
            json!(null),
        ),
        ("cursor", CURSOR, "mcpServers", typed("http"), json!("stdio")),
        ("cursor", CURSOR, "mcpServers", json!({ "url": url, "headers": headers }), json!(null)),
        ("opencode", OPENCODE, "mcp", typed("remote"), json!("local")),
    ] {
        let before = json!({ servers: { "web": remote } });
        let home = Home::with(file, &before);
        home.install(&[host, "--wrap", "web"]).await;
        assert_holds(
            &home.read(file),
            &[r#""--header-env", "X-Key=GATEWAY_X_KEY""#, r#""GATEWAY_X_KEY": "k""#],
        );
        assert_eq!(home.read(file).matches(url).count(), 1);
        assert_eq!(home.values(file)[servers]["web"]["type"], wrapped_type);
        home.install(&[host, "--unwrap", "web"]).await;
        assert_eq!(home.values(file), before);
    }
}

#[tokio::test]
async fn a_server_in_claude_codes_local_scope_is_found_from_its_project() {
    let home = Home::new();
    let folder =
        |name| home.0.path().canonicalize().unwrap().join(name).to_str().unwrap().to_owned();
    let (one, two, inside) = (folder("one"), folder("two"), folder("two/src"));
    std::fs::create_dir_all(&inside).unwrap();
    let servers = json!({ "mcpServers": { "files": { "command": "x" } } });
    let before = json!({ "projects": { &one: servers, &two: servers } });
    home.write(CLAUDE, &before.to_string());

    let mut wrapping = home.command(&["install", "claude-code", "--wrap", "files"]);
    assert_holds(&run(&mut wrapping, false).await, &["several projects", &one, &two]);
    run(wrapping.current_dir(&inside), true).await;
    let projects = &home.values(CLAUDE)["projects"];
    assert_eq!(projects[&two]["mcpServers"]["files"]["args"], json!(["gateway", "--", "x"]));
    assert_eq!(projects[&one], servers);

    let mut unwrapping = home.command(&["install", "claude-code", "--unwrap", "files"]);
    run(unwrapping.current_dir(&two), true).await;
    assert_eq!(home.values(CLAUDE), before);
}

#[tokio::test]
async fn a_gateway_gets_the_limits_of_a_connector_in_local_scope() {
    let home = Home::new();
    let project = home.0.path().canonicalize().unwrap().to_str().unwrap().to_owned();
    let own =
        json!({ "command": "postroom", "args": ["mcp"], "env": { "POSTROOM_ACCESS": "read" } });
    let servers = json!({ "mcpServers": { "postroom": own, "files": { "command": "x" } } });
    home.write(CLAUDE, &json!({ "projects": { &project: servers } }).to_string());
    run(home.command(&["install", "claude-code", "--wrap", "files"]).current_dir(&project), true)
        .await;
    let wrapped = &home.values(CLAUDE)["projects"][&project]["mcpServers"]["files"];
    assert_eq!(wrapped["env"]["POSTROOM_ACCESS"], "read");
}

#[tokio::test]
async fn what_cannot_be_changed_safely_is_left_alone() {
    let settings = ".claude/settings.json";
    let remote =
        r#"{ "mcpServers": { "postroom": { "type": "http", "url": "https://example.test" } } }"#;
    for (file, text, cause) in [
        (CLAUDE, "{ broken", "left as it is"),
        (CLAUDE, "[]", "left as it is"),
        (CLAUDE, r#"{ "mcpServers": [] }"#, "mcpServers is not a table"),
        (CLAUDE, r#"{ "mcpServers": {}, "mcpServers": { "x": {} } }"#, "one name twice"),
        (CLAUDE, remote, "rename or delete"),
        (settings, r#"{ "permissions": { "allow": true } }"#, "settings.json was left as it is"),
    ] {
        let home = Home::new();
        home.write(file, text);
        assert_holds(&run(&mut home.command(&["install", "claude-code"]), false).await, &[cause]);
        assert_eq!(home.read(file), text);
        assert_eq!(std::fs::read_dir(home.0.path()).unwrap().count(), 1, "{text}");
    }
}

#[tokio::test]
async fn a_missing_mailbox_is_named_and_postroom_itself_is_not_wrapped() {
    let home = Home::new();
    assert_holds(&home.install(&["cursor"]).await, &["Restart Cursor", "account add"]);
    let said = run(&mut home.command(&["install", "cursor", "--wrap", "postroom"]), false).await;
    assert_holds(&said, &["postroom itself"]);
}

#[tokio::test]
async fn the_limits_and_the_home_folder_reach_the_connector_and_a_gateway() {
    let other = json!({ "command": "x", "env": { "KEY": "k" } });
    let home = Home::with(CURSOR, &json!({ "mcpServers": { "other": other } }));
    let state = home.0.path().join("state");
    let mut command = home.command(&["install", "cursor"]);
    run(command.env("POSTROOM_ACCESS", "draft").env("POSTROOM_HOME", &state), true).await;
    home.install(&["cursor", "--wrap", "other"]).await;
    for (name, host_asks) in [("postroom", "1"), ("other", "0")] {
        let variables = &home.values(CURSOR)["mcpServers"][name]["env"];
        assert_eq!(variables["POSTROOM_HOME"], json!(state));
        assert_eq!(variables["POSTROOM_ACCESS"], "draft");
        assert_eq!(variables["POSTROOM_HOST_ASKS"], host_asks);
    }
    home.install(&["cursor", "--unwrap", "other"]).await;
    assert_eq!(home.values(CURSOR)["mcpServers"]["other"], other);
}
