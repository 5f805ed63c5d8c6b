//! Files that are too large together, and how to spread them over several messages.

use postroom_files::HumanSize;
use postroom_mail::compose::base64_size;

use crate::connector::Connector;

/// One item of a message, which cannot be divided.
pub(super) struct Load {
    /// How the caller can tell which item is meant.
    pub(super) label: String,
    pub(super) bytes: u64,
}

/// A refusal over size.
pub(super) struct Oversize {
    pub(super) text: String,
    /// It proposes a way to send every file.
    pub(super) split: bool,
}

/// Checks the files of one message against postroom's cap. `exact` is false for the sizes that
/// a mailbox lists, which must be well past the cap to count.
pub(super) fn check_cap(loads: &[Load], cap: u64, exact: bool) -> Result<(), Oversize> {
    let total: u64 = loads.iter().map(|load| load.bytes).sum();
    if total <= if exact { cap } else { cap.saturating_add(cap / 10) } {
        return Ok(());
    }
    let total = if exact { figure(total) } else { format!("about {}", HumanSize(total)) };
    Err(propose(
        &format!("its files come to {total}, and the limit is {}", figure(cap)),
        loads,
        cap,
    ))
}

/// Checks an encoded message of `size` bytes against the server's SIZE.
pub(super) fn check_server(
    loads: &[Load],
    size: u64,
    limit: u64,
    cap: u64,
) -> Result<(), Oversize> {
    if size <= limit {
        return Ok(());
    }
    let around = size.saturating_sub(loads.iter().map(|load| base64_size(load.bytes)).sum());
    let room = (limit.saturating_sub(around) / 78 * 57).min(cap);
    Err(propose(
        &format!(
            "encoded, it is {}, and the mail server takes {} at most",
            figure(size),
            figure(limit)
        ),
        loads,
        room,
    ))
}

/// How much of a file is downloaded: past the cap, so that a refusal can name the exact figure.
pub(super) fn download_limit(connector: &Connector) -> u64 {
    connector.policy.max_bytes.saturating_mul(2)
}

/// First fit, largest first.
fn propose(cause: &str, loads: &[Load], room: u64) -> Oversize {
    let mut largest_first: Vec<_> = loads.iter().collect();
    largest_first.sort_by_key(|load| std::cmp::Reverse(load.bytes));
    if let Some(load) = largest_first.first().filter(|load| load.bytes > room) {
        let text = format!(
            "{cause}. {} alone is too large, so no split would help. Ask the person to share it by a link, or \
             to make it smaller.",
            load.label
        );
        return Oversize { text, split: false };
    }

    let mut messages: Vec<(u64, Vec<&str>)> = Vec::new();
    for load in largest_first {
        match messages.iter_mut().find(|(bytes, _)| bytes + load.bytes <= room) {
            Some((bytes, labels)) => {
                *bytes += load.bytes;
                labels.push(&load.label);
            }
            None => messages.push((load.bytes, vec![&load.label])),
        }
    }
    if messages.len() < 2 {
        return Oversize { text: format!("{cause}. Shorten it."), split: false };
    }
    let lines = messages.iter().zip(1..).map(|((bytes, labels), n)| {
        format!("\n{n}. {} ({})", labels.join(", "), HumanSize(*bytes))
    });
    Oversize {
        text: format!(
            "{cause}. Split it into {} messages (a forward takes its share as `files`, with references from read_email):{}",
            messages.len(),
            lines.collect::<String>()
        ),
        split: true,
    }
}

fn figure(bytes: u64) -> String {
    format!("{} ({bytes} bytes)", HumanSize(bytes))
}
