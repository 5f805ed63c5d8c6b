//! What a rule asks of the file in its field, and of the members beside that.

use std::borrow::Cow;

use postroom_files::{
    HumanSize, MediaType, Proof, Sha256, SourceError, Spool, VerifiedFile, decode_content,
};

use crate::grants::sentence;
use crate::json::Json;
use crate::placeholder::split_data_uri;
use crate::rules::{Encoding, Rule};
use crate::splice::Splice;

/// The members beside a value, and what is to be filled in among them.
pub(super) struct Siblings<'a> {
    object: Json<'a>,
    filled: Vec<(String, String)>,
}

impl<'a> Siblings<'a> {
    pub(super) fn of(object: Json<'a>) -> Self {
        Self { object, filled: Vec::new() }
    }

    /// Whether the field holds an encoded file in this call. One that needs a constant beside it,
    /// such as `encoding`, holds text without that.
    pub(super) fn mark_as_encoded(&self, rule: &Rule) -> bool {
        let holds = |(key, value): (&String, &String)| {
            self.object.get(key).and_then(Json::text).as_deref() == Some(value)
        };
        rule.encoding() != Encoding::Text && rule.set.iter().all(holds)
    }

    /// Checks a file against what the siblings state, and fills in those that are empty.
    pub(super) fn complete(&mut self, rule: &Rule, file: &VerifiedFile) -> Result<(), String> {
        self.check_stated(rule, file).map_err(sentence)?;
        let known =
            [(&rule.name_field, file.name()), (&rule.type_field, file.media_type().essence())];
        for (key, value) in known {
            if let Some(key) = key.as_deref()
                && self.given(Some(key)).is_none()
            {
                self.fill(key, value);
            }
        }
        rule.set.iter().for_each(|(key, value)| self.fill(key, value));
        Ok(())
    }

    /// Checks base64 that a model typed.
    pub(super) async fn check_typed(
        &self,
        rule: &Rule,
        text: &str,
        max_bytes: u64,
    ) -> Result<(), String> {
        let is_file = match rule.encoding() {
            Encoding::DataUri => split_data_uri(text).is_some(),
            // Some fields take an address too.
            _ => !text.is_empty() && !text.starts_with("https://"),
        };
        if !is_file {
            return Ok(());
        }
        let bytes = decode_content(text, max_bytes).map_err(sentence)?;
        let name = self.given(rule.name_field.as_deref()).unwrap_or_default();
        let declared = self.given(rule.type_field.as_deref());
        let file = Spool::from_bytes(&bytes, &name, declared.as_deref()).await.map_err(sentence)?;
        // A digest settles the matter either way, and lets an oddly made file through.
        if !self.check_stated(rule, &file).map_err(sentence)? {
            let declared = declared.as_deref().and_then(MediaType::parse);
            let expected = declared.filter(|one| !one.is_unknown());
            let expected = expected.or_else(|| MediaType::from_name(&name));
            Proof::of(bytes, expected).await.map_err(sentence)?;
        }
        check_limits(&file, Some(rule), max_bytes)
    }

    /// The changes to the object.
    pub(super) fn into_splices(self) -> impl Iterator<Item = Splice<String>> {
        self.filled.into_iter().map(move |(key, value)| self.object.set(&key, &value.into()))
    }

    /// Compares the size and digest that the call states, and says whether it states a digest.
    fn check_stated(&self, rule: &Rule, file: &VerifiedFile) -> Result<bool, SourceError> {
        let digest = self.given(rule.sha256_field.as_deref());
        let digest = digest.and_then(|text| text.parse::<Sha256>().ok());
        if let Some(stated) = digest.filter(|stated| *stated != file.sha256()) {
            return Err(SourceError::Digest { stated, found: file.sha256() });
        }
        let size = self.given(rule.size_field.as_deref()).and_then(|text| text.parse().ok());
        match size.filter(|stated| ![0, file.size()].contains(stated)) {
            Some(stated) => Err(SourceError::Size { stated, found: file.size() }),
            None => Ok(digest.is_some()),
        }
    }

    /// Of two files that share a sibling, the first fills it.
    fn fill(&mut self, key: &str, value: &str) {
        if self.filled.iter().all(|(other, _)| other != key) {
            self.filled.push((key.to_owned(), value.to_owned()));
        }
    }

    fn given(&self, key: Option<&str>) -> Option<Cow<'a, str>> {
        self.object.get(key?)?.plain()
    }
}

pub(super) fn check_limits(
    file: &VerifiedFile,
    rule: Option<&Rule>,
    max_bytes: u64,
) -> Result<(), String> {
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
