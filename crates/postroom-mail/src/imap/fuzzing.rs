//! What holds for any bytes from an IMAP server, and any text in a command.

use super::command::{Command, Piece};
use super::response::{Data, Response, Value, expand_set};
use super::structure;
use crate::fuzzing::{check_layout, in_any_pieces};

/// Responses are the same however their bytes arrive.
pub async fn responses(bytes: &[u8]) {
    in_any_pieces(bytes, async |wire| Ok(summary(&Response::read(wire).await?))).await;
}

/// Text in a command is one string to its reader, and the same string.
pub async fn strings(text: &str) {
    let mut line = Vec::new();
    for piece in Command::new("* ECHO").text(text).folder(text).syntax("\r\n").pieces {
        match piece {
            Piece::Syntax(syntax) => line.extend(syntax.bytes()),
            Piece::Literal(bytes) => {
                line.extend(format!("{{{}}}\r\n", bytes.len()).bytes().chain(bytes));
            }
            Piece::Message(_) | Piece::Reply(_) => unreachable!("neither was added"),
        }
    }
    let read = in_any_pieces(&line, async |wire| {
        Ok(match Response::read(wire).await? {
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
        // A set of a few bytes can stand for millions of numbers.
        Response::Data(Data::Search(numbers)) => {
            return format!("{:?}", (numbers.len(), numbers.first(), numbers.last()));
        }
        Response::Data(Data::Fetch(items)) => {
            items.iter().filter_map(structure::parse).for_each(check_layout);
        }
        Response::Data(Data::Named(_, values)) => values.iter().map(Value::name).for_each(drop),
        Response::Data(Data::Status(status)) | Response::Tagged(_, status) => {
            status.code("COPYUID").unwrap_or_default().split(' ').map(expand_set).for_each(drop);
        }
        _ => {}
    }
    format!("{response:?}")
}
