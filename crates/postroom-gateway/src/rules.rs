//! Rules that say where a tool takes a file.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU64;

use serde::{Deserialize, Deserializer, Serialize};

/// The built-in rules, and the user's own, which come before them.
#[derive(Clone, Debug)]
pub struct Rules {
    pub(crate) own: Vec<Rule>,
    pub(crate) built_in: Vec<Rule>,
}

impl Rules {
    /// Reads the user's rules, which may be empty, from TOML.
    pub fn new(toml: &str) -> Result<Self, RulesError> {
        Ok(Self { own: parse(toml)?, built_in: parse(include_str!("rules.toml"))? })
    }
}

/// Why a rule file cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RulesError {
    /// It is not TOML, or has an unknown key or a value of the wrong kind.
    #[error(transparent)]
    Toml(#[from] toml_edit::de::Error),
    /// A field is not a path.
    #[error("`{0}` is not a field's path, such as content or uploads[].content")]
    Field(String),
    /// An allowed type is not a type.
    #[error("`{0}` is not a media type, such as application/pdf or image/*")]
    Type(String),
}

/// One file field of one tool. `docs/gateway.md` explains each key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    pub(crate) tool: String,
    pub(crate) field: String,
    pub(crate) if_declared: Option<String>,
    pub(crate) encoding: Option<Encoding>,
    pub(crate) name_field: Option<String>,
    pub(crate) type_field: Option<String>,
    pub(crate) sha256_field: Option<String>,
    pub(crate) size_field: Option<String>,
    #[serde(default)]
    pub(crate) set: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub(crate) record: Vec<String>,
    pub(crate) max_bytes: Option<NonZeroU64>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub(crate) types: Vec<String>,
}

impl Rule {
    /// This rule, with what it leaves out taken from a weaker one for the same field.
    pub(crate) fn or(self, weaker: Self) -> Self {
        Self {
            encoding: self.encoding.or(weaker.encoding),
            name_field: self.name_field.or(weaker.name_field),
            type_field: self.type_field.or(weaker.type_field),
            sha256_field: self.sha256_field.or(weaker.sha256_field),
            size_field: self.size_field.or(weaker.size_field),
            set: weaker.set.into_iter().chain(self.set).collect(),
            record: if self.record.is_empty() { weaker.record } else { self.record },
            max_bytes: self.max_bytes.or(weaker.max_bytes),
            types: if self.types.is_empty() { weaker.types } else { self.types },
            ..self
        }
    }

    pub(crate) fn encoding(&self) -> Encoding {
        self.encoding.unwrap_or(Encoding::Base64)
    }
}

/// How a file stands in a string.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Encoding {
    Base64,
    #[serde(alias = "data_uri")]
    DataUri,
    Text,
}

impl fmt::Display for Encoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Base64 => "base64",
            Self::DataUri => "a data URI",
            Self::Text => "text",
        })
    }
}

fn parse(toml: &str) -> Result<Vec<Rule>, RulesError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct File {
        #[serde(default, alias = "rules")]
        rule: Vec<Rule>,
    }

    let mut rules = toml_edit::de::from_str::<File>(toml)?.rule;
    for rule in &mut rules {
        let is_step = |step: &str| {
            let key = step.trim_end_matches("[]");
            !key.is_empty() && !key.contains(['[', ']', '*', '/'])
        };
        if !rule.field.split('.').all(is_step) {
            return Err(RulesError::Field(rule.field.clone()));
        }
        if let Some(unfit) = rule.types.iter().find(|pattern| !pattern.contains('/')) {
            return Err(RulesError::Type(unfit.clone()));
        }
        // A sibling may be written with its whole path too.
        let parent = rule.field.rsplit_once('.').map(|(parent, _)| format!("{parent}."));
        let Rule { name_field, type_field, sha256_field, size_field, .. } = rule;
        for key in [name_field, type_field, sha256_field, size_field].into_iter().flatten() {
            *key = key.trim_start_matches(parent.as_deref().unwrap_or(".")).to_owned();
        }
    }
    Ok(rules)
}

fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum OneOrMore {
        One(String),
        More(Vec<String>),
    }

    Ok(match OneOrMore::deserialize(deserializer)? {
        OneOrMore::One(one) => vec![one],
        OneOrMore::More(more) => more,
    })
}
