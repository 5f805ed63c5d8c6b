//! `search_emails`.

use std::sync::Arc;

use chrono::Utc;
use postroom_mail::{Field, Page, Position, Query, Scope, Summary, Term, Total};
use postroom_read::{fence, one_line};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::arguments::given;
use super::{Call, Effect, Reply, Tool, dates, lines};
use crate::Refusal;
use crate::connector::{Account, Named, Offer};
use crate::screening::Screened;

/// Finds mail, newest first. With no filter: the newest 20 in INBOX.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SearchEmails {
    /// Words in headers or body. Takes "a phrase", OR and -word
    query: Option<String>,
    from: Option<String>,
    to: Option<String>,
    subject: Option<String>,
    /// YYYY-MM-DD, inclusive
    since: Option<String>,
    /// YYYY-MM-DD, exclusive
    before: Option<String>,
    unread: Option<bool>,
    flagged: Option<bool>,
    /// true also lists each file's fref_
    has_attachment: Option<bool>,
    /// A name; sent, drafts, archive, junk or trash; or * for all but junk and trash
    folder: Option<String>,
    /// Adds the start of each body
    preview: Option<bool>,
    limit: Option<usize>,
    cursor: Option<String>,
}

/// A search, and how far it has come.
#[derive(Serialize, Deserialize)]
struct Search {
    account: String,
    scope: Scope,
    query: Query,
    preview: bool,
    limit: usize,
    position: Position,
}

impl Tool for SearchEmails {
    const NAME: &str = "search_emails";
    const EFFECT: Effect = Effect::Reads;
    const TAKES_ACCOUNT: bool = true;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let connector = &call.connector;
        let mut search = match given(&self.cursor) {
            Some(cursor) => connector.resume(Self::NAME, cursor).await?,
            None => self.begin(call).await?,
        };
        search.limit =
            self.limit.filter(|limit| *limit > 0).unwrap_or(search.limit).min(LARGEST_PAGE);
        search.preview = self.preview.unwrap_or(search.preview);
        let account = connector.account_by_key(&search.account);
        let account =
            account.ok_or_else(|| Refusal::new("this cursor belongs to another mailbox."))?;

        let page = account
            .store
            .search(&search.scope, &search.query, search.limit, search.position.clone())
            .await?;
        let listing = search.list(call, &account, &page.messages).await?;
        let mut text =
            search.heading(&page, listing.shown) + &lines::gaps(&page.gaps) + &listing.warnings;
        if listing.shown > 0 {
            text += &fence(&listing.text);
        }
        if let Some(position) = page.after(listing.shown) {
            text += &connector.cursor_line(Self::NAME, &Search { position, ..search }).await?;
        }
        Ok(text.into())
    }
}

impl SearchEmails {
    async fn begin(&self, call: &Call) -> Result<Search, Refusal> {
        let (account, today) = (&call.account, call.connector.local_time(Utc::now()).date_naive());
        let about = |name| move |error| Refusal::from(error).about(name);
        let people = [(Field::From, &self.from), (Field::To, &self.to)];
        let people = people
            .into_iter()
            .filter_map(|(field, typed)| Some(Term::for_people(field, given(typed)?)));
        let subject = given(&self.subject).map(|subject| {
            let unquoted = subject.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            vec![Term::new(Field::Subject, unquoted.unwrap_or(subject))]
        });
        let mut query = Query {
            terms: people.flatten().chain(subject).collect(),
            since: given(&self.since)
                .map(|day| postroom_mail::parse_day(day, today))
                .transpose()
                .map_err(about("since"))?,
            before: given(&self.before)
                .map(|day| postroom_mail::parse_end(day, today))
                .transpose()
                .map_err(about("before"))?,
            unread: self.unread,
            flagged: self.flagged,
            has_files: self.has_attachment,
            thread: None,
        };
        query
            .add_typed(given(&self.query).filter(|text| *text != "*").unwrap_or_default(), today)?;
        query.resolve_me(account.email());
        if query.terms.iter().flatten().map(|term| term.text.len() + 20).sum::<usize>()
            > LONGEST_QUERY
        {
            return Err(Refusal::new(
                "this search is too long for a mail server. Use fewer words.",
            ));
        }
        if let Some((since, before)) =
            query.since.zip(query.before).filter(|(since, before)| since >= before)
        {
            return Err(Refusal::new(format!(
                "no day is on or after {since} and before {before}. `before` is exclusive: give the day after."
            )));
        }

        let scope = match given(&self.folder).unwrap_or("INBOX") {
            "*" => Scope::Everywhere,
            folder => Scope::Folder(account.store.folder(folder).await?),
        };
        let (account, position) = (account.key.clone(), Position::default());
        Ok(Search { account, scope, query, preview: false, limit: USUAL_PAGE, position })
    }
}

#[derive(Default)]
struct Listing {
    text: String,
    warnings: String,
    shown: usize,
}

impl Search {
    /// As many of `messages` as fit in a result.
    async fn list(
        &self,
        call: &Call,
        account: &Arc<Account>,
        messages: &[Summary],
    ) -> Result<Listing, Refusal> {
        let previewed = messages.iter().take(MOST_PREVIEWS).filter(|_| self.preview);
        let previewed: Vec<_> = previewed.map(|message| message.at.clone()).collect();
        let mut bodies = account.store.read(&previewed, PREVIEW_BYTES).await?.into_iter();

        let (mut listing, mut offers, mut spent) = (Listing::default(), Vec::new(), 0);
        for message in messages.iter().take(if self.preview { MOST_PREVIEWS } else { LARGEST_PAGE })
        {
            let named = call.connector.name(account, &message.at).await?;
            let screened = match bodies.next().and_then(Result::ok) {
                Some(body) => Screened::message(&body),
                None => Screened::heading(message),
            };
            let mut entry = self.line(call, &named, message);
            if !screened.text.is_empty() {
                entry += &format!("  {}\n", one_line(&screened.text, PREVIEW_CHARS));
            }
            let files: Vec<_> = message
                .layout
                .attachments()
                .filter(|_| self.query.has_files == Some(true))
                .collect();
            let listed = Offer::for_parts(&named, message, files.iter().take(MOST_FILES).copied());
            entry.extend(listed.iter().map(|offer| format!("  {}", lines::file(offer))));
            if files.len() > MOST_FILES {
                entry += &format!(
                    "  and {} more files, which read_email lists\n",
                    files.len() - MOST_FILES
                );
            }
            let warning = screened.short_warning(&named);

            spent += call.gauge().estimate(&entry) + call.gauge().estimate(&warning);
            if spent > lines::ROOM && listing.shown > 0 {
                break;
            }
            screened.record(&call.connector, &named, message).await?;
            listing.text += &entry;
            listing.warnings += &warning;
            listing.shown += 1;
            offers.extend(listed);
        }
        call.connector.record_offers(&offers).await?;
        Ok(listing)
    }

    fn line(&self, call: &Call, named: &Named, message: &Summary) -> String {
        let headers = &message.headers;
        let own = headers.from.iter().all(|from| named.account.owns(&from.email));
        let who = match own && !headers.to.is_empty() && &*message.at.folder != "INBOX" {
            true => format!("to {}", lines::people(&headers.to, 2)),
            false => lines::people(&headers.from, 1),
        };
        let mut fields = vec![
            format!(
                "{} {} {who}",
                named.id,
                dates::brief(call.connector.local_time(message.date()))
            ),
            lines::field(&headers.subject, 160),
        ];
        fields.extend(Some(lines::marks(message)).filter(|marks| !marks.is_empty()));
        fields.extend(
            (self.scope == Scope::Everywhere)
                .then(|| format!("in {}", lines::field(&message.at.folder, 100))),
        );
        fields.join(" | ") + "\n"
    }

    fn heading(&self, page: &Page, shown: usize) -> String {
        let place = match &self.scope {
            Scope::Folder(name) => name.as_str(),
            Scope::Everywhere => "all folders but Trash and Junk",
        };
        let (total, before) = (page.total, self.position.given);
        let count = match total {
            Total::Exact(0)
                if self.scope != Scope::Everywhere && self.query != Query::default() =>
            {
                return format!("0 messages in {place}. Folder \"*\" searches the others too.\n");
            }
            Total::Exact(1) => "1 message".to_owned(),
            Total::Exact(count) => format!("{count} messages"),
            Total::AtLeast(count) => format!("At least {count} messages"),
            Total::AtMost(count) => format!("Up to {count} messages"),
        };
        match total == Total::Exact(shown) || shown == 0 {
            true => format!("{count} in {place}.\n"),
            false => format!("{count} in {place}. Showing {}-{}.\n", before + 1, before + shown),
        }
    }
}

const USUAL_PAGE: usize = 20;
/// More lines than this never fit in a result.
const LARGEST_PAGE: usize = 200;
const MOST_PREVIEWS: usize = 100;
const MOST_FILES: usize = 20;
/// A newsletter's first words can follow this much style.
const PREVIEW_BYTES: u64 = 24 * 1024;
const PREVIEW_CHARS: usize = 160;
const LONGEST_QUERY: usize = 4000;
