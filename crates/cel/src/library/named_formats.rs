//! Kubernetes' library of named formats, as in `format.dns1123Label().validate(name)`.

use jiff::civil::Date;

use super::overload::{Call, Overload, global, method};
use crate::{
    error::Error,
    kubernetes::names,
    kubernetes::url::Url,
    types::{
        OpaqueType,
        Type::{self, List, Optional, String},
    },
    value::{ListBuilder, Opaque, Val},
};

const FORMAT: Type = Type::Opaque(OpaqueType::Format);

pub(super) const OVERLOADS: &[Overload] = &[
    global("format.dns1123Label", &[], FORMAT, of_the_call),
    global("format.dns1123Subdomain", &[], FORMAT, of_the_call),
    global("format.dns1035Label", &[], FORMAT, of_the_call),
    global("format.qualifiedName", &[], FORMAT, of_the_call),
    global("format.dns1123LabelPrefix", &[], FORMAT, of_the_call),
    global("format.dns1123SubdomainPrefix", &[], FORMAT, of_the_call),
    global("format.dns1035LabelPrefix", &[], FORMAT, of_the_call),
    global("format.labelValue", &[], FORMAT, of_the_call),
    global("format.uri", &[], FORMAT, of_the_call),
    global("format.uuid", &[], FORMAT, of_the_call),
    global("format.byte", &[], FORMAT, of_the_call),
    global("format.date", &[], FORMAT, of_the_call),
    global("format.datetime", &[], FORMAT, of_the_call),
    global("format.named", &[String], Optional(&FORMAT), named),
    method("validate", &[FORMAT, String], Optional(&List(&String)), validate),
];

type Test = fn(&str) -> bool;

/// Each format's name, its test, and what it asks for.
const FORMATS: &[(&str, Test, &str)] = &[
    ("dns1123Label", names::is_dns_label, DNS_LABEL),
    ("dns1123Subdomain", names::is_dns_subdomain, DNS_SUBDOMAIN),
    ("dns1035Label", is_dns_1035_label, DNS_1035_LABEL),
    (
        "dns1123LabelPrefix",
        |text| is_prefix(text, names::is_dns_label),
        DNS_LABEL,
    ),
    (
        "dns1123SubdomainPrefix",
        |text| is_prefix(text, names::is_dns_subdomain),
        DNS_SUBDOMAIN,
    ),
    (
        "dns1035LabelPrefix",
        |text| is_prefix(text, is_dns_1035_label),
        DNS_1035_LABEL,
    ),
    (
        "qualifiedName",
        names::is_qualified_name,
        "must be a label value, perhaps after a DNS subdomain and a /",
    ),
    (
        "labelValue",
        names::is_label_value,
        "must be at most 63 letters and digits, with only -, _ and . between them",
    ),
    ("uri", Url::is_valid, "must be an absolute URL or path"),
    ("uuid", is_uuid, "must be a UUID"),
    ("byte", is_base64, "must be base64"),
    ("date", is_date, "must be a date such as 2030-01-31"),
    ("datetime", is_date_time, "must be a time such as 2030-01-31T00:00:00Z"),
];
const DNS_LABEL: &str = "must be at most 63 lower-case letters and digits, with only - between them";
const DNS_SUBDOMAIN: &str = "must be at most 253 lower-case letters and digits, with only - and . between them";
const DNS_1035_LABEL: &str = "must be a DNS label that starts with a letter";

fn find<'a>(name: &str, call: &Call<'_, 'a>) -> Result<Option<Val<'a>>, Error> {
    let found = FORMATS.iter().find(|(own, ..)| *own == name);
    found
        .map(|(name, ..)| Val::opaque(Opaque::Format(name), 0, call.budget))
        .transpose()
}

fn of_the_call<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    find(call.name.trim_start_matches("format."), call)?.ok_or(call.no_overload())
}

fn named<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    find(call.string(0)?, call).map(Val::optional)
}

/// Nothing for a valid text, and else a list of what is wrong.
fn validate<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    const PASSES: usize = 4;
    let (format, text) = (call.opaque(0)?, call.string(1)?);
    call.budget.read(PASSES * text.len())?;
    for (name, is_valid, complaint) in FORMATS {
        if *format == Opaque::Format(name) && !is_valid(text) {
            let complaints = ListBuilder::collect(std::iter::once(Val::from(*complaint)), call.budget)?;
            return Ok(Val::optional(Some(complaints)));
        }
    }
    Ok(Val::Optional(None))
}

fn is_dns_1035_label(text: &str) -> bool {
    names::is_dns_label(text) && text.starts_with(|character: char| character.is_ascii_lowercase())
}

/// A prefix may end in a dash. Kubernetes puts a letter in place of that, and of the byte before it.
fn is_prefix(text: &str, is_name: Test) -> bool {
    if text.len() < 2 || !text.ends_with('-') {
        return is_name(text);
    }
    text.get(..text.len() - 2)
        .is_some_and(|start| is_name(&format!("{start}a")))
}

/// Each of its dashes may be left out.
fn is_uuid(text: &str) -> bool {
    let mut rest = text;
    for (group, digits) in [8, 4, 4, 4, 12].into_iter().enumerate() {
        if group > 0 {
            rest = rest.strip_prefix('-').unwrap_or(rest);
        }
        match rest.split_at_checked(digits) {
            Some((hex, after)) if hex.bytes().all(|byte| byte.is_ascii_hexdigit()) => rest = after,
            _ => return false,
        }
    }
    rest.is_empty()
}

fn is_base64(text: &str) -> bool {
    let digits = text.strip_suffix("==").or(text.strip_suffix('=')).unwrap_or(text);
    let is_digit = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'+' || byte == b'/';
    !text.is_empty() && text.len().is_multiple_of(4) && digits.bytes().all(is_digit)
}

/// Whether it has digits where the pattern has `0`, and else the same characters.
fn has_form(text: &str, pattern: &str) -> bool {
    let fits = |(byte, wanted): (u8, u8)| {
        if wanted == b'0' {
            byte.is_ascii_digit()
        } else {
            byte == wanted
        }
    };
    text.len() == pattern.len() && text.bytes().zip(pattern.bytes()).all(fits)
}

fn is_date(text: &str) -> bool {
    has_form(text, "0000-00-00") && text.parse::<Date>().is_ok()
}

fn is_date_time(text: &str) -> bool {
    let Some((date, rest)) = text.split_once(['T', 't']) else {
        return false;
    };
    let Some((time, mut zone)) = rest.split_at_checked("00:00:00".len()) else {
        return false;
    };
    if let Some(fraction) = zone.strip_prefix(['.', ','])
        && fraction.starts_with(|character: char| character.is_ascii_digit())
    {
        zone = fraction.trim_start_matches(|character: char| character.is_ascii_digit());
    }
    let is_time = has_form(time, "00:00:00") && &time[..2] <= "23" && &time[3..5] <= "59" && &time[6..] <= "59";
    let is_zone = matches!(zone, "Z" | "z") || has_form(zone, "+00:00") || has_form(zone, "-00:00");
    is_date(date) && is_time && is_zone
}
