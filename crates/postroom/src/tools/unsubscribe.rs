//! `unsubscribe`, by a message's own headers and nothing else.

use postroom_mail::Address;
use postroom_mail::compose::{Letter, Text};
use postroom_mail::mime::Headers;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{Call, Effect, Reply, Tool};
use crate::Refusal;
use crate::connector::Named;
use crate::screening::Screened;
use crate::sending::{post_unsubscription, send_unsubscription};
use crate::settings::is_within;

/// Leaves the mailing list that a message came from.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Unsubscribe {
    id: String,
}

impl Tool for Unsubscribe {
    const NAME: &str = "unsubscribe";
    const EFFECT: Effect = Effect::Sends;

    async fn run(self, call: &Call) -> Result<Reply, Refusal> {
        let connector = &call.connector;
        let named = connector.message(&self.id).await?;
        let message = named.account.store.recent_summary(&named.at).await?;
        Screened::heading(&message).record(connector, &named, &message).await?;
        let headers = &message.headers;
        let offers: Vec<_> =
            headers.unsubscribe.iter().filter_map(|offer| Url::parse(offer).ok()).collect();

        let one_click = offers.iter().find(|url| url.scheme() == "https" && headers.one_click);
        if let Some(url) = one_click {
            let host = url.host_str().unwrap_or_default();
            let sender = headers.from.first().and_then(|from| Address::try_from(from).ok());
            let sender = sender.as_ref().map_or("that sender", Address::email);
            return match post_unsubscription(call, url, sender).await? {
                Ok(()) => {
                    Ok(format!("Unsubscribed: {host} accepted the one-click request.").into())
                }
                Err(error) => Err(Refusal::outcome(format!(
                    "The one-click request to {host} failed: {error}. {INSTEAD}"
                ))),
            };
        }
        match offers.iter().find_map(|url| request_by_mail(url, &named, headers)) {
            Some(letter) => Ok(send_unsubscription(call, &named, letter).await?.into()),
            None => Err(Refusal::new(format!(
                "that message offers neither one-click unsubscribing nor an address at its sender's domain. {INSTEAD}"
            ))),
        }
    }
}

/// The sender chooses neither subject nor text, and no third party as the recipient: else any
/// stranger could have the person's account say anything to anyone.
fn request_by_mail(offer: &Url, named: &Named, headers: &Headers) -> Option<Letter> {
    let to = percent_encoding::percent_decode_str(offer.path())
        .decode_utf8()
        .ok()
        .filter(|_| offer.scheme() == "mailto")?;
    let (to, sender) =
        (Address::new("", &to).ok()?, Address::try_from(headers.from.first()?).ok()?);
    if !is_within(to.domain(), sender.domain()) && !is_within(sender.domain(), to.domain()) {
        return None;
    }
    let mut letter = Letter::new(named.account.identity_in(headers));
    letter.to = vec![to];
    letter.subject = "unsubscribe".into();
    letter.text = Text { plain: "unsubscribe".into(), html: String::new() };
    Some(letter)
}

const INSTEAD: &str = "The person can use a link in its body, or move_emails can put it in junk.";
