//! The syntax of RTF: groups, control words and text.

#[derive(Debug, PartialEq)]
pub(super) enum Token<'a> {
    Open,
    Close,
    /// A control word or symbol, and its number.
    Control(&'a str, Option<i32>),
    /// One byte of text, in the charset of the current font.
    Byte(u8),
}

pub(super) struct Tokens<'a>(pub(super) &'a [u8]);

impl<'a> Tokens<'a> {
    fn control(&mut self) -> Option<Token<'a>> {
        let word = self.take_while(u8::is_ascii_alphabetic);
        if word.is_empty() {
            return self.symbol();
        }
        let sign = if self.skip(b'-') { -1 } else { 1 };
        let number = self.take_while(u8::is_ascii_digit).parse().ok().map(|own: i32| sign * own);
        self.skip(b' ');
        if word == "bin" {
            let length = number.and_then(|length| usize::try_from(length).ok()).unwrap_or(0);
            self.0 = self.0.get(length..).unwrap_or_default();
        }
        Some(Token::Control(word, number))
    }

    fn symbol(&mut self) -> Option<Token<'a>> {
        Some(match self.0.split_off(..1)? {
            b"'" => {
                let hex = str::from_utf8(self.0.split_off(..2)?).unwrap_or_default();
                Token::Byte(u8::from_str_radix(hex, 16).unwrap_or(b'?'))
            }
            [escaped @ (b'\\' | b'{' | b'}')] => Token::Byte(*escaped),
            b"\r" | b"\n" => Token::Control("par", None),
            symbol => Token::Control(str::from_utf8(symbol).unwrap_or_default(), None),
        })
    }

    fn take_while(&mut self, belongs: fn(&u8) -> bool) -> &'a str {
        let length = self.0.iter().take_while(|byte| belongs(byte)).count();
        self.0.split_off(..length).and_then(|ascii| str::from_utf8(ascii).ok()).unwrap_or_default()
    }

    fn skip(&mut self, byte: u8) -> bool {
        self.0.first() == Some(&byte) && self.0.split_off_first().is_some()
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            return match *self.0.split_off_first()? {
                b'{' => Some(Token::Open),
                b'}' => Some(Token::Close),
                b'\\' => self.control(),
                b'\r' | b'\n' | 0 => continue,
                byte => Some(Token::Byte(byte)),
            };
        }
    }
}

/// The character that a control word or symbol stands for.
pub(super) fn character(word: &str) -> Option<&'static str> {
    Some(match word {
        "line" | "page" | "column" => "\n",
        "tab" => "\t",
        "~" | "emspace" | "enspace" | "qmspace" => " ",
        "_" => "-",
        "emdash" => "—",
        "endash" => "–",
        "bullet" => "•",
        "lquote" => "‘",
        "rquote" => "’",
        "ldblquote" => "“",
        "rdblquote" => "”",
        "zwj" => "\u{200d}",
        "zwnj" => "\u{200c}",
        _ => return None,
    })
}

/// The Windows code page of a font's `\fcharset`.
pub(super) fn charset_code_page(charset: i32) -> Option<u16> {
    Some(match charset {
        0 => 1252,
        77 => 10000,
        128 => 932,
        129 => 949,
        134 => 936,
        136 => 950,
        161 => 1253,
        162 => 1254,
        163 => 1258,
        177 => 1255,
        178 => 1256,
        186 => 1257,
        204 => 1251,
        222 => 874,
        238 => 1250,
        _ => return None,
    })
}
