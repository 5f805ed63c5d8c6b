//! Rate limits on what anyone can try without a token.

use std::time::Duration;

use postroom_files::Sha256;
use postroom_state::{Error, State};

use super::front::{Caller, Failure};

/// How often something may be tried in 15 minutes, across all replicas.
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

    /// Counted before the attempt is made, so that many at once do not slip through.
    pub(super) async fn spend(&self, state: &State) -> Result<(), Failure> {
        let count = state.count_attempt(&self.subject, Duration::from_secs(15 * 60)).await?;
        if count > self.most { Err(Failure::TooMany) } else { Ok(()) }
    }

    /// Takes back an attempt that turned out to be honest.
    pub(super) async fn refund(&self, state: &State) -> Result<(), Error> {
        state.forgive_attempt(&self.subject).await
    }
}
