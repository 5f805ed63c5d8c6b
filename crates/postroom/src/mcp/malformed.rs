//! Answering a request that is JSON to its sender, and that serde_json cannot read.
//!
//! JavaScript writes half an emoji as a lone `\ud83d`. rmcp drops such a line in silence, and the
//! host then waits for ever.

use rmcp::RoleServer;
use rmcp::model::{ClientJsonRpcMessage, ErrorData, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::{AsyncRwTransport, DEFAULT_MAX_LINE_LENGTH};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::io::InspectReader;

/// The error for `message`, if it is such a request.
pub(crate) fn error_for(message: &[u8]) -> Option<ServerJsonRpcMessage> {
    /// What is skipped is not decoded, so it cannot fail.
    #[derive(Deserialize)]
    struct Envelope {
        id: RequestId,
        #[serde(rename = "method")]
        _method: IgnoredAny,
    }
    let fault = serde_json::from_slice::<Value>(message).err()?;
    let Envelope { id, .. } = serde_json::from_slice(message).ok()?;
    let text = format!(
        "Nothing was done: the request cannot be read ({fault}). The usual cause is half of a \
         surrogate pair, such as a cut emoji. Write the whole character, or leave it out."
    );
    Some(ServerJsonRpcMessage::error(ErrorData::invalid_params(text, None), Some(id)))
}

/// rmcp's transport on standard input and output, with those errors added.
pub(crate) fn stdio() -> impl Transport<RoleServer> + 'static {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let ((sender, errors), mut line) = (mpsc::unbounded_channel(), Vec::new());
    let input = InspectReader::new(input, move |bytes: &[u8]| {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            // rmcp itself answers a line that is too long.
            if line.len() <= DEFAULT_MAX_LINE_LENGTH {
                line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n")
                && let Some(error) = error_for(&std::mem::take(&mut line))
            {
                // The receiver is dropped only together with this reader.
                sender.send(error).ok();
            }
        }
    });
    Answering { inner: AsyncRwTransport::new(input, output), errors }
}

struct Answering<T> {
    inner: T,
    errors: mpsc::UnboundedReceiver<ServerJsonRpcMessage>,
}

impl<T: Transport<RoleServer>> Transport<RoleServer> for Answering<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            tokio::select! {
                biased;
                // On a task of its own, since this future may be dropped at any time.
                Some(error) = self.errors.recv() => drop(tokio::spawn(self.inner.send(error))),
                message = self.inner.receive() => return message,
            }
        }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.inner.close().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unreadable_request_that_has_an_id_is_answered() {
        let deep = "[".repeat(200) + &"]".repeat(200);
        for params in [br#""\ud83d""#, &b"\"\xff\""[..], b"1e999", deep.as_bytes()] {
            let request = [br#"{"method":"tools/call","params":"#, params, br#","id":7}"#].concat();
            let error = serde_json::to_value(error_for(&request)).unwrap();
            assert_eq!((&error["id"], &error["error"]["code"]), (&7.into(), &(-32602).into()));
        }
        for other in [r#"{"id":7,"method":"ping"}"#, r#"{"id":7,"result":"\ud83d"}"#, "junk"] {
            assert!(error_for(other.as_bytes()).is_none(), "{other}");
        }
    }
}
