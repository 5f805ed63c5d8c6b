//! Turns the compiled formulas of an xls back into text (MS-XLS 2.5.198).

use ironcalc_base::expressions::types::ParsedReference;

use super::formula_text::{qualified, spell};
use crate::office::binary::{Fields, utf16};

/// The text of a formula, if it uses only common tokens. `sheets` has a name for each reference to
/// another sheet.
pub(super) fn decompile(mut tokens: &[u8], sheets: &[Option<String>]) -> Option<String> {
    let mut stack: Vec<String> = Vec::new();
    while let Some(&token) = tokens.split_off_first() {
        let on_sheet = |reference: String| {
            Some(qualified(Some(sheets.get(tokens.short_at(0)?)?.as_deref()?), &reference))
        };
        // Operands come in three classes, which read the same.
        let (text, length) = match if token < 0x20 { token } else { token & 0x1f | 0x20 } {
            0x03..=0x11 => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                (format!("{left}{}{right}", OPERATORS.get(usize::from(token) - 3)?), 0)
            }
            0x12 => (format!("+{}", stack.pop()?), 0),
            0x13 => (format!("-{}", stack.pop()?), 0),
            0x14 => (format!("{}%", stack.pop()?), 0),
            0x15 => (format!("({})", stack.pop()?), 0),
            0x16 => (String::new(), 0),
            0x17 => string(tokens)?,
            0x19 if tokens.u8_at(0)? & 0x10 != 0 => (format!("SUM({})", stack.pop()?), 3),
            // Jumps and spaces leave the meaning as it is.
            0x19 => {
                let jumps = if tokens.u8_at(0)? & 4 != 0 { tokens.short_at(1)? + 1 } else { 0 };
                tokens = tokens.get(3 + 2 * jumps..)?;
                continue;
            }
            0x1d => ((tokens.u8_at(0)? != 0).to_string().to_uppercase(), 1),
            0x1e => (tokens.u16_at(0)?.to_string(), 2),
            0x1f => (tokens.f64_at(0)?.to_string(), 8),
            0x21 => (call(&mut stack, tokens.u16_at(0)?, None)?, 2),
            0x22 => (call(&mut stack, tokens.u16_at(1)?, tokens.u8_at(0))?, 3),
            0x24 => (cell(tokens, 0, 2)?, 4),
            0x25 => (area(tokens)?, 8),
            0x3a => (on_sheet(cell(tokens, 2, 4)?)?, 6),
            0x3b => (on_sheet(area(tokens.get(2..)?)?)?, 10),
            _ => return None,
        };
        stack.push(text);
        tokens = tokens.get(length..)?;
    }
    stack.pop().filter(|_| stack.is_empty())
}

fn string(operand: &[u8]) -> Option<(String, usize)> {
    let is_wide = operand.u8_at(1)? & 1 != 0;
    let bytes = operand.span(2, usize::from(operand.u8_at(0)?) << u8::from(is_wide))?;
    let text = if is_wide { utf16(bytes) } else { encoding_rs::mem::decode_latin1(bytes).into() };
    Some((format!("\"{}\"", text.replace('"', "\"\"")), 2 + bytes.len()))
}

fn call(stack: &mut Vec<String>, id: u16, count: Option<u8>) -> Option<String> {
    let (_, name, fixed_count) = FUNCTIONS.iter().find(|(own, ..)| *own == id)?;
    let first = stack.len().checked_sub(count.unwrap_or(*fixed_count).into())?;
    Some(format!("{name}({})", stack.split_off(first).join(",")))
}

fn area(operand: &[u8]) -> Option<String> {
    Some(format!("{}:{}", cell(operand, 0, 4)?, cell(operand, 2, 6)?))
}

fn cell(operand: &[u8], row_offset: usize, column_offset: usize) -> Option<String> {
    let column = operand.u16_at(column_offset)?;
    Some(spell(&ParsedReference {
        row: i32::from(operand.u16_at(row_offset)?) + 1,
        column: i32::from(column & 0x3fff) + 1,
        absolute_column: column & 0x4000 == 0,
        absolute_row: column & 0x8000 == 0,
    }))
}

const OPERATORS: [&str; 15] =
    ["+", "-", "*", "/", "^", "&", "<", "<=", "=", ">=", ">", "<>", " ", ",", ":"];

/// Number, name, and how many arguments it takes where the call does not say.
#[rustfmt::skip]
const FUNCTIONS: &[(u16, &str, u8)] = &[
    (0, "COUNT", 0), (1, "IF", 0), (2, "ISNA", 1), (3, "ISERROR", 1), (4, "SUM", 0),
    (5, "AVERAGE", 0), (6, "MIN", 0), (7, "MAX", 0), (8, "ROW", 0), (9, "COLUMN", 0),
    (11, "NPV", 0), (12, "STDEV", 0), (19, "PI", 0), (20, "SQRT", 1), (21, "EXP", 1),
    (22, "LN", 1), (24, "ABS", 1), (25, "INT", 1), (27, "ROUND", 2), (28, "LOOKUP", 0),
    (29, "INDEX", 0), (31, "MID", 3), (32, "LEN", 1), (33, "VALUE", 1), (34, "TRUE", 0),
    (35, "FALSE", 0), (36, "AND", 0), (37, "OR", 0), (38, "NOT", 1), (39, "MOD", 2),
    (48, "TEXT", 2), (56, "PV", 0), (57, "FV", 0), (59, "PMT", 0), (64, "MATCH", 0),
    (65, "DATE", 3), (67, "DAY", 1), (68, "MONTH", 1), (69, "YEAR", 1), (74, "NOW", 0),
    (100, "CHOOSE", 0), (101, "HLOOKUP", 0), (102, "VLOOKUP", 0), (112, "LOWER", 1),
    (113, "UPPER", 1), (115, "LEFT", 0), (116, "RIGHT", 0), (118, "TRIM", 1),
    (120, "SUBSTITUTE", 0), (124, "FIND", 0), (128, "ISNUMBER", 1), (129, "ISBLANK", 1),
    (169, "COUNTA", 0), (183, "PRODUCT", 0), (197, "TRUNC", 0), (212, "ROUNDUP", 2),
    (213, "ROUNDDOWN", 2), (221, "TODAY", 0), (227, "MEDIAN", 0), (228, "SUMPRODUCT", 0),
    (336, "CONCATENATE", 0), (337, "POWER", 2), (344, "SUBTOTAL", 0), (345, "SUMIF", 0),
    (346, "COUNTIF", 2), (359, "HYPERLINK", 0),
];
