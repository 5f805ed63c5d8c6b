//! What holds for any bytes from an IMAP server, and any text in a command.

use super::command::{Command, Piece};
use super::response::{Data, Response, runs};
use super::structure;
use super::value::Value;
use crate::fuzzing::{check_layout, in_any_pieces};

/// Responses are the same however their bytes arrive.
pub async fn responses(bytes: &[u8]) {
    in_any_pieces(bytes, async |wire| Ok(summary(&Response::read(wire, &mut None).await?))).await;
}

/// Text in a command is one string to its reader, and the same string.
pub async fn strings(text: &str) {
    let mut line = Vec::new();
    for piece in Command::new("* ECHO").text(text).folder(text).syntax("\r\n").pieces.iter() {
        match piece {
            Piece::Syntax(syntax) => line.extend(syntax.bytes()),
            Piece::Literal(bytes) => {
                line.extend(format!("{{{}}}\r\n", bytes.len()).bytes());
                line.extend(bytes);
            }
            Piece::Message(_) | Piece::Reply(_) => unreachable!("neither was added"),
        }
    }
    let read = in_any_pieces(&line, async |wire| {
        Ok(match Response::read(wire, &mut None).await? {
            Response::Data(Data::Named(_, values)) => match values.as_slice() {
                [text, folder] => Some((text.text(), folder.name())),
                _ => None,
            },
            _ => None,
        })
    });
    assert_eq!(read.await, [Some((text.replace('\0', ""), text.to_owned()))]);
}

fn summary(response: &Response) -> String {
    match response {
        Response::Data(Data::Fetch(items)) => {
            items.iter().filter_map(structure::parse).for_each(check_layout);
        }
        Response::Data(Data::Named(_, values)) => values.iter().map(Value::name).for_each(drop),
        Response::Data(Data::Status(status)) | Response::Tagged(_, status) => {
            let sets = status.code("COPYUID").unwrap_or_default().split(' ');
            sets.flat_map(|set| runs(set.as_bytes())).for_each(drop);
        }
        _ => {}
    }
    format!("{response:?}")
}
