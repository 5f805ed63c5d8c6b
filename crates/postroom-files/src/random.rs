//! Bytes that nobody can guess.

use ring::rand::{SecureRandom, SystemRandom};

/// Bytes from the system's secure source.
#[expect(clippy::expect_used, reason = "no input causes this, and nothing is safe without it")]
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system gives no random numbers");
    bytes
}

/// Twenty decimal digits (66 bits), for a name that must not repeat.
pub fn random_digits() -> String {
    format!("{:020}", u128::from_le_bytes(random_bytes()) % 10u128.pow(20))
}
