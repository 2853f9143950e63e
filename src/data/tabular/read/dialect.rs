//! Which character separates a CSV file's cells.

use super::Source;
use super::records::Records;
use crate::data::tabular::headers;

/// A tie goes to the later one, which is less likely to be part of a value.
const CANDIDATES: [u8; 4] = [b',', b'|', b';', b'\t'];
const SAMPLE_ROWS: usize = 200;

/// The delimiter that Excel's `sep=;` first line declares.
pub fn declared(sample: &[u8]) -> Option<u8> {
    let line = sample.split(|byte| b"\r\n".contains(byte)).next()?;
    let line = line.strip_prefix(b"\"").and_then(|line| line.strip_suffix(b"\"")).unwrap_or(line);
    let (prefix, rest) = line.split_at_checked(4)?;
    let delimiter =
        rest.first().filter(|first| first.is_ascii() && rest.iter().all(|byte| byte == *first))?;
    prefix.eq_ignore_ascii_case(b"sep=").then_some(*delimiter)
}

pub fn delimiter(sample: &[u8], source: Source) -> u8 {
    // The expected headers outrank the option, which was set for the first file and not for this one.
    let finds_headers = |&delimiter: &u8| {
        let mut records = Records::new(sample, delimiter, usize::MAX);
        matches!(records.advance(), Ok(true))
            && records.cells.len() > 1
            && records.cells.iter().all(|(span, _)| {
                headers::is_known(&String::from_utf8_lossy(&records.bytes()[span.clone()]), source.expected)
            })
    };
    (CANDIDATES.into_iter().find(finds_headers))
        .or(source.options.delimiter_byte())
        .or_else(|| declared(sample))
        .unwrap_or_else(|| sniff(sample))
}

fn sniff(sample: &[u8]) -> u8 {
    let scored = CANDIDATES.into_iter().filter_map(|delimiter| Some((score(sample, delimiter)?, delimiter)));
    scored.max_by_key(|(score, _)| *score).map_or(b',', |(_, delimiter)| delimiter)
}

/// How well a delimiter makes a table: the rows it splits, those of the commonest width, and that width.
fn score(sample: &[u8], delimiter: u8) -> Option<(usize, usize, usize)> {
    let mut records = Records::new(sample, delimiter, usize::MAX);
    let mut widths = Vec::new();
    while widths.len() < SAMPLE_ROWS && matches!(records.advance(), Ok(true)) {
        widths.push(records.cells.len());
    }
    let first_split = widths.iter().position(|&width| width > 1)?;
    let split: Vec<usize> = widths.iter().copied().filter(|&width| width > 1).collect();
    let (agreeing, width) = commonest(&split)?;
    let is_table = first_split == 0 || (split.len() > 1 && split.len() * 2 > widths.len() - first_split);
    is_table.then_some((split.len(), agreeing, width))
}

/// How often the commonest value occurs, and that value; the larger one in a tie.
pub fn commonest(values: &[usize]) -> Option<(usize, usize)> {
    values.iter().map(|value| (values.iter().filter(|other| *other == value).count(), *value)).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delimiter_is_the_one_that_makes_a_table() {
        for (sample, delimiter) in [
            ("a;b\n1,5;2,5\n3,5;4,5\n", b';'),
            ("Stock, third quarter\n\na;b;c\n1;2;3\n", b';'),
            ("a\tb\rx, y\tz\r", b'\t'),
            ("a,b\n\"x;y;z\",2\n", b','),
            ("a|b\n1|2\n", b'|'),
            ("note\nplain\nthis; that\nplain\n", b','),
        ] {
            assert_eq!(sniff(sample.as_bytes()), delimiter, "{sample:?}");
        }
    }

    #[test]
    fn a_sep_line_declares_the_delimiter() {
        assert_eq!(declared(b"sep=;\r\na;b"), Some(b';'));
        assert_eq!(declared(b"sep=x,y\n1,2"), None);
    }
}
