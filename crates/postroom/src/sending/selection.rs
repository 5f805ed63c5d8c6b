//! `files`: which of its own files a forward or an edited draft keeps.

use postroom_files::{Handle, HandleKind, Source, counted};
use postroom_mail::mime::Part;

use super::composition::{Basis, Composition, Parent};
use super::{Item, says_none};
use crate::Refusal;
use crate::connector::{Connector, Referenced};

impl Composition {
    /// Narrows what is carried over to `files`. Without that, a draft's files give way to new
    /// attachments if it `replaces_files`, and otherwise all go.
    pub(super) async fn select_files(
        &mut self,
        connector: &Connector,
        files: Option<&[String]>,
        replaces_files: bool,
    ) -> Result<(), Refusal> {
        let is_draft = matches!(self.basis, Basis::Draft { .. });
        let has_files = is_draft || matches!(self.basis, Basis::Forward { .. });
        let (Some(parent), Some(carried), true) = (&self.parent, &mut self.carried, has_files)
        else {
            return match files {
                Some(files) if !files.is_empty() && !says_none(files) => Err(Refusal::new(
                    "`files` chooses among the files of `forwardOf` or `id`. To add one, use `attachments`.",
                )),
                _ => Ok(()),
            };
        };

        let named = own_files_in(connector, parent, &self.items).await;
        match files {
            None if is_draft && replaces_files => {
                carried.parts.retain(|part| part.embedded);
                carried.keep_only_while_shown(|_| true);
                return Ok(());
            }
            None => {}
            Some([all]) if all.trim().eq_ignore_ascii_case("all") => {}
            Some(files) => {
                let chosen = chosen_files(connector, parent, files).await;
                let chosen = chosen.map_err(|refusal| refusal.about("files"))?;
                let (inner, outer): (Vec<_>, Vec<_>) =
                    chosen.into_iter().partition(|(_, file)| file.is_inner());
                let is_chosen = |part: &Part| outer.iter().any(|(_, file)| is_in(file, part));
                // A logo in the text is no file to a person, so it stays with the text.
                carried.parts.retain(|part| is_chosen(part) || !is_attachment(parent, part));
                carried.keep_only_while_shown(|part| !is_chosen(part));
                self.items.extend(inner.into_iter().map(|(handle, _)| Item {
                    file_ref: Some(handle.to_string()),
                    ..Item::default()
                }));
            }
        }

        // Naming one of its own files usually means "only this one", which is what `files` says.
        let goes_anyway = |file: &Referenced| {
            let mut parts = carried.parts.iter().filter(|part| is_in(file, part));
            parts.any(|part| files.is_none() || !file.is_inner() && is_attachment(parent, part))
        };
        match named.iter().find(|(_, file)| goes_anyway(file)) {
            Some((index, _)) => Err(Refusal::new(format!(
                "attachments[{index}] is one of that message's own files, which go along anyway. \
                 `files` chooses which of them go, and `attachments` adds others."
            ))),
            None => Ok(()),
        }
    }

    /// A line for a result, if a forward leaves out some of its original's files.
    pub(super) fn left_out(&self) -> String {
        let (Basis::Forward { .. }, Some(parent), Some(carried)) =
            (&self.basis, &self.parent, &self.carried)
        else {
            return String::new();
        };
        match parent.summary.layout.files.len().saturating_sub(carried.parts.len()) {
            0 => String::new(),
            count => {
                format!("It leaves out {} of the original, as asked.\n", counted(count, "file"))
            }
        }
    }
}

async fn chosen_files(
    connector: &Connector,
    parent: &Parent,
    files: &[String],
) -> Result<Vec<(Handle, Referenced)>, Refusal> {
    if says_none(files) {
        return Ok(Vec::new());
    }
    let typed = files.iter().flat_map(|item| item.split([',', ' ', '\n']));
    let mut chosen = Vec::new();
    for typed in typed.filter(|typed| !typed.is_empty()) {
        let handle = Handle::parse(typed).map_err(|error| {
            Refusal::new(format!("{error}. Give references from read_email, \"all\" or \"none\"."))
        })?;
        let file = connector.referenced(&handle).await?;
        if !is_own(parent, &file) {
            return Err(Refusal::new(format!(
                "{handle} is no file of that message. `attachments` adds files from elsewhere."
            )));
        }
        chosen.push((handle, file));
    }
    if chosen.is_empty() {
        return Err(Refusal::new("an empty list could mean either. Give \"all\" or \"none\"."));
    }
    Ok(chosen)
}

/// Those of `items` that name a file of `parent`, by index. A faulty one is refused later.
async fn own_files_in(
    connector: &Connector,
    parent: &Parent,
    items: &[Item],
) -> Vec<(usize, Referenced)> {
    let mut own = Vec::new();
    for (index, item) in items.iter().enumerate() {
        if let Ok(Source::Reference(handle)) = item.source()
            && handle.kind() == HandleKind::File
            && let Ok(file) = connector.referenced(&handle).await
            && is_own(parent, &file)
        {
            own.push((index, file));
        }
    }
    own
}

fn is_own(parent: &Parent, file: &Referenced) -> bool {
    file.message().is_some_and(|message| message.id == parent.named.id)
        && parent.summary.layout.files.iter().any(|part| is_in(file, part))
}

/// Whether `file` is `part`, or is inside it.
fn is_in(file: &Referenced, part: &Part) -> bool {
    file.part().is_some_and(|own| own.section == part.section)
}

fn is_attachment(parent: &Parent, part: &Part) -> bool {
    parent.summary.layout.attachments().any(|file| file.section == part.section)
}
