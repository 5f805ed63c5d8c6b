//! Undoing transfer encodings, a piece at a time.

use std::io::{BufRead, BufReader, Read};

use encodify::{base64, qp};

use super::parameters::decode_charset;
use super::part::Flow;
use super::{Encoding, Part};
use crate::{Error, Result};

/// Yields the decoded bytes of a part.
pub(crate) struct Decoder<R> {
    encoded: BufReader<R>,
    encoding: Encoding,
    /// `None` once the input has ended.
    symbols: Option<base64::Decoder>,
}

impl<R: Read> Decoder<R> {
    pub(crate) fn new(encoded: R, encoding: Encoding) -> Self {
        Self {
            encoded: BufReader::new(encoded),
            encoding,
            symbols: Some(base64::LENIENT.decoder()),
        }
    }

    fn piece(&mut self, mut symbols: base64::Decoder) -> Result<Vec<u8>> {
        let (mut piece, mut decoded) = (Vec::with_capacity(PIECE), Vec::new());
        if self.encoded.by_ref().take(PIECE as u64).read_to_end(&mut piece)? == 0 {
            symbols.finish(&mut decoded);
            return Ok(decoded);
        }
        match &self.encoding {
            Encoding::Lines | Encoding::Binary => decoded = piece,
            Encoding::Base64 => {
                let mut rest = piece.as_slice();
                decoded.reserve(piece.len());
                while !rest.is_empty() {
                    let used = symbols.decode_symbols(rest, &mut decoded);
                    if rest.get(used) == Some(&b'=') {
                        symbols.pad(&mut decoded);
                    }
                    // Bytes outside the alphabet are ignored (RFC 2045 §6.8).
                    rest = rest.get(used + 1..).unwrap_or_default();
                }
            }
            Encoding::QuotedPrintable => {
                // No escape spans two lines, so whole lines decode on their own.
                self.encoded.read_until(b'\n', &mut piece)?;
                qp::BODY
                    .decode_append(&piece, &mut decoded)
                    .map_err(|_| Error::Encoding("damaged quoted-printable".into()))?;
            }
            Encoding::Other(name) => return Err(Error::Encoding(name.clone())),
        }
        self.symbols = Some(symbols);
        Ok(decoded)
    }
}

impl<R: Read> Iterator for Decoder<R> {
    type Item = Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.symbols.take().map(|symbols| self.piece(symbols))
    }
}

/// The text of a body part, with `\n` for line ends.
pub(crate) fn decode_text(encoded: impl Read, part: &Part) -> Result<String> {
    // Text in an unknown encoding is still worth showing as it stands.
    let encoding = match &part.encoding {
        Encoding::Other(_) => Encoding::Lines,
        known => known.clone(),
    };
    let bytes = Decoder::new(encoded, encoding).collect::<Result<Vec<_>>>()?.concat();
    let charset = part.charset.as_deref().unwrap_or("us-ascii");
    let text = decode_charset(charset.as_bytes(), &bytes).replace("\r\n", "\n");
    Ok(if part.flow == Flow::Fixed { text } else { unflow(&text, part.flow) })
}

/// RFC 3676 §4.1, which mail-parser leaves out.
fn unflow(text: &str, flow: Flow) -> String {
    let mut joined = String::with_capacity(text.len());
    let mut open_at_depth = None;
    for line in text.lines() {
        let content = line.trim_start_matches('>');
        let depth = line.len() - content.len();
        let content = content.strip_prefix(' ').unwrap_or(content);
        if open_at_depth != Some(depth) {
            joined.extend(open_at_depth.map(|_| '\n'));
            joined.push_str(&">".repeat(depth));
            joined.extend((depth > 0).then_some(' '));
        }
        joined.push_str(content);
        open_at_depth = Some(depth).filter(|_| content.ends_with(' ') && content != "-- ");
        match open_at_depth {
            None => joined.push('\n'),
            Some(_) if flow == Flow::DeleteSpace => drop(joined.pop()),
            Some(_) => {}
        }
    }
    joined
}

pub(crate) const PIECE: usize = 64 * 1024;

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(encoded: &[u8], encoding: &Encoding) -> Vec<u8> {
        Decoder::new(encoded, encoding.clone()).flat_map(Result::unwrap).collect()
    }

    #[test]
    fn any_bytes_survive_either_encoding_across_pieces() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in [0, 1, 2, 56, 57, PIECE - 1, PIECE + 1] {
            let mut bytes = vec![0; length];
            random.fill(&mut bytes);
            let unpadded = base64::MIME.encode(&bytes).replace('=', "");
            assert_eq!(decoded(unpadded.as_bytes(), &Encoding::Base64), bytes);
            let quoted = qp::BINARY.encode(&bytes);
            assert_eq!(decoded(quoted.as_bytes(), &Encoding::QuotedPrintable), bytes);
        }
    }

    #[test]
    fn flowed_lines_join_within_their_quote_depth() {
        let text = "one \ntwo\n> three \n> four \n>> five\n-- \nsix\n";
        let joined = "one two\n> three four \n>> five\n-- \nsix\n";
        assert_eq!(unflow(text, Flow::KeepSpace), joined);
        assert_eq!(unflow("请 \n求\n", Flow::DeleteSpace), "请求\n");
    }

    #[test]
    fn gb2312_is_read_as_gbk() {
        let part = Part { charset: Some("gb2312".into()), ..Part::default() };
        assert_eq!(decode_text(&b"\xe9\x46"[..], &part).unwrap(), "镕");
    }
}
