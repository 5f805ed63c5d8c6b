//! Bytes that nobody can guess.

use ring::rand::{SecureRandom, SystemRandom};

/// Bytes from the system's secure source.
#[expect(clippy::expect_used, reason = "no input causes this, and nothing is safe without it")]
pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system gives no random numbers");
    bytes
}
