//! How a server takes files, as far as its tool list shows.

use std::fmt;

use postroom_files::HumanSize;
use postroom_files::schema::{Property, split};
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc::Receiver;

use crate::catalogue::Tool;
use crate::fields::{name_of, word};
use crate::json::Json;
use crate::outgoing::Outgoing;
use crate::rpc::{self, Meta};
use crate::rules::{Encoding, Rule};
use crate::upstream::{Connection, Event};
use crate::{Fault, Rules, Upstream};

/// The arguments of one server that make a model type a file. `Display` is the report.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Audit {
    tools: usize,
    arguments: Vec<Finding>,
    /// Tools that hand out an upload address.
    upload_tools: Vec<String>,
    /// The command that puts the gateway in front of this server.
    fix: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    tool: String,
    argument: String,
    /// `None` where only a description speaks of base64.
    encoding: Option<Encoding>,
    tokens_per_megabyte: u32,
    reference: Answer,
    url: Answer,
    upload: Answer,
    ceiling: Answer,
    checksum: Answer,
    safe_route_first: Answer,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "answer", content = "by")]
enum Answer {
    #[serde(rename = "yes")]
    Yes(String),
    #[serde(rename = "no")]
    No,
    #[serde(rename = "cannot tell")]
    CannotTell,
}

impl Audit {
    /// Reads the tool list, and calls no tool. `fix` ends the report.
    pub async fn of(upstream: &Upstream, rules: &Rules, fix: String) -> Result<Self, Fault> {
        let (connection, events) = Connection::<()>::open(upstream)?;
        let ended = tokio::spawn(drain(events));
        let listed = list(&connection).await;
        connection.close();
        ended.await.ok();

        let tools = Tool::all(&listed?, rules)?;
        let names = tools.iter().map(|tool| tool.name.clone());
        let upload_tools: Vec<_> = names.filter(|name| hands_out_uploads(name)).collect();
        let arguments = tools.iter().flat_map(|tool| findings(tool, &upload_tools)).collect();
        Ok(Self { tools: tools.len(), arguments, upload_tools, fix })
    }
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (tools, found) = (self.tools, self.arguments.len());
        writeln!(f, "Tools: {tools}. Arguments that make the model type a file: {found}.")?;
        for tool in &self.upload_tools {
            writeln!(f, "By its name, {} hands out upload addresses.", tool.escape_debug())?;
        }
        for finding in &self.arguments {
            write!(f, "\n{finding}")?;
        }
        if self.arguments.is_empty() {
            writeln!(
                f,
                "Cannot tell whether a plain string takes one: a schema does not show it."
            )?;
        }
        if self.arguments.iter().any(|finding| finding.encoding.is_none()) {
            writeln!(f, "\nWhere the encoding is not known, name the field in a rule (--rules).")?;
        }
        write!(f, "\nTo pass files by link and reference instead, have the host run:\n{}", self.fix)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A server's own words must not steer the terminal.
        writeln!(f, "{}: {}", self.tool.escape_debug(), self.argument.escape_debug())?;
        let encoding = self.encoding.map(|encoding| encoding.to_string());
        let millions = f64::from(self.tokens_per_megabyte) / 1e6;
        let unknown = "cannot tell; its description speaks of base64";
        let rows: [(&str, &dyn fmt::Display); 8] = [
            ("encoding", &encoding.as_deref().unwrap_or(unknown)),
            ("1 MB costs", &format!("about {millions} million tokens")),
            ("reference route", &self.reference),
            ("URL route", &self.url),
            ("upload route", &self.upload),
            ("ceiling", &self.ceiling),
            ("checksum", &self.checksum),
            ("safe route first", &self.safe_route_first),
        ];
        rows.iter().try_for_each(|(question, answer)| writeln!(f, "  {question:<18}{answer}"))
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Yes(by) => write!(f, "yes ({})", by.escape_debug()),
            Self::No => f.write_str("no"),
            Self::CannotTell => f.write_str("cannot tell"),
        }
    }
}

/// A server that refuses `initialize` speaks only the stateless revision.
async fn list(connection: &Connection<()>) -> Result<Vec<String>, Fault> {
    let client = json!({ "name": "postroom-audit", "version": env!("CARGO_PKG_VERSION") });
    let hello =
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
    let mut meta = Meta::default();
    match connection.ask("initialize", hello).await {
        Ok(answer) if !offers_tools(&answer) => return Ok(Vec::new()),
        Ok(_) => {
            connection.tell(Outgoing::own(rpc::INITIALIZED));
        }
        Err(Fault::Refused { .. } | Fault::Status { status: 400, .. }) => meta.0.extend([
            (Meta::REVISION.into(), "2026-07-28".into()),
            ("io.modelcontextprotocol/clientCapabilities".into(), json!({})),
            ("io.modelcontextprotocol/clientInfo".into(), client),
        ]),
        Err(fault) => return Err(fault),
    }
    connection.tool_pages(&meta).await
}

fn offers_tools(greeting: &str) -> bool {
    Json::parse(greeting).and_then(|all| all.at(["capabilities", "tools"])).is_some()
}

async fn drain(mut events: Receiver<Event<()>>) {
    while events.recv().await.is_some() {}
}

fn findings(tool: &Tool, upload_tools: &[String]) -> Vec<Finding> {
    let is_covered = |path: &str| tool.fields.iter().any(|rule| rule.field.starts_with(path));
    let hinted = tool.schema.properties.iter().filter(|property| {
        property.text("description").to_ascii_lowercase().contains("base64")
            && ["string", "array", "object"].iter().any(|kind| property.may_be(kind))
            && property.keyword("enum").is_none()
            && !["id", "url", "path"].iter().any(|ending| name_of(property).ends_with(ending))
            && !is_covered(&property.path)
            && !is_beside_a_field(tool, &property.path)
    });
    let hinted = hinted.map(|property| (property.path.as_str(), None));
    let known = tool.fields.iter().map(|rule| (rule.field.as_str(), Some(rule)));
    known.chain(hinted).map(|(path, rule)| finding(tool, path, rule, upload_tools)).collect()
}

/// The other routes to a known field mention it in their descriptions.
fn is_beside_a_field(tool: &Tool, path: &str) -> bool {
    tool.fields.iter().any(|rule| split(&rule.field).0 == split(path).0)
}

fn finding(tool: &Tool, path: &str, rule: Option<&Rule>, upload_tools: &[String]) -> Finding {
    let declared = tool.schema.property(path);
    // In a free-form object, anything may be allowed.
    let is_shown = declared.is_some_and(|property| property.may_be("string"));
    let siblings: Vec<_> = tool.schema.members(split(path).0).collect();
    let position = |signs: &[&str]| {
        let fits = |one: &&Property| signs.iter().any(|sign| name_of(one).ends_with(sign));
        siblings.iter().position(|one| one.path != path && fits(one))
    };
    let answer = |signs: &[&str]| match position(signs).and_then(|index| siblings.get(index)) {
        Some(sibling) => Answer::Yes(split(&sibling.path).1.to_owned()),
        None if is_shown => Answer::No,
        None => Answer::CannotTell,
    };
    let upload = match (answer(&UPLOAD_SIGNS), upload_tools.first()) {
        (Answer::No, Some(_)) => Answer::CannotTell,
        (answer, _) => answer,
    };
    let own_place = siblings.iter().position(|one| one.path == path);
    let first_safe = position(&[&REFERENCE_SIGNS[..], &URL_SIGNS, &UPLOAD_SIGNS].concat());
    let safe_route_first = match first_safe.filter(|_| first_safe < own_place) {
        Some(index) => siblings.get(index).map(|one| Answer::Yes(split(&one.path).1.to_owned())),
        None => is_shown.then_some(Answer::No),
    };

    let encoding = rule.map(Rule::encoding);
    let is_text = encoding == Some(Encoding::Text);
    let longest = declared.and_then(|property| property.keyword("maxLength")?.as_u64());
    let bytes = longest.map(|length| HumanSize(if is_text { length } else { length / 4 * 3 }));
    Finding {
        tool: tool.name.clone(),
        argument: path.to_owned(),
        encoding,
        tokens_per_megabyte: if is_text { TEXT_TOKENS } else { BASE64_TOKENS },
        reference: answer(&REFERENCE_SIGNS),
        url: answer(&URL_SIGNS),
        upload,
        // A server may hold to a limit that its schema does not state.
        ceiling: bytes.map_or(Answer::CannotTell, |bytes| Answer::Yes(bytes.to_string())),
        checksum: answer(&["sha256", "checksum", "md5", "digest", "hash"]),
        safe_route_first: safe_route_first.unwrap_or(Answer::CannotTell),
    }
}

fn hands_out_uploads(name: &str) -> bool {
    let word = word(name);
    ["uploadlink", "uploadurl", "uploadticket", "uploadsession", "createfileupload"]
        .iter()
        .any(|sign| word.contains(sign))
}

const REFERENCE_SIGNS: [&str; 6] =
    ["fileref", "fileid", "attachmentid", "reference", "localpath", "sourcepath"];
const URL_SIGNS: [&str; 2] = ["url", "uri"];
const UPLOAD_SIGNS: [&str; 3] = ["uploadid", "uploadtoken", "uploadticket"];
/// At 1.3 tokens a byte, and at four characters a token.
const BASE64_TOKENS: u32 = 1_300_000;
const TEXT_TOKENS: u32 = 250_000;
