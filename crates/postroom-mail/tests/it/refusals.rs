//! Telling a wrong password from a server's trouble, and "not now" from "never".

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use postroom_mail::net::{Keeper, Proof, Secret, Server};
use postroom_mail::{Error, Imap, Outbox, Smtp, Store, Verdict};
use postroom_testkit::{Script, Setup, Stack};
use rustls::pki_types::CertificateDer;

use crate::{imap, letter, send, server};

/// The kind of `error`, which must name the server if it is about a login.
fn kind(error: &Error) -> &'static str {
    let (kind, server) = match error {
        Error::Login { server, .. } => ("wrong", server),
        Error::LoginDisabled { server, .. } => ("off", server),
        Error::Unavailable { server, .. } => ("unavailable", server),
        Error::Deferred { .. } => return "later",
        Error::Refused { .. } => return "never",
        Error::Recipients(_) => return "address",
        other => panic!("{other}"),
    };
    assert!(server.starts_with("127.0.0.1:") && error.to_string().contains(server), "{error}");
    kind
}

#[tokio::test]
async fn an_imap_login_fails_for_its_true_cause() {
    let (stack, user) = (Stack::dovecot(), Stack::dovecot().user());
    let ready = "* OK [CAPABILITY IMAP4rev1] ready";
    for (greeting, answer, expected) in [
        (ready, "$TAG NO [AUTHENTICATIONFAILED] Temporarily or not, it failed", "wrong"),
        (ready, "$TAG NO LOGIN failed.", "wrong"),
        (ready, "$TAG NO The password is incorrect, or IMAP is disabled", "wrong"),
        (ready, "* BYE [AUTHENTICATIONFAILED] Go away", "wrong"),
        (ready, "$TAG NO [UNAVAILABLE] The password database is down", "unavailable"),
        (ready, "$TAG NO [LIMIT] Rate limit hit", "unavailable"),
        (ready, "$TAG NO [ALERT] Too many simultaneous connections. (Failure)", "unavailable"),
        (ready, "* BYE Shutting down", "unavailable"),
        ("* BYE Too many connections", "", "unavailable"),
        (ready, "$TAG NO [PRIVACYREQUIRED] Not here", "off"),
        (ready, "$TAG NO [CONTACTADMIN] Ask them", "off"),
        (ready, "$TAG NO [ALERT] Your account is not enabled for IMAP use.", "off"),
        ("* OK [CAPABILITY IMAP4rev1 LOGINDISABLED AUTH=XOAUTH2] ready", "", "off"),
    ] {
        let script = Script::imap(greeting).expect_and_close("LOGIN", answer).serve();
        let error = imap(stack, &user, &script.endpoint().url()).overview().await.unwrap_err();
        assert_eq!(kind(&error), expected, "{error}");
        assert_eq!(script.received().is_empty(), answer.is_empty(), "{greeting}");
    }
}

/// Keeps a wrong password, and what it hears of it.
#[derive(Default)]
struct Listener(Mutex<Vec<&'static str>>);

#[async_trait]
impl Keeper for Listener {
    async fn proof_for(&self, _: &str) -> Result<Proof, Error> {
        Ok(Proof::Password("wrong".into()))
    }

    fn presented(&self, _: &str, _: &CertificateDer<'_>) {
        self.0.lock().unwrap().push("presented");
    }

    async fn refused(&self, _: &str) {
        self.0.lock().unwrap().push("refused");
    }
}

#[tokio::test]
async fn a_real_server_calls_a_wrong_password_wrong_and_its_keeper_hears() {
    for stack in [Stack::dovecot(), Stack::of(Setup::CyrusPostfix)] {
        let (user, keepers) = (stack.user(), <[Arc<Listener>; 2]>::default());
        let kept = |index: usize, url: String| Server {
            secret: Secret::Kept(keepers[index].clone()),
            ..server(stack, &user, &url)
        };
        let store = Store::new(Imap::new(kept(0, stack.imaps().url())));
        let outbox = Smtp::new(kept(1, stack.smtp().url()));
        let (listed, limit) = tokio::join!(store.overview(), outbox.size_limit());
        assert_eq!([kind(&listed.unwrap_err()), kind(&limit.unwrap_err())], ["wrong"; 2]);
        for keeper in keepers {
            assert_eq!(*keeper.0.lock().unwrap(), ["presented", "refused"]);
        }
    }
}

/// Why a letter to two people does not go, if the server answers as `replies` say.
async fn smtp_failure(greeting: &str, replies: &[(&str, &str)]) -> Error {
    let usual = [
        ("EHLO", "250-hello\n250 AUTH PLAIN"),
        ("AUTH PLAIN", "235 in"),
        ("Subject:", "250 taken"),
        ("DATA", "354 go on"),
        ("", "250 ok"),
    ];
    let answer = |script: Script, (command, reply): &(&str, &str)| script.always(command, reply);
    let script = replies.iter().chain(&usual).fold(Script::smtp(greeting), answer).serve();
    let (stack, mut letter) = (Stack::dovecot(), letter("me@example.test", "a@example.test", "hi"));
    letter.cc = vec!["b@example.test".parse().unwrap()];
    match send(&Smtp::new(server(stack, &stack.user(), &script.endpoint().url())), &letter).await {
        Verdict::NotSent(error) => error,
        verdict => panic!("{replies:?}: {verdict:?}"),
    }
}

#[tokio::test]
async fn an_smtp_refusal_has_its_true_cause() {
    for (command, reply, expected) in [
        ("EHLO", "421 4.7.0 Too many connections", "unavailable"),
        ("AUTH PLAIN", "535 5.7.8 Bad credentials", "wrong"),
        ("AUTH PLAIN", "534 5.7.9 Application-specific password required", "wrong"),
        ("AUTH PLAIN", "535 5.7.139 Unsuccessful, the user credentials were incorrect", "wrong"),
        ("AUTH PLAIN", "454 4.7.0 Temporary authentication failure", "unavailable"),
        ("AUTH PLAIN", "535 5.7.139 SmtpClientAuthentication is disabled for the Tenant", "off"),
        ("AUTH PLAIN", "535 5.7.3 Authentication unsuccessful", "off"),
        ("AUTH PLAIN", "504 5.7.4 Unrecognized authentication type", "off"),
        ("MAIL FROM", "421 4.3.2 Shutting down", "unavailable"),
        ("MAIL FROM", "451 4.3.0 Try again", "later"),
        ("MAIL FROM", "553 5.7.1 Not yours", "never"),
        ("TO:<b@", "450 4.2.0 Greylisted", "later"),
        ("TO:<b@", "452 4.5.3 Too many recipients", "never"),
        ("TO:<b@", "550 5.1.1 Unknown", "address"),
        ("DATA", "451 4.3.0 No room", "later"),
        ("Subject:", "451 4.7.1 The scanner is down", "later"),
        ("Subject:", "554 5.7.1 Spam", "never"),
    ] {
        let error = smtp_failure("220 ready", &[(command, reply)]).await;
        assert_eq!((kind(&error), error.to_string().contains(reply)), (expected, true), "{error}");
    }
    assert_eq!(kind(&smtp_failure("421 Busy", &[]).await), "unavailable");
    let without_auth = [("EHLO", "250 hello"), ("MAIL FROM", "530 5.7.0 Log in first")];
    assert_eq!(kind(&smtp_failure("220 ready", &without_auth).await), "off");
}

#[tokio::test]
async fn an_address_that_must_only_wait_is_not_called_wrong() {
    let replies = [("TO:<a@", "450 Greylisted"), ("TO:<b@", "550 Unknown")];
    let refused = vec![("b@example.test".into(), "550 Unknown".into())];
    assert_eq!(smtp_failure("220 ready", &replies).await, Error::Recipients(refused));
}
