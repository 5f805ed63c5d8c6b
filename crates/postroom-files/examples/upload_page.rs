//! Makes one upload link, to try the page in a browser or the `curl` command in a shell.
//!
//! ```text
//! cargo run --example upload_page -- [MAX_FILES [TYPE…]]
//! ```
//!
//! Each press of Enter shows what has arrived. The end of input stops it, and nothing is kept.
#![expect(clippy::print_stdout, reason = "this program talks to a person")]

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use postroom_files::{FolderStaging, MemoryStore, Terms, Transfers};
use tokio::io::{AsyncBufReadExt, BufReader, stdin};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut terms = Terms::new(OWNER, "example");
    let mut arguments = std::env::args().skip(1);
    if let Some(max_files) = arguments.next() {
        terms.max_files = max_files.parse()?;
    }
    terms.accept = arguments.collect();

    let folder = tempfile::tempdir()?;
    let staging = FolderStaging::new(folder.path(), terms.max_bytes)?;
    let transfers = Transfers::new(Arc::new(MemoryStore::default()), Arc::new(staging));
    let link = transfers.create_upload(terms).await?;
    println!("{link}\n");

    let mut input = BufReader::new(stdin()).lines();
    while input.next_line().await?.is_some() {
        let status = transfers.check(OWNER, &link.grant.id, Duration::ZERO).await?;
        println!("{}\n", format!("{status}\n{}", status.file_lines()).trim_end());
    }
    Ok(())
}

const OWNER: &str = "me";
