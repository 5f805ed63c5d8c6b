//! From any address on a server to the user's collections (RFC 6764 §6), and keeping the answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use url::Url;

use super::Server;
use super::xml::{Resource, propfind};
use crate::{Error, Result};

/// What tells CalDAV from CardDAV.
pub(super) struct Service {
    pub(super) name: &'static str,
    pub(super) well_known: &'static str,
    /// The property of a principal that names its home, with its prefix.
    pub(super) home_set: &'static str,
}

/// A user on a server.
pub(super) struct Principal {
    pub(super) resource: Resource,
    /// Where their collections are.
    pub(super) home: Url,
}

impl Server {
    /// Finds the user, with some more `properties` of theirs.
    pub(super) async fn principal(
        &self,
        service: &Service,
        properties: &[&str],
    ) -> Result<Principal> {
        let mut starts = vec![self.url.clone()];
        starts.extend([service.well_known, "/"].iter().filter_map(|path| self.url.join(path).ok()));
        let mut failure = None;
        for start in starts {
            match self.principal_from(&start, service, properties).await {
                Ok(Some(principal)) => return Ok(principal),
                // A web site may well stand at the first address.
                Ok(None) | Err(Error::Refused(200..=501) | Error::Garbled { .. }) => {}
                Err(error @ Error::OtherSite { .. }) => failure = Some(error),
                Err(error) => return Err(error),
            }
        }
        Err(failure.unwrap_or(Error::NotOffered { server: self.name(), service: service.name }))
    }

    async fn principal_from(
        &self,
        start: &Url,
        service: &Service,
        properties: &[&str],
    ) -> Result<Option<Principal>> {
        let found =
            self.ask("PROPFIND", start, "0", propfind(&["d:current-user-principal"])).await?;
        let Some(url) = found.iter().flat_map(|it| it.links("current-user-principal")).next()
        else {
            return Ok(None);
        };
        let wanted = propfind(&[properties, &[service.home_set]].concat());
        let home_set = service.home_set.rsplit(':').next().unwrap_or_default();
        Ok(self.ask("PROPFIND", &url, "0", wanted).await?.into_iter().find_map(|resource| {
            Some(Principal { home: resource.links(home_set).into_iter().next()?, resource })
        }))
    }
}

/// An answer that is asked for again after a few minutes.
pub(super) struct Kept<T>(Mutex<Option<(Instant, Arc<T>)>>);

impl<T> Kept<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(super) async fn get(&self, load: impl Future<Output = Result<T>>) -> Result<Arc<T>> {
        let mut kept = self.0.lock().await;
        match &*kept {
            Some((since, value)) if since.elapsed() < LIFETIME => Ok(value.clone()),
            _ => Ok(kept.insert((Instant::now(), Arc::new(load.await?))).1.clone()),
        }
    }

    pub(super) async fn forget(&self) {
        *self.0.lock().await = None;
    }
}

const LIFETIME: Duration = Duration::from_secs(300);
