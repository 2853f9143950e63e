//! Turns a file of any format into headers and rows.

mod delimited;
mod dialect;
mod grid;
mod header_row;
mod json;
mod objects;
mod records;
mod text;
mod workbook;
mod workbook_weight;

use std::fs::File;
use std::io::{Read, Seek};

use super::row::Row;
use super::{Error, Limits, MAX_COLUMNS, Result, Watch};
use crate::data::model::table::{Column, FileFormat, FileOptions, Warning};
use text::Text;
pub use workbook_weight::weigh;

/// Receives a table as it is read.
pub trait Sink {
    /// Called before the first row. A JSON file calls it again with a longer list at each new key.
    fn headers(&mut self, headers: &[String], all_known: bool) -> Result<()>;
    fn row(&mut self, row: &Row) -> Result<()>;
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub file: &'a File,
    pub options: &'a FileOptions,
    pub limits: &'a Limits,
    /// The columns that the file should have, which help to find its header. Empty if unknown.
    pub expected: &'a [Column],
}

/// What reading found out besides the cells.
#[derive(Default)]
pub struct Summary {
    pub rows: u64,
    pub delimiter: Option<u8>,
    pub warnings: Vec<Warning>,
}

impl<'a> Source<'a> {
    pub fn read(self, sink: &mut dyn Sink, watch: Watch) -> Result<Summary> {
        self.options.check().map_err(|(_, message)| Error::file("invalid_options", message))?;
        let size = self.file.metadata()?.len();
        let mut feed =
            Feed { source: self, sink, watch, size, unreported_bytes: 0, summary: Summary::default() };

        let mut magic = Vec::new();
        self.rewound()?.take(8).read_to_end(&mut magic)?;
        if self.options.format.map_or(magic.starts_with(b"PK\x03\x04"), |format| format == FileFormat::Xlsx) {
            workbook::read(&mut feed)?;
        } else {
            let text = Text::open(self, &magic)?;
            match self.options.format.unwrap_or_else(|| text.format()) {
                FileFormat::Json => json::read_array(text, &mut feed)?,
                FileFormat::Jsonl => json::read_lines(text, &mut feed)?,
                _ => delimited::read(text, &mut feed)?,
            }
        }
        Ok(feed.summary)
    }

    fn rewound(mut self) -> Result<&'a File> {
        self.file.rewind()?;
        Ok(self.file)
    }
}

/// Stands between a format's reader and the sink, to count rows and report progress.
pub struct Feed<'a> {
    source: Source<'a>,
    sink: &'a mut dyn Sink,
    watch: Watch<'a>,
    size: u64,
    unreported_bytes: usize,
    summary: Summary,
}

impl Feed<'_> {
    const ROWS_PER_REPORT: u64 = 4096;
    const BYTES_PER_REPORT: usize = 4 << 20;

    fn headers(&mut self, headers: &[String], all_known: bool) -> Result<()> {
        if headers.len() > MAX_COLUMNS {
            return Err(Error::too_many_columns());
        }
        self.sink.headers(headers, all_known)
    }

    fn row(&mut self, row: &Row) -> Result<()> {
        self.unreported_bytes += row.bytes();
        if self.summary.rows.is_multiple_of(Self::ROWS_PER_REPORT)
            || self.unreported_bytes > Self::BYTES_PER_REPORT
        {
            self.unreported_bytes = 0;
            let done = self.source.file.stream_position()? as f32 / self.size as f32;
            if (self.watch)(done.min(1.0)).is_break() {
                return Err(Error::Stopped);
            }
        }
        self.summary.rows += 1;
        self.sink.row(row)
    }

    fn warn(&mut self, code: &str, option: Option<&str>, message: String) {
        self.summary.warnings.push(super::error::warning(code, None, option, message));
    }
}
