//! Message ids: a folder's number and a UID, so that a listing stores nothing per message.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use postroom_files::{Handle, HandleKind, Sha256};
use postroom_mail::Locator;
use postroom_state::FolderRecord;

use super::{Account, Connector};
use crate::Refusal;

/// A message that an id names.
#[derive(Clone)]
pub(crate) struct Named {
    pub(crate) id: Handle,
    pub(crate) account: Arc<Account>,
    pub(crate) at: Locator,
}

/// The folder numbers that this process has met.
#[derive(Default)]
pub(super) struct FolderNumbers(Mutex<BTreeMap<u32, FolderRecord>>);

impl Connector {
    pub(crate) async fn name(
        &self,
        account: &Arc<Account>,
        at: &Locator,
    ) -> Result<Named, Refusal> {
        let folder = FolderRecord {
            mailbox: account.key.clone(),
            name: at.folder.to_string(),
            validity: at.validity,
        };
        let digits = format!("{:0WIDTH$}{}", self.number_of(folder).await?, at.uid);
        let id = Handle::from_digits(HandleKind::Message, &digits).ok_or_else(foreign)?;
        Ok(Named { id, account: account.clone(), at: at.clone() })
    }

    /// The message that `typed` names. Whether it is still there shows when it is used.
    pub(crate) async fn message(&self, typed: &str) -> Result<Named, Refusal> {
        let id = Handle::parse_as(HandleKind::Message, typed)?;
        let (number, uid) = id.digits().split_at_checked(WIDTH).ok_or_else(foreign)?;
        let (number, uid) = number.parse().ok().zip(uid.parse().ok()).ok_or_else(foreign)?;

        let known = self.folder_numbers.lock().get(&number).cloned();
        let folder = match known {
            Some(folder) => folder,
            None => self.state.numbered_folder(number).await?.ok_or_else(foreign)?,
        };
        let account = self.account_by_key(&folder.mailbox).ok_or_else(foreign)?;
        let at = Locator { folder: folder.name.as_str().into(), validity: folder.validity, uid };
        self.folder_numbers.lock().insert(number, folder);
        Ok(Named { id, account, at })
    }

    /// The number comes from a hash, and not from a counter, so that an id which outlives the
    /// state that it was made with names nothing, or the same message.
    async fn number_of(&self, folder: FolderRecord) -> Result<u32, Refusal> {
        let known =
            self.folder_numbers.lock().iter().find(|(_, same)| **same == folder).map(|(n, _)| *n);
        if let Some(number) = known {
            return Ok(number);
        }
        let digest = Sha256::of(
            format!("{}\n{}\n{}", folder.mailbox, folder.name, folder.validity).as_bytes(),
        );
        let mut number =
            digest.as_bytes().iter().fold(0, |sum, byte| (sum * 256 + u32::from(*byte)) % NUMBERS);
        while !self.state.number_folder(number, &folder).await? {
            number = (number + 1) % NUMBERS;
        }
        self.folder_numbers.lock().insert(number, folder);
        Ok(number)
    }
}

impl FolderNumbers {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<u32, FolderRecord>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn foreign() -> Refusal {
    Refusal::new(
        "this id is unknown here, or belongs to another mailbox. Find the message with search_emails.",
    )
}

const WIDTH: usize = 6;
const NUMBERS: u32 = 1_000_000;
