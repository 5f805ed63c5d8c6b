use postroom_files::HandleKind::{Cursor, File, Message, Upload};
use postroom_files::{Handle, HandleError};

#[test]
fn every_wrong_digit_swap_and_prefix_is_caught() {
    let mut rng = fastrand::Rng::with_seed(1);
    for length in 1..=40 {
        let digits: String = (0..length).map(|_| rng.digit(10)).collect();
        let handle = Handle::from_digits(Message, &digits).unwrap();
        assert_eq!(Handle::parse(handle.as_str()).unwrap().digits(), digits);

        let right = handle.as_str().as_bytes();
        let mut slips = Vec::new();
        for at in 4..right.len() {
            slips.extend((b'0'..=b'9').map(|d| [&right[..at], &[d], &right[at + 1..]].concat()));
            let mut swapped = right.to_vec();
            swapped.swap(at, (at + 1).min(right.len() - 1));
            slips.push(swapped);
        }
        for slip in slips.iter().filter(|slip| *slip != right) {
            let slip = str::from_utf8(slip).unwrap();
            assert_eq!(Handle::parse(slip), Err(HandleError::Mistyped(Message)), "{slip}");
        }
        for kind in [File, Upload, Cursor] {
            let renamed = handle.as_str().replace("msg_", kind.prefix());
            assert_eq!(Handle::parse(&renamed), Err(HandleError::Mistyped(kind)));
        }
    }
}

#[test]
fn a_lost_leading_zero_is_caught() {
    let handle = Handle::from_digits(Message, "007").unwrap();
    let slip = handle.as_str().replacen('0', "", 1);
    assert_eq!(Handle::parse(&slip), Err(HandleError::Mistyped(Message)));
}

#[test]
fn space_and_case_are_forgiven() {
    let handle = Handle::random(File);
    assert_ne!(handle, Handle::random(File));
    assert_eq!(Handle::parse(&format!(" {}\n", handle.as_str().to_uppercase())), Ok(handle));
}

#[test]
fn errors_are_told_apart() {
    for text in ["", "upl_", "report.pdf", "upl_report.pdf", "see upl_123", "msg_１２３４５"] {
        assert_eq!(Handle::parse(text), Err(HandleError::NotAHandle), "{text}");
    }
    for text in ["upl_1", "upl_1234", "upl_abcdefgh"] {
        assert_eq!(Handle::parse(text), Err(HandleError::Mistyped(Upload)), "{text}");
    }
    assert_eq!(
        Handle::parse_as(File, Handle::random(Upload).as_str()),
        Err(HandleError::WrongKind { expected: File, found: Upload })
    );
    assert_eq!(Handle::from_digits(Message, "12a"), None);
}
