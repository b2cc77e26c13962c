//! Timestamps and durations, with the ranges and the spellings that Go gives them.

use std::fmt;

use jiff::{
    SignedDuration,
    civil::{DateTime, date},
    fmt::temporal::Pieces,
    tz::{Offset, TimeZone},
};

use crate::regex::{Regex, Syntax};

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);
/// The calendar repeats after so many years.
const CYCLE_YEARS: i16 = 400;
const CYCLE: SignedDuration = SignedDuration::from_hours(146_097 * 24);

/// An instant in the years 1 to 9999. jiff's own timestamp ends a day short of that.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp {
    pub(super) utc: DateTime,
    /// As it was written. It shows only in text.
    offset: Offset,
}

/// A date and time in some zone. Its year may lie just outside what `time` can hold.
pub(crate) struct Local {
    pub(crate) year: i16,
    pub(crate) time: DateTime,
}

impl Timestamp {
    fn new(utc: DateTime, offset: Offset) -> Option<Self> {
        (utc.year() >= 1).then_some(Self { utc, offset })
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        // The library also reads ISO 8601's other forms, and a leap second, which Go does not.
        const RFC_3339: &str = r"^\d{4}-\d\d-\d\dT\d\d:\d\d:[0-5]\d([.,]\d+)?(Z|[-+]\d\d:\d\d)$";
        Regex::new(RFC_3339, Syntax::Ascii)
            .ok()?
            .select([text].into_iter())
            .next()?;
        let pieces = Pieces::parse(text).ok()?;
        let offset = pieces.to_numeric_offset()?;
        let local = pieces.date().to_datetime(pieces.time()?);
        Self::new(local.checked_sub(offset.duration_since(Offset::UTC)).ok()?, offset)
    }

    pub(crate) fn from_seconds(seconds: i64) -> Option<Self> {
        Self::new(EPOCH.checked_add(SignedDuration::from_secs(seconds)).ok()?, Offset::UTC)
    }

    pub(crate) fn seconds(self) -> i64 {
        let whole = self.utc.with().subsec_nanosecond(0).build().unwrap_or(self.utc);
        whole.duration_since(EPOCH).as_secs()
    }

    pub(crate) fn checked_add(self, duration: SignedDuration) -> Option<Self> {
        Self::new(self.utc.checked_add(duration).ok()?, self.offset)
    }

    pub(crate) fn duration_since(self, earlier: Self) -> Option<SignedDuration> {
        checked_duration(self.utc.duration_since(earlier.utc))
    }

    pub(crate) fn in_zone(self, zone: &TimeZone) -> Option<Local> {
        // The last days of the range are worked out one cycle earlier.
        let is_late = self.utc.year() == DateTime::MAX.year();
        let utc = if is_late {
            self.utc.checked_sub(CYCLE).ok()?
        } else {
            self.utc
        };
        let time = zone.to_datetime(Offset::UTC.to_timestamp(utc).ok()?);
        let year = time.year() + if is_late { CYCLE_YEARS } else { 0 };
        Some(Local { year, time })
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Local { year, time }) = self.in_zone(&TimeZone::fixed(self.offset)) else {
            return write!(out, "{}Z", self.utc);
        };
        write!(out, "{year:04}-{:02}-{:02}T{}", time.month(), time.day(), time.time())?;
        let minutes = self.offset.seconds() / 60;
        if minutes == 0 {
            return out.write_str("Z");
        }
        let sign = if minutes < 0 { '-' } else { '+' };
        write!(out, "{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60)
    }
}

/// Go counts a duration in 64 bits of nanoseconds, which is about 292 years.
pub(crate) fn checked_duration(duration: SignedDuration) -> Option<SignedDuration> {
    i64::try_from(duration.as_nanos()).ok().map(|_| duration)
}

/// A sign, and then numbers with units in any order, as in `-1.5h30s`.
pub(crate) fn parse_go_duration(text: &str) -> Option<SignedDuration> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(SignedDuration::ZERO);
    }
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut nanos = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let (unit, after) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        nanos = nanos.checked_add(scaled(number, nanos_in(unit)?)?)?;
        if after.is_empty() {
            break;
        }
        rest = after;
    }
    let nanos = if text.starts_with('-') { -nanos } else { nanos };
    Some(SignedDuration::from_nanos(i64::try_from(nanos).ok()?))
}

fn nanos_in(unit: &str) -> Option<i128> {
    Some(match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    })
}

fn scaled(number: &str, unit: i128) -> Option<i128> {
    const FRACTION_DIGITS: usize = 18;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return None;
    }
    let whole: i64 = format!("0{whole}").parse().ok()?;
    let fraction: i64 = format!("{fraction:0<FRACTION_DIGITS$.FRACTION_DIGITS$}").parse().ok()?;
    Some(i128::from(whole) * unit + i128::from(fraction) * unit / 10_i128.pow(18))
}
