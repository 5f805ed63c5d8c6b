//! Upload grants that are bound to one tool, field and record, and the tools that make them.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use postroom_files::{Claim, Handle, HandleKind, Terms, field_purpose};
use serde::{Deserialize, Serialize};

use crate::catalogue::{Catalogue, Tool};
use crate::json::Json;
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
        arguments: Json<'_>,
    ) -> Result<String, String> {
        let rule = match tool.fields.as_slice() {
            [only] => Some(only),
            _ => arguments.get("field").and_then(Json::text).and_then(|path| tool.field(&path)),
        };
        let rule = rule.ok_or_else(|| format!("`field` must be {}.", field_list(tool)))?;
        let records = tool.fields.iter().flat_map(|rule| tool.record(Some(rule)));
        self.refuse_unknown(arguments, records.map(String::as_str).chain(["field", "minutes"]))?;

        let scope = self.scope(tool, Some(rule), arguments);
        let is_missing = |name: &&String| tool.needs(name) && !scope.record.contains_key(*name);
        if let Some(name) = rule.record.iter().find(is_missing) {
            return Err(format!("`{name}` is needed: a grant is for one record."));
        }
        let only_text = if rule.encoding() == Encoding::Text { " Text files only." } else { "" };
        let link = self.create(catalogue, &scope, Some(rule), arguments).await?;
        Ok(format!("{link}\nIt is for {scope}: give the uploadId as that whole value.{only_text}"))
    }

    /// `create_upload_link`.
    pub(crate) async fn for_tool(
        &self,
        catalogue: &Catalogue,
        arguments: Json<'_>,
    ) -> Result<String, String> {
        self.refuse_unknown(arguments, ["tool", "record", "minutes"])?;
        let name = arguments.get("tool").and_then(Json::text);
        let tool = name.and_then(|name| catalogue.tool(&name));
        let tool = tool.ok_or("`tool` must be the name of one of the upstream server's tools.")?;
        if let Some(sibling) = &tool.sibling {
            return Err(format!("{} has a file field, so call {sibling} instead.", tool.name));
        }
        // Some hosts send an object as the JSON text that spells it.
        let record = arguments.get("record").map(|it| it.text().unwrap_or(it.raw().into()));
        let record = match record.as_deref() {
            None | Some("" | "null") => Json::EMPTY,
            Some(text) => Json::parse(text).ok_or("`record` must be an object.")?,
        };
        self.refuse_unknown(record, tool.record(None).iter().map(String::as_str))?;
        let scope = self.scope(tool, None, record);
        let link = self.create(catalogue, &scope, None, arguments).await?;
        Ok(format!(
            "{link}\nIt is for {scope}: give base64:UPLOADID or text:UPLOADID, whichever that tool \
             expects, as that whole value."
        ))
    }

    /// `check_upload`.
    pub(crate) async fn check(&self, arguments: Json<'_>) -> Result<String, String> {
        self.refuse_unknown(arguments, ["uploadId", "waitSeconds"])?;
        let typed = arguments.get("uploadId").and_then(Json::text).unwrap_or_default();
        let id = Handle::parse_as(HandleKind::Upload, &typed).map_err(sentence)?;
        let wait = Duration::from_secs(number(arguments, "waitSeconds")?.unwrap_or(0).into());
        let status = self.host.transfers()?.check(OWNER, &id, wait.min(LONGEST_WAIT)).await;
        let status = status.map_err(sentence)?;
        Ok(format!("{status}\n{}", status.file_lines()).trim_end().to_owned())
    }

    /// What an upload was granted for, if that lets it into this field of a call.
    pub(crate) async fn check_scope(
        &self,
        id: &Handle,
        tool: &Tool,
        rule: Option<&Rule>,
        arguments: Json<'_>,
    ) -> Result<Scope, String> {
        let stored = self.host.transfers()?.grant(OWNER, id).await.map_err(sentence)?.terms.scope;
        let mut wanted = self.scope(tool, rule, arguments);
        let Some(granted) = Scope::read(&stored).filter(|other| other.server == self.server) else {
            return Err(format!("{id} was granted for another server, not for {wanted}."));
        };
        // Ids that no rule names bind only if they were given for the grant.
        if rule.is_none_or(|rule| rule.record.is_empty()) {
            wanted.record.retain(|name, _| granted.record.contains_key(name));
        }
        if granted != wanted {
            return Err(format!("{id} was granted for {granted}, not for {wanted}."));
        }
        Ok(granted)
    }

    /// Takes a complete upload for one call, which no other call can then use.
    pub(crate) async fn claim(&self, id: &Handle, scope: &Scope) -> Result<Claim, String> {
        self.host.transfers()?.claim(OWNER, &scope.stored(), id).await.map_err(sentence)
    }

    /// Ends uploads whose call has succeeded.
    pub(crate) async fn spend(uploads: Vec<Claim>) {
        for upload in uploads {
            if let Err(error) = upload.used("The upstream server has its file.").await {
                eprintln!("postroom: a used upload is kept until it expires: {error}");
            }
        }
    }

    /// Gives back uploads whose call has certainly failed.
    pub(crate) async fn release(uploads: Vec<Claim>) {
        for upload in uploads {
            if let Err(error) = upload.release().await {
                eprintln!("postroom: an unused upload could not be given back: {error}");
            }
        }
    }

    /// Removes what has expired, whichever gateway left it. What fails waits for the next time.
    pub(crate) async fn sweep(&self) {
        self.host.sweep().await;
        if let Ok(transfers) = self.host.transfers() {
            transfers.sweep(OWNER, SCOPE_PREFIX).await.ok();
        }
    }

    /// This field of this tool, with the record that `arguments` name.
    fn scope(&self, tool: &Tool, rule: Option<&Rule>, arguments: Json<'_>) -> Scope {
        let value = |name: &String| Some((name.clone(), record_value(arguments, name)?));
        Scope {
            server: self.server.clone(),
            tool: tool.name.clone(),
            field: rule.map(|rule| rule.field.clone()),
            record: tool.record(rule).iter().filter_map(value).collect(),
        }
    }

    /// Makes a grant, and gives the text of its link.
    async fn create(
        &self,
        catalogue: &Catalogue,
        scope: &Scope,
        rule: Option<&Rule>,
        arguments: Json<'_>,
    ) -> Result<String, String> {
        let mut terms = Terms::new(OWNER, scope.stored());
        let record = scope.record.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        terms.purpose = field_purpose(&scope.tool, scope.field.as_deref(), record);
        terms.max_files = 1;
        terms.max_bytes = self.max_bytes(rule);
        terms.accept = rule.map(|rule| rule.types.clone()).unwrap_or_default();
        terms.text_only = rule.is_some_and(|rule| rule.encoding() == Encoding::Text);
        terms.minutes = number(arguments, "minutes")?.unwrap_or(terms.minutes);
        let link = self.host.transfers()?.create_upload(terms).await.map_err(sentence)?;
        Ok(link.to_string().replace(CHECK_UPLOAD, catalogue.name_here(CHECK_UPLOAD)))
    }

    fn refuse_unknown<'a>(
        &self,
        arguments: Json<'_>,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), String> {
        let mut known: Vec<_> = known.into_iter().collect();
        let mut names = arguments.members().map(|member| member.key);
        let unknown =
            names.find(|name| !known.contains(&&**name) && !self.host.is_added_argument(name));
        let Some(name) = unknown else { return Ok(()) };
        known.sort_unstable();
        known.dedup();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Err(format!("there is no `{name}`. It takes {known}."))
    }
}

/// The one use of a grant.
#[derive(PartialEq, Serialize, Deserialize)]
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
fn record_value(arguments: Json<'_>, path: &str) -> Option<String> {
    let nested = || {
        let (first, rest) = path.split_once('.')?;
        let inner = arguments.get(first)?;
        match inner.text() {
            Some(text) => record_value(Json::parse(&text)?, rest),
            None => record_value(inner, rest),
        }
    };
    nested().or_else(|| {
        let value = arguments.get(path)?;
        if value.is_container() {
            // Its layout is no part of it.
            return Some(serde_json::from_str::<serde_json::Value>(value.raw()).ok()?.to_string());
        }
        value.plain().map(String::from)
    })
}

fn number(arguments: Json<'_>, name: &str) -> Result<Option<u32>, String> {
    let text = arguments.get(name).and_then(Json::plain);
    let number = text.map(|text| text.trim().trim_end_matches(".0").parse()).transpose();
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
