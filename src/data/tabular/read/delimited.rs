//! CSV and its relatives.

use super::grid::Grid;
use super::records::Records;
use super::text::Text;
use super::{Feed, dialect};
use crate::data::tabular::error::Tally;
use crate::data::tabular::row::{Origin, Row};
use crate::data::tabular::{Result, spreadsheet};

pub fn read(text: Text, feed: &mut Feed) -> Result<()> {
    let delimiter = dialect::delimiter(&text.sample, feed.source);
    let has_sep_line = dialect::declared(&text.sample).is_some();
    feed.summary.delimiter = Some(delimiter);

    let decoding = text.decoding;
    let mut records = Records::new(text.into_stream(), delimiter, feed.source.limits.max_row_bytes);
    if has_sep_line {
        records.advance()?;
    }

    let mut grid = Grid::default();
    let mut row = Row::default();
    let mut escapes = Tally::default();
    while records.advance()? {
        let text = decoding.check(records.bytes(), records.line)?;
        row.start(records.line);
        for (span, origin) in &records.cells {
            let cell = &text[span.clone()];
            let unescaped = if *origin == Origin::Quoted { spreadsheet::unescape(cell) } else { None };
            if unescaped.is_some() {
                escapes.add(records.line);
            }
            row.push(unescaped.unwrap_or(cell), *origin);
        }
        grid.push(&mut row, feed)?;
    }
    grid.finish(feed)?;

    if let Some(lines) = records.stray_quotes.lines() {
        let message = format!(
            "Text follows a closing quote at {lines}; it was kept as written, quotes included. Write a quote inside a cell twice."
        );
        feed.warn("stray_quote", None, message);
    }
    if let Some(lines) = escapes.lines() {
        let message =
            format!("The apostrophe that guards formula-like text in a spreadsheet was removed at {lines}.");
        feed.warn("formula_escape_removed", None, message);
    }
    Ok(())
}
