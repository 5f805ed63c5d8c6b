//! `postroom doctor`.

use std::process::ExitCode;

use anstream::println;
use anyhow::{Result, anyhow, bail};
use postroom_calendar::Error as DavError;
use postroom_files::{HumanSize, counted};
use postroom_mail::compose::base64_size;
use postroom_mail::provider::Provider;
use postroom_mail::{Error as MailError, Folder, Role};
use postroom_read::{Options, Reading, Source};

use crate::settings::{Access, Policy, Settings};
use crate::{Account, Connector, Refusal};

/// Checks everything, prints a line for each check, and fails if any did.
pub(super) async fn run() -> ExitCode {
    let mut report = Report { failed: false };
    match Settings::load().map_err(Into::into).and_then(super::connector) {
        Ok(connector) => report.connector(&connector).await,
        Err(error) => report.line("settings", Err(error)),
    }
    report.line("reader's sandbox", sandbox().await);
    if report.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

struct Report {
    failed: bool,
}

impl Report {
    fn line(&mut self, check: &str, outcome: Result<String>) {
        self.failed |= outcome.is_err();
        match outcome {
            Ok(detail) => println!("ok    {check}: {detail}"),
            Err(error) => println!("FAIL  {check}: {error:#}"),
        }
    }

    async fn connector(&mut self, connector: &Connector) {
        let Connector { accounts, policy, .. } = connector;
        let (count, access) = (counted(accounts.len(), "account"), policy.access.name());
        let reach =
            policy.send_to.text().map(|list| format!(", mail only to {list}")).unwrap_or_default();
        self.line("settings", Ok(format!("{count}, {access} access{reach}")));
        if policy.access == Access::Send {
            self.line("approval", Ok(approval(policy)));
        }

        let state = connector.state.open().await.map(|()| "the database opens".to_owned());
        self.line(
            "state",
            state.map_err(|it| anyhow!("{it}. POSTROOM_HOME can name another folder")),
        );
        for folder in connector.resolver.folders.folders() {
            let outcome = match folder.is_dir() {
                true => Ok(folder.display().to_string()),
                false => Err(anyhow!(
                    "{} is no folder. Make it, or take it off the list",
                    folder.display()
                )),
            };
            self.line("allowed folder", outcome);
        }
        for account in accounts {
            println!("\n{}", account.email());
            self.account(account, policy).await;
        }
        println!();
    }

    async fn account(&mut self, account: &Account, policy: &Policy) {
        let servers = account.settings.servers();
        for server in &servers {
            let outcome = match tokio::net::lookup_host((server.host.as_str(), server.port)).await {
                Ok(_) => Ok(server.to_string()),
                Err(error) => {
                    Err(anyhow!("{}: {error}. Check its spelling, and the network", server.host))
                }
            };
            self.line("DNS", outcome);
        }
        let provider = servers.first().and_then(|server| Provider::of_host(&server.host));

        match account.store.folders().await {
            Ok(folders) => {
                self.line(IMAP, Ok(account.settings.imap.url("imap")));
                self.line("special folders", Ok(special_folders(&folders)));
            }
            Err(error) => self.line(IMAP, Err(remedy(error, provider))),
        }
        for (name, outcome) in account.test_dav().await {
            let Some(outcome) = outcome else { continue };
            let outcome = outcome.map(|()| "the login works".to_owned());
            self.line(name, outcome.map_err(dav_remedy));
        }

        let (Ok(outbox), Some(smtp)) = (account.outbox(), &account.settings.smtp) else {
            return println!(
                "note  no SMTP server is set, so it can read and draft, and cannot send"
            );
        };
        match outbox.size_limit().await {
            Ok(limit) => {
                self.line(SMTP, Ok(smtp.url("smtp")));
                self.line("size limit", Ok(size_limit(limit, policy.max_bytes)));
            }
            Err(error) => self.line(SMTP, Err(remedy(error, provider))),
        }
    }
}

/// A mail failure with its fix. A [`Refusal`] says the same to a model.
pub(super) fn advice(error: MailError) -> anyhow::Error {
    let fix = match error {
        MailError::Login { .. } => "Most providers need an app password",
        MailError::Unreachable { .. } => "Check the network, and the server's name and port",
        MailError::Certificate { .. } => {
            "If it is your own server, name its certificate or authority with \
             `postroom account add --ca-file`, or in POSTROOM_CA_FILE"
        }
        MailError::Unavailable { .. } => "Try again later",
        MailError::LoginDisabled { .. } => {
            "Allow it in your provider's settings, or ask your mail administrator to"
        }
        _ => return Refusal::from(error).into(),
    };
    anyhow!("{}. {fix}.", error.to_string().trim_end_matches('.'))
}

/// The same, for an account that has been saved.
fn remedy(error: MailError, provider: Option<&Provider>) -> anyhow::Error {
    match (&error, provider.filter(|provider| !provider.password_help.is_empty())) {
        (MailError::Secret(_), _) => anyhow!("{error}. {STORE}"),
        (MailError::Login { .. }, None) => anyhow!("{} {STORE}", advice(error)),
        (MailError::Login { .. }, Some(it)) => {
            anyhow!("{} {}. {STORE}", advice(error), it.password_help)
        }
        _ => advice(error),
    }
}

fn dav_remedy(error: DavError) -> anyhow::Error {
    match error {
        DavError::Login { .. } => anyhow!("{error}. It must take the mailbox's password. {STORE}"),
        DavError::OtherSite { .. } => {
            anyhow!("{error}. If you trust it, give that address instead.")
        }
        _ => Refusal::from(error).into(),
    }
}

/// A result that says "not approved" sends the person here, so this is where the settings are named.
fn approval(policy: &Policy) -> String {
    if policy.unattended {
        return "you are NOT asked before a send (POSTROOM_UNATTENDED), but in hosts that `postroom install` has set up".into();
    }
    "nothing is sent without your yes
      If your assistant did not ask you, run `postroom install HOST` again and restart the host.
      Codex under --yolo, and a host with nobody at the keyboard, say no by themselves.
      For another host that shows no forms but asks before each call, set POSTROOM_HOST_ASKS=1 in its entry.
      For a script of your own, POSTROOM_UNATTENDED=1 sends with nobody asked."
        .into()
}

fn special_folders(folders: &[Folder]) -> String {
    let describe = |role: Role| match folders.iter().find(|folder| folder.role == Some(role)) {
        Some(folder) if folder.name == role.to_string() => folder.name.clone(),
        Some(folder) => format!("{role} ({})", folder.name),
        None => format!("{role} (made when first needed)"),
    };
    [Role::Sent, Role::Drafts, Role::Trash, Role::Junk, Role::Archive].map(describe).join(", ")
}

fn size_limit(of_server: Option<u64>, max_bytes: u64) -> String {
    match of_server.filter(|limit| *limit < base64_size(max_bytes)) {
        Some(limit) => {
            // A line of 78 bytes holds 57.
            let files = HumanSize(limit / 78 * 57);
            format!("about {files} of files, as the server's SIZE is {limit} bytes")
        }
        None => format!("{} of files, by POSTROOM_MAX_BYTES", HumanSize(max_bytes)),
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

const IMAP: &str = "IMAP, TLS and login";
const SMTP: &str = "SMTP, TLS and login";
const STORE: &str = "`postroom account add` stores a new one.";
