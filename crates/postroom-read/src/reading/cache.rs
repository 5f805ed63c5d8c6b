//! Recent readings, so that the next page costs no download and no parsing. They are in memory only.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::Reading;
use super::paging::MOST_PICTURES;
use crate::{Error, Options, Source};

impl Reading {
    /// The reading of the file that `key` names, for which `open` runs unless there is a recent one.
    ///
    /// The key must name its owner as well as the bytes, and the caller must have checked that this
    /// user may read them. A `resumed` reading, which goes on from a cursor, needs no password again.
    pub async fn cached<E>(
        key: String,
        options: &Options,
        resumed: bool,
        open: impl Future<Output = Result<Source, E>>,
    ) -> Result<Arc<Self>, E> {
        if let Some(reading) = cache().find(&key, |reading| reading.serves(options, resumed)) {
            return Ok(reading);
        }
        crate::sandbox::start_early();
        let reading = Arc::new(Self::of(open.await?, options, MOST_PICTURES).await);
        if reading.document.error.is_none() || !reading.document.parts.is_empty() {
            keep(key, &reading, LIFETIME);
        }
        Ok(reading)
    }

    fn serves(&self, options: &Options, resumed: bool) -> bool {
        let own = &self.options;
        // The pages asked for are read first, so another choice may get further.
        let stopped = matches!(self.document.error, Some(Error::OutOfTime | Error::TooLarge(_)));
        own.as_image == options.as_image
            && (own.password == options.password || resumed && options.password.is_none())
            && (own.pages == options.pages || !stopped)
    }
}

/// The one used longest ago comes first.
struct Cache(VecDeque<Entry>);

struct Entry {
    key: String,
    reading: Arc<Reading>,
    weight: u64,
}

impl Cache {
    fn find(&mut self, key: &str, serves: impl Fn(&Reading) -> bool) -> Option<Arc<Reading>> {
        let index = self.0.iter().position(|entry| entry.key == key && serves(&entry.reading))?;
        let entry = self.0.remove(index)?;
        let reading = Arc::clone(&entry.reading);
        self.0.push_back(entry);
        Some(reading)
    }

    fn add(&mut self, key: String, reading: &Arc<Reading>) {
        let weight = reading.weight();
        if weight <= MAX_BYTES {
            self.0.push_back(Entry { key, reading: Arc::clone(reading), weight });
        }
        while self.0.len() > MAX_ENTRIES
            || self.0.iter().map(|entry| entry.weight).sum::<u64>() > MAX_BYTES
        {
            self.0.pop_front();
        }
    }
}

fn keep(key: String, reading: &Arc<Reading>, time: Duration) {
    cache().add(key, reading);
    let added = Arc::downgrade(reading);
    tokio::spawn(async move {
        tokio::time::sleep(time).await;
        cache().0.retain(|entry| Arc::as_ptr(&entry.reading) != added.as_ptr());
    });
}

fn cache() -> MutexGuard<'static, Cache> {
    static CACHE: Mutex<Cache> = Mutex::new(Cache(VecDeque::new()));
    CACHE.lock().unwrap_or_else(PoisonError::into_inner)
}

const LIFETIME: Duration = Duration::from_secs(10 * 60);
const MAX_BYTES: u64 = 64 << 20;
const MAX_ENTRIES: usize = 100;

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Document, Event};

    /// It weighs as much as its source, which it keeps for the picture.
    fn reading(size: u64) -> Arc<Reading> {
        let mut document = Document::default();
        document.apply(Event::Picture(1, None));
        let source = Source::new("scan", size, || panic!("it was opened"));
        Arc::new(Reading::scan(document, source, Options::default(), 0))
    }

    #[test]
    fn the_reading_used_longest_ago_makes_room() {
        let mut cache = Cache(VecDeque::new());
        cache.add("a".into(), &reading(30 << 20));
        cache.add("b".into(), &reading(30 << 20));
        assert!(cache.find("a", |_| true).is_some());
        cache.add("c".into(), &reading(30 << 20));
        cache.add("too large".into(), &reading(MAX_BYTES));
        assert_eq!(cache.0.iter().map(|entry| &entry.key).collect::<Vec<_>>(), ["a", "c"]);

        (0..200).for_each(|key| cache.add(key.to_string(), &reading(1)));
        assert_eq!(cache.0.len(), MAX_ENTRIES);
    }

    #[tokio::test]
    async fn a_reading_is_dropped_when_its_time_is_up() {
        keep("brief".into(), &reading(1), Duration::from_millis(10));
        assert!(cache().find("brief", |_| true).is_some());
        tokio::task::yield_now().await;
        tokio::time::sleep(Duration::from_millis(50)).await;
        assert!(cache().find("brief", |_| true).is_none());
    }
}
