//! CSV that a spreadsheet opens without running any of it, and that loads again unchanged.

use super::row::trim;

/// Text that a spreadsheet would run, or that would be taken for such text already escaped.
fn needs_escape(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let is_negative_number = || {
        let digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
        let unsigned =
            text.strip_prefix('-').map(|number| number.strip_suffix(POINT_MARKER).unwrap_or(number));
        unsigned.is_some_and(|number| number.splitn(2, '.').all(digits))
    };
    text.starts_with(['\t', '\r'])
        || (text.trim_start().starts_with(['=', '+', '-', '@']) && !is_negative_number())
}

/// Makes `1.234` a number that nobody can read as a thousand and more, without changing its value.
pub const POINT_MARKER: &str = "e0";

/// The text behind an escaped cell.
pub fn unescape(cell: &str) -> Option<&str> {
    cell.strip_prefix('\'').filter(|text| needs_escape(text))
}

pub fn write_row(cells: impl IntoIterator<Item = impl AsRef<str>>, out: &mut String) {
    let start = out.len();
    let mut empty = true;
    for (index, cell) in cells.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        empty &= cell.as_ref().is_empty();
        write_cell(cell.as_ref(), out);
    }
    if empty {
        // Tells a row of nulls from a blank line.
        out.insert_str(start, "\"\"");
    }
    out.push('\n');
}

fn write_cell(text: &str, out: &mut String) {
    let escape = needs_escape(text);
    // Other delimiters are quoted too: a spreadsheet set to split at them would find new cells.
    let special = text.bytes().any(|byte| matches!(byte, b',' | b';' | b'|' | b'\t' | b'"' | b'\r' | b'\n'));
    if !escape && !special && trim(text).len() == text.len() && !text.starts_with(['[', '{', '\u{feff}']) {
        return out.push_str(text);
    }
    out.push_str(if escape { "\"'" } else { "\"" });
    for piece in text.split_inclusive('"') {
        out.push_str(piece);
        if piece.ends_with('"') {
            out.push('"');
        }
    }
    out.push('"');
}
