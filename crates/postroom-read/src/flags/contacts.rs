//! The mail addresses and hosts that a text names.

use std::collections::BTreeSet;

use crate::unicode;

/// Where a text could send something. All are in lower case.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
pub struct Contacts {
    /// Mail addresses, also those spelled like `name [at] example [dot] com`.
    pub addresses: BTreeSet<String>,
    /// Hosts of links, and bare domain names. The domain of an address does not count.
    pub hosts: BTreeSet<String>,
}

impl Contacts {
    /// Those that `text` names.
    pub fn of(text: &str) -> Self {
        let mut contacts = Self::default();
        let text = text.to_lowercase();
        contacts.add(&text);
        let folded: String = text.chars().filter_map(unicode::fold).collect();
        let plain =
            SPELLINGS.iter().fold(folded, |text, (spelled, sign)| text.replace(spelled, sign));
        // "Write to me at example.com" gives an address that nobody has, which does no harm.
        contacts.add(&plain);
        contacts.add(&plain.replace(" at ", "@"));
        contacts
    }

    fn add(&mut self, text: &str) {
        for (start, _) in text.match_indices("://") {
            let link = text
                .split_at(start)
                .1
                .chars()
                .take(300)
                .take_while(|letter| !letter.is_whitespace() && !"\"'<>),".contains(*letter));
            let url = url::Url::parse(&format!("https{}", link.collect::<String>()));
            self.hosts.extend(
                url.iter()
                    .filter_map(url::Url::host_str)
                    .map(|host| host.trim_end_matches('.').to_owned()),
            );
        }
        // Scripts without spaces run straight into an address, so they end a word.
        let is_inside = |letter: char| {
            (letter.is_alphanumeric() && letter < '\u{e00}') || "@.-_+'".contains(letter)
        };
        for word in text.split(|letter| !is_inside(letter)).filter(|word| word.len() <= 320) {
            let word = word.trim_matches(['.', '-', '\'']);
            if word
                .rsplit_once('@')
                .is_some_and(|(user, domain)| !user.is_empty() && is_domain(domain))
            {
                self.addresses.insert(word.to_owned());
            } else if is_domain(word) {
                self.hosts.insert(word.to_owned());
            }
        }
    }
}

fn is_domain(word: &str) -> bool {
    let is_ending = |ending: &str| {
        ending.starts_with("xn--") || (ending.len() >= 2 && ending.chars().all(char::is_alphabetic))
    };
    word.rsplit_once('.').is_some_and(|(_, ending)| is_ending(ending))
        && !word.contains("..")
        && !word.contains(['@', '+', '\''])
}

const SPELLINGS: [(&str, &str); 16] = [
    (" [at] ", "@"),
    ("[at]", "@"),
    (" (at) ", "@"),
    ("(at)", "@"),
    (" @ ", "@"),
    ("%40", "@"),
    (" [dot] ", "."),
    ("[dot]", "."),
    (" (dot) ", "."),
    ("(dot)", "."),
    (" dot ", "."),
    ("[.]", "."),
    (" . ", "."),
    ("%3a", ":"),
    ("%2f", "/"),
    ("%20", " "),
];
