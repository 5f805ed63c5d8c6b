//! Upload grants that are bound to one tool, field and record, and the tools that make them.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use postroom_files::{Handle, HandleKind, Terms, VerifiedFile};
use serde::{Deserialize, Serialize};

use crate::catalogue::{Catalogue, Tool};
use crate::json::{Json, Members};
use crate::listing::field_list;
use crate::rules::{Encoding, Rule};
use crate::{Host, Upstream};

/// The grants for one upstream. Each error is the text of a refusal.
pub(crate) struct Grants {
    pub(crate) host: Arc<dyn Host>,
    server: String,
    max_bytes: u64,
}

impl Grants {
    pub(crate) fn new(host: Arc<dyn Host>, upstream: &Upstream) -> Self {
        Self { host, server: upstream.key().to_string(), max_bytes: upstream.max_file_bytes() }
    }

    pub(crate) fn max_bytes(&self, rule: Option<&Rule>) -> u64 {
        rule.and_then(|rule| rule.max_bytes).map_or(self.max_bytes, NonZeroU64::get)
    }

    /// `<tool>_upload`.
    pub(crate) async fn for_field(
        &self,
        catalogue: &Catalogue,
        tool: &Tool,
        arguments: &Json,
    ) -> Result<String, String> {
        let rule = match tool.fields.as_slice() {
            [only] => Some(only),
            _ => arguments.get("field").and_then(Json::text).and_then(|path| tool.field(path)),
        };
        let rule = rule.ok_or_else(|| format!("`field` must be {}.", field_list(tool)))?;
        let records = tool.fields.iter().flat_map(|rule| &rule.record).map(String::as_str);
        refuse_unknown(arguments, &records.chain(["field", "minutes"]).collect::<Vec<_>>())?;

        let scope = self.scope(tool, Some(rule), arguments);
        let is_missing = |name: &&String| tool.needs(name) && !scope.record.contains_key(*name);
        if let Some(name) = rule.record.iter().find(is_missing) {
            return Err(format!("`{name}` is needed: a grant is for one record."));
        }
        let only_text = if rule.encoding() == Encoding::Text { " Text files only." } else { "" };
        let next = format!("It is for {scope}: give the uploadId as that whole value.{only_text}");
        self.create(catalogue, &scope, Some(rule), arguments, &next).await
    }

    /// `create_upload_link`.
    pub(crate) async fn for_tool(
        &self,
        catalogue: &Catalogue,
        arguments: &Json,
    ) -> Result<String, String> {
        refuse_unknown(arguments, &["tool", "minutes"])?;
        let tool = arguments.get("tool").and_then(Json::text).and_then(|name| catalogue.tool(name));
        let tool = tool.ok_or("`tool` must be the name of one of the upstream server's tools.")?;
        if let Some(sibling) = &tool.sibling {
            return Err(format!("{} has a file field, so call {sibling} instead.", tool.name));
        }
        let next = format!(
            "It is for {}: give base64:UPLOADID or text:UPLOADID, whichever that tool expects, as \
             the whole value of the argument.",
            tool.name
        );
        self.create(catalogue, &self.scope(tool, None, arguments), None, arguments, &next).await
    }

    /// `check_upload`.
    pub(crate) async fn check(&self, arguments: &Json) -> Result<String, String> {
        refuse_unknown(arguments, &["uploadId", "waitSeconds"])?;
        let typed = arguments.get("uploadId").and_then(Json::text).unwrap_or_default();
        let id = Handle::parse_as(HandleKind::Upload, typed).map_err(sentence)?;
        let wait = Duration::from_secs(number(arguments, "waitSeconds")?.unwrap_or(0).into());
        let status = self.host.transfers()?.check(OWNER, &id, wait.min(LONGEST_WAIT)).await;
        let status = status.map_err(sentence)?;
        Ok(format!("{status}\n{}", status.file_lines()).trim_end().to_owned())
    }

    /// What a grant must have been made for, to go into this field in a call with these arguments.
    pub(crate) fn scope(&self, tool: &Tool, rule: Option<&Rule>, arguments: &Json) -> Scope {
        let value = |name: &String| Some((name.clone(), record_value(arguments, name)?));
        Scope {
            server: self.server.clone(),
            tool: tool.name.clone(),
            field: rule.map(|rule| rule.field.clone()),
            record: rule.iter().flat_map(|rule| &rule.record).filter_map(value).collect(),
        }
    }

    /// The file of an upload that was granted for `scope`.
    pub(crate) async fn file(&self, id: &Handle, scope: &Scope) -> Result<VerifiedFile, String> {
        let transfers = self.host.transfers()?;
        let granted = transfers.grant(OWNER, id).await.map_err(sentence)?.terms.scope;
        if granted != scope.stored() {
            let other = Scope::read(&granted).filter(|other| other.server == scope.server);
            let other = other.map_or("another server".into(), |other| other.to_string());
            return Err(format!("{id} was granted for {other}, not for {scope}."));
        }
        let files = transfers.files(OWNER, &granted, id).await.map_err(sentence)?;
        files.into_iter().next().ok_or_else(|| format!("{id} holds no file."))
    }

    /// Ends uploads whose call has succeeded. One that cannot be ended expires.
    pub(crate) async fn spend(&self, uploads: &[Handle]) {
        for id in uploads {
            if let Ok(transfers) = self.host.transfers() {
                transfers.mark_used(OWNER, id, "The upstream server has its file.").await.ok();
            }
        }
    }

    /// Removes what has expired, whichever gateway left it. What fails waits for the next time.
    pub(crate) async fn sweep(&self) {
        if let Ok(transfers) = self.host.transfers() {
            transfers.sweep(OWNER, SCOPE_PREFIX).await.ok();
        }
        self.host.sweep().await;
    }

    async fn create(
        &self,
        catalogue: &Catalogue,
        scope: &Scope,
        rule: Option<&Rule>,
        arguments: &Json,
        next: &str,
    ) -> Result<String, String> {
        let mut terms = Terms::new(OWNER, scope.stored());
        terms.max_files = 1;
        terms.max_bytes = self.max_bytes(rule);
        terms.accept = rule.map(|rule| rule.types.clone()).unwrap_or_default();
        terms.minutes = number(arguments, "minutes")?.unwrap_or(terms.minutes);
        let transfers = self.host.transfers()?;
        let link = transfers.create_upload(terms).await.map_err(sentence)?.to_string();
        Ok(format!("{}\n{next}", link.replace(CHECK_UPLOAD, catalogue.name_here(CHECK_UPLOAD))))
    }
}

/// The one use of a grant.
#[derive(Serialize, Deserialize)]
pub(crate) struct Scope {
    server: String,
    tool: String,
    field: Option<String>,
    record: BTreeMap<String, String>,
}

impl Scope {
    fn stored(&self) -> String {
        format!("{SCOPE_PREFIX}{}", serde_json::json!(self))
    }

    fn read(stored: &str) -> Option<Self> {
        serde_json::from_str(stored.strip_prefix(SCOPE_PREFIX)?).ok()
    }
}

/// `uploads[].content of update_issue, issue_id 7`
impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.field.as_deref().unwrap_or("an argument"), self.tool)?;
        self.record.iter().try_for_each(|(name, value)| write!(f, ", {name} {value}"))
    }
}

/// A sibling takes a nested record argument under its whole path, as one name.
fn record_value(arguments: &Json, path: &str) -> Option<String> {
    let nested = || {
        let (first, rest) = path.split_once('.')?;
        match arguments.get(first)? {
            Json::Text(text) => record_value(&Json::parse(text)?, rest),
            inner => record_value(inner, rest),
        }
    };
    nested().or_else(|| match arguments.get(path)? {
        value @ (Json::Object(_) | Json::Array(_)) => Some(value.to_string()),
        value => value.plain().map(str::to_owned),
    })
}

fn refuse_unknown(arguments: &Json, known: &[&str]) -> Result<(), String> {
    let Json::Object(Members(members)) = arguments else { return Ok(()) };
    match members.iter().find(|(name, _)| !known.contains(&name.as_str())) {
        Some((name, _)) => Err(format!("there is no `{name}`. It takes {}.", known.join(", "))),
        None => Ok(()),
    }
}

fn number(arguments: &Json, name: &str) -> Result<Option<u32>, String> {
    let parse = |text: &str| text.trim().trim_end_matches(".0").parse();
    let number = arguments.get(name).and_then(Json::plain).map(parse).transpose();
    number.map_err(|_| format!("`{name}` must be a whole number."))
}

/// An error as a sentence, with one full stop.
pub(crate) fn sentence(error: impl fmt::Display) -> String {
    format!("{}.", error.to_string().trim_end_matches('.'))
}

pub(crate) const CREATE_LINK: &str = "create_upload_link";
pub(crate) const CHECK_UPLOAD: &str = "check_upload";
/// A gateway has one user.
const OWNER: &str = "";
const SCOPE_PREFIX: &str = "gateway:";
/// Hosts give a call up after a minute.
const LONGEST_WAIT: Duration = Duration::from_secs(50);
