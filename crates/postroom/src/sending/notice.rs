//! A message whose every word is postroom's own, such as a request to unsubscribe.

use postroom_mail::compose::Letter;

use super::Overrides;
use super::clearance::{Held, Reach};
use super::dispatch::Parcel;
use super::repeats::Fingerprint;
use crate::Refusal;
use crate::connector::{Connector, Named};

/// Sends `letter`, which has no file, on account of the message `about`.
pub(crate) async fn send_notice(
    connector: &Connector,
    about: &Named,
    letter: Letter,
) -> Result<String, Refusal> {
    let reach = Reach {
        from: &letter.from,
        recipients: letter.recipients(),
        hosts: Vec::new(),
        answers: None,
    };
    let cleared = reach.clear(connector, &about.account).await?;
    let cleared =
        cleared.map_err(|Held(reason)| Refusal::new(format!("{reason}. Tell the person.")))?;
    let parcel = Parcel {
        message: letter.seal()?,
        content: Fingerprint::of(&(&letter.subject, &letter.text.plain)),
        subject: letter.subject,
        words: letter.text.plain,
        files: Vec::new(),
        places: Vec::new(),
        bcc: Vec::new(),
        parent: None,
        call: None,
    };
    let overrides = Overrides { again: false, without_attachment: true };
    Ok(parcel.dispatch(connector, cleared, overrides).await?.report)
}
