//! A file's bytes as UTF-8.

use std::io::{Cursor, Read};

use buffer_redux::{BufReader, policy::MinBuffered};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::Source;
use crate::tabular::{
    CHUNK_BYTES, Error, Result,
    model::options::{FileFormat, FileOptions},
};

const OTHER_FORMATS: [(&[u8], &str); 5] = [
    (b"%PDF-", "it is a PDF document"),
    (b"\x89PNG", "it is an image"),
    (b"\xff\xd8\xff", "it is an image"),
    (b"\x1f\x8b", "it is compressed, so unpack it first"),
    (b"\xd0\xcf\x11\xe0", "it is an old or password-protected Office file, so save it as plain xlsx or CSV"),
];

/// It always has enough at hand to tell whether a line is a comment.
pub type Stream<'a> = BufReader<Box<dyn Read + 'a>, MinBuffered>;

pub struct Text<'a> {
    /// The start of the text, for telling its format and dialect.
    pub sample: Vec<u8>,
    pub decoding: Decoding,
    rest: Box<dyn Read + 'a>,
}

impl<'a> Text<'a> {
    pub fn open(source: Source<'a>) -> Result<Self> {
        let magic = source.magic()?;
        if let Some((_, reason)) = OTHER_FORMATS.iter().find(|(start, _)| magic.starts_with(start)) {
            return Err(Error::no_table(reason));
        }
        let marked = Encoding::for_bom(&magic).map(|(encoding, _)| encoding);
        let encoding = marked.or(source.options.text_encoding()).unwrap_or(UTF_8);
        let mut rest = DecodeReaderBytesBuilder::new()
            .encoding((encoding != UTF_8).then_some(encoding))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(source.rewound()?);

        let mut sample = Vec::new();
        rest.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut sample)?;
        if sample.iter().take_while(|byte| !b"\r\n".contains(byte)).any(|&byte| byte == 0) {
            return Err(Error::no_table(
                "it is not text. If it is UTF-16, set options.encoding to utf-16le or utf-16be",
            ));
        }
        Ok(Self { sample, decoding: Decoding(encoding), rest: Box::new(rest) })
    }

    pub fn format(&self) -> FileFormat {
        // JSON under a comment or a code fence is still JSON, and is better refused than read as CSV.
        let is_remark =
            |line: &&[u8]| line.starts_with(b"#") || line.starts_with(b"//") || line.starts_with(b"```");
        let lines = self.sample.split(|&byte| byte == b'\n').skip_while(is_remark);
        let mut marks = lines.flatten().filter(|byte| !byte.is_ascii_whitespace());
        match (marks.next(), marks.next()) {
            (Some(b'['), Some(b'{' | b'[' | b']' | b'"' | b'0'..=b'9')) => FileFormat::Json,
            (Some(b'{'), Some(b'"' | b'}')) => FileFormat::Jsonl,
            _ => FileFormat::Csv,
        }
    }

    /// Whether the file may go on after the sample.
    pub fn is_cut(&self) -> bool {
        self.sample.len() == CHUNK_BYTES
    }

    /// The sample, without a last line that is cut short.
    pub fn whole_lines(&self) -> &[u8] {
        let last_end = memchr::memrchr2(b'\n', b'\r', &self.sample).filter(|_| self.is_cut());
        last_end.map_or(&self.sample, |end| &self.sample[..=end])
    }

    pub fn into_stream(self) -> Stream<'a> {
        let whole: Box<dyn Read> = Box::new(Cursor::new(self.sample).chain(self.rest));
        BufReader::with_capacity(CHUNK_BYTES, whole).set_policy(MinBuffered(FileOptions::MAX_COMMENT_PREFIX))
    }
}

/// The encoding that the text was read in.
#[derive(Clone, Copy)]
pub struct Decoding(&'static Encoding);

impl Decoding {
    /// UTF-8 arrives unchecked; any other decoder has marked what it could not read.
    pub fn check(self, bytes: &[u8], line: u64) -> Result<&str> {
        let text = str::from_utf8(bytes).ok();
        text.filter(|text| self.0 == UTF_8 || !text.contains(char::REPLACEMENT_CHARACTER))
            .ok_or_else(|| self.error(line))
    }

    pub fn error(self, line: u64) -> Error {
        let message = format!(
            "The text at line {line} is not valid {}. Set options.encoding to the file's encoding, such as windows-1252.",
            self.0.name()
        );
        Error::at_line("bad_encoding", line, message)
    }
}
