//! How much memory reading a file takes, beyond a row. Only a workbook takes any: calamine holds all its shared strings
//! and styles at once, and a small zip file can have a hundred million of them.

use std::{
    fs::File,
    io::{BufReader, Read, Seek},
};

use quick_xml::{
    Reader,
    events::{BytesStart, Event},
};

use super::workbook::{check_unpacked_size, damaged};
use crate::tabular::{Error, Limits, Result, Watch};

/// Its place in the list, and the least that an allocation takes.
const BYTES_OF_A_STRING: usize = 56;
/// The other elements that calamine keeps, and about what each takes.
const KEPT_ELEMENTS: [&str; 10] =
    ["xf", "dxf", "font", "fill", "border", "numFmt", "cellStyle", "sheet", "definedName", "Relationship"];
const BYTES_OF_A_KEPT_ELEMENT: usize = 512;
/// A cell, or any other one thing, is held as it is read, as it is unescaped, and in its row.
const COPIES_OF_A_PIECE: usize = 3;
const BYTES_OF_AN_OPEN_ELEMENT: usize = 32;
const EVENTS_PER_REPORT: u32 = 1 << 16;

/// Stops as soon as it is more than `most`.
pub fn weigh(mut file: &File, limits: &Limits, most: usize, watch: Watch) -> Result<usize> {
    file.rewind()?;
    // What is no workbook is refused later, by whatever tries to read it as one.
    let Ok(mut archive) = zip::ZipArchive::new(BufReader::new(file.try_clone()?)) else { return Ok(0) };
    check_unpacked_size(file, limits)?;
    let mut scale = Scale {
        kept: 0,
        largest_piece: 0,
        open: Vec::new(),
        open_bytes: 0,
        most_open_bytes: 0,
        piece: None,
        most,
        watch,
    };
    for index in 0..archive.len() {
        scale.add_part(archive.by_index(index).map_err(damaged)?)?;
    }
    Ok(scale.weight())
}

struct Scale<'a> {
    kept: usize,
    largest_piece: usize,
    /// What the XML reader keeps of each element that is open.
    open: Vec<usize>,
    open_bytes: usize,
    most_open_bytes: usize,
    /// The cell or kept element that is being read. As in calamine, only an end tag of its name ends it.
    piece: Option<Piece>,
    most: usize,
    watch: Watch<'a>,
}

struct Piece {
    name: String,
    is_kept: bool,
}

impl Scale<'_> {
    fn weight(&self) -> usize {
        self.kept + self.most_open_bytes + COPIES_OF_A_PIECE * self.largest_piece
    }

    fn add_part(&mut self, part: impl Read) -> Result<()> {
        (self.open, self.open_bytes, self.piece) = (Vec::new(), 0, None);
        // One byte more than fits, so that a piece which is cut short here is known to be too large.
        let longest_piece = (self.most / COPIES_OF_A_PIECE + 1) as u64;
        let mut xml = Reader::from_reader(BufReader::new(part).take(longest_piece));
        xml.config_mut().check_end_names = false;
        xml.config_mut().expand_empty_elements = true;
        let mut buffer = Vec::new();
        for count in 1_u32.. {
            buffer.clear();
            // After an error in a part, calamine reads no more of it either.
            let event = xml.read_event_into(&mut buffer).unwrap_or(Event::Eof);
            self.add_event(&event);
            self.largest_piece = self.largest_piece.max((longest_piece - xml.get_ref().limit()) as usize);
            if self.piece.is_none() {
                xml.get_mut().set_limit(longest_piece);
            }
            if self.weight() > self.most {
                return Err(too_heavy(self.most));
            } else if count % EVENTS_PER_REPORT == 0 && (self.watch)(1.0).is_break() {
                return Err(Error::Stopped);
            } else if matches!(event, Event::Eof) {
                break;
            }
        }
        Ok(())
    }

    fn add_event(&mut self, event: &Event) {
        match event {
            Event::Start(element) => self.add_element(element),
            Event::End(element) => {
                self.open_bytes -= self.open.pop().unwrap_or(0);
                self.piece.take_if(|piece| piece.name == element.name().as_ref());
            }
            text if self.piece.as_ref().is_some_and(|piece| piece.is_kept) => self.kept += text.len(),
            _ => {}
        }
    }

    fn add_element(&mut self, element: &BytesStart) {
        let (name, local_name) = (element.name(), element.local_name());
        let open_bytes = BYTES_OF_AN_OPEN_ELEMENT + 2 * name.as_ref().len();
        self.open.push(open_bytes);
        self.open_bytes += open_bytes;
        self.most_open_bytes = self.most_open_bytes.max(self.open_bytes);

        let kept = match local_name.as_ref() {
            "c" => 0,
            "si" | "mergeCell" => BYTES_OF_A_STRING,
            other if KEPT_ELEMENTS.contains(&other) => BYTES_OF_A_KEPT_ELEMENT + element.len(),
            _ => return,
        };
        self.kept += kept;
        self.piece
            .get_or_insert_with(|| Piece { name: name.as_ref().to_owned(), is_kept: kept > 0 })
            .is_kept |= kept > 0;
    }
}

fn too_heavy(most: usize) -> Error {
    let message = format!(
        "Reading the workbook would take more than the {most} bytes of memory that one workspace may use \
        (JOBDOCK_MEMORY_BYTES). Save the sheet as CSV."
    );
    Error::file("workbook_too_large", message)
}
