//! CSV records, a cell at a time.
//!
//! `csv_core` parses. It forgives any quoting and does not say which cells were quoted, so this
//! looks at the raw bytes beside it: an open quote would otherwise swallow rows in silence.

use std::io::BufRead;
use std::ops::Range;

use csv_core::ReadFieldResult;

use crate::data::tabular::error::Tally;
use crate::data::tabular::row::Origin;
use crate::data::tabular::{Error, Result};

/// The widest row that a spreadsheet saves. Empty cells cost memory too.
const MAX_CELLS: usize = 16_384;

pub struct Records<R> {
    input: R,
    parser: csv_core::Reader,
    delimiter: u8,
    max_bytes: usize,
    next_line: u64,
    after_cr: bool,
    buffer: Vec<u8>,
    used: usize,
    /// The quoted cell being read, as the file has it.
    raw: Vec<u8>,
    /// Where the current record starts.
    pub line: u64,
    /// Its cells, as ranges of `bytes`.
    pub cells: Vec<(Range<usize>, Origin)>,
    /// Cells such as `"Big" Joe`, which are kept as written.
    pub stray_quotes: Tally,
}

impl<R: BufRead> Records<R> {
    pub fn new(input: R, delimiter: u8, max_bytes: usize) -> Self {
        Self {
            input,
            parser: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
            delimiter,
            max_bytes,
            next_line: 1,
            after_cr: false,
            buffer: vec![0; MAX_CELLS],
            used: 0,
            raw: Vec::new(),
            line: 1,
            cells: Vec::new(),
            stray_quotes: Tally::default(),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer[..self.used]
    }

    /// Moves to the next record; false at the end of the input.
    pub fn advance(&mut self) -> Result<bool> {
        self.used = 0;
        self.cells.clear();
        while let Some(byte) = self.peek_past_padding()? {
            if byte != b'\r' && byte != b'\n' {
                self.line = self.next_line;
                self.after_cr = false;
                if !self.split_plain_line()? {
                    while !self.read_cell()? {}
                }
                return Ok(true);
            }
            self.count_line_end(byte);
            self.input.consume(1);
        }
        Ok(false)
    }

    /// A whole line without quotes needs no parser, and splits three times as fast.
    fn split_plain_line(&mut self) -> Result<bool> {
        let input = self.input.fill_buf()?;
        let input = &input[..input.len().min(self.max_bytes).min(MAX_CELLS)];
        let Some(end) = memchr::memchr3(b'\n', b'\r', b'"', input).filter(|&end| input[end] != b'"') else {
            return Ok(false);
        };
        let mut start = 0;
        for delimiter in memchr::memchr_iter(self.delimiter, &input[..end]) {
            self.cells.push((start..delimiter, Origin::Bare));
            start = delimiter + 1;
        }
        self.cells.push((start..end, Origin::Bare));
        self.buffer[..end].copy_from_slice(&input[..end]);
        self.used = end;
        self.input.consume(end);
        Ok(true)
    }

    #[inline]
    fn peek_past_padding(&mut self) -> Result<Option<u8>> {
        loop {
            match self.input.fill_buf()?.first().copied() {
                Some(b' ') if self.delimiter != b' ' => self.input.consume(1),
                byte => return Ok(byte),
            }
        }
    }

    fn count_line_end(&mut self, byte: u8) {
        self.next_line += u64::from(byte == b'\r' || (byte == b'\n' && !self.after_cr));
        self.after_cr = byte == b'\r';
    }

    /// Reads one cell, and says whether it was the record's last.
    #[inline]
    fn read_cell(&mut self) -> Result<bool> {
        let quoted = self.peek_past_padding()? == Some(b'"');
        let start = self.used;
        let (last, terminator) = loop {
            let input = self.input.fill_buf()?;
            let (result, read, written) = self.parser.read_field(input, &mut self.buffer[self.used..]);
            let terminator = input[..read].last().copied();
            if quoted {
                self.raw.extend_from_slice(&input[..read]);
            }
            self.input.consume(read);
            self.used += written;
            if self.used > self.max_bytes {
                return Err(Error::row_too_large(self.line, self.max_bytes));
            }
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::OutputFull => self.buffer.resize(self.buffer.len() * 2, 0),
                ReadFieldResult::Field { record_end } => break (record_end, terminator),
                ReadFieldResult::End => break (true, None),
            }
        };
        let origin = if quoted { self.check_quotes(start, terminator.is_some())? } else { Origin::Bare };
        self.cells.push((start..self.used, origin));
        if self.cells.len() > MAX_CELLS {
            return Err(Error::too_many_columns());
        }
        // A byte between cells keeps two broken characters from passing as a whole one.
        self.append(b",");
        if let (true, Some(byte)) = (last, terminator) {
            self.count_line_end(byte);
        }
        Ok(last)
    }

    fn check_quotes(&mut self, start: usize, terminated: bool) -> Result<Origin> {
        let mut raw = std::mem::take(&mut self.raw);
        let padded = &raw[..raw.len() - usize::from(terminated)];
        let written = padded.trim_ascii_end();
        let quotes = |bytes: &[u8]| bytes.iter().filter(|&&byte| byte == b'"').count();
        let closed =
            written.ends_with(b"\"") && quotes(written) == 2 + 2 * quotes(&self.buffer[start..self.used]);
        let breaks = memchr::memchr2_iter(b'\r', b'\n', written)
            .filter(|&at| !written[at..].starts_with(b"\r\n"))
            .count();

        if closed {
            self.used -= padded.len() - written.len();
            self.next_line += breaks as u64;
        } else if breaks > 0 || (!terminated && quotes(written) % 2 == 1) {
            let line = self.next_line;
            let message = format!(
                "The quote that opens a cell at line {line} is never closed. Close it, and write a quote inside a cell twice."
            );
            return Err(Error::at_line("unclosed_quote", line, message));
        } else {
            self.stray_quotes.add(self.line);
            self.used = start;
            self.append(written);
        }
        raw.clear();
        self.raw = raw;
        Ok(if closed { Origin::Quoted } else { Origin::Bare })
    }

    #[inline]
    fn append(&mut self, bytes: &[u8]) {
        let end = self.used + bytes.len();
        if self.buffer.len() < end {
            self.buffer.resize(end * 2, 0);
        }
        self.buffer[self.used..end].copy_from_slice(bytes);
        self.used = end;
    }
}
