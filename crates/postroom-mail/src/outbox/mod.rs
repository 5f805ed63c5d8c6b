//! Where mail leaves: an SMTP server, or a local Maildir.

mod maildir;
pub(crate) mod reply;
mod smtp;

use async_trait::async_trait;

pub use maildir::MaildirOutbox;
pub use smtp::Smtp;

use crate::compose::Outgoing;
use crate::{Address, Error, Result};

/// A way out for mail.
///
/// Sending has two steps, so that its three outcomes cannot be confused: until
/// [`Handover::commit`] is called, nothing has been sent, whatever goes wrong.
#[async_trait]
pub trait Outbox: Send + Sync {
    /// Connects and logs in, and gives the size of the largest message that is taken, if known.
    async fn size_limit(&self) -> Result<Option<u64>>;

    /// Hands over all of `message` but its end. It fails if any recipient is refused.
    ///
    /// It keeps pace with the link, and tells `on_progress` how many of the message's bytes have
    /// gone so far. Dropping it stops the upload, and sends nothing.
    async fn hand_over(
        &self,
        envelope: &Envelope,
        message: &Outgoing,
        on_progress: &(dyn Fn(u64) + Sync),
    ) -> Result<Box<dyn Handover>>;
}

/// A message that lacks only the word to go. Dropping it sends nothing.
#[async_trait]
pub trait Handover: Send {
    /// Gives that word.
    async fn commit(self: Box<Self>) -> Verdict;
}

/// Who a message is from and to, whatever its headers say.
#[derive(Clone, Debug)]
pub struct Envelope {
    /// Where bounces go.
    pub from: Address,
    /// Everyone who gets it, Bcc included.
    pub to: Vec<Address>,
}

/// What became of a message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The server took it.
    Sent,
    /// The server refused it.
    NotSent(Error),
    /// The answer was lost. It may have gone, and must not be sent again unasked.
    Unknown(Error),
}
