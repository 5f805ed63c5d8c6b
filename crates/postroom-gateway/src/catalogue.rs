//! The upstream's tools, their file fields, and the tools that the gateway adds.

use std::collections::HashSet;

use postroom_files::schema::{Schema, split};

use crate::json::Json;
use crate::limits::{MAX_LIST_BYTES, MAX_SCHEMA_BYTES, MOST_TOOLS};
use crate::rules::Rule;
use crate::{Fault, Rules, fields};

/// All that the gateway knows from one whole tool list.
pub(crate) struct Catalogue {
    pub(crate) tools: Vec<Tool>,
    /// The tools of its own: each one's usual name, and its name here.
    own: Vec<(String, String)>,
}

impl Catalogue {
    pub(crate) fn new(mut tools: Vec<Tool>, own: &[String]) -> Self {
        let mut taken: HashSet<_> = tools.iter().map(|tool| tool.name.clone()).collect();
        let own = own.iter().map(|name| (name.clone(), free_name(name, "", &mut taken))).collect();
        for tool in tools.iter_mut().filter(|tool| !tool.fields.is_empty()) {
            tool.sibling = Some(free_name(&tool.name, SIBLING_SUFFIX, &mut taken));
        }
        Self { tools, own }
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// The tool for which `name` makes grants.
    pub(crate) fn parent_of(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.sibling.as_deref() == Some(name))
    }

    /// The usual name of the gateway's own tool that is listed as `name`.
    pub(crate) fn usual_name(&self, name: &str) -> Option<&str> {
        self.own.iter().find(|(_, here)| here == name).map(|(usual, _)| usual.as_str())
    }

    pub(crate) fn name_here<'a>(&'a self, usual: &'a str) -> &'a str {
        self.own.iter().find(|(name, _)| name == usual).map_or(usual, |(_, here)| here)
    }

    /// The tool that makes a grant for `tool`.
    pub(crate) fn granting<'a>(&'a self, tool: &'a Tool) -> &'a str {
        tool.sibling.as_deref().unwrap_or_else(|| self.name_here(crate::grants::CREATE_LINK))
    }
}

/// One of the upstream's tools.
#[derive(Default)]
pub(crate) struct Tool {
    pub(crate) name: String,
    pub(crate) is_read_only: bool,
    pub(crate) schema: Schema,
    pub(crate) fields: Vec<Rule>,
    /// The required arguments that look like ids.
    ids: Vec<String>,
    /// The name of the tool that makes its grants, if it has a file field.
    pub(crate) sibling: Option<String>,
}

impl Tool {
    /// The tools on these pages of a list.
    pub(crate) fn all(pages: &[impl AsRef<str>], rules: &Rules) -> Result<Vec<Self>, Fault> {
        let lists = pages.iter().filter_map(|page| Json::parse(page.as_ref())?.get("tools"));
        let (mut tools, mut size) = (Vec::new(), 0);
        for tool in lists.flat_map(Json::items).filter_map(|listed| Self::new(listed, rules)) {
            size += tool.schema.size();
            if tools.len() == MOST_TOOLS || size > MAX_LIST_BYTES {
                return Err(Fault::ListTooLarge);
            }
            tools.push(tool);
        }
        Ok(tools)
    }

    fn new(listed: Json<'_>, rules: &Rules) -> Option<Self> {
        let name = listed.get("name")?.text()?.into_owned();
        let schema = listed.get("inputSchema").filter(|it| it.raw().len() <= MAX_SCHEMA_BYTES);
        let schema = schema.and_then(|schema| serde_json::from_str(schema.raw()).ok());
        let schema = schema.as_ref().map(Schema::of).unwrap_or_default();
        let applies = |rule: &&Rule| {
            let is_declared = |path: &String| schema.property(path).is_some();
            rule.tool == name && rule.if_declared.as_ref().is_none_or(is_declared)
        };

        let found = fields::file_fields(&schema);
        let mut built_in: Vec<Rule> = Vec::new();
        for rule in rules.built_in.iter().filter(applies) {
            if !built_in.iter().any(|earlier| earlier.field == rule.field) {
                built_in.extend(borne_out(rule, &schema, &found));
            }
        }
        let mut fields: Vec<Rule> = Vec::new();
        for rule in rules.own.iter().filter(applies).cloned().chain(built_in).chain(found) {
            match fields.iter_mut().find(|stronger| stronger.field == rule.field) {
                Some(stronger) => *stronger = std::mem::take(stronger).or(rule),
                None => fields.push(rule),
            }
        }
        let ids = fields::required_ids(&schema, &fields);
        let is_read_only =
            listed.at(["annotations", "readOnlyHint"]).map(Json::raw) == Some("true");
        Some(Self { name, is_read_only, schema, fields, ids, sibling: None })
    }

    pub(crate) fn field(&self, path: &str) -> Option<&Rule> {
        self.fields.iter().find(|rule| rule.field == path)
    }

    /// A tool that the upstream does not list.
    pub(crate) fn unlisted(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// The arguments that name the record which a file is for: a rule's, or else the tool's ids.
    pub(crate) fn record<'a>(&'a self, rule: Option<&'a Rule>) -> &'a [String] {
        match rule {
            Some(rule) if !rule.record.is_empty() => &rule.record,
            _ => &self.ids,
        }
    }

    /// Whether no call can do without this record argument.
    pub(crate) fn needs(&self, argument: &str) -> bool {
        self.schema.property(argument).is_some_and(|property| property.is_required)
    }

    /// The values of the arguments that are marked `x-mcp-header`, by that mark.
    pub(crate) fn mirrored(&self, arguments: Json<'_>) -> Vec<(String, String)> {
        let marked = self.schema.properties.iter().filter_map(|property| {
            let header = property.keyword("x-mcp-header")?.as_str()?;
            let value = arguments.at(property.path.split('.'))?;
            Some((header.to_owned(), value.text().or(value.plain())?.into_owned()))
        });
        marked.collect()
    }
}

/// As much of a built-in rule as fits the schema, since another server's tool may have its name.
fn borne_out(rule: &Rule, schema: &Schema, found: &[Rule]) -> Option<Rule> {
    schema.property(rule.field.split(['.', '[']).next()?)?;
    if schema.property(&rule.field).is_some_and(|property| !property.may_be("string")) {
        return None;
    }
    let parent = split(&rule.field).0;
    let admitted = |key: &Option<String>| key.clone().filter(|key| schema.admits(parent, key));
    let shown = found.iter().find(|other| other.field == rule.field);
    let mut record = rule.record.clone();
    record.retain(|argument| schema.property(argument).is_some());
    Some(Rule {
        encoding: shown.and_then(|other| other.encoding).or(rule.encoding),
        name_field: admitted(&rule.name_field),
        type_field: admitted(&rule.type_field),
        sha256_field: admitted(&rule.sha256_field),
        size_field: admitted(&rule.size_field),
        record,
        ..rule.clone()
    })
}

/// The upstream's tools keep their names, so the gateway's give way.
fn free_name(stem: &str, suffix: &str, taken: &mut HashSet<String>) -> String {
    let name = |attempt: usize| {
        let prefixed = format!("{}{stem}", PREFIX.repeat(attempt.min(1)));
        let number = if attempt > 1 { attempt.to_string() } else { String::new() };
        let room = LONGEST_NAME - suffix.len() - number.len();
        format!("{}{number}{suffix}", prefixed.chars().take(room).collect::<String>())
    };
    (0..).map(name).find(|name| taken.insert(name.clone())).unwrap_or_default()
}

pub(crate) const SIBLING_SUFFIX: &str = "_upload";
pub(crate) const PREFIX: &str = "postroom_";
/// The most that hosts take.
const LONGEST_NAME: usize = 64;
