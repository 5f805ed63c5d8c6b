//! HTML to the text that a person would see.
//!
//! One pass over the tokens, with no tree and no recursion. The list of open elements is capped, and so is
//! the work for each element, which makes time and memory linear in the input. That is why a mail body
//! needs no sandbox.

mod element;
mod links;
mod sheet;
mod style;
mod writer;

use std::convert::Infallible;

use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

use self::element::{Role, Tag};
use self::links::Link;
pub(crate) use self::links::Links;
use self::sheet::{Key, Sheet};
use self::style::{Display, Look};
use self::writer::{Gap, Writer};
use crate::unicode::is_blank;
use crate::{Hidden, Hiding};

/// What a page says.
#[derive(Default)]
pub(crate) struct Page {
    pub(crate) text: String,
    /// `part` is the line of `text` near which each piece stood.
    pub(crate) hidden: Vec<Hidden>,
    /// Comments, titles, metadata and every link target.
    pub(crate) unshown: String,
    pub(crate) links_left_out: usize,
}

pub(crate) fn convert(html: &str, policy: Links) -> Page {
    let mut converter = Converter { sheet: Sheet::of(html), ..Converter::default() };
    // html5gum reads `<noscript>` as a browser with scripts does, as raw text. Mail programs show its content.
    let html = html.replace("<noscript", "<span").replace("</noscript", "</span");
    let mut tag = Tag::default();
    let mut emitter =
        CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| -> Option<Infallible> {
            match event {
                CallbackEvent::OpenStartTag { name } => tag.reset(&String::from_utf8_lossy(name)),
                CallbackEvent::AttributeName { name } => tag.add_attribute(name),
                CallbackEvent::AttributeValue { value } => tag.set_value(value),
                CallbackEvent::CloseStartTag { .. } => converter.start(&tag),
                CallbackEvent::EndTag { name } => converter.end(&String::from_utf8_lossy(name)),
                CallbackEvent::String { value } => converter.text(&String::from_utf8_lossy(value)),
                CallbackEvent::Comment { value } if !value.starts_with(b"[if") => {
                    converter.unshown(&String::from_utf8_lossy(value))
                }
                _ => {}
            }
            None
        });
    emitter.naively_switch_states(true);
    let Ok(()) = Tokenizer::new_with_emitter(html.as_str(), emitter).finish();

    converter.close_from(0);
    let (text, links_left_out) = links::insert(&converter.writer.text, &converter.links, policy);
    Page { text, links_left_out, ..converter.page }
}

#[derive(Default)]
struct Converter {
    sheet: Sheet,
    open: Vec<Element>,
    /// One for each open table.
    tables: Vec<Table>,
    /// For each open list, the number of its next item, if it is numbered.
    lists: Vec<Option<u32>>,
    writer: Writer,
    links: Vec<Link>,
    page: Page,
}

struct Element {
    name: String,
    role: Role,
    look: Look,
    keys: Vec<Key>,
    /// What parts it from the text around it.
    gap: Gap,
    /// Where its text starts.
    start: usize,
    target: Option<String>,
}

/// Most tables in mail only place things. A row stays on one line as long as its cells are short.
#[derive(Default)]
struct Table {
    holds_data: bool,
    is_layout: bool,
    /// Where in the text the current row and cell began.
    row_start: usize,
    cell_start: usize,
    /// Borders owed before the next cell.
    bars: usize,
}

impl Converter {
    fn start(&mut self, tag: &Tag) {
        let role = Role::of(&tag.name);
        if let Some(ended) = role.implies_end_of() {
            self.close(ended, |element| element.role == ended);
        }
        let keys = self.sheet.keys(
            &tag.name,
            tag.get("class").unwrap_or_default(),
            tag.get("id").unwrap_or_default(),
        );
        let style = tag.style(&self.sheet.style(&keys));
        let look = self.look().with(&style);
        for text in ["title", "content", "href", "alt"].into_iter().filter_map(|name| tag.get(name))
        {
            self.unshown(text);
        }

        let is_shown = look.box_hiding().is_none();
        let gap = match role {
            _ if !is_shown => Gap::None,
            Role::Cell => Gap::Space,
            Role::Heading(_) | Role::Rule => Gap::Paragraph,
            // Outlook makes a paragraph, with no margin, of every line.
            Role::Paragraph if !tag.get("class").is_some_and(|class| class.contains("mso")) => {
                Gap::Paragraph
            }
            _ if role.is_block()
                || (style.display == Some(Display::Block) && role != Role::Image) =>
            {
                Gap::Line
            }
            _ => Gap::None,
        };
        if role.is_block() || role == Role::Break {
            self.part_hidden_text();
        }

        self.gap(gap);
        if is_shown {
            self.mark(role, tag);
        }
        if role.is_void() {
            return;
        }
        if self.open.len() >= MAX_DEPTH {
            self.make_room();
        }
        match role {
            Role::Quote => self.writer.quotes += 1,
            Role::List => {
                self.lists.push((tag.name == "ol").then(|| tag.number("start").unwrap_or(1)))
            }
            Role::Table => {
                let is_layout = tag.get("role") == Some("presentation");
                let has_rules = tag.number("border").is_some_and(|width| width > 0);
                self.tables.push(Table {
                    holds_data: has_rules && !is_layout,
                    is_layout,
                    ..Table::default()
                });
            }
            _ => {}
        }
        self.sheet.count_open(&keys, 1);
        let target = tag.get("href").filter(|_| role == Role::Anchor).map(str::to_owned);
        self.open.push(Element {
            name: tag.name.clone(),
            role,
            look,
            keys,
            gap,
            start: self.writer.text.len(),
            target,
        });
    }

    /// Forgets a plain element, since deep nesting in real mail is `<font>` and `<div>` that were never closed.
    /// Failing that, the newest element ends, as it does in a browser at its own cap.
    fn make_room(&mut self) {
        let is_plain = |element: &Element| matches!(element.role, Role::Inline | Role::Block);
        match self.open.iter().position(is_plain) {
            Some(index) => self.sheet.count_open(&self.open.remove(index).keys, -1),
            None => self.close_from(MAX_DEPTH - 1),
        }
    }

    /// Writes what stands for the start of a visible element.
    fn mark(&mut self, role: Role, tag: &Tag) {
        match role {
            Role::Break if self.is_in_short_data_cell() => self.writer.gap(Gap::Space),
            Role::Break => self.writer.line_break(),
            Role::Heading(level) => self.writer.marker = format!("{} ", "#".repeat(level)),
            Role::Item => {
                let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENT));
                self.writer.marker = match self.lists.last_mut() {
                    Some(Some(next)) => {
                        format!("{indent}{}. ", std::mem::replace(next, next.saturating_add(1)))
                    }
                    _ => format!("{indent}- "),
                };
            }
            Role::Struck => self.writer.marker.push_str("~~"),
            Role::Superscript if self.writer.text.ends_with(|last: char| last.is_ascii_digit()) => {
                self.writer.marker.push('^')
            }
            Role::Table | Role::Row => {
                self.writer.bars = 0;
                self.writer.gap(Gap::Line);
                if let Some(table) = self.tables.last_mut().filter(|_| role == Role::Row) {
                    (table.row_start, table.bars) = (self.writer.text.len(), 0);
                }
            }
            Role::Cell => self.start_cell(tag),
            Role::Image => {
                let is_small = ["width", "height"]
                    .iter()
                    .any(|side| tag.number(side).is_some_and(|pixels| pixels < 8));
                if let Some(alt) = tag
                    .get("alt")
                    .filter(|alt| (2..=MAX_ALT_BYTES).contains(&alt.len()) && !is_small)
                {
                    self.writer.words(&format!(" [{alt}]"));
                    self.writer.gap(Gap::Space);
                }
            }
            _ => {}
        }
    }

    fn start_cell(&mut self, tag: &Tag) {
        let Some(table) = self.tables.last_mut() else { return };
        let writer = &mut self.writer;
        table.holds_data |= tag.name == "th" && !table.is_layout;
        let row_has_text = writer.text.len() > table.row_start;
        let last_cell_has_text = writer.text.len() > table.cell_start;
        let last_cell_wraps = writer
            .text
            .get(table.cell_start..)
            .is_some_and(|cell| cell.len() > MAX_CELL_BYTES || cell.trim_start().contains('\n'));
        if row_has_text && last_cell_wraps && !table.holds_data {
            writer.bars = 0;
            writer.gap(Gap::Line);
        } else if row_has_text && (last_cell_has_text || !table.is_layout) {
            writer.bars = (writer.bars + table.bars).min(MAX_BARS);
        } else if table.holds_data && table.bars > 0 {
            if writer.bars == 0 {
                writer.new_line(Gap::Line);
            }
            writer.bars = (writer.bars + table.bars).min(MAX_BARS);
        }
        table.cell_start = writer.text.len();
        table.bars = if table.holds_data {
            tag.number("colspan").map_or(1, |span| (span as usize).clamp(1, MAX_BARS))
        } else {
            1
        };
    }

    fn end(&mut self, name: &str) {
        // Browsers keep what follows the end of the body inside it.
        if !matches!(name, "body" | "html") {
            self.close(Role::of(name), |element| element.name == name);
        }
    }

    fn close(&mut self, role: Role, is_it: impl Fn(&Element) -> bool) {
        let nearest = self.open.iter().enumerate().rfind(|(_, element)| {
            (element.role == role && is_it(element)) || role.is_bounded_by(element.role)
        });
        if let Some((index, _)) = nearest.filter(|(_, element)| is_it(element)) {
            self.close_from(index);
        }
    }

    fn close_from(&mut self, index: usize) {
        while self.open.len() > index
            && let Some(element) = self.open.pop()
        {
            self.sheet.count_open(&element.keys, -1);
            let end = self.writer.text.len();
            match element.role {
                Role::Quote => self.writer.quotes -= 1,
                Role::List => drop(self.lists.pop()),
                Role::Table => drop(self.tables.pop()),
                Role::Struck if end > element.start => self.writer.text.push_str("~~"),
                Role::Struck | Role::Superscript | Role::Heading(_) | Role::Item => {
                    self.writer.marker.clear()
                }
                _ => {}
            }
            if matches!(element.role, Role::Row | Role::Table) && element.gap != Gap::None {
                self.writer.bars = 0;
                self.writer.gap(Gap::Line);
            }
            if let Some(target) = element.target.filter(|_| end > element.start) {
                self.links.push(Link {
                    label: element.start.max(self.links.last().map_or(0, |link| link.label.end))
                        ..end,
                    target,
                });
            }
            self.gap(element.gap);
        }
    }

    fn text(&mut self, text: &str) {
        let look = self.look();
        match (self.open.last().map(|element| element.role), look.text_hiding()) {
            (Some(Role::Code), _) => {}
            (Some(Role::Title), _) => self.unshown(text),
            (_, Some(hiding)) => {
                self.hide(hiding, text);
                if look.box_hiding().is_none() && text.contains(char::is_whitespace) {
                    self.writer.gap(Gap::Space);
                }
            }
            _ if look.keeps_spaces => self.writer.preformatted(text),
            _ => self.writer.words(text),
        }
    }

    fn hide(&mut self, hiding: Hiding, text: &str) {
        if text.chars().all(is_blank) {
            return self.part_hidden_text();
        }
        let line = self.writer.lines + 1;
        match self.page.hidden.last_mut().filter(|last| last.part == line && last.hiding == hiding)
        {
            Some(last) => last.text.push_str(text),
            None => self.page.hidden.push(Hidden { part: line, hiding, text: text.to_owned() }),
        }
    }

    fn part_hidden_text(&mut self) {
        if let Some(last) = self.page.hidden.last_mut().filter(|last| !last.text.ends_with(' ')) {
            last.text.push(' ');
        }
    }

    fn unshown(&mut self, text: &str) {
        self.page.unshown.extend([text, "\n\n"]);
    }

    fn gap(&mut self, gap: Gap) {
        self.writer.gap(if gap > Gap::Space && self.is_in_short_data_cell() {
            Gap::Space
        } else {
            gap
        });
    }

    fn is_in_short_data_cell(&self) -> bool {
        self.tables.last().is_some_and(|table| {
            table.holds_data && self.writer.text.len() - table.cell_start < MAX_CELL_BYTES
        })
    }

    fn look(&self) -> Look {
        self.open.last().map_or(Look::PAGE, |element| element.look)
    }
}

const MAX_DEPTH: usize = 200;
const MAX_INDENT: usize = 4;
const MAX_BARS: usize = 16;
const MAX_ALT_BYTES: usize = 120;
const MAX_CELL_BYTES: usize = 300;
