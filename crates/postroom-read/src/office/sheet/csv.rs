//! Tables in plain text, whichever separator they were saved with. Values stay as typed.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::mem::take;

use csv::{ReaderBuilder, StringRecord};

use super::CHUNK_BYTES;
use crate::format::{Input, Output};
use crate::{Error, Unit, table};

/// Only its name tells a table from other text, which reads well enough as it is. Web applications
/// also export such text, or HTML, under Excel's extension.
pub(in crate::office) fn read(input: &Input<'_>, out: &Output<'_>) -> Result<(), Error> {
    let is_named = ["csv", "tsv", "tab", "xls"].into_iter().any(|own| input.has_extension(own));
    let text = is_named.then(|| input.text()).flatten().ok_or(Error::Unrecognised)?;
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    if first_line.starts_with('<') && first_line.contains('>') {
        return Err(Error::Unrecognised);
    }
    let (separator, text) = declared_separator(text).unwrap_or_else(|| (separator(text), text));

    out.begin("CSV table", Unit::Whole, 1);
    let mut chunk = String::new();
    for record in records(text, separator) {
        chunk += &table::row(&record.iter().collect::<Vec<_>>());
        if chunk.len() > CHUNK_BYTES {
            out.text(1, take(&mut chunk));
        }
    }
    out.text(1, chunk);
    Ok(())
}

fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator);
    builder.from_reader(Cursor::new(unpadded(text, separator))).into_records().flatten()
}

/// Drops the blanks before an opening quote, as in `a, "b, c"`, where csv would split the cell.
fn unpadded(text: &str, separator: u8) -> String {
    let trimmed = text.split('"').enumerate().map(|(index, piece)| {
        let bare = piece.trim_end_matches(' ');
        if index % 2 == 0 && bare.as_bytes().last() == Some(&separator) { bare } else { piece }
    });
    trimmed.collect::<Vec<_>>().join("\"")
}

/// Excel's own convention: a first line such as `sep=;`.
fn declared_separator(text: &str) -> Option<(u8, &str)> {
    let (line, rest) = text.split_once(['\r', '\n'])?;
    match line.trim_matches('"').as_bytes() {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator] => Some((*separator, rest)),
        _ => None,
    }
}

/// The separator that gives the most rows the same width. Titles and empty rows are outvoted, and
/// the comma loses a tie, since it also stands in numbers and prose.
fn separator(text: &str) -> u8 {
    let text = text.get(..text.floor_char_boundary(SAMPLE_BYTES)).unwrap_or(text);
    let agreement = |separator: &u8| {
        let sample: Vec<_> = records(text, *separator).collect();
        if *separator == b',' && is_column_of_decimals(&sample) {
            return 0;
        }
        let mut rows_by_width = BTreeMap::<usize, usize>::new();
        for record in sample.iter().filter(|record| record.len() > 1) {
            *rows_by_width.entry(record.len()).or_default() += 1;
        }
        rows_by_width.into_values().max().unwrap_or(0)
    };
    b",|;\t".iter().copied().max_by_key(agreement).unwrap_or(b',')
}

/// One heading over values such as `1,50`, which must not be split.
fn is_column_of_decimals(sample: &[StringRecord]) -> bool {
    let is_digits =
        |field: &str| field.trim().bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'.'));
    sample.first().is_some_and(|heading| heading.len() == 1)
        && sample
            .iter()
            .all(|record| record.len() == 1 || (record.len() == 2 && record.iter().all(is_digits)))
}

const SAMPLE_BYTES: usize = 64 * 1024;
