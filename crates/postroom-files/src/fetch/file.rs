//! From a response to a file with a name.

use std::io::{self, Write};

use flate2::write::MultiGzDecoder;
use percent_encoding::percent_decode_str;
use reqwest::Response;
use reqwest::header::{self, HeaderName};
use url::Url;

use crate::{FetchError, Fetcher, HostCheck, MediaType, Spool, SpoolError, VerifiedFile};

impl Fetcher {
    /// The file at `url`, named by the server or else by the address.
    ///
    /// A web page is an error unless `expected`, or else the address, says that one is wanted.
    pub async fn file(
        &self,
        url: &Url,
        expected: Option<&MediaType>,
        max_bytes: u64,
        hosts: &dyn HostCheck,
    ) -> Result<VerifiedFile, FetchError> {
        let file = self.in_time(async { named(self.follow(url, hosts).await?, max_bytes).await });
        let file = file.await?;
        let expected = expected.cloned().or_else(|| MediaType::from_name(&last_segment(url)));
        if file.size() == 0 {
            Err(FetchError::Empty)
        } else if file.is_web_page() && !expected.is_some_and(|wanted| wanted.matches("text/html"))
        {
            Err(FetchError::WebPage)
        } else {
            Ok(file)
        }
    }
}

async fn named(response: Response, max_bytes: u64) -> Result<VerifiedFile, FetchError> {
    let declared_type = text(&response, header::CONTENT_TYPE);
    let name = text(&response, header::CONTENT_DISPOSITION)
        .and_then(|disposition| name_in(&disposition))
        .unwrap_or_else(|| last_segment(response.url()));
    let file = spool(response, max_bytes).await?.finish(&name, declared_type.as_deref()).await?;

    // Without its extension, `download.php` would not open on the recipient's computer.
    let found = file.media_type();
    if found.has_signature() && MediaType::from_name(file.name()).as_ref() != Some(found) {
        let extension = found.essence().rsplit('/').next().unwrap_or_default();
        let name = format!("{}.{extension}", file.name());
        return Ok(file.with_name(&name));
    }
    Ok(file)
}

/// The decoded body. Object stores send gzip even when asked not to.
pub(super) async fn spool(mut response: Response, max_bytes: u64) -> Result<Spool, FetchError> {
    if response.content_length().is_some_and(|size| size > max_bytes) {
        return Err(SpoolError::TooLarge { max_bytes }.into());
    }
    let encoding = text(&response, header::CONTENT_ENCODING).unwrap_or_default();
    let mut gzip = match encoding.to_ascii_lowercase().as_str() {
        "gzip" | "x-gzip" => Some(MultiGzDecoder::new(Vec::new())),
        "br" | "zstd" | "deflate" | "compress" => {
            return Err(FetchError::Transport("the server used an unwanted compression".into()));
        }
        _ => None,
    };
    let damaged = |_: io::Error| FetchError::Transport("the compressed body is damaged".into());
    let (mut spool, mut compressed) = (Spool::new(max_bytes)?, 0);
    while let Some(chunk) = response.chunk().await? {
        let Some(gzip) = &mut gzip else {
            spool.write(&chunk).await?;
            continue;
        };
        // Empty blocks unpack to nothing, however many there are.
        compressed += chunk.len() as u64;
        if compressed / 2 > max_bytes.max(GZIP_OVERHEAD) {
            return Err(SpoolError::TooLarge { max_bytes }.into());
        }
        // Deflate expands about a thousandfold at most, so a slice takes up to 1 MB.
        for slice in chunk.chunks(1024) {
            gzip.write_all(slice).map_err(damaged)?;
            spool.write(gzip.get_ref()).await?;
            gzip.get_mut().clear();
        }
    }
    if let Some(gzip) = gzip {
        spool.write(&gzip.finish().map_err(damaged)?).await?;
    }
    Ok(spool)
}

/// RFC 6266. The `mime` crate refuses the unquoted spaces and raw UTF-8 that servers send.
fn name_in(disposition: &str) -> Option<String> {
    let value = |key: &str| {
        let start = disposition.to_ascii_lowercase().find(key)? + key.len();
        let rest = disposition.get(start..)?.trim_start();
        let (rest, end) = rest.strip_prefix('"').map_or((rest, ';'), |quoted| (quoted, '"'));
        rest.split(end).next().map(str::trim).filter(|value| !value.is_empty())
    };
    let extended = value("filename*=").and_then(|value| value.splitn(3, '\'').nth(2));
    extended
        .and_then(|name| Some(percent_decode_str(name).decode_utf8().ok()?.into_owned()))
        .or_else(|| value("filename=").map(decoded))
}

fn last_segment(url: &Url) -> String {
    decoded(url.path().rsplit('/').next().unwrap_or_default())
}

fn decoded(name: &str) -> String {
    percent_decode_str(name).decode_utf8_lossy().into_owned()
}

fn text(response: &Response, name: HeaderName) -> Option<String> {
    Some(String::from_utf8_lossy(response.headers().get(name)?.as_bytes()).into_owned())
}

/// Room for a header with a name and a comment, around the smallest file.
const GZIP_OVERHEAD: u64 = 4096;
