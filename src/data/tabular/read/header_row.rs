//! Tells the header from the titles above it.

use super::{Feed, Source, dialect};
use crate::data::tabular::error::excerpt;
use crate::data::tabular::row::{Cell, Row};
use crate::data::tabular::{Error, Result, headers, value};

const OPTION: Option<&str> = Some("options.headerRow");

/// The header row; none if the options say that the file has none.
pub fn find<'a>(rows: &'a [Row], feed: &mut Feed) -> Result<Option<&'a Row>> {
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

/// Whether the row holds the headers of the columns that the file should have.
pub fn is_expected(row: &Row, source: Source) -> bool {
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
    let is_table = width > 2 || spans[titles + 1..].iter().any(|&span| span > 1);
    if is_table && (data_cells == 0 || (one_cell_each && has_words)) { titles } else { 0 }
}

fn is_data(cell: Cell) -> bool {
    value::Number::read(cell.text, None).is_some() || value::Moment::read(cell.text, None).is_some()
}
