//! What names a file, and the checks on one that was typed.

use postroom_files::{Handle, HandleKind, MediaType, Proof, Sha256, decode_content, harmless_name};

use crate::wait;

/// A handle, digest, file name or media type that is accepted is safe, and reads back as itself.
pub(crate) fn names(text: &str) {
    if let Ok(handle) = Handle::parse(text) {
        assert!(handle.as_str().eq_ignore_ascii_case(text.trim()));
        assert_eq!(Handle::from_digits(handle.kind(), handle.digits()), Some(handle));
    }
    if let Some(handle) = Handle::from_digits(HandleKind::Message, text) {
        assert_eq!(Handle::parse(handle.as_str()).unwrap().digits(), text);
    }
    if let Ok(digest) = text.parse::<Sha256>() {
        assert_eq!(digest.to_string().parse::<Sha256>().ok(), Some(digest));
    }
    assert!(decode_content(text, 100).iter().all(|bytes| (1..=100).contains(&bytes.len())));

    let name = harmless_name(text);
    assert!((1..=255).contains(&name.len()) && !name.starts_with('.') && !name.ends_with('.'));
    assert!(!name.contains(|c: char| c.is_control() || "/\\:\"".contains(c)));
    assert_eq!(harmless_name(&name), name);

    if let Some(media_type) = MediaType::parse(text) {
        assert!(media_type.as_str().bytes().all(|byte| matches!(byte, b' '..=b'~')));
        assert_eq!(MediaType::parse(media_type.as_str()), Some(media_type));
    }
}

/// A PNG that is called whole is not called so with a changed byte in its first chunk.
pub(crate) fn structure(bytes: &[u8]) {
    let proof = |bytes: Vec<u8>| wait(Proof::of(bytes, None));
    if proof(bytes.to_vec()) == Ok(Proof::Whole) && bytes.starts_with(b"\x89PNG") {
        let mut changed = bytes.to_vec();
        *changed.get_mut(12).unwrap() ^= 1;
        assert_ne!(proof(changed), Ok(Proof::Whole));
    }
}
