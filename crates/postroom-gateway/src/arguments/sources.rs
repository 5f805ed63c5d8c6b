//! Opens the files that one call names, if they may go into it.

use percent_encoding::percent_decode_str;
use postroom_files::{Claim, Handle, HandleKind, VerifiedFile};

use crate::Origin;
use crate::catalogue::Tool;
use crate::grants::Grants;
use crate::json::{Depth, Json};
use crate::rules::Rule;

/// Each error is the text of a refusal.
pub(super) struct Sources<'a> {
    pub(super) grants: &'a Grants,
    pub(super) tool: &'a Tool,
    /// The tool that makes grants for it.
    pub(super) granting: &'a str,
    arguments: Json<'a>,
    /// The host has let a mailbox's files into this call.
    is_cleared_for_mail: bool,
    /// The uploads that this call holds, and no other can use.
    pub(super) uploads: Vec<(Handle, Claim)>,
    /// What the result must say about files that do not go as they are stored.
    pub(super) notes: Vec<String>,
}

impl<'a> Sources<'a> {
    pub(super) fn new(
        grants: &'a Grants,
        tool: &'a Tool,
        granting: &'a str,
        arguments: Json<'a>,
    ) -> Self {
        let (uploads, notes) = (Vec::new(), Vec::new());
        Self { grants, tool, granting, arguments, is_cleared_for_mail: false, uploads, notes }
    }

    /// The file that a handle names, for the field that has `rule`, or for some other string.
    pub(super) async fn open(
        &mut self,
        handle: &Handle,
        rule: Option<&Rule>,
        max_bytes: u64,
    ) -> Result<VerifiedFile, String> {
        if handle.kind() == HandleKind::Upload {
            let file = self.upload(handle, rule).await;
            return file.map_err(|cause| format!("{cause} {} makes a link.", self.granting));
        }
        if self.grants.host.origin(handle).await? != Origin::Kept {
            let refusal = |why: &str| format!("{handle} is a file from the mailbox, {why}");
            // A search or fetch tool must be no way out of the mailbox.
            if self.tool.is_read_only {
                return Err(refusal("which never goes to a tool that is marked read-only."));
            } else if rule.is_none() {
                return Err(refusal(
                    "which goes only into a known file field. The person can name one in a rule \
                     (--rules).",
                ));
            }
            self.clear_for_mail().await.map_err(|why| refusal(&format!("and {why}")))?;
        }
        let opened = self.grants.host.open(handle, max_bytes).await?;
        self.notes.extend(opened.note.filter(|note| !self.notes.contains(note)));
        Ok(opened.file)
    }

    /// A server that is given a download link can fetch the file, so the link counts as the file.
    pub(super) async fn check_links(&mut self) -> Result<(), String> {
        for handle in self.grants.host.linked(self.arguments.raw()).await? {
            let why = match self.grants.host.origin(&handle).await {
                Ok(Origin::Kept) => continue,
                Ok(Origin::Mailbox) => match self.clear_for_mail().await {
                    Ok(()) => continue,
                    Err(why) => format!("a file from the mailbox, and {why}"),
                },
                Ok(Origin::Message) => {
                    "a whole message, which could show its Bcc. Give its msg_ id in a file field."
                        .into()
                }
                Err(cause) => format!("a file that this gateway cannot judge: {cause}"),
            };
            return Err(format!("it holds a download link to {why}"));
        }
        Ok(())
    }

    async fn upload(&mut self, id: &Handle, rule: Option<&Rule>) -> Result<VerifiedFile, String> {
        let scope = self.grants.check_scope(id, self.tool, rule, self.arguments).await?;
        if self.uploads.iter().all(|(held, _)| held != id) {
            self.uploads.push((id.clone(), self.grants.claim(id, &scope).await?));
        }
        let held = self.uploads.iter().find(|(held, _)| held == id);
        let file = held.and_then(|(_, claim)| claim.files().first());
        file.cloned().ok_or_else(|| format!("{id} holds no file."))
    }

    async fn clear_for_mail(&mut self) -> Result<(), String> {
        if !self.is_cleared_for_mail {
            let mut words = String::new();
            gather_words(self.arguments, Depth::default(), &mut words);
            self.grants.host.clear_mail(&words).await?;
            self.is_cleared_for_mail = true;
        }
        Ok(())
    }
}

/// Adds all that a value says, a string to a line, with the escapes of JSON and of addresses undone.
fn gather_words(value: Json<'_>, depth: Depth, words: &mut String) {
    if let Some(text) = value.text() {
        return match depth.open(&text) {
            Some((inner, depth)) => gather_words(inner, depth, words),
            None => add_line(&text, words),
        };
    }
    let Some(depth) = depth.inside() else { return add_line(value.raw(), words) };
    value.items().for_each(|item| gather_words(item, depth, words));
    for member in value.members() {
        add_line(&member.key, words);
        gather_words(member.value, depth, words);
    }
}

fn add_line(text: &str, words: &mut String) {
    words.extend([text, "\n"]);
    if text.contains('%') {
        words.extend([&percent_decode_str(text).decode_utf8_lossy(), "\n"]);
    }
}
