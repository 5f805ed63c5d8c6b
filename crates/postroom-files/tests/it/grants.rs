use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::join_all;
use postroom_files::*;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::site::*;

#[cfg(unix)]
#[tokio::test]
async fn the_printed_command_uploads_a_file_that_is_used_once() {
    let (site, source) = (Site::new(), tempfile::tempdir().unwrap());
    let link = site.link(100).await;
    assert_eq!(send("GET", link.put_url.trim_end_matches('/'), "", "").await.0, 200);
    std::fs::write(source.path().join("Müller [1].csv"), "a,b").unwrap();
    let text = link.to_string();
    let command = text.lines().find(|line| line.starts_with("curl")).unwrap();
    let command = command.replace("FILE", "'Müller [1].csv'");
    let mut shell = tokio::process::Command::new("sh");
    shell.args(["-c", &command]).current_dir(&source).env("no_proxy", "127.0.0.1");
    assert!(shell.output().await.unwrap().status.success());

    let (transfers, id) = (&site.transfers, &link.grant.id);
    let files = transfers.files("ann", "mail", id).await.unwrap();
    assert_eq!((files[0].name(), files[0].sha256()), ("Müller [1].csv", Sha256::of("a,b")));
    assert!(send("GET", &link.status_url, "", "").await.2.contains("\"complete\""));
    assert!(matches!(transfers.files("bob", "mail", id).await, Err(TransferError::Unknown)));
    assert!(matches!(transfers.files("ann", "crm", id).await, Err(TransferError::OtherScope)));

    transfers.mark_used("ann", id, "See Sent.").await.unwrap();
    assert!(
        transfers.files("ann", "mail", id).await.unwrap_err().to_string().ends_with("See Sent.")
    );
    assert_eq!(site.staged(), 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_of_fifty_uploads_wins() {
    let site = Site::new();
    let link = site.link(100).await;
    let names: Vec<_> = (0..50).map(|number| number.to_string()).collect();
    let answers = join_all(names.iter().map(|name| own(&link, "PUT", name, "x"))).await;
    let count = |status| answers.iter().filter(|answer| answer.0 == status).count();
    assert_eq!((count(200), count(404), site.staged()), (1, 49, 1));
}

#[tokio::test]
async fn chained_files_share_a_cap_and_are_usable_only_when_done() {
    let site = Site::new();
    let link = site.link(5).await;
    let (_, first) = put(&link, &link.ticket, "a/b%0D%0A%FF?more=1", "123").await;
    assert_eq!(first["filename"], "b \u{fffd}");
    let ticket = first["nextTicket"].as_str().unwrap();
    assert_eq!(put(&link, ticket, "c", "456").await.0, 413);
    let (_, second) = put(&link, ticket, "..?more=1", "45").await;
    let files = async || site.transfers.files("ann", "mail", &link.grant.id).await;
    assert!(files().await.unwrap_err().to_string().contains("still arriving, with 2 files"));

    let ticket = format!("X-Upload-Ticket: {}\r\n", second["nextTicket"].as_str().unwrap());
    assert_eq!(send("POST", &format!("{}done", link.put_url), &ticket, "").await.0, 200);
    assert_eq!(files().await.unwrap()[1].name(), "file");
}

#[tokio::test]
async fn a_refused_stalled_or_broken_transfer_frees_the_ticket() {
    let mut site = Site::new();
    site.transfers = site.transfers.with_stall_limit(Duration::from_secs(2));
    let link = site.link(2000).await;
    let (url, ticket) =
        (format!("{}a", link.put_url), format!("X-Upload-Ticket: {}\r\n", link.ticket));
    let too_long = format!("7d1\r\n{}\r\n0\r\n\r\n", "x".repeat(2001));
    for (header, body, status) in [
        ("Content-Length: 2001\r\nExpect: 100-continue", "", 413),
        ("Transfer-Encoding: chunked", &*too_long, 413),
        ("Content-Length: 1\r\nContent-Type: multipart/form-data", "x", 415),
        ("Content-Length: 0", "", 400),
        ("Content-Length: 1001", &*"x".repeat(1001), 507),
        ("Content-Length: 0\r\nOrigin: https://example.com", "", 403),
        ("Content-Length: 0\r\nHost: example.com", "", 403),
        ("Content-Length: 9", "x", 408),
    ] {
        assert_eq!(
            send("PUT", &url, &format!("{ticket}{header}\r\n"), body).await.0,
            status,
            "{header}"
        );
    }
    let mut broken = begin("PUT", &url, &format!("{ticket}Content-Length: 9\r\n"), "x").await;
    broken.shutdown().await.unwrap();
    until(async || site.status(&link).await.contains("broke off")).await;
    assert_eq!(site.staged(), 0);
    assert_eq!(put(&link, &link.ticket, "a", "x").await.0, 200);
}

#[tokio::test]
async fn a_renamed_file_is_not_an_allowed_type() {
    let site = Site::new();
    let terms = Terms { accept: vec!["application/pdf".into()], ..Terms::new("", "") };
    let link = site.transfers.create_upload(terms).await.unwrap();
    assert_eq!(put(&link, &link.ticket, "a.pdf", "plain words").await.0, 415);
    assert_eq!(put(&link, &link.ticket, "scan", "%PDF-1.7\n").await.0, 200);
}

#[tokio::test]
async fn time_ends_tickets_and_uploads() {
    let site = Site::new();
    let (link, past) = (site.link(9).await, json!(DateTime::UNIX_EPOCH));
    let (_, answer) = put(&link, &link.ticket, "a?more=1", "x").await;
    let ticket = answer["nextTicket"].as_str().unwrap();
    assert!(site.transfers.holds_live_credential(&format!("see_{ticket}_")).await.unwrap());

    site.change(&link, "ticket_expires", past.clone()).await;
    assert_eq!(put(&link, ticket, "b", "x").await, put(&link, "wrong", "b", "x").await);
    assert_eq!(put(&link, ticket, "a?more=1", "x").await, (200, answer.clone()));
    for (method, name, body) in [("PUT", "a", "x"), ("POST", "done", ""), ("DELETE", "a", "")] {
        assert_eq!(own(&link, method, name, body).await.0, 404, "{method}");
    }
    let shown = terms(&link).await;
    assert_eq!((&shown["status"], &shown["files"]), (&json!("expired"), &json!([])));
    assert!(!site.transfers.holds_live_credential(ticket).await.unwrap());
    assert!(site.status(&link).await.contains("expired"));

    site.change(&link, "expires", past).await;
    site.transfers.sweep("ann", "gateway").await.unwrap();
    assert_eq!(site.staged(), 1);
    site.transfers.sweep("ann", "mail").await.unwrap();
    assert_eq!(site.staged(), 0);
}

#[tokio::test]
async fn a_listener_that_has_gone_is_named() {
    let site = Site::new();
    let staging = Arc::new(FolderStaging::new(site.folder.path(), 1).unwrap());
    let other = Transfers::new(site.store.clone(), staging);
    let link = other.create_upload(Terms::new("ann", "mail")).await.unwrap();
    assert!(site.status(&link).await.contains("nothing has arrived"));
    drop(other);
    let status = site.transfers.check("ann", &link.grant.id, Duration::from_secs(5)).await;
    assert!(status.unwrap().listener_gone);
}

#[tokio::test]
async fn downloads_are_attachments_with_ranges() {
    let site = Site::new();
    let url = site.transfers.create_download("ann", "é.html", "é.html").await.unwrap().url;
    let (_, head, _) = send("GET", &url, "", "").await;
    assert!(head.contains("attachment; filename=\"_.html\"; filename*=UTF-8''%C3%A9.html"));
    assert!(head.contains("nosniff") && head.contains("sandbox"));
    for (range, expected) in [
        ("2-4", (206, "234")),
        ("-2", (206, "89")),
        ("8-99", (206, "89")),
        ("10-", (416, "")),
        ("x", (200, "0123456789")),
    ] {
        let (status, _, body) = send("GET", &url, &format!("Range: bytes={range}\r\n"), "").await;
        assert_eq!((status, &*body), expected, "{range}");
    }

    let link = site.link(9).await;
    put(&link, &link.ticket, "a", "x").await;
    for wrong in [link.put_url.replace("/u/", "/d/"), link.status_url.replace("/s/", "/d/") + "/"] {
        assert_eq!(send("GET", &format!("{wrong}a"), "", "").await.0, 404);
    }
}

#[tokio::test]
async fn a_browser_gets_a_page_for_a_download_that_fails() {
    let site = Site::new();
    let url = async |place| site.transfers.create_download("ann", place, "a").await.unwrap().url;
    for (url, status, words) in [
        (url("a").await.replace("/d/prk", "/d/prk0"), 404, "ask for a new download link"),
        (url("gone").await, 410, "&lt;b> has left."),
        (url("down").await, 503, "The shelf is down. Try again"),
    ] {
        let (found, head, body) = send("GET", &url, "Accept: text/html,*/*\r\n", "").await;
        assert_eq!(found, status);
        assert!(head.contains("text/html") && body.contains(words), "{body}");
        let (found, head, _) = send("GET", &url, "Accept: */*\r\n", "").await;
        assert_eq!((found, head.contains("application/json")), (status, true));
    }
}

#[tokio::test]
async fn punctuation_after_a_link_is_forgiven_and_a_letter_is_not() {
    let site = Site::new();
    let link = site.link(9).await;
    let download = site.transfers.create_download("ann", "a", "a").await.unwrap().url;
    for url in
        [link.put_url.trim_end_matches('/'), &link.status_url, &download[..download.len() - 2]]
    {
        for ending in [".", "/", ")", "%3E"] {
            assert_eq!(
                send("GET", &format!("{url}{ending}"), "", "").await.0,
                200,
                "{url}{ending}"
            );
        }
    }
    assert_eq!(put(&link, &format!("{}a", link.ticket), "a", "x").await.0, 404);
    assert_eq!(put(&link, &format!("{}.", link.ticket), "a", "x").await.0, 200);
}

#[tokio::test]
async fn files_are_replaced_and_removed_until_the_list_that_was_shown_is_confirmed() {
    let site = Site::new();
    let link = site.link(10).await;
    own(&link, "PUT", "a?more=1", "wrong").await;
    own(&link, "PUT", "b?more=1", "spare").await;
    let stale = terms(&link).await;
    assert_eq!(own(&link, "PUT", "a?more=1", "right").await.1["replaced"], true);
    own(&link, "DELETE", &format!("a?sha256={}", Sha256::of("wrong")), "").await;
    let removal = own(&link, "DELETE", "b", "").await;
    assert_eq!((removal.0, site.staged()), (200, 1));
    assert_eq!(confirm(&link, &stale).await.0, 409);

    let shown = terms(&link).await;
    let done = confirm(&link, &shown).await;
    assert_eq!(site.contents(&link).await, ["a: right"]);
    site.transfers.mark_used("ann", &link.grant.id, "Sent.").await.unwrap();
    assert_eq!(
        (confirm(&link, &shown).await, own(&link, "DELETE", "b", "").await),
        (done, removal)
    );
    assert_eq!(confirm(&link, &stale).await.0, 404);
    let after = terms(&link).await;
    assert_eq!((&after["used"], &after["files"]), (&json!(true), &shown["files"]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repeat_gets_the_same_answer_and_any_other_write_that_of_a_wrong_ticket() {
    let site = Site::new();
    let link = site.link(4).await;
    let mut answers = Vec::new();
    for name in ["a?more=1", "b"] {
        let mut same = join_all((0..10).map(|_| own(&link, "PUT", name, "12"))).await;
        same.dedup();
        assert_eq!((same.len(), same[0].0), (1, 200), "{same:?}");
        answers.push((name, same.remove(0)));
    }
    for (name, answer) in answers {
        assert_eq!(own(&link, "PUT", name, "12").await, answer);
    }
    let wrong = put(&link, "wrong", "b", "12").await;
    for (method, name, body) in [
        ("PUT", "b", "13"),
        ("PUT", "b", "123"),
        ("PUT", "b?more=1", "12"),
        ("PUT", "c", "12"),
        ("DELETE", "a", ""),
        ("POST", "done", ""),
    ] {
        assert_eq!(own(&link, method, name, body).await, wrong, "{method} {name}");
    }
    assert_eq!(site.contents(&link).await, ["a: 12", "b: 12"]);
    assert_eq!(site.staged(), 2);
    let record = json!(site.store.grant(&link.grant.id).await.unwrap()).to_string();
    assert!(!record.contains(&link.ticket[3..]));
}

#[tokio::test]
async fn a_file_on_its_way_holds_up_done_and_never_lands_on_a_newer_one() {
    let site = Site::new();
    let link = site.link(20).await;
    let outdated = start_arriving(&link, "a?more=1").await;
    own(&link, "PUT", "a?more=1", "newer").await;
    assert_eq!(finish_slowly(outdated).await, 409);

    let cancelled = start_arriving(&link, "b?more=1&transfer=mine").await;
    assert_eq!(confirm(&link, &terms(&link).await).await.0, 409);
    own(&link, "DELETE", "b?transfer=mine", "").await;
    assert_eq!(confirm(&link, &terms(&link).await).await.0, 200);
    assert_eq!(finish_slowly(cancelled).await, 404);
    assert_eq!((site.contents(&link).await, site.staged()), (vec!["a: newer".into()], 1));
}

#[tokio::test]
async fn cancelling_a_transfer_that_has_just_been_stored_takes_its_file_back() {
    let site = Site::new();
    let link = site.link(20).await;
    own(&link, "PUT", "a?more=1&transfer=kept", "a").await;
    own(&link, "PUT", "b?more=1&transfer=late", "b").await;
    own(&link, "DELETE", "b?transfer=late", "").await;
    assert_eq!(confirm(&link, &terms(&link).await).await.0, 200);
    assert_eq!((site.contents(&link).await, site.staged()), (vec!["a: a".into()], 1));
}

#[tokio::test]
async fn a_file_that_began_in_time_can_be_finished_but_the_link_does_not_live_on() {
    let site = Site::new();
    let link = site.link(20).await;
    let slow = start_arriving(&link, "a?more=1").await;
    site.change(&link, "ticket_expires", json!(Utc::now() - TimeDelta::minutes(1))).await;
    assert_eq!(own(&link, "PUT", "late?more=1", "x").await.0, 404);
    assert_eq!(finish_slowly(slow).await, 200);
    assert_eq!(own(&link, "PUT", "b", "x").await.0, 200);
    assert_eq!(site.contents(&link).await, ["a: 12", "b: x"]);

    let link = site.link(20).await;
    let slow = start_arriving(&link, "a?more=1").await;
    site.change(&link, "ticket_expires", json!(Utc::now() - TimeDelta::minutes(16))).await;
    finish_slowly(slow).await;
    assert!(site.status(&link).await.contains("has expired"));
}

#[tokio::test]
async fn a_shell_whose_last_file_does_not_fit_is_told_how_to_finish() {
    let site = Site::new();
    let link = site.link(5).await;
    own(&link, "PUT", "a?more=1", "123").await;
    let (status, refusal) = own(&link, "PUT", "b", "456").await;
    assert_eq!(status, 413);
    for text in [refusal["error"].to_string(), site.status(&link).await] {
        assert!(text.contains("-X POST") && text.contains("second upload link"), "{text}");
    }
    let command = format!("{}done", link.curl().replace("-T FILE", "-X POST"));
    let (program, arguments) = command.split_once(' ').unwrap();
    let (before, rest) = arguments.split_once(" \"").unwrap();
    let (header, after) = rest.split_once("\" ").unwrap();
    let mut curl = tokio::process::Command::new(program);
    curl.args(before.split(' ')).arg(header).args(after.split(' '));
    assert!(curl.output().await.unwrap().status.success());
    assert_eq!(site.contents(&link).await, ["a: 123"]);
}

#[tokio::test]
async fn a_post_uploads_too_and_files_with_no_name_are_all_kept() {
    let site = Site::new();
    let link = site.link(20).await;
    for (name, body) in [("?more=1", "1"), ("?more=1", "2"), ("?more=1", "2")] {
        assert_eq!(own(&link, "POST", name, body).await.0, 200);
    }
    assert_eq!(own(&link, "POST", "done", "a file").await.0, 400);
    assert_eq!(own(&link, "POST", "a.txt", "3").await.0, 200);
    assert_eq!(site.contents(&link).await, ["file: 1", "file: 2", "a.txt: 3"]);
}

#[tokio::test]
async fn a_refusal_of_a_type_is_worded_for_a_person() {
    let site = Site::new();
    let word = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
    for (accept, text_only, kinds) in [
        (&["application/pdf", "image/*", word][..], false, "PDF files, pictures or Word documents"),
        (&["image/png", "text/csv"], false, "PNG pictures or CSV files"),
        (&["application/x-unheard-of"], false, "certain kinds of files"),
        (&[], true, "plain text"),
    ] {
        let accept = accept.iter().map(ToString::to_string).collect();
        let asked = Terms { accept, text_only, ..Terms::new("", "") };
        let link = site.transfers.create_upload(asked).await.unwrap();
        assert_eq!(terms(&link).await["kinds"], kinds);
        let (status, refusal) = own(&link, "PUT", "a.txt", "a\0b").await;
        let message = refusal["message"].as_str().unwrap();
        assert!(status == 415 && message.contains(kinds), "{message}");
    }
    let asked = Terms { text_only: true, ..Terms::new("", "") };
    let link = site.transfers.create_upload(asked).await.unwrap();
    assert_eq!(own(&link, "PUT", "a.bin", "Grüße").await.0, 200);
}

#[tokio::test(flavor = "multi_thread")]
async fn one_call_at_a_time_has_an_upload_and_an_unknown_outcome_keeps_it() {
    let site = Site::new();
    let link = site.link(9).await;
    let claim = || site.transfers.claim("ann", "mail", &link.grant.id);
    own(&link, "PUT", "a?more=1", "x").await;
    assert!(matches!(claim().await, Err(TransferError::NotUsable(_))));
    own(&link, "POST", "done", "").await;
    let stranger = site.transfers.claim("bob", "mail", &link.grant.id).await;
    assert!(matches!(stranger, Err(TransferError::Unknown)));

    let mut won: Vec<_> =
        join_all([claim(), claim(), claim()]).await.into_iter().flatten().collect();
    assert_eq!(won.len(), 1);
    won.remove(0).release().await.unwrap();
    drop(claim().await.unwrap());
    until(async || site.status(&link).await.contains("is complete")).await;

    let mut last = claim().await.unwrap();
    assert_eq!(last.files()[0].sha256(), Sha256::of("x"));
    last.hand_over();
    drop(last);
    assert!(claim().await.err().unwrap().to_string().contains("another call"));
}

#[tokio::test]
async fn a_file_that_changed_while_it_waited_is_never_given_out() {
    let site = Site::new();
    let link = site.link(9).await;
    own(&link, "PUT", "a", "right").await;
    let grant = site.transfers.grant("ann", &link.grant.id).await.unwrap();
    std::fs::write(site.folder.path().join(&grant.files[0].location), "wrong").unwrap();
    let refusal = site.transfers.files("ann", "mail", &grant.id).await.unwrap_err();
    assert!(refusal.to_string().contains("changed while it waited"));
    assert!(site.transfers.claim("ann", "mail", &grant.id).await.is_err());
}

#[tokio::test]
async fn a_revoked_upload_leaves_nothing_and_its_ticket_is_a_wrong_one() {
    let site = Site::new();
    let link = site.link(9).await;
    own(&link, "PUT", "a?more=1", "x").await;
    let slow = start_arriving(&link, "b").await;
    assert!(site.transfers.revoke("bob", &link.grant.id).await.unwrap());
    assert_eq!(terms(&link).await["files"][0]["filename"], "a");
    assert!(site.transfers.revoke("ann", &link.grant.id).await.unwrap());
    assert_eq!((finish_slowly(slow).await, own(&link, "GET", "terms", "").await.0), (404, 404));
    assert_eq!(site.staged(), 0);
}

#[tokio::test]
async fn records_of_the_first_release_open_and_go_on() {
    let site = Site::new();
    let (link, soon) = (site.link(9).await, Utc::now() + TimeDelta::minutes(5));
    own(&link, "PUT", "a?more=1", "x").await;
    let now = site.store.grant(&link.grant.id).await.unwrap().unwrap();
    let released = json!({
        "id": now.id, "version": now.version + 1,
        "terms": {
            "owner": "ann", "scope": "mail", "max_bytes": 9, "max_files": 20, "accept": [], "minutes": 15,
        },
        "ticket": Sha256::of("prknext"), "status_secret": now.status_secret,
        "ticket_expires": soon, "expires": soon, "files": now.files,
        "claimed_until": null, "unsettled": 0, "failure": null, "used": null, "port": null,
    });
    assert!(site.store.replace(&serde_json::from_value(released).unwrap()).await.unwrap());
    assert_eq!(put(&link, "prknext", "b", "y").await.0, 200);
    assert_eq!(site.contents(&link).await, ["a: x", "b: y"]);

    let download =
        json!({ "secret": Sha256::of("prkold"), "owner": "ann", "location": "a", "expires": soon });
    site.store.insert_download(&serde_json::from_value(download).unwrap()).await.unwrap();
    let url = format!("{}/d/prkold/a", link.put_url.split("/u/").next().unwrap());
    assert_eq!(send("GET", &url, "", "").await.2, "0123456789");
}
