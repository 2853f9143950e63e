//! Makes a table of the rows of a CSV file or a sheet: a header, then rows of its width.

use super::{Feed, header_row};
use crate::tabular::{
    Result,
    error::Tally,
    row::{Row, trim},
};

const LOOKAHEAD_ROWS: usize = 50;
const LOOKAHEAD_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Grid {
    /// Rows that lack their empty cells at the end are normal, as in a sheet.
    sparse: bool,
    /// The first rows, held back until the header is known.
    held: Vec<Row>,
    header: Option<Header>,
    names: Vec<String>,
    short_rows: Tally,
    /// The rows of a sheet that have something to the right of the last header.
    notes: Tally,
    /// The line of the last row so far, if that row looks like a sum of the others.
    total_line: Option<u64>,
}

#[derive(Clone, Copy)]
struct Header {
    /// Its last.
    line: u64,
    /// The width up to the last column with a name.
    extent: usize,
}

impl Grid {
    pub fn sparse() -> Self {
        Self { sparse: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.header.is_none() && self.held.is_empty()
    }

    /// Empty for a column without a header.
    pub fn name_of(&self, column: usize) -> &str {
        self.names.get(column).map_or("", String::as_str)
    }

    pub fn push(&mut self, row: &mut Row, feed: &mut Feed) -> Result<()> {
        if row.is_blank() {
            return Ok(());
        }
        if let Some(header) = self.header {
            return self.pass_on(row, header, feed);
        }
        let chosen = feed.source.options.header_row.map(u64::from);
        if !self.held.is_empty()
            && chosen.is_some_and(|line| row.line < line)
            && !header_row::is_expected(&self.held[0], feed.source)
        {
            return Ok(());
        }
        self.held.push(row.clone());
        let enough = self.held.len() >= LOOKAHEAD_ROWS
            || self.held.iter().map(Row::bytes).sum::<usize>() > LOOKAHEAD_BYTES;
        if enough { self.release(feed) } else { Ok(()) }
    }

    pub fn finish(&mut self, feed: &mut Feed) -> Result<()> {
        if self.header.is_none() {
            self.release(feed)?;
        }
        if let Some(lines) = self.short_rows.lines() {
            let message = format!(
                "There are fewer cells than headers at {lines}; the cells at the end count as empty."
            );
            feed.warn("short_rows", None, message);
        }
        if let Some(lines) = self.notes.lines() {
            let (option, fate) = match leaves_out_notes(feed) {
                true => (None, "It was left out"),
                false => (
                    Some("columns"),
                    "It is kept in a column without a header, which you can drop in columns",
                ),
            };
            feed.warn(
                "note_beside_table",
                option,
                format!("Something stands beside the table at {lines}. {fate}."),
            );
        }
        if let Some(line) = self.total_line {
            let message = format!(
                "The last row, at line {line}, looks like a total. It counts as data unless it is removed from the file."
            );
            feed.warn("total_row", None, message);
        }
        Ok(())
    }

    fn pass_on(&mut self, row: &mut Row, header: Header, feed: &mut Feed) -> Result<()> {
        if row.line <= header.line {
            return Ok(());
        }
        if self.sparse
            && feed.source.guesses
            && row.extent() > header.extent
            && !self.place_note(row, header, feed)?
        {
            return Ok(());
        }
        if (self.names.len()..row.width()).any(|index| !trim(row.cell(index).text).is_empty()) {
            row.flaw = Some(format!(
                "it has {} cells but the table has {}; quote a cell that holds the delimiter, or set options.delimiter or options.headerRow",
                row.extent(),
                self.names.len()
            ));
        } else if row.width() < header.extent && !self.sparse {
            row.short = true;
            self.short_rows.add(row.line);
        }
        let is_total = ["total", "totals", "grand total", "sum"]
            .iter()
            .any(|word| row.cell(0).text.eq_ignore_ascii_case(word));
        self.total_line = is_total.then_some(row.line);
        feed.row(row)
    }

    /// False if the row has nothing else.
    fn place_note(&mut self, row: &mut Row, header: Header, feed: &mut Feed) -> Result<bool> {
        if leaves_out_notes(feed) {
            // A cell that touches the table may be a value whose header is missing, and makes its row a bad one.
            if row.cell(header.extent).text.is_empty() {
                self.notes.add(row.line);
                row.truncate(header.extent);
            }
            return Ok(row.extent() > 0);
        }
        if row.cell(header.extent).text.is_empty() {
            self.notes.add(row.line);
        }
        if row.width() > self.names.len() {
            self.names.resize(row.width(), String::new());
            feed.headers(&self.names, true)?;
        }
        Ok(true)
    }

    fn release(&mut self, feed: &mut Feed) -> Result<()> {
        let mut rows = std::mem::take(&mut self.held);
        let line;
        (line, self.names) = header_row::find(&rows, feed)?.unwrap_or_else(|| {
            let width = rows.iter().map(Row::extent).max().unwrap_or(0);
            (0, (1..=width).map(|position| format!("column_{position}")).collect())
        });
        let extent = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if self.sparse {
            self.names.resize(rows.iter().map(Row::width).fold(self.names.len(), usize::max), String::new());
        }
        feed.headers(&self.names, true)?;
        let header = *self.header.insert(Header { line, extent });
        rows.iter_mut().try_for_each(|row| self.pass_on(row, header, feed))
    }
}

/// The table has no column for them.
fn leaves_out_notes(feed: &Feed) -> bool {
    feed.source.expected.last().is_some_and(|last| !last.source.is_empty())
}
