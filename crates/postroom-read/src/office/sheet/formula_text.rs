//! Rewrites formulas in Excel's notation, token by token.

use ironcalc_base::expressions::lexer::util::get_tokens;
use ironcalc_base::expressions::token::TokenType;
use ironcalc_base::expressions::types::ParsedReference;
use ironcalc_base::expressions::utils::{number_to_column, parse_reference_a1, quote_name};
use ironcalc_base::language::get_default_language;

use super::Name;

/// The row and column, from 0, of an address such as `B7`, or of the corner of a range.
pub(super) fn address(text: &str) -> Option<(u32, u16)> {
    let ParsedReference { row, column, .. } = parse_reference_a1(text.split(':').next()?)?;
    Some(((row - 1).try_into().ok()?, (column - 1).try_into().ok()?))
}

/// The formula as it reads when copied this many rows down and columns to the right.
pub(super) fn shifted(formula: &str, rows: i32, columns: i32) -> String {
    let shift = |mut own: ParsedReference| {
        own.row = own.row.saturating_add(if own.absolute_row { 0 } else { rows });
        own.column += if own.absolute_column { 0 } else { columns };
        own
    };
    rewrite(formula, |token, _| match token {
        TokenType::Reference { sheet, row, column, absolute_column, absolute_row } => {
            let cell = ParsedReference { column, row, absolute_column, absolute_row };
            Some(qualified(sheet.as_deref(), &spell(&shift(cell))))
        }
        TokenType::Range { sheet, left, right } => {
            Some(range(sheet.as_deref(), &shift(left), &shift(right)))
        }
        _ => None,
    })
}

/// What a formula may refer to.
pub(super) struct Scope<'a> {
    pub(super) names: &'a [Name],
    pub(super) sheet: usize,
    /// The last row that is used on any sheet, from 1.
    pub(super) last_row: i32,
}

impl Scope<'_> {
    /// The formula as the engine takes it, or `None` if it uses what the engine lacks.
    pub(super) fn prepare(&self, formula: &str) -> Option<String> {
        self.expand(formula, &mut MAX_NAMES.clone())
    }

    fn expand(&self, formula: &str, names_left: &mut usize) -> Option<String> {
        let mut is_known = true;
        let prepared = rewrite(formula, |token, is_called| match token {
            TokenType::Ident(function) if is_called => {
                let function = function.trim_start_matches("_xlfn.").trim_start_matches("_xlws.");
                is_known &= get_default_language().functions.lookup(function).is_some()
                    || matches!(function, "SINGLE" | "ANCHORARRAY" | "LAMBDA");
                None
            }
            // The engine's own names cannot stand for a constant or a formula.
            TokenType::Ident(name) => {
                let definition = self.definition(&name)?;
                let expanded = names_left.checked_sub(1).and_then(|left| {
                    *names_left = left;
                    self.expand(definition, names_left)
                });
                is_known &= expanded.is_some();
                expanded.map(|expanded| format!("({expanded})"))
            }
            // The engine would walk all of a whole column's million rows.
            TokenType::Range { sheet, left, right } if left.row == 1 && right.row == LAST_ROW => {
                Some(range(
                    sheet.as_deref(),
                    &left,
                    &ParsedReference { row: self.last_row, ..right },
                ))
            }
            TokenType::Illegal(_) | TokenType::LeftBracket => {
                is_known = false;
                None
            }
            _ => None,
        });
        is_known.then_some(prepared)
    }

    fn definition(&self, name: &str) -> Option<&str> {
        let mut named = self.names.iter().filter(|own| own.name.eq_ignore_ascii_case(name));
        let local = named.clone().find(|own| own.sheet == Some(self.sheet));
        Some(&local.or_else(|| named.find(|own| own.sheet.is_none()))?.formula)
    }
}

pub(super) fn qualified(sheet: Option<&str>, reference: &str) -> String {
    sheet.map_or_else(|| reference.to_owned(), |sheet| format!("{}!{reference}", quote_name(sheet)))
}

pub(super) fn spell(cell: &ParsedReference) -> String {
    let fixed = |is_absolute| if is_absolute { "$" } else { "" };
    let column = number_to_column(cell.column).unwrap_or_default();
    format!("{}{column}{}{}", fixed(cell.absolute_column), fixed(cell.absolute_row), cell.row)
}

fn range(sheet: Option<&str>, left: &ParsedReference, right: &ParsedReference) -> String {
    qualified(sheet, &format!("{}:{}", spell(left), spell(right)))
}

/// Replaces the tokens for which `replace` has a text. It is told whether a `(` follows.
fn rewrite(formula: &str, mut replace: impl FnMut(TokenType, bool) -> Option<String>) -> String {
    let mut letters = formula.chars();
    let mut tokens = get_tokens(formula).into_iter().peekable();
    let mut rewritten = String::new();
    while let Some(marked) = tokens.next() {
        let length = usize::try_from(marked.end - marked.start).unwrap_or(0);
        let written: String = letters.by_ref().take(length).collect();
        let is_called = tokens.peek().is_some_and(|next| next.token == TokenType::LeftParenthesis);
        rewritten += &replace(marked.token, is_called).unwrap_or(written);
    }
    rewritten + letters.as_str()
}

const LAST_ROW: i32 = 1 << 20;
/// Ends names that are defined by each other.
const MAX_NAMES: usize = 64;
