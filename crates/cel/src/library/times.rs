//! The parts of a timestamp, and the whole units in a duration.

use jiff::{
    SignedDuration,
    civil::DateTime,
    tz::{Offset, TimeZone, TimeZoneDatabase},
};

use super::overload::{Call, Overload, method};
use crate::{
    error::Error,
    types::Type::{Duration, Int, String, Timestamp},
    value::Val,
};

pub(super) const OVERLOADS: &[Overload] = &[
    method("getFullYear", &[Timestamp], Int, year),
    method("getFullYear", &[Timestamp, String], Int, year),
    method("getMonth", &[Timestamp], Int, month),
    method("getMonth", &[Timestamp, String], Int, month),
    method("getDayOfYear", &[Timestamp], Int, day_of_year),
    method("getDayOfYear", &[Timestamp, String], Int, day_of_year),
    method("getDayOfMonth", &[Timestamp], Int, day_of_month),
    method("getDayOfMonth", &[Timestamp, String], Int, day_of_month),
    method("getDate", &[Timestamp], Int, date),
    method("getDate", &[Timestamp, String], Int, date),
    method("getDayOfWeek", &[Timestamp], Int, day_of_week),
    method("getDayOfWeek", &[Timestamp, String], Int, day_of_week),
    method("getHours", &[Timestamp], Int, hour),
    method("getHours", &[Timestamp, String], Int, hour),
    method("getMinutes", &[Timestamp], Int, minute),
    method("getMinutes", &[Timestamp, String], Int, minute),
    method("getSeconds", &[Timestamp], Int, second),
    method("getSeconds", &[Timestamp, String], Int, second),
    method("getMilliseconds", &[Timestamp], Int, millisecond),
    method("getMilliseconds", &[Timestamp, String], Int, millisecond),
    method("getHours", &[Duration], Int, |call| {
        whole(call, SignedDuration::from_hours(1))
    }),
    method("getMinutes", &[Duration], Int, |call| {
        whole(call, SignedDuration::from_mins(1))
    }),
    method("getSeconds", &[Duration], Int, |call| {
        whole(call, SignedDuration::from_secs(1))
    }),
    method("getMilliseconds", &[Duration], Int, |call| {
        whole(call, SignedDuration::from_millis(1))
    }),
];

/// Finding a zone by its name may mean reading its rules.
const STEPS_FOR_ZONE: usize = 200;

fn zone(call: &Call<'_, '_>) -> Result<TimeZone, Error> {
    if call.arguments.len() == 1 {
        return Ok(TimeZone::UTC);
    }
    let name = call.string(1)?;
    if let Some((hours, minutes)) = name.split_once(':') {
        return fixed_zone(hours, minutes).ok_or(Error::BadTimeZone);
    }
    call.budget.step(STEPS_FOR_ZONE)?;
    let name = if matches!(name, "" | "Local") { "UTC" } else { name };
    TimeZoneDatabase::bundled().get(name).map_err(|_| Error::BadTimeZone)
}

/// The zone of an offset such as `-03:30`.
fn fixed_zone(hours: &str, minutes: &str) -> Option<TimeZone> {
    // From the text, since the hours of `-00:30` lose their sign as a number.
    let sign = if hours.starts_with('-') { -1 } else { 1 };
    let hours = i32::from(hours.parse::<i8>().ok()?);
    let minutes = i32::from(minutes.parse::<i8>().ok()?);
    let total_minutes = hours * 60 + sign * minutes;
    let offset = Offset::from_seconds(total_minutes * 60).ok()?;
    Some(TimeZone::fixed(offset))
}

fn part<'a, T: Into<i64>>(call: &Call<'_, 'a>, read: fn(DateTime) -> T) -> Result<Val<'a>, Error> {
    let local = call.timestamp(0)?.in_zone(&zone(call)?).ok_or(Error::Arithmetic)?;
    Ok(Val::Int(read(local.time).into()))
}

fn year<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let local = call.timestamp(0)?.in_zone(&zone(call)?).ok_or(Error::Arithmetic)?;
    Ok(Val::Int(local.year.into()))
}

/// This and the next two count from zero.
fn month<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    part(call, |time| time.month() - 1)
}

fn day_of_year<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    part(call, |time| time.day_of_year() - 1)
}

fn day_of_month<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    part(call, |time| time.day() - 1)
}

fn date<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    part(call, DateTime::day)
}

fn day_of_week<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    part(call, |time| time.weekday().to_sunday_zero_offset())
}

fn hour<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    part(call, DateTime::hour)
}

fn minute<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    part(call, DateTime::minute)
}

fn second<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    part(call, DateTime::second)
}

fn millisecond<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    part(call, DateTime::millisecond)
}

fn whole<'a>(call: &Call<'_, 'a>, unit: SignedDuration) -> Result<Val<'a>, Error> {
    let count = call.duration(0)?.as_nanos() / unit.as_nanos();
    i64::try_from(count).map(Val::Int).map_err(|_| Error::Arithmetic)
}
