//! What results say of a message that was sent or saved.

use postroom_files::{FileInfo, counted};
use postroom_mail::Address;
use postroom_mail::compose::Letter;
use postroom_read::{fence, one_line};

use super::emails;

pub(super) fn file_infos(letter: &Letter) -> Vec<FileInfo> {
    letter.attachments.iter().map(|attachment| attachment.file.info().clone()).collect()
}

pub(super) fn describe_recipients(open: Vec<&Address>, blind: Vec<&Address>) -> String {
    match (emails(open), emails(blind)) {
        (open, blind) if blind.is_empty() => open,
        (open, blind) if open.is_empty() => format!("{blind} (Bcc)"),
        (open, blind) => format!("{open} and, in Bcc, {blind}"),
    }
}

pub(super) fn count_files(count: usize) -> String {
    match count {
        0 => "no file".into(),
        _ => counted(count, "file"),
    }
}

/// Fenced, since a subject or a file's name may be a stranger's.
pub(super) fn describe_contents(subject: &str, files: &[FileInfo]) -> String {
    let line = |file: &FileInfo| {
        if files.len() > MOST_DIGESTS {
            return format!("\nfile: {}", one_line(&file.name, 60));
        }
        format!("\nfile: {} sha256 {}", one_line(&file.to_string(), 400), file.sha256)
    };
    let lines: String = files.iter().map(line).collect();
    let (shown, left) = postroom_read::tokens::cut(&lines, MOST_TOKENS);
    let more = if left.is_empty() { "" } else { "\nand more" };
    fence(&format!("Subject: {}{shown}{more}", one_line(subject, 200)))
}

const MOST_DIGESTS: usize = 20;
const MOST_TOKENS: usize = 3000;
