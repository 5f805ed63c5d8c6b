//! Lists of message ids, which may span accounts and hold mistakes.

use std::sync::Arc;

use postroom_mail::Locator;
use postroom_read::one_line;

use crate::Refusal;
use crate::connector::{Account, Connector, Named};

/// The messages that a call named, each once, in its order.
pub(super) struct Batch {
    pub(super) named: Vec<Named>,
    /// Each id that failed, and why.
    pub(super) failures: Vec<(String, Refusal)>,
}

impl Batch {
    pub(super) async fn of(
        connector: &Connector,
        typed: &[String],
        most: usize,
    ) -> Result<Self, Refusal> {
        let ids = split(typed, "ids", most)?;
        let mut batch = Self { named: Vec::new(), failures: Vec::new() };
        for id in ids {
            match connector.message(id).await {
                Ok(named) if batch.named.iter().any(|earlier| earlier.id == named.id) => {}
                Ok(named) => batch.named.push(named),
                Err(refusal) => batch.failures.push((one_line(id, 40), refusal)),
            }
        }
        Ok(batch)
    }

    /// Runs `step` once for each account, and gives the messages for which it succeeded.
    pub(super) async fn run<T, F>(
        &mut self,
        step: impl Fn(Arc<Account>, Vec<Locator>) -> F,
    ) -> Vec<(Named, T)>
    where
        F: Future<Output = postroom_mail::Result<Vec<postroom_mail::Result<T>>>>,
    {
        let (mut waiting, mut done): (Vec<_>, Vec<_>) =
            (self.named.drain(..).enumerate().collect(), Vec::new());
        while let Some(account) = waiting.first().map(|(_, named)| named.account.clone()) {
            let group: Vec<_> =
                waiting.extract_if(.., |(_, named)| named.account.key == account.key).collect();
            let answers =
                step(account, group.iter().map(|(_, named)| named.at.clone()).collect()).await;
            let answers =
                answers.unwrap_or_else(|error| group.iter().map(|_| Err(error.clone())).collect());
            for ((index, named), answer) in group.into_iter().zip(answers) {
                match answer {
                    Ok(answer) => done.push((index, named, answer)),
                    Err(error) => self.failures.push((named.id.to_string(), error.into())),
                }
            }
        }
        done.sort_by_key(|(index, ..)| *index);
        done.into_iter().map(|(_, named, answer)| (named, answer)).collect()
    }

    /// One line for each cause of failure. It is an error if nothing `succeeded`.
    pub(super) fn report(&self, succeeded: usize) -> Result<String, Refusal> {
        let mut causes: Vec<(&Refusal, Vec<&str>)> = Vec::new();
        for (id, refusal) in &self.failures {
            match causes.iter_mut().find(|(cause, _)| cause.to_string() == refusal.to_string()) {
                Some((_, ids)) => ids.push(id),
                None => causes.push((refusal, vec![id])),
            }
        }
        let line = |(cause, ids): &(&Refusal, Vec<&str>)| match cause.is_outcome() {
            true => format!("{cause} This concerns {}.\n", ids.join(" ")),
            false => format!("Failed: {}: {cause}\n", ids.join(" ")),
        };
        let lines: String = causes.iter().map(line).collect();
        match (succeeded, causes.iter().any(|(cause, _)| cause.is_outcome())) {
            (0, true) => Err(Refusal::outcome(lines.trim_end())),
            (0, false) => Err(Refusal::new(lines.trim_end())),
            _ => Ok(lines),
        }
    }
}

/// The handles in `typed`, which may have several in one item.
pub(super) fn split<'a>(
    typed: &'a [String],
    argument: &str,
    most: usize,
) -> Result<Vec<&'a str>, Refusal> {
    let handles =
        typed.iter().flat_map(|item| item.split([',', ' ', '\n'])).filter(|id| !id.is_empty());
    let handles: Vec<_> = handles.collect();
    match handles.len() {
        0 => Err(Refusal::new(format!("`{argument}` is empty."))),
        count if count > most => {
            Err(Refusal::new(format!("`{argument}` has {count}, and one call takes {most}.")))
        }
        _ => Ok(handles),
    }
}
