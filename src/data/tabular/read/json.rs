//! JSON Lines, and one JSON array of objects.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, Read};

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::Feed;
use super::objects::{Objects, not_objects};
use super::text::{Decoding, Stream, Text};
use crate::data::tabular::{Error, Result};

pub fn read_lines(text: Text, feed: &mut Feed) -> Result<()> {
    let (decoding, limit) = (text.decoding, feed.source.limits.max_row_bytes);
    let has_lf = text.sample.contains(&b'\n') || !text.sample.contains(&b'\r');
    let mut stream = text.into_stream();
    let mut objects = Objects::default();
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        match stream
            .by_ref()
            .take(limit as u64 + 1)
            .read_until(if has_lf { b'\n' } else { b'\r' }, &mut bytes)?
        {
            0 => break,
            length if length > limit => return Err(Error::row_too_large(line, limit)),
            _ => {}
        }
        match decoding.check(&bytes, line)?.trim() {
            "" => {}
            "{" if feed.summary.rows == 0 => return Err(not_objects()),
            object => objects.pass_on(object, line, feed)?,
        }
    }
    objects.finish()
}

pub fn read_array(text: Text, feed: &mut Feed) -> Result<()> {
    let (decoding, limit) = (text.decoding, feed.source.limits.max_row_bytes);
    let place = Place { line: Cell::new(1), row_bytes: Cell::new(0) };
    let mut parser =
        serde_json::Deserializer::from_reader(Metered { stream: text.into_stream(), place: &place, limit });
    let mut elements = Elements { feed, place: &place, decoding, objects: Objects::default(), failure: None };

    let Err(error) = parser.deserialize_seq(&mut elements).and_then(|()| parser.end()) else {
        return elements.objects.finish();
    };
    let line = place.line.get();
    Err(match elements.failure {
        Some(failure) => failure,
        None if place.row_bytes.get() > limit => Error::row_too_large(line, limit),
        None if error.is_io() => Error::Io(error.into()),
        None if error.is_data() => not_objects(),
        None if error.to_string().starts_with("invalid unicode") => decoding.error(line),
        None => Error::at_line("bad_json", line, format!("The file is not valid JSON: {error}.")),
    })
}

/// Passes on an array's elements as they are parsed.
struct Elements<'a, 'f> {
    feed: &'a mut Feed<'f>,
    place: &'a Place,
    decoding: Decoding,
    objects: Objects,
    /// Carries an error of ours out through the parser.
    failure: Option<Error>,
}

impl<'de> Visitor<'de> for &mut Elements<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<(), A::Error> {
        while let Some(element) = elements.next_element::<Box<RawValue>>()? {
            self.place.row_bytes.set(0);
            let line = self.place.line.get() - element.get().matches('\n').count() as u64;
            let object = self.decoding.check(element.get().as_bytes(), line);
            if let Err(failure) = object.and_then(|object| self.objects.pass_on(object, line, self.feed)) {
                self.failure = Some(failure);
                return Err(de::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

/// How far the parser has read, which it does not tell.
struct Place {
    line: Cell<u64>,
    row_bytes: Cell<usize>,
}

struct Metered<'a> {
    stream: Stream<'a>,
    place: &'a Place,
    limit: usize,
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.stream.read(buffer)?;
        self.place
            .line
            .update(|line| line + buffer[..read].iter().filter(|&&byte| byte == b'\n').count() as u64);
        self.place.row_bytes.update(|bytes| bytes + read);
        if self.place.row_bytes.get() > self.limit {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            Ok(read)
        }
    }
}
