//! Kubernetes' library for semantic versions.

use std::cmp::Ordering;

use semver::{BuildMetadata, Version};

use super::overload::{Call, Overload, global, method};
use crate::{
    error::Error,
    types::{
        OpaqueType, RuntimeType,
        Type::{self, Bool, Int, String},
    },
    value::{Opaque, Val},
};

const SEMVER: Type = Type::Opaque(OpaqueType::Semver);

pub(super) const OVERLOADS: &[Overload] = &[
    global("semver", &[String], SEMVER, semver),
    global("semver", &[String, Bool], SEMVER, semver),
    global("isSemver", &[String], Bool, is_semver),
    global("isSemver", &[String, Bool], Bool, is_semver),
    method("major", &[SEMVER], Int, |call| {
        Ok(Val::Int(version_at(call, 0)?.major.cast_signed()))
    }),
    method("minor", &[SEMVER], Int, |call| {
        Ok(Val::Int(version_at(call, 0)?.minor.cast_signed()))
    }),
    method("patch", &[SEMVER], Int, |call| {
        Ok(Val::Int(version_at(call, 0)?.patch.cast_signed()))
    }),
    method("isLessThan", &[SEMVER, SEMVER], Bool, |call| {
        Ok(Val::Bool(order(call)?.is_lt()))
    }),
    method("isGreaterThan", &[SEMVER, SEMVER], Bool, |call| {
        Ok(Val::Bool(order(call)?.is_gt()))
    }),
    method("compareTo", &[SEMVER, SEMVER], Int, |call| {
        Ok(Val::Int(order(call)? as i64))
    }),
];

/// A second argument of true asks for the text to be normalised first.
fn parse(call: &Call<'_, '_>) -> Result<Option<Version>, Error> {
    let text = call.string(0)?;
    call.budget.allocate(2 * text.len())?;
    let parsed = match call.arguments.get(1) {
        Some(Val::Bool(true)) => normalised(text).and_then(|text| text.parse().ok()),
        _ => text.parse().ok(),
    };
    Ok(parsed)
}

/// Drops a `v` and leading zeros, and adds a missing minor or patch number.
fn normalised(text: &str) -> Option<std::string::String> {
    let mut parts = Vec::new();
    for part in text.strip_prefix('v').unwrap_or(text).splitn(3, '.') {
        parts.push(without_leading_zeros(part));
    }
    if parts.len() < 3 && parts.last()?.contains(['+', '-']) {
        return None;
    }
    parts.resize(3, "0".to_owned());
    Some(parts.join("."))
}

fn without_leading_zeros(part: &str) -> std::string::String {
    if part.len() <= 1 {
        return part.to_owned();
    }
    let bare = part.trim_start_matches('0');
    if bare.starts_with(|character: char| character.is_ascii_digit()) {
        return bare.to_owned();
    }
    // One zero must stay where it is the whole number, as in `0-rc`.
    format!("0{bare}")
}

fn semver<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let mut version = parse(call)?.ok_or(call.not_convertible(RuntimeType::Opaque(OpaqueType::Semver)))?;
    version.build = BuildMetadata::EMPTY;
    Val::opaque(Opaque::Semver(version), 0, call.budget)
}

fn is_semver<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(parse(call)?.is_some()))
}

fn version_at<'c>(call: &Call<'c, '_>, position: usize) -> Result<&'c Version, Error> {
    match call.opaque(position)? {
        Opaque::Semver(version) => Ok(version),
        _ => Err(call.no_overload()),
    }
}

fn order(call: &Call<'_, '_>) -> Result<Ordering, Error> {
    Ok(version_at(call, 0)?.cmp(version_at(call, 1)?))
}
