//! Files inside files.

use postroom_testkit::{Message, random_bytes};
use serde_json::json;

use super::{READ, inner, samples, send_on};
use crate::host::{assert_holds, two_users};

#[tokio::test]
async fn a_file_keeps_its_bytes_through_every_kind_of_container() {
    let (host, alice, bob) = two_users().await;
    let table = b"Stra\xdfe;Gr\xf6\xdfe\r\nM\xfcller;3\r\n";
    let mail = Message::new("Sizes").text("Signed words");
    let mail = mail.attach("sizes.csv", "text/csv; charset=iso-8859-1", table).build();
    let outlook = samples::outlook("smime.p7m", &samples::signed(&mail));
    let file = samples::zip(&[("__MACOSX/x", &[][..]), ("mail/old.msg", &outlook)], None);

    let mut file = host.file_ref(&alice, "all.zip", &file).await;
    for (phrases, next) in [
        (&["zip archive, 1 file inside"][..], "mail/old.msg"),
        (
            &["Subject: Fwd: Grüße\nLocation: Room 4", "See below", "hidden text left out: 6"],
            "Grüße.msg",
        ),
        (&["The first message"], "smime.p7m"),
        (&["Signed words", "signature is not checked"], "sizes.csv"),
    ] {
        let text = host.call(READ, json!({ "refs": [file] })).await;
        assert_holds(&text, phrases);
        file = inner(&text, next);
    }
    assert_holds(&host.call(READ, json!({ "refs": [file] })).await, &["Straße | Größe"]);
    assert_eq!(send_on(&host, &file, &bob, "sizes.csv").await, table);
}

#[tokio::test]
async fn read_email_points_into_a_winmail_and_a_damaged_file_in_it_is_not_offered() {
    let (host, alice, _) = two_users().await;
    let mut winmail = samples::winmail("The body", "plan.bin", &random_bytes(1, 1000));
    winmail[500] ^= 1;
    let message = Message::new("Plan").attach("winmail.dat", "application/ms-tnef", &winmail);
    let (_, text) = host.receive(&alice, message).await;
    assert_holds(&text, &["read_attachment lists the files inside"]);

    let text = host.call(READ, json!({ "refs": [inner(&text, "winmail.dat")] })).await;
    assert_holds(&text, &["The body", "damaged"]);
    assert!(!text.contains("\nfile:"), "{text}");
}

#[tokio::test]
async fn an_encrypted_file_needs_its_password_for_each_call_but_not_for_a_cursor() {
    let (host, alice, bob) = two_users().await;
    let archive = samples::zip(&[("pay.txt", "Pay 1,000.\n".repeat(2000))], Some("sesame"));
    let archive = host.file_ref(&alice, "pay.zip", &archive).await;
    let file = inner(&host.call(READ, json!({ "refs": [archive] })).await, "pay.txt");

    let pages = host.pages(READ, json!({ "refs": [file], "password": "sesame" })).await;
    assert!(pages.len() > 1 && pages.concat().matches("Pay 1,000.").count() == 2000);
    assert_holds(&host.refusal(READ, json!({ "refs": [file] })).await, &["encrypted"]);
    assert_holds(&host.refusal(READ, json!({ "refs": [file], "password": "x" })).await, &["wrong"]);
    let message = json!({ "to": [bob.address], "attachments": [{ "fileRef": file }] });
    assert_holds(&host.refusal("send_email", message).await, &["inside an encrypted file"]);
}
