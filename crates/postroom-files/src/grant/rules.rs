//! How a grant changes. There is no I/O here: each change is stored whole, or made again.
//!
//! An upload is open until its list of files is confirmed or its time runs out. While it is open,
//! files are added, replaced and removed in any order. After that the list never changes, and a
//! request is answered only if a [`Receipt`] shows that it is a repeat.

use std::mem;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::Refusal;
use crate::{FileInfo, Grant, Progress, Sha256, StagedFile, Terms};

impl Grant {
    /// Lists the transfer `id` as under way.
    pub(super) fn begin(&mut self, id: &str, offer: &Offer) -> Result<(), Refusal> {
        if !self.is_open() || self.ticket_expires <= Utc::now() {
            return Err(Refusal::NotFound);
        }
        if let Err(refusal) = self.check_offer(offer) {
            self.failure = Some(refusal.to_string());
            return Err(refusal);
        }
        self.arrivals.retain(Arrival::is_alive);
        if self.arrivals.len() >= MAX_ARRIVALS || self.discards.len() >= MAX_DISCARDS {
            return Err(Refusal::Busy);
        }
        self.arrivals.push(Arrival {
            id: id.to_owned(),
            key: offer.key.clone().unwrap_or_else(|| id.to_owned()),
            name: offer.name.clone(),
            size: offer.size,
            alive_until: Utc::now() + LEASE,
        });
        self.unsettled += 1;
        Ok(())
    }

    /// Shows that the transfer `id` is alive, and says whether it is still wanted.
    pub(super) fn renew(&mut self, id: &str) -> bool {
        let is_wanted = self.awaits(id);
        for arrival in self.arrivals.iter_mut().filter(|arrival| is_wanted && arrival.id == id) {
            arrival.alive_until = Utc::now() + LEASE;
        }
        is_wanted
    }

    /// Whether the file that the transfer `id` has brought would be added to the list.
    pub(super) fn wants(&self, id: &str, offer: &Offer, file: &FileInfo) -> bool {
        self.awaits(id) && !self.holds(file) && self.room_for(offer, file).is_ok()
    }

    /// Ends the transfer `id`. A staged file that is not added goes among the discards.
    pub(super) fn finish(
        &mut self,
        id: &str,
        offer: &Offer,
        outcome: Result<Arrived, Refusal>,
    ) -> Result<Stored, Refusal> {
        let is_wanted = self.awaits(id);
        // A hook that failed may have kept the file all the same.
        if !matches!(outcome, Err(Refusal::Hook(_))) {
            self.unsettled = self.unsettled.saturating_sub(1);
        }
        if !is_wanted {
            self.arrivals.retain(|arrival| arrival.id != id);
            let refusal = if self.is_open() { Refusal::Withdrawn } else { Refusal::NotFound };
            let Ok(arrived) = outcome else { return Err(refusal) };
            self.drop_copy(&arrived);
            return self.repeat_of(offer, arrived.info.sha256).ok_or(refusal);
        }

        self.allow_time_to_confirm();
        let stored = outcome.and_then(|arrived| self.add(id, offer, &arrived));
        self.arrivals.retain(|arrival| arrival.id != id);
        self.failure = stored.as_ref().err().map(Refusal::to_string);
        if stored.is_ok() && !offer.more {
            self.complete();
        }
        stored
    }

    /// Takes a file off the list, or withdraws a transfer. One that has already gone is no error.
    pub(super) fn remove(&mut self, removal: &Removal) -> Result<(), Refusal> {
        let receipt = Receipt::Removed(removal.clone());
        let is_repeat = self.receipts.contains(&receipt);
        if !self.is_open() {
            return if is_repeat { Ok(()) } else { Err(Refusal::NotFound) };
        }
        match removal {
            Removal::File { name, sha256 } => self.take_off(|file| {
                file.name == *name && sha256.is_none_or(|sha256| sha256 == file.sha256)
            }),
            Removal::Transfer { key } => {
                if self.arriving().any(|arrival| arrival.key == *key) {
                    self.allow_time_to_confirm();
                }
                self.arrivals.retain(|arrival| arrival.key != *key);
                // It may have been stored while its sender, who did not know yet, was cancelling.
                let brought = self.infos().filter(|file| self.key_of(file) == Some(key));
                let brought: Vec<_> = brought.cloned().collect();
                self.take_off(|file| brought.contains(file));
            }
        }
        if !is_repeat {
            let is_removal = |receipt: &Receipt| matches!(receipt, Receipt::Removed(_));
            if self.receipts.iter().filter(|receipt| is_removal(receipt)).count() >= MAX_REMOVALS
                && let Some(oldest) = self.receipts.iter().position(is_removal)
            {
                self.receipts.remove(oldest);
            }
            self.receipts.push(receipt);
        }
        Ok(())
    }

    /// Completes the upload, if its list is the one that was `shown` and nothing is on its way.
    pub(super) fn confirm(&mut self, shown: Option<Sha256>) -> Result<(), Refusal> {
        let is_as_shown = shown.is_none_or(|shown| shown == self.list_digest());
        if !self.is_open() {
            let is_repeat = is_as_shown && self.receipts.contains(&Receipt::Confirmed);
            return if is_repeat { Ok(()) } else { Err(Refusal::NotFound) };
        }
        if !is_as_shown {
            return Err(Refusal::ListChanged);
        } else if self.arriving().next().is_some() {
            return Err(Refusal::StillArriving);
        } else if self.files.is_empty() {
            return Err(Refusal::NoFiles);
        }
        self.receipts.push(Receipt::Confirmed);
        self.complete();
        Ok(())
    }

    pub(super) fn complete(&mut self) {
        self.spent_ticket = self.ticket.take();
        self.expires = Utc::now() + Self::KEPT_FOR;
        self.arrivals.clear();
        self.failure = None;
    }

    /// Whether a call may take its files now.
    pub(super) fn is_usable(&self) -> bool {
        self.progress() == Progress::Complete && self.used.is_none() && !self.is_claimed
    }

    /// Ends a complete upload whose files have been used. An open one is left as it is.
    pub(super) fn spend(&mut self, whereabouts: &str) {
        if self.ticket.is_none() {
            self.used = Some(whereabouts.to_owned());
            self.used_files.extend(self.files.iter().map(|file| file.info.clone()));
            self.discards.append(&mut self.files);
        }
    }

    /// Ends the upload at once. Its ticket is then like any wrong one.
    pub(super) fn revoke(&mut self) {
        (self.ticket, self.spent_ticket, self.expires) = (None, None, Utc::now());
        self.arrivals.clear();
        self.receipts.clear();
        self.discards.append(&mut self.files);
    }

    /// The answers that requests like `offer` were given, whatever their bytes.
    pub(super) fn answers_to(&self, offer: &Offer) -> impl Iterator<Item = &Stored> {
        self.stored().filter(|stored| stored.file.name == offer.name && stored.more == offer.more)
    }

    /// The answer that `offer` was given, if it came with these bytes before.
    pub(super) fn repeat_of(&self, offer: &Offer, sha256: Sha256) -> Option<Stored> {
        self.answers_to(offer).find(|stored| stored.file.sha256 == sha256).cloned()
    }

    /// The key of the transfer that last brought `file`, if its sender chose one.
    pub(crate) fn key_of(&self, file: &FileInfo) -> Option<&str> {
        self.stored().filter(|stored| stored.file == *file).last()?.key.as_deref()
    }

    /// Whether `file` took another's place.
    pub(crate) fn has_replaced(&self, file: &FileInfo) -> bool {
        self.stored().any(|stored| stored.file == *file && stored.replaced)
    }

    /// How many bytes `offer` can have at most. It may be a repeat, so its name counts as free.
    pub(super) fn most_room_for(&self, offer: &Offer) -> Room {
        self.room(|file| file.name == offer.name || offer.displaces(file))
    }

    /// When a transfer that began in time must have ended.
    pub(super) fn cutoff(&self) -> DateTime<Utc> {
        self.cutoff.unwrap_or(self.ticket_expires + OVERTIME)
    }

    fn add(&mut self, id: &str, offer: &Offer, arrived: &Arrived) -> Result<Stored, Refusal> {
        let file = &arrived.info;
        let mut replaced = self.has_replaced(file);
        if self.holds(file) {
            self.drop_copy(arrived);
            self.take_off(|other| other != file && offer.displaces(other));
        } else {
            let fits = self.room_for(offer, file);
            fits.inspect_err(|_| self.drop_copy(arrived))?;
            // It was not staged since the list held it, and it has been removed since.
            let staged = arrived.staged().ok_or(Refusal::Withdrawn)?;
            replaced = self.infos().any(|other| offer.displaces(other));
            self.take_off(|other| offer.displaces(other));
            self.discards.retain(|discard| discard.location != staged.location);
            self.files.push(staged);
            self.expires = (self.cutoff() + TIME_TO_CONFIRM).max(Utc::now() + Self::KEPT_FOR);
        }

        // An earlier version that is still on its way must not land on top of this one.
        let mut is_earlier = true;
        self.arrivals.retain(|arrival| {
            is_earlier &= arrival.id != id;
            !(is_earlier && offer.replaces.contains(&arrival.name))
        });
        self.receipts.retain(|receipt| match receipt {
            Receipt::Stored(stored) => stored.file != *file || stored.more != offer.more,
            Receipt::Removed(Removal::File { name, sha256 }) => {
                *name != file.name || sha256.is_some_and(|sha256| sha256 != file.sha256)
            }
            Receipt::Removed(Removal::Transfer { .. }) | Receipt::Confirmed => true,
        });
        let stored =
            Stored { file: file.clone(), more: offer.more, replaced, key: offer.key.clone() };
        self.receipts.push(Receipt::Stored(stored.clone()));
        Ok(stored)
    }

    /// Staging may put two copies of one file in one place, which must then stay.
    fn drop_copy(&mut self, arrived: &Arrived) {
        let is_spare = |copy: &StagedFile| self.files.iter().all(|it| it.location != copy.location);
        let spare = arrived.staged().filter(is_spare);
        self.discards.extend(spare);
    }

    fn take_off(&mut self, is_meant: impl Fn(&FileInfo) -> bool) {
        let (gone, kept): (Vec<_>, _) =
            mem::take(&mut self.files).into_iter().partition(|file| is_meant(&file.info));
        self.files = kept;
        self.discards.extend(gone);
        self.receipts.retain(
            |receipt| !matches!(receipt, Receipt::Stored(stored) if is_meant(&stored.file)),
        );
    }

    /// A transfer that ends at the last moment, or after it, must not strand the upload.
    fn allow_time_to_confirm(&mut self) {
        let now = Utc::now();
        if self.ticket_expires < now + LAST_MOMENT {
            let cutoff = *self.cutoff.insert(self.cutoff());
            self.ticket_expires = now.min(cutoff) + TIME_TO_CONFIRM;
        }
    }

    fn check_offer(&self, offer: &Offer) -> Result<(), Refusal> {
        if offer.declared_type.as_ref().is_some_and(|declared| declared.starts_with("multipart/")) {
            return Err(Refusal::Multipart);
        }
        self.most_room_for(offer).check(offer.size.unwrap_or_default())
    }

    fn room_for(&self, offer: &Offer, file: &FileInfo) -> Result<(), Refusal> {
        self.room(|other| offer.displaces(other)).check(file.size)
    }

    fn room(&self, is_displaced: impl Fn(&FileInfo) -> bool) -> Room {
        let sizes: Vec<_> =
            self.infos().filter(|file| !is_displaced(file)).map(|file| file.size).collect();
        Room {
            bytes: self.terms.max_bytes.saturating_sub(sizes.iter().sum()),
            kept: sizes.len(),
            max_files: self.terms.max_files,
        }
    }

    fn awaits(&self, id: &str) -> bool {
        self.is_open() && self.arrivals.iter().any(|arrival| arrival.id == id)
    }

    fn holds(&self, file: &FileInfo) -> bool {
        self.infos().any(|held| held == file)
    }

    fn stored(&self) -> impl Iterator<Item = &Stored> {
        self.receipts.iter().filter_map(|receipt| match receipt {
            Receipt::Stored(stored) => Some(stored),
            _ => None,
        })
    }
}

/// What a request says of a file, before its bytes.
pub(crate) struct Offer {
    /// Already harmless.
    pub(crate) name: String,
    /// The names of the files whose place it takes.
    pub(crate) replaces: Vec<String>,
    /// In lower case.
    pub(crate) declared_type: Option<String>,
    pub(crate) size: Option<u64>,
    /// Whether the upload stays open after it.
    pub(crate) more: bool,
    /// What its sender calls the transfer, to find it in the list after a lost answer.
    pub(crate) key: Option<String>,
}

impl Offer {
    fn displaces(&self, file: &FileInfo) -> bool {
        self.replaces.contains(&file.name)
    }
}

/// A transfer that is under way.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Arrival {
    id: String,
    /// The offer's key, or else the id. A browser may repeat a request, so it need not be unique.
    pub(crate) key: String,
    pub(crate) name: String,
    pub(crate) size: Option<u64>,
    /// A lease: a process that is killed stops moving it on.
    alive_until: DateTime<Utc>,
}

impl Arrival {
    pub(super) fn is_alive(&self) -> bool {
        Utc::now() < self.alive_until
    }
}

/// A file that has come whole and within its terms.
#[derive(Clone)]
pub(super) struct Arrived {
    pub(super) info: FileInfo,
    /// Where it was staged, unless it was not [wanted](Grant::wants).
    pub(super) location: Option<String>,
}

impl Arrived {
    pub(super) fn staged(&self) -> Option<StagedFile> {
        Some(StagedFile { info: self.info.clone(), location: self.location.clone()? })
    }
}

/// A request that was carried out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Receipt {
    Stored(Stored),
    Removed(Removal),
    Confirmed,
}

/// A file was taken, and is still on the list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stored {
    pub(crate) file: FileInfo,
    pub(crate) more: bool,
    /// Whether it took another file's place.
    pub(crate) replaced: bool,
    key: Option<String>,
}

/// What a request takes back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Removal {
    /// With a digest, a request that comes late spares a newer file of that name.
    File {
        name: String,
        sha256: Option<Sha256>,
    },
    Transfer {
        key: String,
    },
}

/// What is left of an upload's terms, beside the files that it keeps.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    pub(super) bytes: u64,
    pub(super) kept: usize,
    pub(super) max_files: usize,
}

impl Room {
    fn check(self, size: u64) -> Result<(), Refusal> {
        if size > self.bytes {
            Err(Refusal::TooLarge(self))
        } else if self.kept >= self.max_files {
            Err(Refusal::TooManyFiles(self))
        } else {
            Ok(())
        }
    }
}

const LEASE: TimeDelta = TimeDelta::seconds(30);
/// How long a transfer that began in time may run past the ticket's expiry.
const OVERTIME: TimeDelta = TimeDelta::minutes(10);
const LAST_MOMENT: TimeDelta = TimeDelta::seconds(30);
const TIME_TO_CONFIRM: TimeDelta = TimeDelta::minutes(5);
/// Each takes a temporary file of up to the cap.
const MAX_ARRIVALS: usize = 4;
/// Where staging cannot remove files, replacing one must not fill it without end.
const MAX_DISCARDS: usize = 2 * Terms::MAX_FILES;
const MAX_REMOVALS: usize = 2 * Terms::MAX_FILES;
