//! A composition gets its files and its quote, and is encoded.

use postroom_files::FileInfo;
use postroom_mail::compose::{Attachment, Letter, MarkupError, Outgoing, Text};

use super::composition::Composition;
use super::report::file_infos;
use super::sources::{Gathered, Sources};
use crate::Refusal;
use crate::approval::Approval;
use crate::call::Call;

/// A finished message, with what it was made from.
pub(super) struct Sealed {
    /// Its attachments are without the pictures of a reply's quote.
    pub(super) letter: Letter,
    pub(super) message: Outgoing,
    /// Its attachments and those pictures, as a stored copy of it would list them.
    pub(super) parts: Vec<FileInfo>,
    pub(super) gathered: Gathered,
}

impl Composition {
    pub(super) async fn seal(
        &self,
        call: &Call,
        sources: &Sources,
        approval: Option<&Approval>,
    ) -> Result<Sealed, Refusal> {
        let connector = &call.connector;
        call.context.progress.set("Getting the message's files");
        let mut gathered =
            self.noting(connector, sources.gather(connector, approval).await).await?;
        let letter = self.letter_with(&mut gathered).map_err(|error| sources.faulty_markup(error));
        let mut letter = self.noting(connector, letter).await?;

        let files = letter.attachments.len();
        letter.attachments.append(&mut gathered.carried.pictures);
        let (message, parts) = (letter.seal()?, file_infos(&letter));
        letter.attachments.truncate(files);
        Ok(Sealed { letter, message, parts, gathered })
    }

    fn letter_with(&self, gathered: &mut Gathered) -> Result<Letter, MarkupError> {
        let (mut letter, carried) = (self.letter.clone(), &mut gathered.carried);
        let ids_of = |files: &[Attachment]| -> Vec<_> {
            files.iter().filter_map(|file| file.content_id.clone()).collect()
        };
        let new_ids = ids_of(&gathered.attachments);
        if let Some(quote) = &mut carried.quote {
            quote.give_way(&mut carried.pictures, &new_ids);
            quote.give_way(&mut carried.files, &new_ids);
        }
        if let Some((markdown, html)) = &self.words {
            let ids = [ids_of(&carried.files), new_ids.clone()].concat();
            letter.text = Text::authored(markdown, html.as_deref(), &ids)?;
        }
        if let Some(event) = &self.event {
            let words = std::mem::replace(&mut letter.text, Text::literal(&event.details));
            letter.text.append(&words);
        }
        new_ids.iter().for_each(|id| letter.text.show(id));
        if self.words.is_some() {
            self.add_ending(&mut letter.text, carried.quote.as_ref());
        }

        let still_shown = |id| letter.text.shows(id) && !new_ids.iter().any(|new| new == id);
        let kept = carried.files.iter().filter(|file| {
            !self.carried.as_ref().is_some_and(|carried| carried.is_optional(file))
                || file.content_id.as_deref().is_some_and(still_shown)
        });
        letter.attachments = kept.chain(&gathered.attachments).cloned().collect();
        Ok(letter)
    }

    /// A model that edits a draft often passes back the signature and the quote that it read, so
    /// each is added only if it is not there.
    fn add_ending(&self, text: &mut Text, fetched_quote: Option<&Text>) {
        let quote = fetched_quote.or(self.quote.as_ref());
        let quote = quote.filter(|quote| !text.ends_with(&quote.plain));
        if let Some(signature) = &self.account.settings.signature
            && !Text::literal(text.own_words()).ends_with(signature)
        {
            text.sign(signature);
        }
        quote.iter().for_each(|quote| text.append(quote));
    }
}
