//! A date, with or without a time and a zone.

use chrono::{Datelike, NaiveDateTime, NaiveTime, Timelike};

use super::scanner::Scanner;
use crate::tabular::model::table::DateOrder;

#[derive(Debug)]
pub struct Moment {
    /// In UTC if `zoned`.
    at: NaiveDateTime,
    pub has_time: bool,
    pub zoned: bool,
    /// The order that the spelling proves.
    pub proves: Option<DateOrder>,
    /// Like `03/04/2025` or `3-Apr-25` with no order given: only a guess.
    pub ambiguous: bool,
}

impl Moment {
    pub fn read(text: &str, order: Option<DateOrder>) -> Option<Self> {
        let mut text = Scanner(text.as_bytes());
        let (date, proves, ambiguous) =
            text.iso_date().map(|date| (date, None, false)).or_else(|| text.date(order))?;
        let mut moment =
            Self { at: date.into(), has_time: !text.0.is_empty(), zoned: false, proves, ambiguous };
        if moment.has_time {
            text.skip(b"Tt, ").then_some(())?;
            moment.at = date.and_time(text.time()?);
        }
        if !text.0.is_empty() {
            let offset = text.offset()?;
            if !offset.is_zero() {
                moment.at = moment.at.checked_sub_signed(offset)?;
            }
            moment.zoned = true;
        }
        (text.0.is_empty() && (1..=9999).contains(&moment.at.year())).then_some(moment)
    }

    pub fn is_midnight(&self) -> bool {
        self.at.time() == NaiveTime::MIN
    }

    pub fn write_date(&self, out: &mut String) {
        let (year, month, day) = (self.at.year().unsigned_abs(), self.at.month(), self.at.day());
        write_pairs(out, [("", year / 100), ("", year % 100), ("-", month), ("-", day)]);
    }

    pub fn write_timestamp(&self, out: &mut String) {
        self.write_date(out);
        write_pairs(out, [(" ", self.at.hour()), (":", self.at.minute()), (":", self.at.second())]);
        let micros = self.at.nanosecond() / 1000;
        if micros > 0 {
            write_pairs(out, [(".", micros / 10_000), ("", micros / 100 % 100), ("", micros % 100)]);
        }
    }
}

/// Several times quicker than `write!`, which matters at a million rows a second.
#[inline]
fn write_pairs<const N: usize>(out: &mut String, pairs: [(&str, u32); N]) {
    for (before, pair) in pairs {
        out.push_str(before);
        out.push(char::from(b'0' + (pair / 10 % 10) as u8));
        out.push(char::from(b'0' + (pair % 10) as u8));
    }
}
