//! `find_contacts`.

use postroom_testkit::{Message, Stack};
use serde_json::json;

use crate::host::{Host, assert_holds, two_users};

async fn find(host: &Host, query: &str) -> String {
    host.call("find_contacts", json!({ "query": query })).await
}

#[tokio::test]
async fn a_stranger_with_a_friends_name_does_not_pass_for_them() {
    let (host, alice, _) = two_users().await;
    let from = |who| Message::new("hi").from(who).text("hi");
    alice.deliver("sent", from(&alice.address).to("Sam Okafor <sam@example.test>").build());
    alice.seed("INBOX", (0..30).map(|_| from("Sam Okafor <sam@evil.test>").build()));
    // Only what is in Sent counts as written, whoever a message claims to be from.
    alice.deliver("INBOX", from(&alice.address).to("sam@evil.test").build());
    alice.deliver("junk", from("Sam Spam <sam@junk.test>").build());

    assert_holds(
        &find(&host, "sam").await,
        &[
            "2 matches",
            "warning: match 2 uses the name of match 1",
            "1. Sam Okafor <sam@example.test> | written to 1x",
            "2. Sam Okafor <sam@evil.test> | never written to, heard from 30x",
        ],
    );
    alice.deliver("archive", from("Samantha <sa@example.test>").build());
    assert_holds(&find(&host, "SAM").await, &["3. Samantha"]);
}

#[tokio::test]
async fn cards_and_mail_are_matched_without_case_or_accents() {
    let alice = Stack::dovecot().user();
    let card = "BEGIN:VCARD|VERSION:3.0|UID:1|FN:Zoë Groß|N:Groß;Zoë;;;|NICKNAME:Zed|EMAIL:Z@example.test|END:VCARD|";
    alice.dav().put("contacts", &[("1.vcf", &card.replace('|', "\r\n"))]);
    alice.deliver("INBOX", Message::new("hi").from("z@example.test").text("hi").build());
    alice.deliver("INBOX", "From: =?utf-8?B?546L5bCP5piO?= <w@example.test>\r\n\r\nhi\r\n");
    let host = Host::with(&alice, &[("POSTROOM_CARDDAV", &alice.dav().url())]).await;

    for query in ["zoe", "GROSS, Zoë", "zed", "z@example.test"] {
        let expected =
            ["1 match.", "Zoë Groß <z@example.test> | in the address book", "heard from 1x"];
        assert_holds(&find(&host, query).await, &expected);
    }
    assert_holds(&find(&host, "小明").await, &["w@example.test"]);
    assert_holds(&find(&host, "oe").await, &["Nobody matches"]);
}
