//! A changed password ends the consents that were given under the one before.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use postroom_mail::net::Proof;
use postroom_state::{Error, Memo};
use ring::pbkdf2::{self, PBKDF2_HMAC_SHA512};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::Service;
use super::identity::account_id;
use super::login::Login;
use crate::Account;
use crate::settings::{AccountSettings, Route};

impl Service {
    /// Tries each password of `guests` but `current`. One that is refused ends its consents, even
    /// those whose connections are still open. A second app password goes on working.
    pub(super) async fn test_other_passwords(
        &self,
        guests: &[String],
        current: &str,
    ) -> Result<(), Error> {
        let mut others = BTreeMap::new();
        for guest in guests {
            for consent in self.state.of(guest).consents().await? {
                let Some(login) = Login::of(&consent, &self.key) else { continue };
                let (name, password) = login.name_and_password();
                if password != current {
                    let key = (guest, login.imap.clone(), name.to_owned(), password.to_owned());
                    others.insert(key, login.settings(self.keeper(&login, Some(guest))));
                }
            }
        }
        let others: Vec<_> = others.into_values().flatten().collect();
        let trying = stream::iter(others).for_each_concurrent(LOGINS_AT_ONCE, async |settings| {
            // The keeper acts on a refusal, and no other outcome says anything of the password.
            Account::new(settings, &self.facilities.tls).store.folders().await.ok();
        });
        if timeout(TEST_TIMEOUT, trying).await.is_err() {
            tracing::warn!("a guest's earlier passwords could not all be tried");
        }
        Ok(())
    }

    /// Ends the consents of an `account` of the operator's, if its password in the settings is
    /// not known to be the one that was there before. Says whether it did.
    pub(super) async fn notice_new_password(
        &self,
        account: &AccountSettings,
    ) -> Result<bool, Error> {
        let id = account_id(account);
        let Some(digest) = slow_digest(account, id.clone()).await else { return Ok(false) };
        let state = self.state.of(&id);
        let known = state.recall::<PasswordDigest>("").await?;
        // Under another key it does not open, and the password may have changed with the key.
        let opened: Option<String> = known.as_ref().and_then(|known| self.key.open(&id, &known.0));
        if opened.as_ref() == Some(&digest) {
            return Ok(false);
        }
        if known.is_some() {
            state.end_consents().await?;
        }
        state.remember(&[""], &PasswordDigest(self.key.seal(&id, &digest)?)).await?;
        Ok(known.is_some())
    }
}

/// It is encrypted, and slow to make as well, since a service without guests needs no key.
#[derive(Serialize, Deserialize)]
struct PasswordDigest(String);

impl Memo for PasswordDigest {
    const KIND: &'static str = "password digest";
    const LIFETIME: Duration = Duration::MAX;
}

/// `None` if the account has no password, or it cannot be read, in which case no app can use it.
async fn slow_digest(account: &AccountSettings, salt: String) -> Option<String> {
    let Route::Server(server) = &account.imap else { return None };
    let Proof::Password(password) = account.secret.proof_for(&server.to_string()).await.ok()?
    else {
        return None;
    };
    let rounds = NonZeroU32::new(PBKDF2_ROUNDS)?;
    let derive = move || {
        let (salt, password, mut digest) = (salt.as_bytes(), password.as_bytes(), [0; 32]);
        pbkdf2::derive(PBKDF2_HMAC_SHA512, rounds, salt, password, &mut digest);
        hex::encode(digest)
    };
    spawn_blocking(derive).await.ok()
}

const PBKDF2_ROUNDS: u32 = 210_000;
const LOGINS_AT_ONCE: usize = 4;
const TEST_TIMEOUT: Duration = Duration::from_secs(20);
