//! Where chat apps keep the files that they pass, and where their frames run.

use std::sync::Arc;

/// The hosts that a fetch needs no approval for, each with the names below it.
pub(super) fn file_hosts(operators: &[String]) -> Arc<[String]> {
    let stores = CHATGPT_REGIONS.map(|region| format!("oaisdmntpr{region}.blob.core.windows.net"));
    [CHATGPT.to_owned()].into_iter().chain(stores).chain(operators.iter().cloned()).collect()
}

/// The hosts whose pages may call the upload routes, each with the names below it.
pub(super) fn frame_hosts(operators: &[String]) -> Vec<String> {
    [CHATGPT, CLAUDE_FRAMES].map(str::to_owned).into_iter().chain(operators.to_vec()).collect()
}

const CHATGPT: &str = "oaiusercontent.com";
const CLAUDE_FRAMES: &str = "claudemcpcontent.com";
/// Anyone can register an Azure storage account whose name begins as ChatGPT's do. So there is no
/// pattern, and only regions that other servers have reported getting files from, by January 2027.
const CHATGPT_REGIONS: [&str; 7] = [
    "centralus",
    "eastus",
    "indiasocentral",
    "italynorth",
    "northcentralus",
    "polandcentral",
    "seasia",
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::is_within;

    #[test]
    fn a_file_store_is_known_by_its_whole_name_and_runs_no_frames() {
        let (files, frames) = (file_hosts(&[]), frame_hosts(&[]));
        for (host, expected) in [
            ("files.oaiusercontent.com", [true, true]),
            ("oaisdmntprpolandcentral.blob.core.windows.net", [true, false]),
            ("oaisdmntprmine.blob.core.windows.net", [false, false]),
            ("xoaisdmntpreastus.blob.core.windows.net", [false, false]),
            ("a.claudemcpcontent.com", [false, true]),
        ] {
            let is_among = |hosts: &[String]| hosts.iter().any(|known| is_within(host, known));
            assert_eq!([is_among(&files), is_among(&frames)], expected, "{host}");
        }
    }
}
