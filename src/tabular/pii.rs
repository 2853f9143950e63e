//! Finds personal data by its shape and checksum, and hides it.

use std::borrow::Cow;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use crate::model::table::ColumnType;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Email,
    Phone,
    Card,
    Iban,
    Ip,
    Ssn,
}

/// The names of the kinds, in their order.
pub const KINDS: [&str; 6] = ["email", "phone", "card", "iban", "ip", "ssn"];

/// Whether a valid value of this type is worth searching. A number can only be a card's.
#[inline]
pub fn may_be_in(kind: ColumnType, text: &str) -> bool {
    match kind {
        ColumnType::Text | ColumnType::Jsonb => true,
        ColumnType::Bigint | ColumnType::Numeric => {
            text.len() >= 13 && text.bytes().all(|byte| byte.is_ascii_digit())
        }
        _ => false,
    }
}

/// Hides all but spaces and ASCII punctuation. Masking twice changes nothing more.
pub fn mask(text: &str) -> impl Iterator<Item = char> {
    text.chars().map(|c| if c.is_ascii_punctuation() || c.is_whitespace() { c } else { '*' })
}

/// Hides the personal data in a text and leaves the rest.
pub fn mask_found(text: &str) -> Cow<'_, str> {
    let (mut masked, mut done) = (String::new(), 0);
    find(text, |_, span| {
        masked.push_str(&text[done..span.start]);
        done = span.end;
        masked.extend(mask(&text[span]));
    });
    if done == 0 { text.into() } else { (masked + &text[done..]).into() }
}

pub fn find(text: &str, mut found: impl FnMut(Kind, Range<usize>)) {
    let bytes = text.as_bytes();
    let mut done = 0;
    // Addresses first, since one may hold digits that would pass for something else.
    for at in memchr::memchr_iter(b'@', bytes) {
        if let Some(span) = (at >= done).then(|| email(&bytes[done..], at - done)).flatten() {
            find_numbers(&bytes[..done + span.start], done, &mut found);
            found(Kind::Email, done + span.start..done + span.end);
            done += span.end;
        }
    }
    find_numbers(bytes, done, &mut found);
}

fn email(text: &[u8], at: usize) -> Option<Range<usize>> {
    let is_letter = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
    let local = text[..at]
        .iter()
        .rev()
        .take_while(|byte| is_letter(byte) || matches!(byte, b'.' | b'_' | b'%' | b'+' | b'-'))
        .count();
    let domain = run(&text[at + 1..], usize::MAX, |byte| is_letter(byte) || matches!(byte, b'.' | b'-'));
    let domain = &domain[..=domain.iter().rposition(is_letter)?];
    let ending = &domain[domain.iter().rposition(|&byte| byte == b'.')? + 1..];
    (local > 0 && ending.len() >= 2 && !ending[0].is_ascii_digit()).then(|| at - local..at + 1 + domain.len())
}

fn find_numbers(text: &[u8], mut at: usize, found: &mut impl FnMut(Kind, Range<usize>)) {
    const FEWEST_DIGITS: usize = 4;
    if text.len() < at + 7
        || text[at..].iter().filter(|byte| byte.is_ascii_digit() || **byte == b':').count() < FEWEST_DIGITS
    {
        return;
    }
    while at < text.len() {
        let rest = &text[at..];
        if let Some((kind, length)) = digit_groups(rest).or_else(|| iban(rest)).or_else(|| ipv6(rest)) {
            found(kind, at..at + length);
            at += length;
        } else {
            at += word_length(rest).max(1);
        }
    }
}

/// A word, with what digits are joined to it: nothing starts in the middle of 0.125 or of a UUID.
fn word_length(text: &[u8]) -> usize {
    // The letter of a JSON escape such as `\n` is no part of the next word.
    if let [b'\\', b'n' | b'r' | b't', ..] = text {
        return 2;
    }
    let joins = |at: usize| at > 0 && text[at - 1].is_ascii_digit() && continues(&text[at..]);
    (0..text.len()).find(|&at| !text[at].is_ascii_alphanumeric() && !joins(at)).unwrap_or(text.len())
}

/// Whether the text carries on the word or number before it.
fn continues(text: &[u8]) -> bool {
    matches!(text, [b'.' | b'-', b'0'..=b'9', ..]) || text.first().is_some_and(u8::is_ascii_alphanumeric)
}

fn run(text: &[u8], limit: usize, wanted: impl Fn(&u8) -> bool) -> &[u8] {
    &text[..text.iter().take(limit).take_while(|byte| wanted(byte)).count()]
}

/// The longest card, phone, IPv4 or social security number at the start of the text.
fn digit_groups(text: &[u8]) -> Option<(Kind, usize)> {
    let sign = usize::from(text[0] == b'+');
    matches!(text.get(sign)?, b'0'..=b'9' | b'(').then_some(())?;
    let longest = sign
        + run(&text[sign..], 24, |byte| matches!(byte, b'0'..=b'9' | b' ' | b'-' | b'.' | b'(' | b')')).len();
    let mut ends =
        (7..=longest).rev().filter(|&end| text[end - 1].is_ascii_digit() && !continues(&text[end..]));
    ends.find_map(|end| Some((classify(&text[..end])?, end)))
}

fn classify(number: &[u8]) -> Option<Kind> {
    let mut buffer = [0; 25];
    let count = buffer
        .iter_mut()
        .zip(number.iter().filter(|byte| byte.is_ascii_digit()))
        .map(|(slot, digit)| *slot = *digit)
        .count();
    let digits = &buffer[..count];
    let shaped = |shape: &str| {
        shape.len() == number.len()
            && shape
                .bytes()
                .zip(number)
                .all(|(want, byte)| if want == b'#' { byte.is_ascii_digit() } else { want == *byte })
    };
    const PHONES: [&str; 8] = [
        "(###) ###-####",
        "(###)###-####",
        "(###) ### ####",
        "###-###-####",
        "###.###.####",
        "### ### ####",
        "1-###-###-####",
        "0# ## ## ## ##",
    ];
    let first_group = run(number, 7, u8::is_ascii_digit).len();

    if number[0] == b'+' {
        let is_decimal = number.len() == count + 2 && number.contains(&b'.');
        ((8..=15).contains(&count) && !is_decimal).then_some(Kind::Phone)
    } else if shaped("###-##-####") {
        let unissued = matches!(digits, [b'9', ..] | [b'0', b'0', b'0', ..] | [b'6', b'6', b'6', ..])
            || &digits[3..5] == b"00"
            || &digits[5..] == b"0000";
        (!unissued).then_some(Kind::Ssn)
    } else if count <= 12 && str::from_utf8(number).is_ok_and(|text| text.parse::<Ipv4Addr>().is_ok()) {
        Some(Kind::Ip)
    } else if first_group >= 4 && !number.contains(&b'.') && is_card(digits) {
        Some(Kind::Card)
    } else {
        let national = number[0] == b'0'
            && (10..=12).contains(&count)
            && (3..=5).contains(&first_group)
            && number.contains(&b' ');
        (national || PHONES.into_iter().any(shaped)).then_some(Kind::Phone)
    }
}

fn is_card(digits: &[u8]) -> bool {
    let issued = matches!(
        (digits, digits.len()),
        ([b'4', ..], 13 | 16 | 19)
            | ([b'5', ..] | [b'2', b'2'..=b'7', ..], 16)
            | ([b'3', ..], 14..=16)
            | ([b'6', ..], 16 | 19)
    );
    issued && luhn3::decimal::valid(digits)
}

fn iban(text: &[u8]) -> Option<(Kind, usize)> {
    let (country, check) = text.get(..4)?.split_at(2);
    (country.iter().all(u8::is_ascii_alphabetic) && check.iter().all(u8::is_ascii_digit)).then_some(())?;
    let (mut compact, mut length) = ([0; 34], 0);
    for (at, byte) in run(text, 42, |byte| byte.is_ascii_alphanumeric() || *byte == b' ')
        .iter()
        .enumerate()
        .filter(|(_, byte)| **byte != b' ')
    {
        *compact.get_mut(length)? = byte.to_ascii_uppercase();
        length += 1;
        let ends_word = !text.get(at + 1).is_some_and(u8::is_ascii_alphanumeric);
        if length >= 15 && ends_word && str::from_utf8(&compact[..length]).ok()?.parse::<iban::Iban>().is_ok()
        {
            return Some((Kind::Iban, at + 1));
        }
    }
    None
}

fn ipv6(text: &[u8]) -> Option<(Kind, usize)> {
    let address = run(text, 40, |byte| byte.is_ascii_hexdigit() || *byte == b':');
    let plausible = address.len() >= 7 && address.contains(&b':') && !continues(&text[address.len()..]);
    (plausible && str::from_utf8(address).ok()?.parse::<Ipv6Addr>().is_ok())
        .then_some((Kind::Ip, address.len()))
}
