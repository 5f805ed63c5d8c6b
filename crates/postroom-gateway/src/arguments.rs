//! Turns the handles in a call into files, and checks the base64 that a model typed.

use std::io;

use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use postroom_files::{
    Handle, HandleError, HandleKind, HumanSize, MediaType, Proof, Sha256, SourceError, Spool,
    VerifiedFile, decode_content,
};

use crate::Origin;
use crate::catalogue::Tool;
use crate::grants::{Grants, sentence};
use crate::incoming::has_run;
use crate::json::{Json, Members};
use crate::listing::field_list;
use crate::outgoing::Placed;
use crate::rules::{Encoding, Rule};
use crate::schema::{join, split};

/// Whether arguments, as JSON text, are worth a closer look. Most calls are not.
pub(crate) fn may_hold_file(arguments: &str) -> bool {
    let lower = arguments.to_ascii_lowercase();
    ["upl_", "fref_", "msg_", "base64"].iter().any(|sign| lower.contains(sign))
        || has_run(arguments, SHORTEST_TYPED_FILE)
}

/// Prepares one call. Each error is the text of a refusal.
pub(crate) struct Preparation<'a> {
    grants: &'a Grants,
    tool: &'a Tool,
    /// The tool that makes grants for it.
    granting: &'a str,
    /// The arguments as they came, which name the record.
    original: Json,
    /// The uploads that the call holds.
    pub(crate) uploads: Vec<Handle>,
    /// How many strings of JSON are open.
    quoting: usize,
}

impl<'a> Preparation<'a> {
    pub(crate) fn new(grants: &'a Grants, tool: &'a Tool, granting: &'a str, all: &Json) -> Self {
        Self { grants, tool, granting, original: all.clone(), uploads: Vec::new(), quoting: 0 }
    }

    /// Works on the value at `path`, and says whether it changed. Paths see through strings of JSON.
    pub(crate) fn visit<'b>(
        &'b mut self,
        value: &'b mut Json,
        path: String,
    ) -> BoxFuture<'b, Result<bool, String>> {
        Box::pin(async move {
            let mut changed = false;
            match value {
                Json::Object(members) => {
                    for (key, member) in &mut members.0 {
                        changed |= self.visit(member, join(&path, key)).await?;
                    }
                    for rule in self.tool.fields.iter().filter(|one| split(&one.field).0 == path) {
                        let value = members.get(split(&rule.field).1).cloned();
                        self.complete(rule, value.as_ref(), members).await?;
                    }
                }
                Json::Array(items) => {
                    let path = format!("{path}[]");
                    for item in items {
                        changed |= self.visit(item, path.clone()).await?;
                        if let Some(rule) = self.tool.field(&path) {
                            self.complete(rule, Some(item), &mut Members::default()).await?;
                        }
                    }
                }
                Json::Text(text) => {
                    let text = text.as_str();
                    if let Some(placed) = self.place(text, &path).await.map_err(about(&path))? {
                        (*value, changed) = (Json::File(Box::new(placed)), true);
                    } else if let Some(mut inner) = Json::parse_string(text, self.quoting) {
                        self.quoting += 1;
                        changed = self.visit(&mut inner, path).await?;
                        self.quoting -= 1;
                        if changed {
                            *value = Json::Nested(Box::new(inner));
                        }
                    }
                }
                _ => {}
            }
            Ok(changed)
        })
    }

    /// The file that a string stands for, if it is a handle.
    async fn place(&mut self, text: &str, path: &str) -> Result<Option<Placed>, String> {
        let rule = self.tool.field(path);
        let Some((stated, handle)) = reference(text, rule.is_some())? else { return Ok(None) };
        let encoding = match (rule.map(Rule::encoding), stated) {
            (None, None) => return Err(self.refuse_bare(&handle)),
            (None, Some(stated)) => stated,
            (Some(own), Some(stated)) if (own == Encoding::Text) != (stated == Encoding::Text) => {
                return Err(format!("it takes {own}, not {stated}. Give {handle} with no prefix."));
            }
            (Some(own), _) => own,
        };

        let max_bytes = self.grants.max_bytes(rule);
        let file = if handle.kind() == HandleKind::Upload {
            let scope = self.grants.scope(self.tool, rule, &self.original);
            let file = self.grants.file(&handle, &scope).await;
            let file = file.map_err(|cause| format!("{cause} {} makes a link.", self.granting))?;
            self.uploads.push(handle);
            file
        } else {
            self.check_origin(&handle, rule).await?;
            self.grants.host.open(&handle, max_bytes).await?
        };
        check_limits(&file, rule, max_bytes)?;
        if encoding == Encoding::Text && !is_text(&file).await.map_err(sentence)? {
            let info = file.info();
            return Err(format!("it takes text, and {info} is not UTF-8, so it would be damaged."));
        }
        Ok(Some(Placed { file, encoding }))
    }

    /// A search or fetch tool must be no way out of the mailbox.
    async fn check_origin(&self, handle: &Handle, rule: Option<&Rule>) -> Result<(), String> {
        let why = match self.grants.host.origin(handle).await? {
            Origin::Mailbox if self.tool.is_read_only => "never to a tool that is marked read-only",
            Origin::Mailbox if rule.is_none() => {
                "only into a known file field. The person can name one in a rule (--rules)"
            }
            _ => return Ok(()),
        };
        Err(format!("{handle} is a file from the mailbox, which goes {why}."))
    }

    fn refuse_bare(&self, handle: &Handle) -> String {
        let way = if self.tool.fields.is_empty() {
            format!("Write base64:{handle} or text:{handle}, whichever the tool expects")
        } else {
            format!("Give it as {}, or write base64: or text: before it", field_list(self.tool))
        };
        format!("this is no known file field, so the encoding of {handle} is not guessed. {way}.")
    }

    /// Checks a file field's value against its siblings, and fills in those that are empty.
    async fn complete(
        &self,
        rule: &Rule,
        value: Option<&Json>,
        siblings: &mut Members,
    ) -> Result<(), String> {
        let checked = match value {
            Some(Json::File(placed)) => check_stated(&placed.file, rule, siblings)
                .map(|_| fill(&placed.file, rule, siblings))
                .map_err(sentence),
            Some(Json::Text(text)) if is_typed_file(text, rule, siblings) => {
                self.check_typed(text, rule, siblings).await.map_err(|cause| {
                    format!("{cause} Call {}, which moves the file unchanged.", self.granting)
                })
            }
            _ => Ok(()),
        };
        checked.map_err(about(&rule.field))
    }

    async fn check_typed(&self, text: &str, rule: &Rule, siblings: &Members) -> Result<(), String> {
        let max_bytes = self.grants.max_bytes(Some(rule));
        let bytes = decode_content(text, max_bytes).map_err(sentence)?;
        let name = given(siblings, &rule.name_field).unwrap_or_default();
        let declared = given(siblings, &rule.type_field);
        let file = Spool::from_bytes(&bytes, name, declared).await.map_err(sentence)?;
        // A digest settles the matter either way, and lets an oddly made file through.
        if !check_stated(&file, rule, siblings).map_err(sentence)? {
            let expected = declared.and_then(MediaType::parse).filter(|one| !one.is_unknown());
            let expected = expected.or_else(|| MediaType::from_name(name));
            Proof::of(bytes, expected).await.map_err(sentence)?;
        }
        check_limits(&file, Some(rule), max_bytes)
    }
}

/// The handle that is a string's whole value, and the encoding that stands before it.
fn reference(text: &str, in_field: bool) -> Result<Option<(Option<Encoding>, Handle)>, String> {
    if text.len() > LONGEST_REFERENCE {
        return Ok(None);
    }
    let (stated, typed) = match text.trim().split_once(':') {
        Some((prefix, rest)) if prefix.eq_ignore_ascii_case("base64") => {
            (Some(Encoding::Base64), rest)
        }
        Some((prefix, rest)) if prefix.eq_ignore_ascii_case("text") => (Some(Encoding::Text), rest),
        _ => (None, text),
    };
    let is_meant = in_field || stated.is_some();
    let names_file = |kind| matches!(kind, HandleKind::File | HandleKind::Upload);
    match Handle::parse(typed) {
        Ok(handle) if names_file(handle.kind()) => Ok(Some((stated, handle))),
        Ok(handle) if is_meant && handle.kind() == HandleKind::Message => {
            Ok(Some((stated, handle)))
        }
        // Elsewhere, something like upl_x7 may be an id of the upstream's own.
        Err(error @ HandleError::Mistyped(kind))
            if names_file(kind) && (is_meant || has_our_shape(typed)) =>
        {
            Err(sentence(error))
        }
        _ => Ok(None),
    }
}

fn has_our_shape(typed: &str) -> bool {
    typed.bytes().filter(u8::is_ascii_digit).count() >= 20
}

/// A field that needs a constant beside it, such as `encoding`, holds text without that.
fn is_typed_file(text: &str, rule: &Rule, siblings: &Members) -> bool {
    let holds = |(key, value): (&String, &String)| {
        siblings.get(key).and_then(Json::text) == Some(value.as_str())
    };
    let is_encoded = match rule.encoding() {
        // Some fields take an address too.
        Encoding::Base64 => !text.is_empty() && !text.starts_with("https://"),
        Encoding::DataUri => text.starts_with("data:") && text.contains(";base64,"),
        Encoding::Text => false,
    };
    is_encoded && rule.set.iter().all(holds)
}

fn check_limits(file: &VerifiedFile, rule: Option<&Rule>, max_bytes: u64) -> Result<(), String> {
    let (info, types) = (file.info(), rule.map_or(&[][..], |rule| &rule.types));
    if file.size() > max_bytes {
        let cap = HumanSize(max_bytes);
        return Err(format!("{info} is larger than the {cap} ({max_bytes} bytes) that it takes."));
    }
    if !file.is_accepted_by(types) {
        return Err(format!("it takes only {}, and {info} is something else.", types.join(", ")));
    }
    Ok(())
}

/// Compares the size and digest that the call states, and says whether it states a digest.
fn check_stated(file: &VerifiedFile, rule: &Rule, siblings: &Members) -> Result<bool, SourceError> {
    let digest = given(siblings, &rule.sha256_field).and_then(|text| text.parse::<Sha256>().ok());
    if let Some(stated) = digest.filter(|stated| *stated != file.sha256()) {
        return Err(SourceError::Digest { stated, found: file.sha256() });
    }
    let size = given(siblings, &rule.size_field).and_then(|text| text.parse().ok());
    match size.filter(|stated| ![0, file.size()].contains(stated)) {
        Some(stated) => Err(SourceError::Size { stated, found: file.size() }),
        None => Ok(digest.is_some()),
    }
}

fn fill(file: &VerifiedFile, rule: &Rule, siblings: &mut Members) {
    let known = [(&rule.name_field, file.name()), (&rule.type_field, file.media_type().essence())];
    for (field, value) in known {
        if let Some(key) = field.as_ref().filter(|_| given(siblings, field).is_none()) {
            siblings.set(key, value);
        }
    }
    rule.set.iter().for_each(|(key, value)| siblings.set(key, value.as_str()));
}

fn given<'a>(siblings: &'a Members, key: &Option<String>) -> Option<&'a str> {
    siblings.get(key.as_deref()?)?.plain()
}

async fn is_text(file: &VerifiedFile) -> io::Result<bool> {
    let (mut chunks, mut held) = (file.stream(), Vec::new());
    while let Some(chunk) = chunks.try_next().await? {
        held.extend_from_slice(&chunk);
        match str::from_utf8(&held) {
            _ if chunk.contains(&0) => return Ok(false),
            Ok(_) => held.clear(),
            // A piece may end inside a character.
            Err(error) if error.error_len().is_none() => drop(held.drain(..error.valid_up_to())),
            Err(_) => return Ok(false),
        }
    }
    Ok(held.is_empty())
}

fn about(path: &str) -> impl Fn(String) -> String {
    move |cause| format!("{path}: {cause}")
}

/// Fewer base64 characters than the smallest picture has, or a digest.
const SHORTEST_TYPED_FILE: usize = 48;
const LONGEST_REFERENCE: usize = 200;
