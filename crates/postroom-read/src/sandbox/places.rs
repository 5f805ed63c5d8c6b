//! How many children run at once, and how many of them for one user.

use std::sync::{Arc, LazyLock};

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::format;

/// One user's part of the readers: half, so that their slow files never hold up everyone.
#[derive(Clone)]
pub struct Share(Arc<Semaphore>);

impl Default for Share {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(total() / 2)))
    }
}

/// Waits for a place. Files past their user's share do not stand in the common queue.
pub(super) async fn place(share: Option<&Share>) -> [Option<SemaphorePermit<'_>>; 2] {
    static PLACES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(total()));
    let own = match share {
        Some(share) => share.0.acquire().await.ok(),
        None => None,
    };
    [own, PLACES.acquire().await.ok()]
}

fn total() -> usize {
    format::threads().max(2)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures_util::future::join_all;
    use futures_util::{FutureExt, StreamExt, stream};

    use super::*;

    #[tokio::test]
    async fn one_users_files_leave_room_for_anothers() {
        let (greedy, other) = (Share::default(), Share::default());
        let _running: Vec<_> =
            stream::iter(0..total() / 2).then(|_| place(Some(&greedy))).collect().await;
        let mut waiting = Box::pin(join_all((0..20).map(|_| place(Some(&greedy)))));
        assert!((&mut waiting).now_or_never().is_none());
        assert!(tokio::time::timeout(Duration::from_secs(120), place(Some(&other))).await.is_ok());
    }
}
