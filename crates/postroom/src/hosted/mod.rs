//! The connector at a web address, for one person or many.
//!
//! A request passes [`front`], where its token becomes a consent ([`consent`]), the consent
//! becomes mailboxes ([`users`]), and the same [`Connector`] as on stdio answers. A process
//! keeps nothing but mail connections, so any replica can answer any request.

mod account;
mod authenticate;
mod authorize;
mod chat_hosts;
mod client_documents;
mod compacting;
pub(crate) mod consent;
pub(crate) mod drop_zone;
mod ending;
pub(crate) mod files_extension;
pub(crate) mod front;
mod guest;
mod holdings;
mod identity;
mod limit;
mod links;
mod login;
mod mcp_route;
mod metrics;
mod oauth;
mod oauth_store;
mod page;
mod passwords;
mod rejection;
mod sealing;
pub(crate) mod shared_gateway;
mod sign_in;
mod users;
mod wording;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::State as Shared;
use axum::middleware::from_fn_with_state;
use axum::response::Redirect;
use axum::routing::{any, get};
use postroom_files::Fetcher;
use postroom_mail::Address;
use postroom_state::State;
use tokio::net::TcpListener;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

pub(crate) use self::ending::erase_guests;
use self::front::{Failure, Site};
use self::sealing::Key;
use crate::connector::Facilities;
use crate::settings::Settings;

/// One process of a hosted connector.
pub(crate) struct Service {
    site: Site,
    /// The operator's accounts, and the policy that no user can exceed.
    settings: Settings,
    guests: Guests,
    /// What guests' logins are encrypted under. It is no secret on a service without guests.
    key: Key,
    /// The domains from which a chat host may pass files.
    file_hosts: Arc<[String]>,
    /// The domains whose frames may show the upload page.
    frame_hosts: Vec<String>,
    state: State,
    facilities: Facilities,
    /// For what a stranger names before any sign-in. It has none of the operator's exemptions.
    public_fetcher: Fetcher,
    oauth: oauth::OAuth,
    users: users::Users,
    /// Wakes the task that clears away after consents.
    consent_ended: Notify,
}

/// What the operator says of a service, beside the settings.
pub(crate) struct Options {
    pub(crate) guests: Guests,
    pub(crate) secret_key: Option<String>,
    /// Further domains of chat apps, for their files and frames.
    pub(crate) file_hosts: Vec<String>,
    /// Whether an app may be known by its client metadata document.
    pub(crate) client_documents: bool,
    /// Each private `host:port` from which such a document may be fetched.
    pub(crate) client_hosts: Vec<String>,
}

/// Who may connect a mailbox that the operator has not set up.
pub(crate) enum Guests {
    /// People with an address at one of these, which may be none.
    Domains(Vec<String>),
    Anyone,
}

impl Guests {
    fn admit(&self, address: &Address) -> bool {
        match self {
            Self::Domains(domains) => domains.iter().any(|domain| domain == address.domain()),
            Self::Anyone => true,
        }
    }

    fn are_welcome(&self) -> bool {
        !matches!(self, Self::Domains(domains) if domains.is_empty())
    }
}

impl Service {
    pub(crate) async fn open(
        site: Site,
        mut settings: Settings,
        options: Options,
    ) -> Result<Arc<Self>> {
        let Options { guests, secret_key, file_hosts, client_documents, client_hosts } = options;
        ensure!(
            guests.are_welcome() || !settings.accounts.is_empty(),
            "nobody could sign in. Set up a mailbox with `postroom account add` or POSTROOM_ADDRESS, or give --allow-domain or --open-signup"
        );
        let secret_key = secret_key.filter(|key| key.len() >= SHORTEST_KEY);
        ensure!(
            secret_key.is_some() || !guests.are_welcome(),
            "other people's passwords are encrypted under POSTROOM_SECRET_KEY, which needs {SHORTEST_KEY} characters or more. `openssl rand -hex 32` makes one"
        );
        // A caller's paths would name the server's files.
        settings.policy.allow_dirs.clear();
        let facilities = Facilities::local(&settings)?;
        let state = facilities.state.clone();
        let key = Key::from_secret(&secret_key.unwrap_or_default());
        identity::identify_earlier_guests(&state, &key).await?;
        let documents = Fetcher::new(&facilities.tls, &client_hosts.join(","));
        let documents = client_documents.then_some(documents.context("--client-host")?);
        Ok(Arc::new(Self {
            oauth: oauth::OAuth::new(&site, &state, documents)?,
            public_fetcher: Fetcher::new(&facilities.tls, "")?,
            consent_ended: Notify::new(),
            key,
            users: users::Users::default(),
            file_hosts: chat_hosts::file_hosts(&file_hosts),
            frame_hosts: chat_hosts::frame_hosts(&file_hosts),
            site,
            settings,
            guests,
            state,
            facilities,
        }))
    }

    /// Serves until the process is asked to stop, and then finishes what has begun.
    pub(crate) async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        metrics: Option<TcpListener>,
    ) -> Result<()> {
        let counts = Arc::new(metrics::Counts::default());
        let frames = from_fn_with_state(self.clone(), drop_zone::admit_frames);
        let routes = counts.watch(self.site.guard(self.routes()).layer(frames));
        if let Some(listener) = metrics {
            tokio::spawn(axum::serve(listener, counts.routes(self.clone())).into_future());
        }
        tokio::select! {
            served = front::serve(listener, &self.site, routes) => served?,
            never = self.keep_house() => match never {},
        }
        self.facilities.changes.close();
        self.facilities.changes.wait().await;
        Ok(())
    }

    fn routes(self: &Arc<Self>) -> Router {
        let health = async |Shared(service): Shared<Arc<Self>>| {
            service.state.ping().await.map(|()| "ok\n").map_err(Failure::from)
        };
        Router::new()
            .route("/", get(Redirect::to("/account")))
            .route("/healthz", get(health))
            .route("/mcp", any(mcp_route::answer))
            .route("/authorize", get(authorize::ask).post(authorize::decide))
            .route("/account", get(account::show).post(account::act))
            .merge(oauth::routes())
            .merge(links::routes(self))
            .with_state(self.clone())
    }

    async fn keep_house(&self) -> Infallible {
        let closing = async {
            loop {
                sleep(Duration::from_secs(60)).await;
                self.users.close_idle(users::IDLE_LIMIT);
            }
        };
        let clearing = async {
            loop {
                if let Err(error) = self.clear_all_ended().await {
                    tracing::warn!(%error, "ended consents stay");
                }
                // Nothing announces one that expires, or that another process ends.
                timeout(Duration::from_secs(60), self.consent_ended.notified()).await.ok();
            }
        };
        // A sweep reads whole tables, and a database that hangs must keep no connection open.
        let sweeping = async {
            loop {
                if let Err(error) = self.state.sweep().await {
                    tracing::warn!(%error, "expired records stay");
                }
                if let Err(error) = self.compact_if_due().await {
                    tracing::error!(%error, "the database keeps traces of an erased user");
                }
                sleep(Duration::from_secs(60 * 60)).await;
            }
        };
        tokio::select! {
            never = closing => never,
            never = clearing => never,
            never = sweeping => never,
        }
    }
}

const SHORTEST_KEY: usize = 32;
