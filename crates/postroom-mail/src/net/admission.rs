//! Logins to one server take turns.
//!
//! When a hosted service starts, or takes over from a replica, all of its users log in at once. A
//! server that would let each in promptly then keeps the last ones waiting past their patience.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::Server;

impl Server {
    /// Runs `login` once few others to this server are under way. Its patience begins only then.
    pub(super) async fn in_turn<T>(&self, login: impl Future<Output = T>) -> T {
        in_turn(self.endpoint.to_string(), LONGEST_TURN, login).await
    }
}

async fn in_turn<T>(server: String, longest_turn: Duration, login: impl Future<Output = T>) -> T {
    let place = places_at(server).acquire_owned().await;
    let mut login = pin!(login);
    if let Ok(outcome) = timeout(longest_turn, &mut login).await {
        return outcome;
    }
    drop(place);
    login.await
}

fn places_at(server: String) -> Arc<Semaphore> {
    static SERVERS: Mutex<BTreeMap<String, Weak<Semaphore>>> = Mutex::new(BTreeMap::new());
    let mut servers = SERVERS.lock().unwrap_or_else(PoisonError::into_inner);
    servers.get(&server).and_then(Weak::upgrade).unwrap_or_else(|| {
        let places = Arc::new(Semaphore::new(LOGINS_AT_ONCE));
        servers.retain(|_, places| places.strong_count() > 0);
        servers.insert(server, Arc::downgrade(&places));
        places
    })
}

const LOGINS_AT_ONCE: usize = 8;
/// Servers sit on a wrong password, which must not keep everyone else out.
const LONGEST_TURN: Duration = Duration::from_secs(6);

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use futures_util::FutureExt;
    use futures_util::future::join_all;

    use super::*;

    /// Takes every place at `server` with a login that never ends.
    fn crowd(server: &str, longest_turn: Duration) -> impl Future + Unpin {
        let stuck = |_| in_turn(server.to_owned(), longest_turn, pending::<()>());
        let mut crowd = Box::pin(join_all((0..LOGINS_AT_ONCE).map(stuck).collect::<Vec<_>>()));
        assert!((&mut crowd).now_or_never().is_none());
        crowd
    }

    #[tokio::test]
    async fn a_login_waits_only_for_those_to_its_own_server() {
        let login = |server: &str| in_turn(server.to_owned(), LONGEST_TURN, ready(()));
        let crowd = crowd("busy:993", Duration::MAX);
        assert!(login("busy:993").now_or_never().is_none());
        assert!(login("quiet:993").now_or_never().is_some());
        drop(crowd);
        assert!(login("busy:993").now_or_never().is_some());
    }

    #[tokio::test]
    async fn a_slow_login_goes_on_but_gives_up_its_place() {
        let login = in_turn("slow:993".into(), LONGEST_TURN, ready(()));
        tokio::select! {
            _ = crowd("slow:993", Duration::from_millis(10)) => panic!("a login was cut short"),
            admitted = timeout(Duration::from_secs(60), login) => admitted.unwrap(),
        }
    }
}
