//! Finds the table among the rows of a CSV file or a sheet: its header, and what is no part of it.

use super::{Feed, Source, dialect};
use crate::tabular::error::{Tally, excerpt};
use crate::tabular::row::{Cell, Row};
use crate::tabular::{Error, Result, headers, value};

const OPTION: Option<&str> = Some("options.headerRow");
const LOOKAHEAD_ROWS: usize = 50;
const LOOKAHEAD_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Grid {
    /// Rows that lack their empty cells at the end are normal, as in a sheet.
    sparse: bool,
    /// The first rows, held back until the header is known.
    held: Vec<Row>,
    header: Option<Header>,
    short_rows: Tally,
}

#[derive(Clone, Copy)]
struct Header {
    line: u64,
    width: usize,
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
            && !is_expected(&self.held[0], feed.source)
        {
            return Ok(());
        }
        self.held.push(row.clone());
        let enough = self.held.len() >= LOOKAHEAD_ROWS
            || self.held.iter().map(Row::bytes).sum::<usize>() > LOOKAHEAD_BYTES;
        if enough { self.release(feed) } else { Ok(()) }
    }

    pub fn finish(mut self, feed: &mut Feed) -> Result<()> {
        if self.header.is_none() {
            self.release(feed)?;
        }
        if let Some(lines) = self.short_rows.lines() {
            let message = format!(
                "There are fewer cells than headers at {lines}; the cells at the end count as empty."
            );
            feed.warn("short_rows", None, message);
        }
        Ok(())
    }

    fn pass_on(&mut self, row: &mut Row, header: Header, feed: &mut Feed) -> Result<()> {
        if row.line <= header.line {
            return Ok(());
        }
        if row.width() > header.width && row.extent() > header.width {
            row.flaw = Some(format!(
                "it has {} cells but the table has {}; quote a cell that holds the delimiter, or set options.delimiter or options.headerRow",
                row.extent(),
                header.width
            ));
        } else if row.width() < header.extent && !self.sparse {
            row.short = true;
            self.short_rows.add(row.line);
        }
        feed.row(row)
    }

    fn release(&mut self, feed: &mut Feed) -> Result<()> {
        let mut rows = std::mem::take(&mut self.held);
        let (line, mut names): (u64, Vec<String>) = match find_header(&rows, feed)? {
            Some(row) => (row.line, row.cells().map(|cell| headers::tidy(cell.text)).collect()),
            None => {
                let width = rows.iter().map(Row::extent).max().unwrap_or(0);
                (0, (1..=width).map(|position| format!("column_{position}")).collect())
            }
        };
        let extent = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        if self.sparse {
            names.resize(rows.iter().map(Row::width).fold(names.len(), usize::max), String::new());
        }
        feed.headers(&names, true)?;
        let header = *self.header.insert(Header { line, width: names.len(), extent });
        rows.iter_mut().try_for_each(|row| self.pass_on(row, header, feed))
    }
}

/// The header row; none if the options say that the file has none.
fn find_header<'a>(rows: &'a [Row], feed: &mut Feed) -> Result<Option<&'a Row>> {
    let first = rows.first().ok_or_else(|| Error::no_table("it is empty"))?;
    match feed.source.options.header_row.map(u64::from) {
        Some(_) if is_expected(first, feed.source) => Ok(Some(first)),
        Some(0) => Ok(None),
        Some(line) => rows.iter().find(|row| row.line == line).map(Some).ok_or_else(|| {
            Error::at_line(
                "no_header",
                line,
                format!("There are no headers at line {line}, where options.headerRow points."),
            )
        }),
        None => {
            let index = rows
                .iter()
                .position(|row| is_expected(row, feed.source))
                .unwrap_or_else(|| count_titles(rows));
            let (header, line) = (&rows[index], rows[index].line);
            if index > 0 {
                let title =
                    first.cells().map(|cell| cell.text).find(|text| !text.is_empty()).unwrap_or_default();
                let message = format!(
                    "The headers were found at line {line}, and what is above them was skipped as a title, from {} at line {}. Set options.headerRow to confirm or change that.",
                    excerpt(title),
                    first.line
                );
                feed.warn("title_rows_skipped", OPTION, message);
            }
            if feed.source.expected.is_empty() && header.cells().any(is_data) {
                let message = format!(
                    "The headers at line {line} look like data. If the file has no headers, set options.headerRow to 0."
                );
                feed.warn("header_looks_like_data", OPTION, message);
            }
            Ok(Some(header))
        }
    }
}

fn is_expected(row: &Row, source: Source) -> bool {
    let texts: Vec<&str> = row.cells().map(|cell| cell.text).filter(|text| !text.is_empty()).collect();
    let needed = source.expected.iter().filter(|column| !column.drop && !column.source.is_empty()).count();
    texts.len() >= needed.max(1) && texts.iter().all(|text| headers::is_known(text, source.expected))
}

/// Titles are the rows at the top that span no more than half of the table.
fn count_titles(rows: &[Row]) -> usize {
    let indent = |row: &Row| row.cells().position(|cell| !cell.text.is_empty());
    let margin = rows.iter().filter_map(indent).min().unwrap_or(0);
    let spans: Vec<usize> = rows.iter().map(|row| row.extent().saturating_sub(margin)).collect();
    let wide: Vec<usize> = spans.iter().copied().filter(|&span| span > 1).collect();
    let width = dialect::commonest(&wide).map_or(1, |(_, width)| width);
    let titles = spans.iter().position(|span| span * 2 > width).unwrap_or(0);

    // A narrow header over wide data is no title: its rows are ragged, and must be reported as such.
    let below = &rows[titles];
    let data_cells = below.cells().filter(|cell| is_data(*cell)).count();
    let one_cell_each = spans[..titles].iter().all(|&span| span <= 1);
    let has_words = data_cells < spans[titles];
    let has_rows = spans[titles + 1..].iter().any(|&span| span > 1);
    if has_rows && (data_cells == 0 || (one_cell_each && has_words)) { titles } else { 0 }
}

fn is_data(cell: Cell) -> bool {
    value::Number::read(cell.text, None).is_some() || value::Moment::read(cell.text, None).is_some()
}
