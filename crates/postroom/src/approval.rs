//! Nothing leaves without the person's yes.
//!
//! A call that needs a yes ends in a [`Question`], before it has fetched or changed anything. The
//! way in puts that to the person, and makes the call again with their [`Answer`]. So nothing is
//! held open meanwhile, and another process can take the answer.

use std::fmt;

use postroom_read::one_line;
use serde::Serialize;

use crate::Refusal;
use crate::fingerprint::Fingerprint;

/// Who can approve a call.
#[derive(Clone)]
pub(crate) enum Approver {
    /// It is the person's own command, or they have chosen not to be asked.
    NotNeeded,
    /// postroom asks in a form, and this is the answer if there has been one.
    Form(Option<Answer>),
    /// The host has asked about the call, in its own words.
    Host,
    Nobody,
}

impl Approver {
    /// Decides on what `question` describes. It is awaited only if a form needs it, and is the
    /// error unless the person has answered that very question.
    pub(crate) async fn decide(
        &self,
        question: impl Future<Output = Result<Question, Refusal>>,
    ) -> Result<Result<Approval, Denial>, Refusal> {
        let approved = match self {
            Self::NotNeeded | Self::Host => return Ok(Ok(Approval(()))),
            Self::Nobody => return Ok(Err(Denial::NotAsked)),
            Self::Form(Some(Answer::No)) => return Ok(Err(Denial::NoYes)),
            Self::Form(Some(Answer::Yes(approved))) => Some(approved),
            Self::Form(None) => None,
        };
        let question = question.await?;
        if approved != Some(&question.subject) {
            return Err(Refusal::asking(question));
        }
        Ok(Ok(Approval(())))
    }
}

/// Proof that the person agreed, or did not have to be asked.
pub(crate) struct Approval(());

/// Why there is no approval.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Denial {
    #[error("this host cannot ask the person for their approval")]
    NotAsked,
    /// They said no, or their host answered for them.
    #[error("the person has not approved it")]
    NoYes,
}

/// What the person is asked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Question {
    /// One short line.
    pub(crate) headline: String,
    pub(crate) details: Vec<Detail>,
    /// What saying yes does, such as "Send it".
    pub(crate) action: &'static str,
    /// All that a yes covers.
    pub(crate) subject: Fingerprint,
}

impl Question {
    /// `unshown` is whatever the details give only in part, such as a whole body or a file's digest.
    pub(crate) fn new(
        headline: impl Into<String>,
        details: Vec<Detail>,
        action: &'static str,
        unshown: &impl Serialize,
    ) -> Self {
        let (headline, subject) = (headline.into(), Fingerprint::of(&(action, &details, unshown)));
        Self { headline, details, action, subject }
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.headline)?;
        let mut details = self.details.iter();
        details.try_for_each(|detail| write!(f, "\n{}: {}", detail.label, detail.values.join(", ")))
    }
}

/// One line of a question.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Detail {
    pub(crate) label: &'static str,
    pub(crate) values: Vec<String>,
}

impl Detail {
    /// Each value is put on one line, so that a model's or a stranger's words cannot pass for
    /// another detail.
    pub(crate) fn new(
        label: &'static str,
        values: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let values = values.into_iter().map(|value| one_line(value.as_ref(), usize::MAX));
        Self { label, values: values.collect() }
    }
}

/// What came back from a form.
#[derive(Clone)]
pub(crate) enum Answer {
    /// To the question with this subject.
    Yes(Fingerprint),
    No,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_yes_covers_only_the_question_that_it_answers() {
        let question = |body| Question::new("Send?", Vec::new(), "Send it", &body);
        let approver = Approver::Form(Some(Answer::Yes(question("one").subject)));
        assert!(matches!(approver.decide(async { Ok(question("one")) }).await, Ok(Ok(_))));

        let Err(refusal) = approver.decide(async { Ok(question("two")) }).await else {
            panic!("another message was decided on");
        };
        assert_eq!(refusal.question(), Some(&question("two")));
    }
}
