//! `preconditions`, and the `conditions` of a `deny`.

use anyhow::{Context, Result, bail};
use podusher_engine::{Type, items, quoted, text};
use serde_json::Value;

use super::{
    logic::{Quantifier, Relation, Test},
    paths::{Operand, Scope},
    place::Place,
    scalar,
};

/// A list of conditions, or an object with `all` and `any`. With none, it holds.
pub fn hold(block: &Value, scope: &Scope) -> Result<Test> {
    let join = |quantifier: Quantifier, list: &Value| -> Result<Test> {
        let tests: Result<Vec<_>> = items(list).iter().map(|condition| holds(condition, scope)).collect();
        Ok(quantifier.join(tests?))
    };
    let mut test = join(Quantifier::All, block)?.and(join(Quantifier::All, &block["all"])?);
    if !items(&block["any"]).is_empty() {
        test = test.and(join(Quantifier::Any, &block["any"])?);
    }
    Ok(test)
}

fn holds(condition: &Value, scope: &Scope) -> Result<Test> {
    let key = scope.operand(&condition["key"])?;
    let value = scope.operand(&condition["value"])?;
    let operator = text(&condition["operator"]);
    let test = match operator.to_ascii_lowercase().as_str() {
        "equals" | "equal" => equals(&key, &value),
        "notequals" | "notequal" => equals(&key, &value).map(|test| !test),
        "anyin" => is_in(Quantifier::Any, &key, &value),
        "allin" | "in" => is_in(Quantifier::All, &key, &value),
        "anynotin" | "notin" => is_in(Quantifier::All, &key, &value).map(|test| !test),
        "allnotin" => is_in(Quantifier::Any, &key, &value).map(|test| !test),
        "greaterthan" => orders(&key, Relation::Greater, &value),
        "greaterthanorequals" => orders(&key, Relation::AtLeast, &value),
        "lessthan" => orders(&key, Relation::Less, &value),
        "lessthanorequals" => orders(&key, Relation::AtMost, &value),
        _ => bail!("it has the operator {}", quoted(operator)),
    };
    test.with_context(|| format!("{operator} of {} and {}", condition["key"], condition["value"]))
}

const UNCOMPARED: &str = "the import does not compare such values";

fn equals(key: &Operand, value: &Operand) -> Result<Test> {
    match (key, value) {
        (Operand::Constant(Value::String(key)), Operand::Constant(Value::String(glob))) => {
            Ok(Test::Constant(scalar::is_match(glob, key)))
        }
        (Operand::One(place), Operand::Constant(value)) if place.is_scalar() => {
            let is_boolean = place.schema.kind() == Type::Bool;
            match value {
                Value::String(glob) if !is_boolean => scalar::compare(Some(place), Relation::Equal, glob),
                Value::Bool(_) => scalar::fits(Some(place), value),
                Value::Number(_) if place.is_integer() => scalar::fits(Some(place), value),
                _ => Ok(Test::FALSE),
            }
        }
        _ => bail!(UNCOMPARED),
    }
}

fn orders(key: &Operand, relation: Relation, value: &Operand) -> Result<Test> {
    match (key, value) {
        (Operand::One(place), Operand::Constant(value)) if place.is_scalar() => {
            scalar::compare(Some(place), relation, &as_text(value))
        }
        _ => bail!(UNCOMPARED),
    }
}

/// Whether all of the keys, or any, are among the values.
fn is_in(quantifier: Quantifier, keys: &Operand, values: &Operand) -> Result<Test> {
    match (keys, values) {
        (Operand::One(key), Operand::Constant(values)) if key.is_scalar() => is_listed(key, values),
        (Operand::Many(keys), Operand::Constant(values)) if Place::variable("", keys.item).is_scalar() => {
            let test = is_listed(&Place::variable("value", keys.item), values)?;
            Ok(quantifier.over(&keys.cel, "value", test))
        }
        (Operand::Constant(keys), _) => {
            let mut tests = Vec::new();
            for key in texts(keys) {
                tests.push(match values {
                    Operand::Constant(values) => {
                        Test::Constant(texts(values).iter().any(|glob| scalar::is_match(glob, &key)))
                    }
                    Operand::Many(list) => {
                        let value = Place::variable("value", list.item).text();
                        Quantifier::Any.over(&list.cel, "value", scalar::is_like(&value, &key))
                    }
                    Operand::One(_) => bail!(UNCOMPARED),
                });
            }
            Ok(quantifier.join(tests))
        }
        _ => bail!(UNCOMPARED),
    }
}

fn is_listed(key: &Place, values: &Value) -> Result<Test> {
    if scalar::range(text(values), "-").is_some() {
        return scalar::fits(Some(key), values);
    }
    let (globs, names): (Vec<_>, Vec<_>) = texts(values).into_iter().partition(|value| value.contains(['*', '?']));
    let is_named = match names.as_slice() {
        [] => Test::FALSE,
        [only] => scalar::is_like(&key.text(), only),
        _ => Test::call(format!("({} in {})", key.text(), Value::from(names))),
    };
    Ok(is_named.or(Quantifier::Any.join(globs.iter().map(|glob| scalar::is_like(&key.text(), glob)))))
}

/// A list may be written as one value, or as JSON in a string.
fn texts(value: &Value) -> Vec<String> {
    match value {
        Value::Array(list) => list.iter().map(as_text).collect(),
        _ => serde_json::from_str(text(value)).unwrap_or_else(|_| vec![as_text(value)]),
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
