//! `postroom doctor`.

use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use postroom_files::HumanSize;
use postroom_mail::compose::base64_size;
use postroom_mail::provider::Provider;
use postroom_mail::{Error as MailError, Role};

use postroom_read::{Options, Reading, Source};

use crate::settings::{Policy, Settings};
use crate::{Account, Refusal};

/// Checks everything, prints a line for each check, and fails if any did.
pub(super) async fn run() -> ExitCode {
    let mut report = Report { failed: false };
    let connector = Settings::load().map_err(Into::into).and_then(super::connector);
    let describe = |c: &&std::sync::Arc<crate::Connector>| {
        format!("{} account(s), {} access", c.accounts.len(), c.policy.access.name())
    };
    report.line(
        "settings",
        connector.as_ref().map(|c| describe(&c)).map_err(|error| anyhow!("{error:#}")),
    );

    if let Ok(connector) = connector {
        let state = connector.state.open().await.map(|()| "the database opens".to_owned());
        report.line(
            "state",
            state.map_err(|error| anyhow!("{error}. POSTROOM_HOME can name another folder")),
        );
        for folder in connector.resolver.folders.folders() {
            let usable = folder.is_dir().then(|| folder.display().to_string());
            report.line(
                "allowed folder",
                usable.ok_or_else(|| {
                    anyhow!("{} is no folder. Make it, or take it off the list", folder.display())
                }),
            );
        }
        for account in &connector.accounts {
            println!("\n{}", account.email());
            report.account(account, &connector.policy).await;
        }
        println!();
    }
    report.line("reader's sandbox", sandbox().await);
    if report.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

struct Report {
    failed: bool,
}

impl Report {
    fn line(&mut self, check: &str, outcome: Result<String>) -> bool {
        let passed = outcome.is_ok();
        match outcome {
            Ok(detail) => println!("ok    {check}: {detail}"),
            Err(error) => println!("FAIL  {check}: {error:#}"),
        }
        self.failed |= !passed;
        passed
    }

    async fn account(&mut self, account: &Account, policy: &Policy) {
        let servers = account.settings.servers();
        for server in &servers {
            let found = tokio::net::lookup_host((server.host.as_str(), server.port))
                .await
                .map(|_| server.to_string());
            self.line(
                "DNS",
                found.map_err(|error| {
                    anyhow!("{}: {error}. Check its spelling, and the network", server.host)
                }),
            );
        }
        let provider = servers.first().and_then(|server| Provider::of_host(&server.host));
        let explain = |error: MailError| match provider
            .filter(|p| !p.password_help.is_empty() && matches!(error, MailError::Login { .. }))
        {
            Some(provider) => anyhow!("{} {}.", advice(error), provider.password_help),
            None => advice(error),
        };

        let folders = account.store.folders().await;
        let imap = folders
            .as_ref()
            .map(|_| account.settings.imap.url("imap"))
            .map_err(|error| explain(error.clone()));
        if self.line("IMAP, TLS and login", imap) {
            let folders = folders.unwrap_or_default();
            let special =
                [Role::Sent, Role::Drafts, Role::Trash, Role::Junk, Role::Archive].map(|role| {
                    let folder = folders.iter().find(|folder| folder.role == Some(role));
                    format!(
                        "{role} is {}",
                        folder.map_or("made when first needed", |folder| &folder.name)
                    )
                });
            self.line("special folders", Ok(special.join(", ")));
        }

        for (name, outcome) in account.test_dav().await {
            let Some(outcome) = outcome else { continue };
            let outcome = outcome.map(|()| "the login works".to_owned());
            self.line(name, outcome.map_err(|error| Refusal::from(error).into()));
        }

        let (Ok(outbox), Some(smtp)) = (account.outbox(), &account.settings.smtp) else {
            return println!(
                "note  no SMTP server is set, so it can read and draft, and cannot send"
            );
        };
        let limit = outbox.size_limit().await;
        if self
            .line("SMTP, TLS and login", limit.clone().map(|_| smtp.url("smtp")).map_err(explain))
        {
            let size =
                match limit.ok().flatten().filter(|limit| *limit < base64_size(policy.max_bytes)) {
                    Some(limit) => format!(
                        "about {} of files, as the server's SIZE is {limit} bytes",
                        HumanSize(limit / 78 * 57)
                    ),
                    None => {
                        format!("{} of files, by POSTROOM_MAX_BYTES", HumanSize(policy.max_bytes))
                    }
                };
            self.line("size limit", Ok(size));
        }
    }
}

/// A mail failure with its fix, for a person at a terminal.
pub(super) fn advice(error: MailError) -> anyhow::Error {
    match error {
        MailError::Login { .. } | MailError::Secret(_) => anyhow!(
            "{}. Most providers need an app password. `postroom account add` stores a new one.",
            error.to_string().trim_end_matches('.')
        ),
        _ => Refusal::from(error).into(),
    }
}

async fn sandbox() -> Result<String> {
    let sample = Source::from_bytes("sample.pdf", crate::demo::invoice::pdf()?);
    let reading = Reading::of(sample, &Options::default(), 0).await;
    match reading.error() {
        None => Ok("it starts, and reads a sample PDF".into()),
        Some(error) => {
            bail!("{error}. Let postroom start itself again: a security tool may be stopping it")
        }
    }
}
