//! Folders, and the roles that some of them play under local names.

use std::fmt;

/// One folder of a mailbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    /// Its whole name, decoded, with the server's own separator.
    pub name: String,
    /// What separates the levels of its name, where there are levels.
    pub separator: Option<char>,
    /// What it is used for.
    pub role: Option<Role>,
    /// It can hold mail, and is not just a level in other folders' names.
    pub selectable: bool,
}

/// How much mail a folder holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// All of its messages.
    pub total: u64,
    /// Those not yet read.
    pub unread: u64,
}

/// What a folder is used for (RFC 6154).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// New mail.
    Inbox,
    /// Copies of sent mail.
    Sent,
    /// Unsent mail.
    Drafts,
    /// Mail put away.
    Archive,
    /// Spam.
    Junk,
    /// Deleted mail.
    Trash,
    /// A view of all mail but Junk and Trash, as Gmail has.
    All,
    /// A view of flagged or important mail.
    Flagged,
}

impl Role {
    /// The role that `word` names in English, in any letter case.
    pub fn named(word: &str) -> Option<Self> {
        Some(match word.to_lowercase().as_str() {
            "inbox" => Self::Inbox,
            "sent" | "sent mail" | "sent items" => Self::Sent,
            "drafts" | "draft" => Self::Drafts,
            "archive" => Self::Archive,
            "junk" | "spam" => Self::Junk,
            "trash" | "bin" | "deleted items" => Self::Trash,
            "all mail" | "allmail" => Self::All,
            _ => return None,
        })
    }

    /// The role of a LIST attribute, or of its older XLIST spelling.
    pub(crate) fn of_attribute(attribute: &str) -> Option<Self> {
        match attribute.strip_prefix('\\')?.to_lowercase().as_str() {
            "all" => Some(Self::All),
            "flagged" | "starred" | "important" => Some(Self::Flagged),
            word => Self::named(word).filter(|role| *role != Self::Inbox),
        }
    }

    /// Gives each role that the server left out to the top-level folder with the likeliest name.
    pub(crate) fn fill_in(folders: &mut [Folder]) {
        for (role, names) in LOCAL_NAMES {
            if folders.iter().any(|folder| folder.role == Some(*role)) {
                continue;
            }
            let rank = |folder: &Folder| {
                let name = folder.name.to_lowercase();
                let below_inbox = folder.separator.filter(|_| *role != Self::Inbox);
                let below_inbox = below_inbox.and_then(|c| name.strip_prefix(&format!("inbox{c}")));
                names.split('|').position(|local| local == below_inbox.unwrap_or(&name))
            };
            let likeliest = folders
                .iter_mut()
                .filter(|folder| folder.selectable && folder.role.is_none())
                .filter_map(|folder| Some((rank(folder)?, folder)))
                .min_by_key(|(rank, _)| *rank);
            if let Some((_, folder)) = likeliest {
                folder.role = Some(*role);
            }
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

const LOCAL_NAMES: &[(Role, &str)] = &[
    (Role::Inbox, "inbox"),
    (
        Role::Sent,
        "sent|sent items|sent messages|sent mail|gesendet|gesendete elemente|gesendete objekte|\
         envoyés|éléments envoyés|messages envoyés|enviados|elementos enviados|itens enviados|\
         enviadas|posta inviata|inviati|verzonden|verzonden items|skickat|sendt|lähetetyt|wysłane|\
         odeslané|gönderilmiş öğeler|отправленные|已发送|已发送邮件|寄件備份|送信済み|\
         送信済みアイテム|보낸 편지함",
    ),
    (
        Role::Drafts,
        "drafts|draft|entwürfe|brouillons|borradores|rascunhos|bozze|concepten|utkast|kladder|\
         luonnokset|robocze|koncepty|taslaklar|черновики|草稿箱|草稿|下書き|임시 보관함",
    ),
    (
        Role::Archive,
        "archive|archives|archiv|archivo|arquivo|archivio|archief|arkiv|archiwum|архив|归档|存档|\
         アーカイブ",
    ),
    (
        Role::Junk,
        "junk|spam|junk email|junk e-mail|junk-e-mail|bulk|bulk mail|spamverdacht|unerwünscht|\
         indésirables|courrier indésirable|correo no deseado|lixo eletrônico|posta indesiderata|\
         ongewenste e-mail|skräppost|спам|垃圾邮件|迷惑メール|스팸",
    ),
    (
        Role::Trash,
        "trash|deleted items|deleted messages|bin|papierkorb|gelöschte elemente|gelöschte objekte|\
         gelöscht|corbeille|éléments supprimés|papelera|elementos eliminados|lixeira|\
         itens excluídos|cestino|posta eliminata|prullenbak|verwijderde items|papperskorgen|\
         roskakori|kosz|koš|çöp kutusu|корзина|удаленные|已删除|已删除邮件|ゴミ箱|\
         削除済みアイテム|휴지통",
    ),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fill_only_the_roles_that_the_server_left_out() {
        let folder = |name: &str, role| Folder {
            name: name.into(),
            separator: Some('.'),
            role,
            selectable: true,
        };
        let mut folders = [
            folder("INBOX", None),
            folder("Projects.Sent", None),
            folder("INBOX.Gesendet", None),
            folder("Trash", None),
            folder("Weg", Some(Role::Trash)),
        ];
        Role::fill_in(&mut folders);
        let expected = [Some(Role::Inbox), None, Some(Role::Sent), None, Some(Role::Trash)];
        assert_eq!(folders.map(|folder| folder.role), expected);
    }
}
