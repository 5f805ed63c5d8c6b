//! The list of who may be mailed or fetched from.

use postroom_mail::Address;

/// Addresses and whole domains. An empty list allows anyone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SendTo {
    addresses: Vec<Address>,
    domains: Vec<String>,
    /// Another list that must agree, such as that of a hosted service's operator.
    outer: Option<Box<Self>>,
}

impl SendTo {
    /// How the list is written.
    pub const FORM: &str =
        "addresses and @domains with commas between them, such as sam@example.com,@example.org";

    /// Reads a list. `None` if any entry is malformed or there is none, so that a slip never
    /// allows everyone.
    pub fn parse(text: &str) -> Option<Self> {
        let mut list = Self::default();
        for entry in text.split([',', ';', ' ', '\n']).filter(|entry| !entry.is_empty()) {
            let entry =
                entry.strip_prefix('*').filter(|rest| rest.starts_with('@')).unwrap_or(entry);
            match entry.starts_with('@') {
                true => list
                    .domains
                    .push(Address::new("", &format!("a{entry}")).ok()?.domain().to_owned()),
                false => list.addresses.push(Address::new("", entry).ok()?),
            }
        }
        Some(list).filter(|list| !list.is_open())
    }

    /// Whether `to` may be mailed.
    pub fn allows(&self, to: &Address) -> bool {
        // Some servers still forward `x%elsewhere@domain` and `elsewhere!x@domain`.
        let in_domain = self.domains.iter().any(|domain| domain == to.domain())
            && !to.email().contains(['%', '!']);
        (self.is_open() || in_domain || self.addresses.contains(to))
            && self.outer.iter().all(|outer| outer.allows(to))
    }

    /// Whether `host` may be fetched from: a listed domain, or a name below one.
    pub fn allows_host(&self, host: &str) -> bool {
        (self.is_open() || self.domains.iter().any(|domain| is_within(host, domain)))
            && self.outer.iter().all(|outer| outer.allows_host(host))
    }

    /// Whether it allows everyone who is on the list `other`.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.addresses.iter().all(|address| self.allows(address))
            && other.domains.iter().all(|domain| self.domains.contains(domain))
    }

    /// Those whom both lists allow.
    pub(crate) fn within(self, outer: Self) -> Self {
        Self { outer: Some(Box::new(outer)), ..self }
    }

    /// What [`Self::parse`] reads, or `None` for a list that allows anyone.
    pub(crate) fn text(&self) -> Option<String> {
        let addresses = self.addresses.iter().map(|address| address.email().to_owned());
        let entries: Vec<_> =
            addresses.chain(self.domains.iter().map(|domain| format!("@{domain}"))).collect();
        Some(entries.join(",")).filter(|_| !self.is_open())
    }

    fn is_open(&self) -> bool {
        self.addresses.is_empty() && self.domains.is_empty()
    }
}

/// Whether `host` is `domain` or a name below it.
pub(crate) fn is_within(host: &str, domain: &str) -> bool {
    let below = host.trim_end_matches('.').strip_suffix(domain);
    below.is_some_and(|below| below.is_empty() || below.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_listed_is_allowed() {
        let list = SendTo::parse("Sam@Example.com, @Example.ORG").unwrap();
        let allows = |to: &str| list.allows(&to.parse().unwrap());
        assert!(allows("SAM@example.com") && allows("any@example.org"));
        for other in
            ["dana@example.com", "a@notexample.org", "a@example.org.test", "a%x.test@example.org"]
        {
            assert!(!allows(other), "{other}");
        }
        assert!(list.allows_host("files.example.org") && !list.allows_host("example.com"));
        assert!(!list.allows_host("notexample.org"));
        let both = SendTo::parse(&list.text().unwrap())
            .unwrap()
            .within(SendTo::parse("@example.com").unwrap());
        let allowed = ["sam@example.com", "dana@example.com", "a@example.org"]
            .map(|to| both.allows(&to.parse().unwrap()));
        assert_eq!(allowed, [true, false, false]);
        assert_eq!([",", "example.org", "@"].map(SendTo::parse), [None, None, None]);
        assert_eq!(SendTo::parse("*@example.org"), SendTo::parse("@example.org"));
    }
}
