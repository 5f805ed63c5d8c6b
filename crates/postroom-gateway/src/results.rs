//! Takes the files out of a tool's result, and leaves references.

use std::collections::BTreeMap;

use futures_util::TryStreamExt;
use futures_util::future::BoxFuture;
use percent_encoding::percent_decode_str;
use postroom_files::{MediaType, Sha256, Spool, VerifiedFile};
use serde_json::json;

use crate::Host;
use crate::incoming::{Incoming, Parked, has_run, is_base64};
use crate::json::{Json, Members};
use crate::schema::word;

/// Replaces each file in a response. All else stays, and so does the result's shape.
pub(crate) async fn keep_files(response: &mut Incoming, host: &dyn Host) {
    let Incoming { text, parked } = response;
    // Base64 in lines is found by its first line.
    if !text.contains("\"blob\"") && !has_run(text, SHORTEST_LINE) {
        return;
    }
    let Some(mut message) = Json::parse(text) else { return };
    let Some(mut result) = message.get_mut("result") else { return };
    // A finished task holds the tool's result.
    if result.get("taskId").is_some() && result.get("result").is_some() {
        let Some(inner) = result.get_mut("result") else { return };
        result = inner;
    }

    let mut keeper = Keeper { host, parked, kept: BTreeMap::new(), quoting: 0 };
    if let Some(Json::Array(blocks)) = result.get_mut("content") {
        for block in blocks {
            keeper.block(block).await;
        }
    }
    if let Some(structured) = result.get_mut("structuredContent") {
        keeper.visit(structured, &Label::default()).await;
    }
    if !keeper.kept.is_empty() {
        *text = message.to_string();
    }
}

/// Whether a response says that the call is done, and went well.
pub(crate) fn is_success(response: &str) -> bool {
    let Some(message) = Json::parse(response) else { return false };
    let Some(result) = message.get("result") else { return false };
    let Some(Json::Array(blocks)) = result.get("content") else { return false };
    // Some servers, redmine-mcp-server among them, report a failure only in their own words.
    let is_set = |value: Option<&Json>| {
        value.is_some_and(
            |value| !matches!(value, Json::Raw(raw) if raw == "null" || raw == "false"),
        )
    };
    let tells_of_failure = |text: &str| {
        text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("error"))
            || Json::parse(text).is_some_and(|inner| is_set(inner.get("error")))
    };
    !is_set(result.get("isError"))
        && !blocks.iter().filter_map(|block| block.get("text")?.text()).any(tells_of_failure)
}

struct Keeper<'a> {
    host: &'a dyn Host,
    parked: &'a Parked,
    /// What stands in for each file, by the digest of its base64: a result may hold one twice.
    kept: BTreeMap<Sha256, String>,
    /// How many strings of JSON are open.
    quoting: usize,
}

impl Keeper<'_> {
    /// A block that was a file becomes text.
    async fn block(&mut self, block: &mut Json) {
        let (holder, key) = match block.get("type").and_then(Json::text) {
            Some("text") => {
                if let Some(text) = block.get_mut("text") {
                    self.visit(text, &Label::default()).await;
                }
                return;
            }
            Some("resource") => (block.get("resource"), "blob"),
            Some("audio" | "blob") => (Some(&*block), "data"),
            _ => return,
        };
        let Some(Json::Object(members)) = holder else { return };
        let Some(base64) = members.get(key).and_then(Json::text) else { return };
        if let Some(note) = self.keep(base64, &Label::of(members)).await {
            *block = json!({ "type": "text", "text": note }).into();
        }
    }

    /// Says whether `value` changed.
    fn visit<'b>(&'b mut self, value: &'b mut Json, label: &'b Label) -> BoxFuture<'b, bool> {
        Box::pin(async move {
            let mut changed = false;
            match value {
                Json::Object(members) if !is_picture(members) => {
                    let mut label = Label::of(members);
                    for (key, member) in &mut members.0 {
                        let key = word(key);
                        label.is_base64 = BASE64_KEYS.iter().any(|sign| key.contains(sign));
                        if !OPAQUE_KEYS.iter().any(|ending| key.ends_with(ending)) {
                            changed |= self.visit(member, &label).await;
                        }
                    }
                }
                Json::Array(items) => {
                    for item in items {
                        changed |= self.visit(item, label).await;
                    }
                }
                Json::Text(text) => {
                    if let Some(new) = self.text(text, label).await {
                        (*value, changed) = (new, true);
                    }
                }
                _ => {}
            }
            changed
        })
    }

    /// Base64 counts as a whole string or a whole line. Within a line it is part of some document.
    async fn text(&mut self, text: &str, label: &Label) -> Option<Json> {
        if let Some(note) = self.file(text, label).await {
            return Some(Json::Text(note));
        }
        if let Some(mut inner) = Json::parse_string(text, self.quoting) {
            self.quoting += 1;
            let changed = self.visit(&mut inner, label).await;
            self.quoting -= 1;
            return changed.then(|| Json::Nested(Box::new(inner)));
        }
        let (mut lines, mut changed) = (Vec::new(), false);
        for line in text.split('\n') {
            let note = self.file(line, label).await;
            changed |= note.is_some();
            lines.push(note.unwrap_or_else(|| line.to_owned()));
        }
        changed.then(|| Json::Text(lines.join("\n")))
    }

    async fn file(&mut self, text: &str, label: &Label) -> Option<String> {
        let uri = text.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
        let base64 = uri.map_or(text, |(_, base64)| base64).trim();
        if base64.len() < SHORTEST_FILE {
            // A short blob that is repeated in `structuredContent`.
            let may_be_known = !self.kept.is_empty() && label.is_base64;
            return may_be_known.then(|| self.kept.get(&Sha256::of(base64)).cloned())?;
        }
        if !base64.bytes().all(|byte| is_base64(byte) | (byte == b'\n') | (byte == b'\r'))
            || !(label.is_base64 || uri.is_some() || looks_encoded(base64))
        {
            return None;
        }
        let media_type = uri.map(|(media_type, _)| media_type.to_owned());
        let label = Label { media_type: media_type.or(label.media_type.clone()), ..label.clone() };
        self.keep(base64, &label).await
    }

    /// What stands in for the file. `None` if this is not base64.
    async fn keep(&mut self, base64: &str, label: &Label) -> Option<String> {
        let key = Sha256::of(base64);
        if let Some(note) = self.kept.get(&key) {
            return Some(note.clone());
        }
        let file = self.decode(base64, label).await?;
        let info = file.info();
        let note = match self.host.keep(&file).await {
            Ok(handle) => format!(
                "{handle} {info}: a file, kept for an hour. read_attachment and \
                 create_download_link open it, and a file field takes it."
            ),
            Err(cause) => format!("The file {info} came back, and could not be kept: {cause}"),
        };
        self.kept.insert(key, note.clone());
        Some(note)
    }

    async fn decode(&self, base64: &str, label: &Label) -> Option<VerifiedFile> {
        let (mut chunks, mut held) = (self.parked.restore(base64), Vec::new());
        let mut spool = Spool::new(u64::MAX).ok()?;
        while let Some(chunk) = chunks.try_next().await.ok()? {
            held.extend(chunk.iter().filter(|byte| !byte.is_ascii_whitespace()));
            let digits = held.drain(..held.len() / 4 * 4);
            let bytes = base64_simd::STANDARD.decode_to_vec(digits.as_slice()).ok()?;
            spool.write(&bytes).await.ok()?;
        }
        if !held.is_empty() || spool.size() == 0 {
            return None;
        }
        let name = label.name.as_deref().unwrap_or("file");
        let file = spool.finish(name, label.media_type.as_deref()).await.ok()?;
        Some(with_extension(file))
    }
}

/// What the members beside a string say about it.
#[derive(Clone, Default)]
struct Label {
    name: Option<String>,
    media_type: Option<String>,
    is_base64: bool,
}

impl Label {
    fn of(members: &Members) -> Self {
        let first = |words: &[&str]| {
            words.iter().find_map(|wanted| {
                let mut texts = members.0.iter().filter(|(_, value)| value.text().is_some());
                texts.find(|(key, _)| word(key) == *wanted)?.1.text()
            })
        };
        let last_part = first(&["uri", "path"]).and_then(|place| {
            let name = place.split(['?', '#']).next()?.rsplit(['/', '\\']).next()?;
            Some(percent_decode_str(name).decode_utf8_lossy().into_owned())
        });
        Self {
            name: first(&["filename", "name"]).map(str::to_owned).or(last_part),
            media_type: first(&["mimetype", "contenttype", "mediatype"]).map(str::to_owned),
            is_base64: false,
        }
    }
}

/// An image block, repeated in `structuredContent`, is still meant for the model.
fn is_picture(members: &Members) -> bool {
    members.get("type").and_then(Json::text) == Some("image") && members.get("mimeType").is_some()
}

/// A long word, a number and hexadecimal are valid base64 too.
fn looks_encoded(text: &str) -> bool {
    let sample = || text.bytes().take(SHORTEST_FILE);
    let first_line = sample().take_while(|byte| *byte != b'\n').count();
    first_line >= SHORTEST_LINE
        && sample().any(|byte| byte.is_ascii_uppercase())
        && sample().any(|byte| byte.is_ascii_lowercase())
        && sample().any(|byte| byte.is_ascii_digit())
        && !sample().all(|byte| byte.is_ascii_hexdigit())
}

/// `file` becomes `file.pdf`, where the type's second half is its extension.
fn with_extension(file: VerifiedFile) -> VerifiedFile {
    let extension = file.media_type().essence().rsplit('/').next().unwrap_or_default();
    let name = format!("{}.{extension}", file.name());
    let fits = MediaType::from_name(&name).as_ref() == Some(file.media_type());
    if fits && !file.name().contains('.') { file.with_name(&name) } else { file }
}

/// About where a reference begins to cost far fewer tokens than the base64.
const SHORTEST_FILE: usize = 1024;
const SHORTEST_LINE: usize = 60;
const BASE64_KEYS: [&str; 3] = ["base64", "blob", "contentbytes"];
/// The model must give these back as they are.
const OPAQUE_KEYS: [&str; 2] = ["token", "cursor"];
