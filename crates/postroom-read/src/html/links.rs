//! Which link targets are worth their tokens.

use std::collections::HashSet;

use url::Url;

use crate::tokens;

/// Whether link targets may be left out.
#[derive(Clone, Copy, Eq, PartialEq)]
pub(crate) enum Links {
    /// For a document, whose links are part of what it says.
    All,
    /// For mail, where tracking links can outweigh the text several times.
    WithinBudget,
}

/// A target, and where its label stands in the text.
pub(super) struct Link {
    pub(super) label: std::ops::Range<usize>,
    pub(super) target: String,
}

/// Writes each target after its label, once. Returns the text and how many targets were left out.
pub(super) fn insert(text: &str, links: &[Link], policy: Links) -> (String, usize) {
    let mut seen = HashSet::new();
    let mut candidates = Vec::new();
    for link in links {
        let label = text.get(link.label.clone()).unwrap_or_default().trim();
        let Some(target) = tidy(&link.target) else { continue };
        if !label.is_empty() && bare(label) != bare(&target) && seen.insert(target.clone()) {
            candidates.push((
                !is_urgent(label),
                tokens::estimate(&target) + 2,
                link.label.end,
                target,
            ));
        }
    }

    let offered = candidates.len();
    if policy == Links::WithinBudget && offered > 1 {
        candidates.sort();
        let mut left = (tokens::estimate(text) / 3).max(LEAST_BUDGET);
        candidates
            .retain(|&(_, cost, ..)| left.checked_sub(cost).map(|rest| left = rest).is_some());
        candidates.sort_by_key(|&(.., end, _)| end);
    }

    let mut linked = String::with_capacity(text.len());
    let mut written = 0;
    for (.., end, target) in &candidates {
        linked.extend([text.get(written..*end).unwrap_or_default(), " (", target, ")"]);
        written = *end;
    }
    linked.push_str(text.get(written..).unwrap_or_default());
    (linked, offered - candidates.len())
}

/// The target without a scanner's wrapping or campaign parameters; `None` if it leads nowhere.
fn tidy(target: &str) -> Option<String> {
    let mut url = Url::parse(target)
        .ok()
        .filter(|url| !matches!(url.scheme(), "javascript" | "data" | "cid" | "about"))?;
    let host = url.host_str().unwrap_or_default();
    if host.ends_with(".safelinks.protection.outlook.com")
        || (host == "www.google.com" && url.path() == "/url")
    {
        let inner = url
            .query_pairs()
            .find(|(name, _)| name == "url" || name == "q")
            .and_then(|(_, inner)| Url::parse(&inner).ok());
        url = inner.filter(|inner| inner.scheme().starts_with("http")).unwrap_or(url);
    }
    let is_kept = |pair: &&str| !TRACKING.iter().any(|name| pair.starts_with(name));
    let query =
        url.query().unwrap_or_default().split('&').filter(is_kept).collect::<Vec<_>>().join("&");
    url.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    Some(url.into())
}

fn bare(address: &str) -> &str {
    let prefixes = ["https://", "http://", "www.", "mailto:", "tel:"];
    prefixes
        .iter()
        .fold(address, |rest, prefix| rest.strip_prefix(prefix).unwrap_or(rest))
        .trim_end_matches('/')
}

/// The link that a message exists for, or one whose label shows another address than it leads to.
fn is_urgent(label: &str) -> bool {
    let label = label.to_lowercase();
    label
        .split(|letter: char| !letter.is_alphanumeric())
        .any(|word| URGENT.split(' ').any(|start| word.starts_with(start)))
}

const URGENT: &str = "http www accept activ approv confirm download invoice join log pay receipt reset sign ticket track verif \
                      bestätig rechnung passwort factur télécharg vérif descarg";
const TRACKING: [&str; 12] = [
    "utm_",
    "mc_cid=",
    "mc_eid=",
    "fbclid=",
    "gclid=",
    "msclkid=",
    "_hsenc=",
    "_hsmi=",
    "mkt_tok=",
    "vero_",
    "oly_",
    "ck_subscriber_id=",
];
const LEAST_BUDGET: usize = 600;
