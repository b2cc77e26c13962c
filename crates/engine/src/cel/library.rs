//! The functions that exist, and those on types, optionals and quantities.

use jiff::SignedDuration;

use super::{Budget, Error, Val, collections, operators, strings};
use crate::{quantity::Quantity, quoted};

/// What may stand before the dot of a function's name.
pub(super) const PACKAGES: [&str; 5] = ["optional", "sets", "lists", "strings", "jsonpatch"];

/// `None` if no overload takes these arguments.
pub(super) type Called<'a> = Result<Option<Val<'a>>, Error>;
type Library = for<'a> fn(&str, &[Val<'a>], &Budget<'_>) -> Called<'a>;

/// Each library, with its functions as `name/argument counts`. A method has a leading dot, and counts its receiver.
const LIBRARIES: [(Library, &str); 6] = [
    (
        operators::call,
        "_+_/2 _-_/2 _*_/2 _/_/2 _%_/2 _==_/2 _!=_/2 _<_/2 _<=_/2 _>_/2 _>=_/2 @in/2 !_/1 -_/1",
    ),
    (
        convert,
        "bool/1 bytes/1 double/1 duration/1 dyn/1 int/1 string/1 timestamp/1 type/1 uint/1",
    ),
    (
        optional,
        "optional.of/1 optional.ofNonZeroValue/1 optional.none/0 .hasValue/1 .value/1",
    ),
    (
        quantity,
        "quantity/1 isQuantity/1 sign/1 .sign/1 .isInteger/1 .asInteger/1 .asApproximateFloat/1 .add/2 .sub/2 .isLessThan/2 .isGreaterThan/2 .compareTo/2",
    ),
    (
        strings::call,
        ".contains/2 .startsWith/2 .endsWith/2 matches/2 .matches/2 .find/2 .findAll/23 .charAt/2 .lowerAscii/1 .upperAscii/1 \
        .replace/34 .split/23 .substring/23 .trim/1 .join/12 .format/2 strings.quote/1 jsonpatch.escapeKey/1",
    ),
    (
        collections::call,
        "size/1 .size/1 .indexOf/23 .lastIndexOf/23 .isSorted/1 .sum/1 .min/1 .max/1 .first/1 .last/1 .slice/3 .flatten/1 \
        .distinct/1 .sort/1 .reverse/1 lists.range/1 sets.contains/2 sets.equivalent/2 sets.intersects/2",
    ),
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Function {
    pub(super) name: &'static str,
    library: Library,
}

pub(super) fn find(wanted: &str, arguments: usize) -> Result<Function, String> {
    let mut all = LIBRARIES.iter().flat_map(|(library, names)| {
        names
            .split(' ')
            .filter_map(move |entry| Some((*library, entry.rsplit_once('/')?)))
    });
    let shown = quoted(wanted.trim_start_matches('.'));
    let (library, (name, counts)) = all
        .find(|(_, (name, _))| *name == wanted)
        .ok_or(format!("unknown function {shown}"))?;
    let fits = counts.bytes().any(|count| usize::from(count - b'0') == arguments);
    fits.then_some(Function {
        name: name.trim_start_matches('.'),
        library,
    })
    .ok_or(format!("wrong number of arguments to {shown}"))
}

impl Function {
    pub(super) fn call<'a>(self, arguments: &[Val<'a>], budget: &Budget<'_>) -> Result<Val<'a>, Error> {
        // Whatever it does with a string, it may have to read all of it.
        budget.read(
            arguments
                .iter()
                .map(|argument| if let Val::Text(text) = argument { text.len() } else { 0 })
                .sum(),
        )?;
        (self.library)(self.name, arguments, budget)?.ok_or_else(|| no_overload(self.name, arguments))
    }
}

pub(super) fn no_overload(name: &str, arguments: &[Val<'_>]) -> Error {
    let kinds: Vec<_> = arguments.iter().map(Val::kind).collect();
    format!(
        "no overload of {} takes ({})",
        name.trim_matches(['_', '@']),
        kinds.join(", ")
    )
    .into()
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_sign_loss,
    reason = "the ranges are checked"
)]
fn convert<'a>(name: &str, arguments: &[Val<'a>], budget: &Budget<'_>) -> Called<'a> {
    const TWO_TO_63: f64 = 9_223_372_036_854_775_808.0;
    let [value] = arguments else { return Ok(None) };
    let converted = match (name, value) {
        ("type", _) => Some(Val::Type(value.kind())),
        _ if name == "dyn" || name == value.kind() => Some(value.clone()),
        ("bool", Val::Text(text)) => match &**text {
            "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(Val::Bool(true)),
            "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(Val::Bool(false)),
            _ => None,
        },
        ("int", Val::Uint(number)) => i64::try_from(*number).ok().map(Val::Int),
        ("int", Val::Double(number)) => (number.abs() < TWO_TO_63).then_some(Val::Int(*number as i64)),
        ("int", Val::Text(text)) => text.parse().ok().map(Val::Int),
        ("int", Val::Timestamp(time)) => Some(Val::Int(time.as_second())),
        ("uint", Val::Int(number)) => u64::try_from(*number).ok().map(Val::Uint),
        ("uint", Val::Double(number)) => (0.0..2.0 * TWO_TO_63)
            .contains(number)
            .then_some(Val::Uint(*number as u64)),
        ("uint", Val::Text(text)) => text.parse().ok().map(Val::Uint),
        ("double", Val::Text(text)) => text.parse().ok().map(Val::Double),
        ("double", _) => value.as_double().map(Val::Double),
        ("bytes", Val::Text(text)) => Some(
            budget
                .allocate(text.len())
                .map(|()| Val::Bytes(text.as_bytes().into()))?,
        ),
        ("string", _) => strings::display(value)
            .map(|text| Val::text(&text, budget))
            .transpose()?,
        ("timestamp", Val::Text(text)) => text.parse().ok().map(Val::Timestamp),
        ("duration", Val::Text(text)) if &**text == "0" => Some(Val::Duration(SignedDuration::ZERO)),
        ("duration", Val::Text(text)) => text.parse().ok().map(Val::Duration),
        _ => return Ok(None),
    };
    converted
        .map(Some)
        .ok_or_else(|| format!("this {} cannot be converted to {name}", value.kind()).into())
}

fn optional<'a>(name: &str, arguments: &[Val<'a>], _: &Budget<'_>) -> Called<'a> {
    let is_zero = |value: &Val<'_>| match value {
        Val::Null | Val::Bool(false) => true,
        Val::Text(text) => text.is_empty(),
        Val::List(items) => items.len() == 0,
        Val::Map(table) => table.len() == 0,
        other => other.as_double() == Some(0.0),
    };
    Ok(Some(match (name, arguments) {
        ("optional.none", []) => Val::Optional(None),
        ("optional.of", [value]) => Val::optional(Some(value.clone())),
        ("optional.ofNonZeroValue", [value]) => Val::optional((!is_zero(value)).then(|| value.clone())),
        ("hasValue", [Val::Optional(inner)]) => Val::Bool(inner.is_some()),
        ("value", [Val::Optional(inner)]) => inner.as_deref().cloned().ok_or("value() of an empty optional")?,
        _ => return Ok(None),
    }))
}

#[expect(clippy::cast_precision_loss, reason = "asApproximateFloat is approximate")]
fn quantity<'a>(name: &str, arguments: &[Val<'a>], _: &Budget<'_>) -> Called<'a> {
    let exact = |own: &Quantity| Some(own.whole()).filter(|whole| Quantity::from(*whole) == *own);
    let shift = |own: &Quantity, other: Quantity| {
        Val::Quantity(Quantity(if name == "add" {
            own.0.saturating_add(other.0)
        } else {
            own.0.saturating_sub(other.0)
        }))
    };
    Ok(Some(match (name, arguments) {
        ("quantity", [Val::Text(text)]) => Val::Quantity(Quantity::parse(text).ok_or("the string is not a quantity")?),
        ("isQuantity", [Val::Text(text)]) => Val::Bool(Quantity::parse(text).is_some()),
        ("sign", [Val::Quantity(own)]) => Val::Int(own.0.cmp(&0) as i64),
        ("isInteger", [Val::Quantity(own)]) => Val::Bool(exact(own).is_some()),
        ("asInteger", [Val::Quantity(own)]) => Val::Int(exact(own).ok_or("the quantity is not an integer")?),
        ("asApproximateFloat", [Val::Quantity(own)]) => Val::Double(own.0 as f64 / 1e9),
        ("add" | "sub", [Val::Quantity(own), Val::Quantity(other)]) => shift(own, *other),
        ("add" | "sub", [Val::Quantity(own), Val::Int(other)]) => shift(own, (*other).into()),
        ("isLessThan", [Val::Quantity(own), Val::Quantity(other)]) => Val::Bool(own < other),
        ("isGreaterThan", [Val::Quantity(own), Val::Quantity(other)]) => Val::Bool(own > other),
        ("compareTo", [Val::Quantity(own), Val::Quantity(other)]) => Val::Int(own.cmp(other) as i64),
        _ => return Ok(None),
    }))
}
