//! Mail addresses: lenient where they are read, strict where they are written.

mod typed;

use std::fmt;

/// A name and address as some message gives them. Either may be empty or nonsense.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Contact {
    /// The display name, decoded.
    pub name: String,
    /// The address as written.
    pub email: String,
}

impl Contact {
    pub(crate) fn list(header: Option<&mail_parser::Address<'_>>) -> Vec<Self> {
        let contact = |found: &mail_parser::Addr<'_>| Self {
            name: found.name().unwrap_or_default().to_owned(),
            email: found.address().unwrap_or_default().to_owned(),
        };
        header.into_iter().flat_map(mail_parser::Address::iter).map(contact).collect()
    }
}

impl fmt::Display for Contact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.name.as_str(), self.email.as_str()) {
            (name, email) if name.is_empty() || name == email => f.write_str(email),
            // Quoted, so that a name which looks like an address cannot pass for one.
            (name, email) if name.contains(['@', '<', ',', ';', '"']) => {
                write!(f, "\"{}\" <{email}>", name.replace(['"', '\\'], "'"))
            }
            (name, email) => write!(f, "{name} <{email}>"),
        }
    }
}

/// An address that is safe in a header and in an SMTP command.
///
/// Two are equal when they reach the same mailbox, whatever their names and letter case.
#[derive(Clone, Debug)]
pub struct Address(Contact);

impl Address {
    /// Checks an address, and puts its domain in lower-case ASCII.
    pub fn new(name: &str, email: &str) -> Result<Self, AddressError> {
        let malformed = || AddressError::Malformed(email.to_owned());
        let (local, domain) = email.trim().rsplit_once('@').ok_or_else(malformed)?;
        let domain = idna::domain_to_ascii_strict(domain.trim_end_matches('.'));
        let domain = domain.map_err(|_| malformed())?;
        if local.len() > 64 || !local.split('.').all(is_atom) {
            return Err(malformed());
        }
        let name = name.replace(char::is_control, " ").trim().to_owned();
        Ok(Self(Contact { name, email: format!("{local}@{domain}") }))
    }

    /// Reads addresses as people type them: bare, as `Name <address>` or as `mailto:` links,
    /// with commas or semicolons between them.
    pub fn parse_list(typed: &str) -> Result<Vec<Self>, AddressError> {
        let typed = typed.trim();
        if typed.contains(['\r', '\n', '\0']) {
            return Err(AddressError::LineBreak(typed.to_owned()));
        }
        let contacts = typed::contacts(typed)?;
        if contacts.is_empty() && !typed.is_empty() {
            return Err(AddressError::Malformed(typed.to_owned()));
        }
        contacts.iter().map(Self::try_from).collect()
    }

    /// The display name, which may be empty.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The bare address.
    pub fn email(&self) -> &str {
        &self.0.email
    }

    /// What follows the `@`.
    pub fn domain(&self) -> &str {
        self.0.email.rsplit('@').next().unwrap_or_default()
    }

    /// The bare address in lower case, for comparing and filing.
    pub fn key(&self) -> String {
        self.0.email.to_lowercase()
    }
}

impl std::str::FromStr for Address {
    type Err = AddressError;

    fn from_str(typed: &str) -> Result<Self, AddressError> {
        match <[Self; 1]>::try_from(Self::parse_list(typed)?) {
            Ok([address]) => Ok(address),
            Err(_) => Err(AddressError::Malformed(typed.to_owned())),
        }
    }
}

impl TryFrom<&Contact> for Address {
    type Error = AddressError;

    fn try_from(contact: &Contact) -> Result<Self, AddressError> {
        Self::new(&contact.name, &contact.email)
    }
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Address {}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Why some text is not a usable address.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AddressError {
    /// It would add a header or an SMTP command.
    #[error("{0:?} holds a line break. Give each address as its own item")]
    LineBreak(String),
    /// It has not the shape of an address.
    #[error("{0:?} is not a mail address. Write name@example.com or Name <name@example.com>")]
    Malformed(String),
    /// The display name is itself another address.
    #[error("{0:?} holds two addresses for one person. Give each address as its own item")]
    Ambiguous(String),
    /// What stands before a comma is a part of one name, or someone who has no address.
    #[error(
        "{0:?} may be one person, or several of whom only the last has an address. Put one person's name in double quotes, or give each their own address"
    )]
    NameOrPeople(String),
    /// A `mailto:` link has fields, or a name begins with `Bcc:`, which would be ignored.
    #[error(
        "{0:?} holds more than an address. Give the address alone, and the rest in its own argument"
    )]
    Fields(String),
}

/// RFC 5321 §4.1.2 `Atom`, with the UTF-8 of RFC 6531.
fn is_atom(atom: &str) -> bool {
    let allowed = |c: char| c.is_alphanumeric() || "!#$%&'*+-/=?^_`{|}~".contains(c);
    !atom.is_empty() && atom.chars().all(allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_type_them() {
        for (typed, expected) in [
            (" sam@Example.COM ", "sam@example.com"),
            ("mailto:sam@example.com", "sam@example.com"),
            ("<o'brien+tag@example.com>", "o'brien+tag@example.com"),
            ("Jörg Müller <j@münchen.example>", "Jörg Müller <j@xn--mnchen-3ya.example>"),
            ("Doe, Jane <j@example.com>", "\"Doe, Jane\" <j@example.com>"),
            ("a@example.com; B <b@example.com>,", "a@example.com | B <b@example.com>"),
            ("van der Berg, Jan <j@x.test>", "\"van der Berg, Jan\" <j@x.test>"),
            (
                "De La Cruz, Ana M. <a@x.test>; Doe, J. <j@x.test>;",
                "\"De La Cruz, Ana M.\" <a@x.test> | \"Doe, J.\" <j@x.test>",
            ),
            (
                "a@x.test, John Smith, Jr., PhD <j@x.test>",
                "a@x.test | \"John Smith, Jr., PhD\" <j@x.test>",
            ),
            ("\"Sales; EU, \\\"A\\\"\" <s@x.test>", "\"Sales; EU, 'A'\" <s@x.test>"),
            ("“García Márquez, G.” <g@x.test>", "\"García Márquez, G.\" <g@x.test>"),
            ("'Dr. J. O'Neil' <j@x.test>", "Dr. J. O'Neil <j@x.test>"),
            (
                "Jo (Sales, EU) <j@x.test>, k@x.test (Kim)",
                "\"Jo (Sales, EU)\" <j@x.test> | Kim <k@x.test>",
            ),
            ("Jo @ Acme <j@x.test>", "\"Jo @ Acme\" <j@x.test>"),
            ("MAILTO:a%2Bb@x.test,c@x.test", "a+b@x.test | c@x.test"),
            ("j@x.test <mailto:j@x.test>", "j@x.test"),
            ("Team: a@x.test, B <b@x.test>;", "a@x.test | B <b@x.test>"),
            (",a@x.test，b@x.test；;", "a@x.test | b@x.test"),
            ("=?utf-8?Q?Zo=C3=AB?= <z@x.test>", "Zoë <z@x.test>"),
        ] {
            let read: Vec<_> =
                Address::parse_list(typed).unwrap().iter().map(Address::to_string).collect();
            assert_eq!(read.join(" | "), expected);
        }
    }

    #[test]
    fn no_recipient_is_dropped_or_guessed() {
        for typed in [
            "Sam",
            "sam@",
            "Sam, dana@example.com",
            "dana@example.com, Sam",
            "a@example.com b@example.com",
            "a@example.com <b@example.com>",
            "a b@example.com",
            "a@exa mple.com",
            "a@example.com\r\nBcc: b@example.com",
            "<a@example.com> <b@example.com>",
            "A <a@example.com> b@example.com",
            "a@example.com (b@example.com)",
            "\"A <a@example.com>, B <b@example.com>",
            "Sam; Dana <d@example.com>",
            "\"Sam\", Dana <d@example.com>",
            "Sam, \"Dana\" <d@example.com>",
            "a@example.com, Bcc: b@example.com",
            ",",
        ] {
            assert!(Address::parse_list(typed).is_err(), "{:?}", Address::parse_list(typed));
        }
    }

    #[test]
    fn what_is_unclear_is_refused_with_its_cause() {
        for typed in ["Sam Smith, Dana Lee <d@x.test>", "Sam, Kim, Dana <d@x.test>"] {
            assert_eq!(Address::parse_list(typed), Err(AddressError::NameOrPeople(typed.into())));
        }
        for typed in ["mailto:a@x.test?cc=b@x.test", "Bcc: Kim <k@x.test>", "bcc: k@x.test;"] {
            assert!(matches!(Address::parse_list(typed), Err(AddressError::Fields(_))), "{typed}");
        }
    }

    #[test]
    fn every_address_in_a_jumble_is_read_or_the_whole_is_refused() {
        let pieces =
            [",", ", ", ";", " ", "<", ">", "\"", "(", ")", ":", "\\", "van ", "Jo", "mailto:"];
        let (mut random, mut lists) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..20_000 {
            let (mut typed, count) = (String::new(), random.usize(1..4));
            for n in 0..count {
                typed.extend((0..random.u8(..3)).map(|_| random.choice(pieces).unwrap()));
                let address = format!("a@{n}.test");
                typed +=
                    &if random.bool() { format!("<{address}>") } else { format!(" {address} ") };
                typed.extend(random.choice(pieces));
            }
            if let Ok(read) = Address::parse_list(&typed) {
                let read: Vec<_> = read.iter().map(Address::email).collect();
                let all: Vec<_> = (0..count).map(|n| format!("a@{n}.test")).collect();
                assert_eq!(read, all, "{typed}");
                lists += usize::from(count > 1);
            }
        }
        assert!(lists > 50);
    }
}
