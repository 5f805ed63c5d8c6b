//! Keeping secrets so that a copy of the database gives none away.

use std::time::Duration;

use base64_simd::STANDARD as BASE64;
use postroom_files::{Sha256, random_bytes};
use postroom_state::{Credential, Error, State};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::hkdf::{HKDF_SHA256, Prk, Salt};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Encrypts values with AES-256-GCM, under a key of its own for each context.
#[derive(Clone)]
pub(super) struct Key(Prk);

impl Key {
    pub(super) fn from_secret(secret: &str) -> Self {
        Self(Salt::new(HKDF_SHA256, b"postroom").extract(secret.as_bytes()))
    }

    pub(super) fn seal(&self, context: &str, value: &impl Serialize) -> serde_json::Result<String> {
        let (nonce, mut bytes) = (random_bytes::<NONCE_LEN>(), serde_json::to_vec(value)?);
        self.cipher(context)
            .and_then(|cipher| {
                cipher.seal_in_place_append_tag(
                    Nonce::assume_unique_for_key(nonce),
                    Aad::empty(),
                    &mut bytes,
                )
            })
            .map_err(<serde_json::Error as serde::ser::Error>::custom)?;
        Ok(BASE64.encode_to_string([&nonce, bytes.as_slice()].concat()))
    }

    /// `None` under another key or context, or after any change.
    pub(super) fn open<T: DeserializeOwned>(&self, context: &str, sealed: &str) -> Option<T> {
        let mut bytes = BASE64.decode_to_vec(sealed).ok()?;
        let (nonce, rest) = bytes.split_first_chunk_mut()?;
        let plain = self.cipher(context).ok()?.open_in_place(
            Nonce::assume_unique_for_key(*nonce),
            Aad::empty(),
            rest,
        );
        serde_json::from_slice(plain.ok()?).ok()
    }

    fn cipher(&self, context: &str) -> Result<LessSafeKey, ring::error::Unspecified> {
        Ok(LessSafeKey::new(UnboundKey::from(self.0.expand(&[context.as_bytes()], &AES_256_GCM)?)))
    }
}

/// The place of the record that a presented secret stands for.
///
/// The record is filed under the secret's digest and encrypted under the secret itself, since
/// OAuth's records repeat their own token and name others.
pub(super) struct Slot {
    kind: &'static str,
    digest: Sha256,
    key: Key,
}

impl Slot {
    pub(super) fn of(kind: &'static str, secret: &str) -> Self {
        Self { kind, digest: Sha256::of(format!("{kind} {secret}")), key: Key::from_secret(secret) }
    }

    pub(super) async fn put(
        &self,
        state: &State,
        record: &(impl Serialize + Sync),
        lifetime: Duration,
    ) -> Result<(), Error> {
        state.put_credential(&self.credential(record, lifetime)?).await
    }

    /// `record` as it would be stored here.
    pub(super) fn credential(
        &self,
        record: &impl Serialize,
        lifetime: Duration,
    ) -> Result<Credential, Error> {
        Ok(Credential { digest: self.digest, record: self.key.seal(self.kind, record)?, lifetime })
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, state: &State) -> Result<Option<T>, Error> {
        Ok(state
            .credential(&self.digest)
            .await?
            .and_then(|sealed| self.key.open(self.kind, &sealed)))
    }

    /// Of several callers, one gets the record.
    pub(super) async fn take<T: DeserializeOwned>(
        &self,
        state: &State,
    ) -> Result<Option<T>, Error> {
        Ok(state
            .take_credential(&self.digest)
            .await?
            .and_then(|sealed| self.key.open(self.kind, &sealed)))
    }

    /// Replaces the record if it is `expected` at that very moment, and says whether it was.
    pub(super) async fn swap<T: Serialize + DeserializeOwned>(
        &self,
        state: &State,
        expected: impl Fn(T) -> bool,
        record: &T,
    ) -> Result<bool, Error> {
        let Some(old) = self.stored_if(state, expected).await? else { return Ok(false) };
        state.swap_credential(&self.digest, &old, &self.key.seal(self.kind, record)?).await
    }

    /// The record as it is stored, if it is `expected`.
    pub(super) async fn stored_if<T: DeserializeOwned>(
        &self,
        state: &State,
        expected: impl Fn(T) -> bool,
    ) -> Result<Option<String>, Error> {
        let stored = state.credential(&self.digest).await?;
        Ok(stored.filter(|stored| self.key.open(self.kind, stored).is_some_and(expected)))
    }
}

/// `BYTES` random bytes, in hexadecimal.
pub(crate) fn random_hex<const BYTES: usize>() -> String {
    hex::encode(random_bytes::<BYTES>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_under_its_own_key_and_context() {
        let sealed = Key::from_secret("one").seal("alice", &"password").unwrap();
        let open =
            |secret, context, sealed| Key::from_secret(secret).open::<String>(context, sealed);
        assert_eq!(open("one", "alice", &sealed).unwrap(), "password");
        assert_eq!(
            [
                open("two", "alice", &sealed),
                open("one", "bob", &sealed),
                open("one", "alice", "AAAA")
            ],
            [None, None, None]
        );
    }
}
