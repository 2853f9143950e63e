//! One sheet of an xlsx workbook.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use chrono::NaiveTime;

use super::Feed;
use super::grid::Grid;
use crate::data::model::table::header_key;
use crate::data::tabular::row::{Origin, Row};
use crate::data::tabular::{Error, Limits, MAX_COLUMNS, Result};

/// A workbook stores a text once, however many cells have it. Written out, they may be this many times its size limit.
const MOST_REPETITION: u64 = 4;

type Workbook<'a> = Xlsx<BufReader<&'a File>>;

pub fn read(feed: &mut Feed) -> Result<()> {
    check_unpacked_size(feed.source.file, feed.source.limits)?;
    let mut workbook = Workbook::new(BufReader::new(feed.source.rewound()?))
        .map_err(|_| Error::no_table("it is a zip archive, but not a readable xlsx workbook"))?;
    let sheets: Vec<_> = workbook
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet)
        .cloned()
        .collect();
    let names = sheets.iter().map(|sheet| format!("\"{}\"", sheet.name)).collect::<Vec<_>>().join(", ");

    if let Some(wanted) = &feed.source.options.sheet {
        let sheet =
            sheets.iter().find(|sheet| header_key(&sheet.name) == header_key(wanted)).ok_or_else(|| {
                Error::file(
                    "unknown_sheet",
                    format!("There is no sheet \"{wanted}\". Set options.sheet to one of {names}."),
                )
            })?;
        return read_sheet(&mut workbook, &sheet.name, feed)?.finish(feed);
    }
    for sheet in sheets.iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let grid = read_sheet(&mut workbook, &sheet.name, feed)?;
        if grid.is_empty() {
            continue;
        }
        if sheets.len() > 1 {
            let message = format!(
                "Of the sheets {names}, only \"{}\" was read. Set options.sheet to choose.",
                sheet.name
            );
            feed.warn("other_sheets", Some("options.sheet"), message);
        }
        return grid.finish(feed);
    }
    Err(Error::no_table("every visible sheet is empty"))
}

/// Declared sizes refuse an honest giant at once; unpacking to nowhere catches one that lies.
pub(super) fn check_unpacked_size(file: &File, limits: &Limits) -> Result<()> {
    let limit = limits.max_unpacked_bytes;
    let too_large = || {
        let message =
            format!("The workbook unpacks to more than the limit of {limit} bytes. Save the sheet as CSV.");
        Error::file("workbook_too_large", message)
    };
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    if archive.decompressed_size().is_some_and(|declared| declared > u128::from(limit)) {
        return Err(too_large());
    }
    let mut left = limit;
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(damaged)?.take(left.saturating_add(1));
        left =
            left.checked_sub(io::copy(&mut part, &mut io::sink()).map_err(damaged)?).ok_or_else(too_large)?;
    }
    Ok(())
}

pub(super) fn damaged(cause: impl Display) -> Error {
    Error::file("bad_workbook", format!("The file is not a readable xlsx workbook: {cause}."))
}

fn read_sheet(workbook: &mut Workbook, name: &str, feed: &mut Feed) -> Result<Grid> {
    let limit = feed.source.limits.max_row_bytes;
    let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
    let mut grid = Grid::sparse();
    let mut row = Row::default();
    let most_text = feed.source.limits.max_unpacked_bytes.saturating_mul(MOST_REPETITION);
    let mut shared_text = 0;
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        if matches!(cell.get_value(), DataRef::Empty) {
            continue;
        }
        let (line, index) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
        if index >= MAX_COLUMNS {
            return Err(Error::too_many_columns());
        }
        if line != row.line {
            if row.width() > 0 {
                grid.push(&mut row, feed)?;
            }
            row.start(line);
        }
        if let DataRef::SharedString(text) = cell.get_value() {
            shared_text += text.len() as u64;
            if shared_text > most_text {
                let message =
                    format!("The sheet's cells hold more than the limit of {most_text} bytes of text.");
                return Err(Error::file("workbook_too_large", message));
            }
        }
        set_cell(&mut row, index, cell.get_value());
        if row.bytes() > limit {
            return Err(Error::row_too_large(line, limit));
        }
    }
    if row.width() > 0 {
        grid.push(&mut row, feed)?;
    }
    Ok(grid)
}

fn set_cell(row: &mut Row, index: usize, value: &DataRef) {
    let typed = match value {
        DataRef::Empty => return,
        DataRef::SharedString(text) => return row.set(index, text, Origin::Bare),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            return row.set(index, text, Origin::Bare);
        }
        DataRef::Error(error) => return row.set(index, &error.to_string(), Origin::Bare),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(moment) => spell_time(moment),
    };
    row.set(index, &typed, Origin::Native);
}

fn spell_time(value: &ExcelDateTime) -> String {
    let days = value.as_f64();
    if value.is_duration() || (0.0..1.0).contains(&days) {
        let millis = (days.abs() * 86_400_000.0).round() as u64;
        let (sign, seconds) = (if days < 0.0 { "-" } else { "" }, millis / 1000);
        let clock = format!(
            "{sign}{:02}:{:02}:{:02}.{:03}",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60,
            millis % 1000
        );
        return clock.trim_end_matches(".000").to_owned();
    }
    const LAST_DAY: f64 = 2_958_466.0;
    match (0.0..LAST_DAY).contains(&days).then(|| value.as_datetime()).flatten() {
        Some(moment) if moment.time() == NaiveTime::MIN => moment.date().to_string(),
        Some(moment) => moment.to_string(),
        None => days.to_string(),
    }
}
