//! Requests to unsubscribe, whose every word is postroom's own.

use postroom_mail::compose::Letter;
use url::Url;

use super::clearance::{Held, Reach};
use super::dispatch::{Dispatch, Parcel};
use super::follow_up::FollowUp;
use super::outline::Outline;
use super::{Outside, Overrides};
use crate::Refusal;
use crate::approval::{Detail, Question};
use crate::call::Call;
use crate::connector::Named;
use crate::fingerprint::Fingerprint;

/// Sends `letter`, which asks to leave the list that the message `about` came from.
pub(crate) async fn send_unsubscription(
    call: &Call,
    about: &Named,
    letter: Letter,
) -> Result<String, Refusal> {
    let (from, recipients) = (&letter.from, letter.recipients());
    let reach = Reach { from, recipients, hosts: Vec::new(), answers: None };
    let permitted = reach.judge(&call.connector, &about.account).await?.map_err(tell_the_person)?;
    let content = Fingerprint::of(&(&letter.subject, &letter.text.plain));
    let question = async {
        Ok(Outline::question(&[Outline {
            letter: &letter,
            files: Vec::new(),
            text: letter.text.clone(),
            remarks: vec!["It asks a mailing list to stop writing to you.".into()],
            identity: content.clone(),
        }]))
    };
    let approval = call.context.approver.decide(question).await?;
    let approval = approval.map_err(|denial| tell_the_person(denial.into()))?;

    let parcel = Parcel {
        message: letter.seal()?,
        subject: letter.subject,
        files: Vec::new(),
        bcc: Vec::new(),
        content,
        call: None,
        likeness: None,
        notes: String::new(),
        follow_up: FollowUp::default(),
    };
    let cleared = permitted.approved(&approval);
    Dispatch::reserve(call, parcel, cleared, Overrides::default()).await?.send(call).await
}

/// Makes the one-click request of RFC 8058 to `url`, for the list that `sender` writes for. The
/// inner error says why it failed.
pub(crate) async fn post_unsubscription(
    call: &Call,
    url: &Url,
    sender: &str,
) -> Result<Result<(), String>, Refusal> {
    let (connector, outside) = (&call.connector, Outside(&call.connector));
    let fetcher = connector.resolver.fetcher.as_ref();
    let fetcher = fetcher.ok_or_else(|| Refusal::new("no request can be made to the web."))?;
    if let Some(held) = outside.objection(url.host_str().unwrap_or_default()).await? {
        return Err(tell_the_person(held));
    }
    let details = vec![Detail::new("Sender", [sender]), Detail::new("Request to", [url])];
    let question =
        async { Ok(Question::new("Leave this mailing list?", details, "Unsubscribe", &())) };
    let approval = call.context.approver.decide(question).await?;
    approval.map_err(|denial| tell_the_person(denial.into()))?;

    call.commit()?;
    let posted = fetcher.post_form(url, &[("List-Unsubscribe", "One-Click")], &outside).await;
    Ok(posted.map_err(|error| error.to_string()))
}

fn tell_the_person(Held(reason): Held) -> Refusal {
    Refusal::new(format!("{reason}. Tell the person."))
}
