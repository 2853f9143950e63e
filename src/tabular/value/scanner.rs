//! Reads the parts of a date and time in one pass, without trying format after format.

use chrono::{Month, NaiveDate, NaiveTime, TimeDelta};

use crate::tabular::model::table::DateOrder::{self, Dmy, Mdy, Ymd};

/// A third of a date: a number and how many digits it had, or a month's name.
#[derive(Clone, Copy)]
enum Part {
    Digits(u32, usize),
    Named(u32),
}

/// Holds what is still to be read.
pub struct Scanner<'a>(pub &'a [u8]);

impl<'a> Scanner<'a> {
    #[inline]
    fn take(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }

    #[inline]
    pub fn skip<const N: usize>(&mut self, bytes: &[u8; N]) -> bool {
        !self.take(|byte| bytes.iter().any(|other| other == byte)).is_empty()
    }

    #[inline]
    fn eat(&mut self, word: &str) -> bool {
        let rest = self
            .0
            .split_at_checked(word.len())
            .filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()));
        rest.map(|(_, rest)| self.0 = rest).is_some()
    }

    #[inline]
    fn number(&mut self) -> Option<(u32, usize)> {
        let digits = self.take(u8::is_ascii_digit);
        (1..=4).contains(&digits.len()).then(|| (value_of(digits), digits.len()))
    }

    #[inline]
    fn pair(&mut self) -> Option<u32> {
        let (pair, rest) = self.0.split_first_chunk::<2>()?;
        self.0 = rest;
        pair.iter().all(u8::is_ascii_digit).then(|| value_of(pair))
    }

    #[inline]
    fn part(&mut self) -> Option<Part> {
        if self.0.first()?.is_ascii_digit() {
            return self.number().map(|(value, digits)| Part::Digits(value, digits));
        }
        let word = str::from_utf8(self.take(u8::is_ascii_alphabetic)).ok()?;
        let month: Month =
            if word.eq_ignore_ascii_case("sept") { Month::September } else { word.parse().ok()? };
        Some(Part::Named(month.number_from_month()))
    }

    #[inline]
    fn separator(&mut self) -> Option<&'a [u8]> {
        if self.0.first()?.is_ascii_alphabetic() {
            ["st", "nd", "rd", "th"].into_iter().find(|ordinal| self.eat(ordinal))?;
        }
        Some(self.take(|byte| matches!(byte, b'-' | b'/' | b'.' | b',' | b' ')))
            .filter(|marks| (1..=2).contains(&marks.len()))
    }

    /// A short cut for the usual spelling.
    #[inline]
    pub fn iso_date(&mut self) -> Option<NaiveDate> {
        let (&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2], rest) = self.0.split_first_chunk()? else {
            return None;
        };
        [y1, y2, y3, y4, m1, m2, d1, d2].iter().all(u8::is_ascii_digit).then_some(())?;
        let date = NaiveDate::from_ymd_opt(
            value_of(&[y1, y2, y3, y4]) as i32,
            value_of(&[m1, m2]),
            value_of(&[d1, d2]),
        )?;
        self.0 = rest;
        Some(date)
    }

    /// The date, the order that it proves, and whether it is a guess.
    pub fn date(&mut self, order: Option<DateOrder>) -> Option<(NaiveDate, Option<DateOrder>, bool)> {
        use Part::{Digits, Named};
        let (first, mark, second, next_mark, third) =
            (self.part()?, self.separator()?, self.part()?, self.separator()?, self.part()?);
        let in_digits =
            matches!((mark, next_mark), (b"-", b"-") | (b"/", b"/") | (b".", b".") | (b". ", b". "));
        let date = |year: u32, month, day| NaiveDate::from_ymd_opt(year as i32, month, day);
        let century = |year| if year < 69 { 2000 + year } else { 1900 + year };
        let certain = |date: Option<NaiveDate>| Some((date?, None, false));
        let by_order = |date: Option<NaiveDate>| Some((date?, None, order.is_none()));

        match (first, second, third) {
            (Digits(y, 4), Digits(m, ..=2), Digits(d, ..=2)) if in_digits => certain(date(y, m, d)),
            (Digits(y, 4), Named(m), Digits(d, ..=2))
            | (Digits(d, ..=2), Named(m), Digits(y, 4))
            | (Named(m), Digits(d, ..=2), Digits(y, 4)) => certain(date(y, m, d)),
            (Digits(a, ..=2), Digits(b, ..=2), Digits(y, 4)) if in_digits => {
                match (order, date(y, b, a), date(y, a, b)) {
                    (Some(Dmy), dmy, _) => certain(dmy),
                    (Some(Mdy), _, mdy) => certain(mdy),
                    (_, Some(dmy), Some(mdy)) => Some((dmy, None, dmy != mdy)),
                    (_, Some(dmy), None) => Some((dmy, Some(Dmy), false)),
                    (_, None, mdy) => Some((mdy?, Some(Mdy), false)),
                }
            }
            (Digits(y, 2), Named(m), Digits(d, 2)) if order == Some(Ymd) => certain(date(century(y), m, d)),
            (Digits(d, ..=2), Named(m), Digits(y, 2)) | (Named(m), Digits(d, ..=2), Digits(y, 2)) => {
                by_order(date(century(y), m, d))
            }
            // A version such as 4.1.10 is not taken for a date.
            (Digits(a, ..=2), Digits(b, width @ ..=2), Digits(c, 2))
                if in_digits && (mark != b"." || width == 2) =>
            {
                let (dmy, mdy, ymd) =
                    (date(century(c), b, a), date(century(c), a, b), date(century(a), b, c));
                by_order(match order {
                    Some(Dmy) => dmy,
                    Some(Mdy) => mdy,
                    Some(Ymd) => ymd,
                    None => dmy.or(mdy).or(ymd),
                })
            }
            _ => None,
        }
    }

    pub fn time(&mut self) -> Option<NaiveTime> {
        let (mut hour, _) = self.number()?;
        self.eat(":").then_some(())?;
        let minute = self.pair()?;
        let (mut second, mut micros) = (0, 0);
        if self.eat(":") {
            second = self.pair()?;
            if self.eat(".") || self.eat(",") {
                let digits = self.take(u8::is_ascii_digit);
                // PostgreSQL would round anything finer than a microsecond.
                let (kept, finer) = digits.split_at(digits.len().min(6));
                (!kept.is_empty() && finer.iter().all(|&digit| digit == b'0')).then_some(())?;
                micros = value_of(kept) * 10u32.pow(6 - kept.len() as u32);
            }
        }
        let _ = self.skip(b" ") || self.eat("\u{202f}");
        let afternoon = self.eat("pm");
        if afternoon || self.eat("am") {
            (1..=12).contains(&hour).then_some(())?;
            hour = hour % 12 + if afternoon { 12 } else { 0 };
            self.skip(b" ");
        }
        NaiveTime::from_hms_micro_opt(hour, minute, second, micros)
    }

    pub fn offset(&mut self) -> Option<TimeDelta> {
        if (self.eat("z") || self.eat("utc") || self.eat("gmt")) && self.0.is_empty() {
            return Some(TimeDelta::zero());
        }
        let sign = if self.eat("+") { 1 } else { self.eat("-").then_some(-1)? };
        let (hours, minutes) = match self.number()? {
            (both, 4) => (both / 100, both % 100),
            (hours, ..=2) => (hours, if self.eat(":") { self.pair()? } else { 0 }),
            _ => return None,
        };
        (hours <= 15 && minutes < 60).then(|| TimeDelta::minutes(sign * i64::from(hours * 60 + minutes)))
    }
}

#[inline]
fn value_of(digits: &[u8]) -> u32 {
    digits.iter().fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}
