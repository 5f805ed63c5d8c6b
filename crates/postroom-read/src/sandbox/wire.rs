//! What host and child say to each other: frames of a length and a value.

use std::io::{self, ErrorKind, Read};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::Options;

/// The file follows it. It goes through the pipe because arguments, unlike a password, are public.
#[derive(Deserialize, Serialize)]
pub(super) struct Request {
    pub(super) name: String,
    pub(super) size: u64,
    pub(super) path: Vec<u32>,
    pub(super) options: Options,
    pub(super) task: Task,
}

#[derive(Deserialize, Serialize)]
pub(super) enum Task {
    /// Answered with events, up to `End`.
    Read { pictures: u32 },
    /// Answered with an error, or with a size and then that many bytes.
    Extract,
}

pub(super) fn frame(value: &impl Serialize) -> io::Result<Vec<u8>> {
    let body = postcard::to_allocvec(value).map_err(io::Error::other)?;
    let size = u32::try_from(body.len()).map_err(io::Error::other)?;
    Ok([&size.to_le_bytes(), body.as_slice()].concat())
}

/// The child's side, which trusts the host.
pub(super) fn request(input: &mut impl Read) -> io::Result<(Request, Vec<u8>)> {
    let mut size = [0; 4];
    input.read_exact(&mut size)?;
    let mut body = vec![0; u32::from_le_bytes(size) as usize];
    input.read_exact(&mut body)?;
    let request: Request = postcard::from_bytes(&body).map_err(io::Error::other)?;
    let mut file = vec![0; request.size as usize];
    input.read_exact(&mut file)?;
    Ok((request, file))
}

/// The host's side: the next value and its size, or `FileTooLarge` if that is over `room`.
pub(super) async fn receive<T: DeserializeOwned>(
    output: &mut (impl AsyncRead + Unpin),
    room: usize,
) -> io::Result<(T, usize)> {
    let size = output.read_u32_le().await? as usize;
    if size > room {
        return Err(ErrorKind::FileTooLarge.into());
    }
    let mut body = vec![0; size];
    output.read_exact(&mut body).await?;
    Ok((postcard::from_bytes(&body).map_err(io::Error::other)?, size))
}
