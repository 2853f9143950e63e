//! What each kind of personal data looks like.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::ops::Range;

use super::{Kind, SHORTEST};

pub fn email(text: &[u8], at: usize) -> Option<Range<usize>> {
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

/// A word, with what digits are joined to it: nothing starts in the middle of 0.125 or of a UUID.
pub fn word_length(text: &[u8]) -> usize {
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
pub fn digit_groups(text: &[u8]) -> Option<(Kind, usize)> {
    let sign = usize::from(text[0] == b'+');
    matches!(text.get(sign)?, b'0'..=b'9' | b'(').then_some(())?;
    let longest = sign
        + run(&text[sign..], 24, |byte| matches!(byte, b'0'..=b'9' | b' ' | b'-' | b'.' | b'(' | b')')).len();
    let mut ends =
        (SHORTEST..=longest).rev().filter(|&end| text[end - 1].is_ascii_digit() && !continues(&text[end..]));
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

pub fn iban(text: &[u8]) -> Option<(Kind, usize)> {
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

pub fn ipv6(text: &[u8]) -> Option<(Kind, usize)> {
    let address = run(text, 40, |byte| byte.is_ascii_hexdigit() || *byte == b':');
    let plausible =
        address.len() >= SHORTEST && address.contains(&b':') && !continues(&text[address.len()..]);
    (plausible && str::from_utf8(address).ok()?.parse::<Ipv6Addr>().is_ok())
        .then_some((Kind::Ip, address.len()))
}
