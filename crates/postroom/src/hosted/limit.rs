//! Rate limits on what anyone can try without a token.

use std::time::Duration;

use postroom_files::Sha256;
use postroom_state::{Error, State};

use super::front::{Caller, Failure};
use super::identity::Identity;

/// How often something may be tried in 15 minutes, across all replicas.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Limit {
    subject: Sha256,
    most: i64,
}

impl Limit {
    /// A chat service registers all of its users' apps from a few addresses.
    pub(super) fn on_new_apps(Caller(address): Caller) -> Self {
        Self { subject: Sha256::of(format!("apps {address}")), most: 600 }
    }

    /// Whoever runs a mail server can succeed as often as they like, as a new user each time.
    pub(super) fn on_sign_ins(Caller(address): Caller) -> Self {
        Self { subject: Sha256::of(format!("sign-ins {address}")), most: 600 }
    }

    pub(super) fn on_failures_from(Caller(address): Caller) -> Self {
        Self { subject: Sha256::of(format!("from {address}")), most: 40 }
    }

    /// `name` is a mail address or a login name.
    pub(super) fn on_failures_for(name: &str) -> Self {
        Self { subject: Sha256::of(format!("for {}", name.to_lowercase())), most: 10 }
    }

    /// Many addresses can lead to one login name, as where a provider is given only the local part.
    pub(super) fn on_failures_at(identity: &Identity) -> Self {
        Self::on_failures_for(&identity.user)
    }

    /// The caller's own share comes first, so that one person cannot use up everyone's.
    pub(super) fn on_compactions(Caller(address): Caller) -> [Self; 2] {
        [
            Self { subject: Sha256::of(format!("compactions {address}")), most: 3 },
            Self { subject: Sha256::of("compactions"), most: 15 },
        ]
    }

    /// Counted before the attempt is made, so that many at once do not slip through.
    pub(super) async fn spend(&self, state: &State) -> Result<(), Failure> {
        let count = state.count_attempt(&self.subject, Duration::from_secs(15 * 60)).await?;
        if count > self.most { Err(Failure::TooMany) } else { Ok(()) }
    }
}

/// One try of a password, and the limits that it has been counted against.
#[derive(Default)]
pub(super) struct Attempt(Vec<Limit>);

impl Attempt {
    /// Counts it against `limit`, unless it has been already.
    pub(super) async fn count(&mut self, limit: Limit, state: &State) -> Result<(), Failure> {
        if self.0.contains(&limit) {
            return Ok(());
        }
        let spent = limit.spend(state).await;
        if matches!(spent, Ok(()) | Err(Failure::TooMany)) {
            self.0.push(limit);
        }
        spent
    }

    /// Takes it back, since it was honest or was never made.
    pub(super) async fn refund(self, state: &State) -> Result<(), Error> {
        for limit in self.0 {
            state.forgive_attempt(&limit.subject).await?;
        }
        Ok(())
    }
}
