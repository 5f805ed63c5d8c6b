//! The people in a user's address books.

use std::sync::Arc;

use calcard::vcard::VCardProperty as Property;
use calcard::{Entry, Parser};

use super::Server;
use super::budget::Budget;
use super::discover::{Kept, Service};
use super::xml::{propfind, request};
use crate::Result;

/// All address books of one login.
pub struct AddressBooks {
    server: Server,
    cards: Kept<Vec<Card>>,
}

impl AddressBooks {
    /// Connects to nothing yet.
    pub fn new(server: Server) -> Self {
        Self { server, cards: Kept::new() }
    }

    /// Every card, as of the last few minutes. Servers do not ignore accents when they search,
    /// so searching is left to the caller.
    pub async fn cards(&self) -> Result<Arc<Vec<Card>>> {
        self.cards.get(self.load()).await
    }

    /// Checks that the server has address books for this login.
    pub async fn check(&self) -> Result<()> {
        self.server.principal(&CARDDAV, &[]).await.map(drop)
    }

    async fn load(&self) -> Result<Vec<Card>> {
        let home = self.server.principal(&CARDDAV, &[]).await?.home;
        let mut books =
            self.server.ask("PROPFIND", &home, "1", propfind(&["d:resourcetype"])).await?;
        books.retain(|book| book.lists("resourcetype", &["addressbook"]) == Some(true));

        // Naming the properties leaves the photographs behind.
        let wanted = ["VERSION", "FN", "N", "NICKNAME", "ORG", "EMAIL", "TEL"];
        let wanted: String = wanted.map(|name| format!("<a:prop name=\"{name}\"/>")).concat();
        let query = format!(
            "<d:prop><a:address-data>{wanted}</a:address-data></d:prop>\
             <a:filter><a:prop-filter name=\"FN\"/></a:filter>"
        );
        let query = request("a:addressbook-query", &query);
        let (books, budget) = (Vec::from_iter(books.into_iter().map(|it| it.url)), Budget::new());
        let mut cards = Vec::new();
        for resource in self.server.report(&budget, &books, &query).await? {
            let Some(text) = resource.text("address-data") else { continue };
            budget.spend_on_parsing(text)?;
            cards.extend(Card::parse(text));
        }
        Ok(cards)
    }
}

/// One entry of an address book.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Card {
    /// The name as it is shown.
    pub name: String,
    /// Nicknames, and the parts of the name.
    pub other_names: Vec<String>,
    /// The company and department.
    pub organization: String,
    /// Mail addresses, unchecked.
    pub addresses: Vec<String>,
    /// Telephone numbers.
    pub phones: Vec<String>,
}

impl Card {
    fn parse(text: &str) -> Option<Self> {
        let Entry::VCard(card) = Parser::new(text.trim_start()).entry() else { return None };
        let all = |name: Property| -> Vec<String> {
            let values = card.properties(&name).flat_map(|entry| &entry.values);
            let texts = values.filter_map(|value| value.clone().into_text());
            let texts = texts.map(|text| {
                text.trim().trim_start_matches("mailto:").trim_start_matches("tel:").to_owned()
            });
            texts.filter(|text| !text.is_empty()).collect()
        };
        Some(Self {
            name: all(Property::Fn).into_iter().next().unwrap_or_default(),
            other_names: [all(Property::Nickname), all(Property::N)].concat(),
            organization: all(Property::Org).join(", "),
            addresses: all(Property::Email),
            phones: all(Property::Tel),
        })
    }
}

const CARDDAV: Service = Service {
    name: "address books",
    well_known: "/.well-known/carddav",
    home_set: "a:addressbook-home-set",
};
