//! Who gets a reply, and how it joins its thread (RFC 5322 §3.6.2, §3.6.4).

use std::collections::HashSet;

use super::Letter;
use crate::mime::Headers;
use crate::{Address, AddressError, Contact};

impl Letter {
    /// Addresses this letter as a reply to `parent`. `own` tells the author's own addresses.
    pub fn address_reply(
        &mut self,
        parent: &Headers,
        to_all: bool,
        own: impl Fn(&str) -> bool,
    ) -> Result<(), AddressError> {
        let others = |list: &[Contact]| -> Vec<Contact> {
            list.iter().filter(|one| !one.email.is_empty() && !own(&one.email)).cloned().collect()
        };
        // To answer one's own message is to write to its recipients again.
        let from_self = parent.from.iter().any(|from| own(&from.email));
        let first_choices = [
            if from_self { others(&parent.to) } else { Vec::new() },
            parent.reply_to.clone(),
            parent.from.clone(),
        ];
        let to = first_choices.into_iter().find(|list| !list.is_empty()).unwrap_or_default();
        self.to = to.iter().map(Address::try_from).collect::<Result<_, _>>()?;

        let mut seen: HashSet<_> = self.to.iter().chain(&self.cc).map(Address::key).collect();
        for contact in others(&parent.to).iter().chain(&others(&parent.cc)).filter(|_| to_all) {
            let address = Address::try_from(contact)?;
            if seen.insert(address.key()) {
                self.cc.push(address);
            }
        }
        Ok(())
    }

    /// Makes this letter the answer to `parent` in its thread.
    pub fn follow(&mut self, parent: &Headers) {
        self.in_reply_to = Vec::from_iter(parent.message_id.clone());
        self.refer_to(parent);
    }

    /// Puts this letter in the thread of `parent` without answering it, as a forward is.
    pub fn refer_to(&mut self, parent: &Headers) {
        let earlier = match (parent.references.as_slice(), parent.in_reply_to.as_slice()) {
            ([], only @ [_]) => only,
            (references, _) => references,
        };
        self.references = earlier.iter().chain(&parent.message_id).cloned().collect();
        // Servers cut long fields. The first id and the latest ones hold a thread together.
        if let Some(excess) = self.references.len().checked_sub(MOST_REFERENCES) {
            self.references.drain(1..=excess);
        }
    }
}

/// `subject` with one `Re:`.
pub fn reply_subject(subject: &str) -> String {
    format!("Re: {}", strip_prefixes(subject, &[REPLY]))
}

/// `subject` with one `Fwd:`.
pub fn forward_subject(subject: &str) -> String {
    format!("Fwd: {}", strip_prefixes(subject, &[FORWARD]))
}

/// `subject` without the marks of replies and forwards.
pub fn base_subject(subject: &str) -> &str {
    strip_prefixes(subject, &[REPLY, FORWARD, ALSO_WORDS])
}

fn strip_prefixes<'a>(mut subject: &'a str, kinds: &[&[&str]]) -> &'a str {
    while let Some((prefix, rest)) = subject.split_once([':', '：'])
        && kinds.iter().any(|kind| kind.contains(&prefix.trim().to_lowercase().as_str()))
    {
        subject = rest;
    }
    subject.trim()
}

const REPLY: &[&str] = &["re", "aw", "antw", "odp", "回复", "答复"];
const FORWARD: &[&str] = &["fwd", "fw", "wg", "转发"];
/// Marks in some languages, and words in others: `RV: for sale`. A new subject keeps them.
const ALSO_WORDS: &[&str] = &["sv", "res", "tr", "rv", "enc"];
const MOST_REFERENCES: usize = 40;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_loses_marks_and_no_word() {
        assert_eq!(reply_subject("AW: Re: Offer"), "Re: Offer");
        assert_eq!(reply_subject("Re: RES: 4711"), "Re: RES: 4711");
        assert_eq!(forward_subject("Fw: RV: for sale"), "Fwd: RV: for sale");
        assert_eq!(base_subject("SV: TR: Offer"), "Offer");
    }
}
