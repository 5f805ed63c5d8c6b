//! Turns the handles and placeholders in a call into files, and checks the base64 that a model
//! typed. All else stays as it was written.

mod checks;
mod sources;

use futures_util::future::BoxFuture;
use postroom_files::schema::join;
use postroom_files::{Claim, Handle, HandleError, HandleKind};

use self::checks::{Siblings, check_limits};
use self::sources::Sources;
use crate::catalogue::Tool;
use crate::grants::{Grants, sentence};
use crate::incoming::has_run;
use crate::json::{Depth, Json};
use crate::listing::field_list;
use crate::outgoing::{Insert, Placed, collect};
use crate::placeholder::{Placeholder, Unfit};
use crate::rules::{Encoding, Rule};
use crate::splice::Splice;

/// Whether arguments, as JSON text, are worth a closer look. Most calls are not.
pub(crate) fn may_hold_file(arguments: &str) -> bool {
    let lower = arguments.to_ascii_lowercase();
    SIGNS.iter().any(|sign| lower.contains(sign)) || has_run(arguments, SHORTEST_TYPED_FILE)
}

/// A call that may go to the upstream.
pub(crate) struct Prepared {
    /// The changes to the text in which the arguments stand.
    pub(crate) splices: Splices,
    pub(crate) uploads: Vec<Claim>,
    /// What the result must say about files that do not go as they are stored.
    pub(crate) notes: Vec<String>,
}

type Splices = Vec<Splice<Insert>>;

/// Prepares one call of `tool`, whose grants `granting` makes. An error is the text of a refusal.
pub(crate) async fn prepare(
    grants: &Grants,
    tool: &Tool,
    granting: &str,
    arguments: Json<'_>,
) -> Result<Prepared, String> {
    let mut walk = Walk { sources: Sources::new(grants, tool, granting, arguments), restored: 0 };
    walk.sources.check_links().await?;
    let splices = walk.container(arguments, "", Depth::default()).await;
    let uploads = walk.sources.uploads.into_iter().map(|(_, claim)| claim).collect();
    match splices {
        Ok(splices) => Ok(Prepared { splices, uploads, notes: walk.sources.notes }),
        Err(refusal) => {
            // The corrected call may follow at once.
            Grants::release(uploads).await;
            Err(refusal)
        }
    }
}

/// Goes through a call's arguments. Paths see through strings of JSON.
struct Walk<'a> {
    sources: Sources<'a>,
    /// The size of the files whose placeholders have been turned back.
    restored: u64,
}

impl Walk<'_> {
    fn container<'b>(
        &'b mut self,
        container: Json<'b>,
        path: &'b str,
        depth: Depth,
    ) -> BoxFuture<'b, Result<Splices, String>> {
        Box::pin(async move {
            let Some(depth) = depth.inside() else {
                return refuse_placeholder(container.raw(), path).map(|()| Vec::new());
            };
            let (mut splices, items) = (Vec::new(), format!("{path}[]"));
            for item in container.items() {
                let mut none = Siblings::of(Json::EMPTY);
                splices.extend(self.value(item, &items, depth, &mut none).await?);
            }
            let mut siblings = Siblings::of(container);
            for member in container.members() {
                refuse_placeholder(&member.key, path)?;
                let path = join(path, &member.key);
                splices.extend(self.value(member.value, &path, depth, &mut siblings).await?);
            }
            splices.extend(siblings.into_splices().map(|splice| splice.map(Insert::Text)));
            Ok(splices)
        })
    }

    async fn value(
        &mut self,
        value: Json<'_>,
        path: &str,
        depth: Depth,
        siblings: &mut Siblings<'_>,
    ) -> Result<Splices, String> {
        if value.is_container() {
            return self.container(value, path, depth).await;
        }
        let Some(text) = value.text() else { return Ok(Vec::new()) };
        let about = |cause| format!("{path}: {cause}");
        let rule = self.sources.tool.field(path);
        let splices = if let Some(placed) = self.file(&text, rule, siblings).await.map_err(about)? {
            vec![Splice::new(0..text.len(), Insert::File(placed))]
        } else if let Some((inner, depth)) = depth.open(&text) {
            self.container(inner, path, depth).await?
        } else {
            self.restore(&text, depth).await.map_err(about)?
        };
        Ok(value.lift(splices))
    }

    /// The file that a whole string stands for, if any.
    async fn file(
        &mut self,
        text: &str,
        rule: Option<&Rule>,
        siblings: &mut Siblings<'_>,
    ) -> Result<Option<Placed>, String> {
        let max_bytes = self.sources.grants.max_bytes(rule);
        let mut named = reference(text, rule.is_some())?;
        if let Some(rule) = rule
            && named.is_none()
            && siblings.mark_as_encoded(rule)
        {
            named = Placeholder::whole(text).map(|placeholder| (None, placeholder.file));
            if named.is_none() {
                siblings.check_typed(rule, text, max_bytes).await.map_err(|cause| {
                    format!(
                        "{cause} Call {}, which moves the file unchanged.",
                        self.sources.granting
                    )
                })?;
            }
        }
        let Some((stated, handle)) = named else { return Ok(None) };

        let encoding = self.encoding(&handle, rule, stated)?;
        let file = self.sources.open(&handle, rule, max_bytes).await?;
        check_limits(&file, rule, max_bytes)?;
        if let Some(rule) = rule {
            siblings.complete(rule, &file)?;
        }
        Placed::new(file, encoding).await.map(Some)
    }

    fn encoding(
        &self,
        handle: &Handle,
        rule: Option<&Rule>,
        stated: Option<Encoding>,
    ) -> Result<Encoding, String> {
        match (rule.map(Rule::encoding), stated) {
            (Some(own), Some(stated)) if (own == Encoding::Text) != (stated == Encoding::Text) => {
                Err(format!("it takes {own}, not {stated}. Give {handle} with no prefix."))
            }
            (Some(encoding), _) | (None, Some(encoding)) => Ok(encoding),
            (None, None) => {
                let tool = self.sources.tool;
                let way = if tool.fields.is_empty() {
                    format!("Write base64:{handle} or text:{handle}, whichever the tool expects")
                } else {
                    format!("Give it as {}, or write base64: or text: before it", field_list(tool))
                };
                Err(format!(
                    "this is no known file field, so the encoding of {handle} is not guessed. {way}."
                ))
            }
        }
    }

    /// Turns each placeholder in a string back into its base64.
    async fn restore(&mut self, text: &str, depth: Depth) -> Result<Splices, String> {
        let lost = |cause| {
            format!(
                "a placeholder in it cannot turn back into its base64: {cause} Read the document \
                 again, or use a tool that changes only a part of it."
            )
        };
        let mut splices = Vec::new();
        for found in Placeholder::all(text) {
            let (range, placeholder) = found.map_err(sentence)?;
            let room = self.sources.grants.max_bytes(None).saturating_sub(self.restored);
            let file = self.sources.open(&placeholder.file, None, room).await.map_err(lost)?;
            // Were its end lost, it would take the words up to the next one's end with it.
            if text.get(range.clone()) != Some(&placeholder.text(file.info())) {
                return Err(sentence(Unfit::Changed));
            }
            self.restored += file.size();

            // At another depth the old escapes would be wrong. Plain base64 needs none.
            let (placed, escaped) = match placeholder.layout {
                Some(layout) if layout.quoting == depth.quoting => {
                    let room = file.size().saturating_mul(MOST_LAYOUT_BYTES_PER_BYTE);
                    let text = self.sources.open(&layout.text, None, room).await.map_err(lost)?;
                    (Placed::new(text, Encoding::Text).await?, layout.quoting)
                }
                _ => (Placed::new(file, Encoding::Base64).await?, 0),
            };
            // A document may have more small files than a process can hold open.
            let insert = if placed.file.size() <= LARGEST_IN_MEMORY {
                Insert::Text(collect(placed.stream(0), 0).await.map_err(sentence)?)
            } else {
                Insert::File(placed)
            };
            splices.push(Splice { escaped, ..Splice::new(range, insert) });
        }
        Ok(splices)
    }
}

/// Refuses a placeholder where it would not be turned back.
fn refuse_placeholder(text: &str, path: &str) -> Result<(), String> {
    match Placeholder::all(text).next() {
        Some(_) => Err(format!("{path}: {}", Unfit::Changed)),
        None => Ok(()),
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

/// Of a handle, a placeholder, typed base64, and a link's secret, however the link around it is escaped.
const SIGNS: [&str; 5] = ["upl_", "fref_", "msg_", "base64", "prk"];
/// Fewer base64 characters than the smallest picture has, or a digest.
const SHORTEST_TYPED_FILE: usize = 48;
const LONGEST_REFERENCE: usize = 200;
const LARGEST_IN_MEMORY: u64 = 256 << 10;
/// Each digit may be written as `\u0041`, and a file of one byte has four digits.
const MOST_LAYOUT_BYTES_PER_BYTE: u64 = 24;
