//! Running text, written the same way whichever format it came from.

use std::collections::BTreeSet;
use std::mem::take;

use crate::format::Output;
use crate::{Hiding, table};

/// Builds one part's text from runs, paragraphs, cells and notes. Dropping it delivers the rest,
/// so a reader that fails halfway keeps what it had.
pub(super) struct Flow<'a> {
    out: &'a Output<'a>,
    part: u32,
    story: Story,
    /// The stories that a note or text box has interrupted.
    interrupted: Vec<Story>,
    /// Joined over runs and paragraphs, so that a sentence is scanned whole.
    hidden: Option<(Hiding, String)>,
    footnotes: u32,
    /// Headers and footers, shown once each at the end.
    margins: BTreeSet<String>,
    deleted: String,
    has_changes: bool,
}

impl<'a> Flow<'a> {
    pub(super) fn new(out: &'a Output<'a>, part: u32) -> Self {
        let (story, interrupted, hidden, footnotes, margins, deleted, has_changes) =
            Default::default();
        Self { out, part, story, interrupted, hidden, footnotes, margins, deleted, has_changes }
    }

    /// Adds text to the paragraph, or reports it if it is hidden.
    pub(super) fn run(&mut self, text: &str, hiding: Option<Hiding>) {
        if let Some(field) = self.story.fields.iter_mut().rfind(|field| field.start.is_none()) {
            field.hiding = field.hiding.or(hiding);
            return field.instruction.push_str(text);
        }
        if text.trim().is_empty() {
            if let Some((_, hidden)) = &mut self.hidden {
                hidden.push_str(text);
            }
            // Blanks part the words around them however they are formatted.
            if hiding.is_none() || !self.story.line.ends_with(' ') {
                self.story.line.push_str(text);
            }
            return;
        }
        if self.hidden.as_ref().map(|(own, _)| *own) != hiding {
            self.report_hidden();
        }
        match hiding {
            Some(hiding) => self.hidden.get_or_insert((hiding, String::new())).1.push_str(text),
            None => self.story.line.push_str(text),
        }
    }

    /// Adds text that is sure to be visible.
    pub(super) fn write(&mut self, text: &str) {
        self.run(text, None);
    }

    /// Notes a tracked insertion.
    pub(super) fn changed(&mut self) {
        self.has_changes = true;
    }

    /// Takes the text of a tracked deletion, which is scanned but not shown.
    pub(super) fn delete(&mut self, text: &str) {
        self.changed();
        self.deleted.push_str(text);
    }

    /// Starts a field. What follows is its instruction, until [`Self::begin_field_result`].
    pub(super) fn begin_field(&mut self) {
        if self.story.fields.len() < MAX_NESTING {
            self.story.fields.push(Field::default());
        }
    }

    pub(super) fn begin_field_result(&mut self) {
        if let Some(field) = self.story.fields.last_mut() {
            field.start = Some(self.story.line.len());
            field.target = field.hyperlink();
        }
    }

    /// Starts a link, which [`Self::end_field`] ends.
    pub(super) fn begin_link(&mut self, target: Option<&str>) {
        let target = target.filter(|target| !target.starts_with('#')).map(str::to_owned);
        let start = Some(self.story.line.len());
        self.story.fields.push(Field { start, target, ..Field::default() });
    }

    pub(super) fn end_field(&mut self) {
        let Some(field) = self.story.fields.pop() else { return };
        let Some(start) = field.start else { return self.run(field.own_text(), field.hiding) };
        let Some(target) = field.target else { return };
        let line = &mut self.story.line;
        let Some(text) = line.get(start..) else { return };
        if text.trim().is_empty() {
            return self.out.unshown(target);
        }
        let linked = text.replacen(text.trim(), &link(text.trim(), &target), 1);
        line.replace_range(start.., &linked);
    }

    /// Ends a paragraph that stands in `depth` tables.
    pub(super) fn end_paragraph(&mut self, depth: usize, role: &Role) {
        if let Some((_, hidden)) = &mut self.hidden {
            hidden.push('\n');
        }
        if let Some(field) = self.story.fields.last_mut() {
            field.instruction.push('\n');
        }
        self.story.end_paragraph(depth, role);
        if self.interrupted.is_empty() && self.story.text.len() > CHUNK_BYTES {
            self.out.text(self.part, take(&mut self.story.text));
        }
    }

    /// Adds finished lines as a paragraph outside any table.
    pub(super) fn block(&mut self, text: &str) {
        self.write(text);
        self.end_paragraph(0, &Role::default());
    }

    /// Ends a cell that is `span` columns wide.
    pub(super) fn end_cell(&mut self, depth: usize, span: usize) {
        self.end_paragraph(depth, &Role::default());
        if let Some(table) = self.story.tables.last_mut() {
            table.row.push(take(&mut table.cell));
            table.row.extend((1..span.min(MAX_SPAN)).map(|_| String::new()));
        }
    }

    pub(super) fn end_row(&mut self, depth: usize) {
        self.story.set_depth(depth);
        if let Some(table) = self.story.tables.last_mut() {
            table.rows.push(take(&mut table.row));
        }
    }

    /// Ends the table at this depth, so that one right after it is not taken for more rows.
    pub(super) fn end_table(&mut self, depth: usize) {
        self.story.set_depth(depth.saturating_sub(1));
    }

    /// Interrupts the paragraph for a note or box, until [`Self::end_aside`].
    pub(super) fn begin_aside(&mut self) {
        self.interrupted.push(take(&mut self.story));
    }

    /// Places the aside's text after the paragraph that it interrupted, where paging keeps it near.
    pub(super) fn end_aside(&mut self, aside: &Aside<'_>) {
        let Some(outer) = self.interrupted.pop() else { return };
        let text = std::mem::replace(&mut self.story, outer).finish();
        let text = text.trim();
        if text.is_empty() {
            return;
        }
        let line = match aside {
            Aside::Box => text.to_owned(),
            Aside::Footnote => {
                self.footnotes += 1;
                self.story.line += &format!("[^{}]", self.footnotes);
                format!("[^{}]: {text}", self.footnotes)
            }
            Aside::Comment(author) => comment(author, text),
            Aside::Margin => {
                self.margins.insert(format!("[header or footer: {text}]\n"));
                return;
            }
            Aside::SpeakerNotes => format!("[speaker notes: {text}]"),
        };
        self.story.asides.extend([&line, "\n"]);
    }

    /// Stands for a picture by the description that its author gave it.
    pub(super) fn picture(&mut self, description: &str, hiding: Option<Hiding>) {
        if !description.trim().is_empty() {
            self.run(&format!("[picture: {}]", table::cell(description)), hiding);
        }
    }

    fn report_hidden(&mut self) {
        if let Some((hiding, text)) = self.hidden.take() {
            self.out.hidden(self.part, hiding, text.trim());
        }
    }
}

impl Drop for Flow<'_> {
    fn drop(&mut self) {
        while !self.interrupted.is_empty() {
            self.end_aside(&Aside::Box);
        }
        // A field that never ends has taken the rest of the text for its instruction.
        for field in take(&mut self.story.fields).iter().filter(|field| field.start.is_none()) {
            self.run(&field.instruction, field.hiding);
        }
        self.report_hidden();
        self.out.text(
            self.part,
            take(&mut self.story).finish() + &String::from_iter(take(&mut self.margins)),
        );
        if self.has_changes {
            self.out.note("the document has tracked changes; they are shown as accepted");
            self.out.unshown(take(&mut self.deleted));
        }
    }
}

/// What a paragraph is in the outline of its document.
#[derive(Clone, Default)]
pub(super) struct Role {
    /// From 1; 0 is body text.
    pub(super) heading: usize,
    /// A bullet or number; empty outside lists.
    pub(super) label: String,
    /// The list level, from 0.
    pub(super) level: usize,
}

impl Role {
    /// The heading level that a built-in style's name stands for.
    pub(super) fn heading_of_style(name: &str) -> Option<usize> {
        match name.to_lowercase().as_str() {
            "title" => Some(1),
            name => name.strip_prefix("heading")?.trim().parse().ok(),
        }
    }

    /// The heading level for Word's outline level, which counts from 0 and gives body text 9.
    pub(super) fn heading_of_outline(level: usize) -> usize {
        if level < 9 { level + 1 } else { 0 }
    }
}

/// Text that stands beside the running text.
pub(super) enum Aside<'a> {
    Box,
    Footnote,
    /// With its author.
    Comment(&'a str),
    /// A page's header or footer.
    Margin,
    SpeakerNotes,
}

pub(super) fn link(text: &str, target: &str) -> String {
    let bare = |address: &'_ str| {
        let rest = address.split_once("://").map_or(address, |(_, rest)| rest);
        rest.trim_start_matches("mailto:").trim_end_matches('/').to_owned()
    };
    if bare(text) == bare(target) { text.to_owned() } else { format!("[{text}]({target})") }
}

pub(super) fn comment(author: &str, text: &str) -> String {
    match author.trim() {
        "" => format!("[comment: {}]", text.trim()),
        author => format!("[comment by {author}: {}]", text.trim()),
    }
}

#[derive(Default)]
struct Story {
    text: String,
    line: String,
    asides: String,
    /// The open tables, outermost first.
    tables: Vec<Table>,
    fields: Vec<Field>,
}

impl Story {
    fn end_paragraph(&mut self, depth: usize, role: &Role) {
        self.set_depth(depth);
        for start in self.fields.iter_mut().filter_map(|field| field.start.as_mut()) {
            *start = 0;
        }
        let (line, asides) = (take(&mut self.line), take(&mut self.asides));
        let text = self.innermost();
        if !line.trim().is_empty() {
            if role.heading > 0 && depth == 0 {
                text.extend([&"#".repeat(role.heading.min(6)), " "]);
            } else if !role.label.is_empty() {
                text.push_str(&"  ".repeat(role.level.min(9)));
            }
            if !role.label.trim().is_empty() {
                text.extend([role.label.trim(), " "]);
            }
            text.extend([line.trim(), "\n"]);
        }
        text.push_str(&asides);
    }

    fn set_depth(&mut self, depth: usize) {
        while let Some(table) = self.tables.len().gt(&depth).then(|| self.tables.pop()).flatten() {
            let rendered = table.render(!self.tables.is_empty());
            let text = self.innermost();
            if !rendered.is_empty() {
                let gap = if text.is_empty() || text.ends_with("\n\n") { "" } else { "\n" };
                text.extend([gap, &rendered, "\n"]);
            }
        }
        self.tables.resize_with(depth.min(MAX_NESTING), Table::default);
    }

    fn innermost(&mut self) -> &mut String {
        self.tables.last_mut().map_or(&mut self.text, |table| &mut table.cell)
    }

    fn finish(mut self) -> String {
        self.end_paragraph(0, &Role::default());
        self.text
    }
}

#[derive(Default)]
struct Table {
    rows: Vec<Vec<String>>,
    row: Vec<String>,
    cell: String,
}

impl Table {
    fn render(mut self, is_nested: bool) -> String {
        self.row.push(self.cell);
        self.rows.push(self.row);
        let filled = self.rows.iter().map(|row| row.iter().filter(|cell| !cell.is_empty()));
        if self.rows.iter().all(|row| row.iter().skip(1).all(String::is_empty)) {
            // A table of one column only frames its paragraphs, which keep their lines.
            return filled.flatten().map(String::as_str).collect();
        }
        if !is_nested {
            return table::render(&self.rows);
        }
        // Inside a cell, bars and line ends would be taken for the outer table's.
        let rows = filled.map(|row| row.map(|cell| cell.trim()).collect::<Vec<_>>().join(", "));
        rows.filter(|row| !row.is_empty()).collect::<Vec<_>>().join("; ")
    }
}

#[derive(Default)]
struct Field {
    instruction: String,
    hiding: Option<Hiding>,
    /// Where in the line its result starts; `None` while the instruction is being read.
    start: Option<usize>,
    target: Option<String>,
}

impl Field {
    /// What a field with no result shows: a button's label, or the word under a reading aid.
    fn own_text(&self) -> &str {
        let text = match self.instruction.trim().split_once(' ') {
            Some(("MACROBUTTON", rest)) => rest.trim().split_once(' ').map(|(_, label)| label),
            Some(("EQ", rest)) if rest.contains("\\up") => {
                rest.rsplit_once("),").map(|(_, word)| word.trim_end_matches(')'))
            }
            Some(("EQ", equation)) => Some(equation),
            _ => None,
        };
        text.unwrap_or_default()
    }

    /// The address in `HYPERLINK "address" \l "anchor"`, unless it leads inside the document.
    fn hyperlink(&self) -> Option<String> {
        let (name, arguments) = self.instruction.trim().split_once(' ')?;
        let address = match arguments.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split('"').next()?,
            None => arguments.split_whitespace().next().filter(|word| !word.starts_with('\\'))?,
        };
        let anchor = arguments.split_once("\\l \"").and_then(|(_, rest)| rest.split('"').next());
        let anchor = anchor.map(|anchor| format!("#{anchor}")).unwrap_or_default();
        (name.eq_ignore_ascii_case("HYPERLINK") && !address.is_empty())
            .then(|| format!("{address}{anchor}"))
    }
}

const CHUNK_BYTES: usize = 64 * 1024;
const MAX_NESTING: usize = 64;
const MAX_SPAN: usize = 64;
