//! What a pattern asks of one value: wildcards, the operators `|`, `&`, `!`, `<` and `>`, and ranges.

use anyhow::{Result, bail, ensure};
use podusher_engine::{Type, canonical_quantity, quoted};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::{
    logic::{Quantifier, Relation, Test},
    place::Place,
};
use crate::import::cel::expressions;

/// Whether the value at `place` fits. With no place, the value is absent.
pub fn fits(place: Option<&Place>, pattern: &Value) -> Result<Test> {
    if let Some(list) = place.filter(|place| place.is_list()) {
        let item = list.item();
        return Ok(Quantifier::All.over(&list.path, &item.path, fits(Some(&item), pattern)?));
    }
    if place.is_some_and(|place| !place.is_scalar()) {
        return Ok(Test::FALSE);
    }
    if let Value::String(pattern) = pattern {
        return fits_text(place, pattern);
    }
    let Some(place) = place else {
        return Ok(Test::Constant(pattern.is_null()));
    };
    let is_boolean = place.schema.kind() == Type::Bool;
    Ok(match pattern {
        Value::Bool(true) if is_boolean => Test::call(&place.path),
        Value::Bool(false) | Value::Null if is_boolean => !Test::call(&place.path),
        Value::Null if place.is_integer() => Test::compare(&place.path, Relation::Equal, "0"),
        Value::Null => is_like(&place.text(), ""),
        Value::Number(number) if place.is_integer() => compare(Some(place), Relation::Equal, &number.to_string())?,
        Value::Number(number) if !is_boolean => {
            // To a number, 500m is not 0.5.
            let has_no_unit = Test::call(format!(r#"{}.matches("^[-+.0-9]+$")"#, place.text()));
            has_no_unit.and(compare(Some(place), Relation::Equal, &number.to_string())?)
        }
        _ => Test::FALSE,
    })
}

fn fits_text(place: Option<&Place>, pattern: &str) -> Result<Test> {
    ensure!(
        !pattern.contains("$("),
        "the pattern {} refers to another",
        quoted(pattern)
    );
    ensure!(
        !pattern.contains("{{"),
        "the pattern {} has a variable",
        quoted(pattern)
    );
    let mut alternatives = Vec::new();
    for alternative in pattern.split('|') {
        let mut clauses = Vec::new();
        for clause in alternative.split('&') {
            clauses.push(fits_clause(place, clause.trim())?);
        }
        alternatives.push(Quantifier::All.join(clauses));
    }
    Ok(Quantifier::Any.join(alternatives))
}

fn fits_clause(place: Option<&Place>, clause: &str) -> Result<Test> {
    const OPERATORS: [(&str, Relation); 5] = [
        (">=", Relation::AtLeast),
        ("<=", Relation::AtMost),
        (">", Relation::Greater),
        ("<", Relation::Less),
        ("!", Relation::Unequal),
    ];
    for (sign, relation) in OPERATORS {
        if let Some(operand) = clause.strip_prefix(sign).filter(|_| clause.len() > 1) {
            return compare(place, relation, operand.trim());
        }
    }
    if let Some((low, high)) = range(clause, "!-") {
        return Ok(compare(place, Relation::Less, low)?.or(compare(place, Relation::Greater, high)?));
    }
    if let Some((low, high)) = range(clause, "-") {
        return Ok(compare(place, Relation::AtLeast, low)?.and(compare(place, Relation::AtMost, high)?));
    }
    compare(place, Relation::Equal, clause)
}

/// The bounds of a range such as `1Gi-8Gi`.
pub fn range<'a>(clause: &'a str, dash: &str) -> Option<(&'a str, &'a str)> {
    let mut splits = clause
        .match_indices(dash)
        .map(|(at, _)| (&clause[..at], &clause[at + dash.len()..]));
    splits.find(|(low, high)| amount(low).is_some() && amount(high).is_some())
}

/// The number before any unit.
fn amount(operand: &str) -> Option<f64> {
    operand.trim_end_matches(char::is_alphabetic).parse().ok()
}

/// As quantities if both are such, and otherwise as text, which has no order.
pub fn compare(place: Option<&Place>, relation: Relation, operand: &str) -> Result<Test> {
    let is_equality = matches!(relation, Relation::Equal | Relation::Unequal);
    let quantity = amount(operand).filter(|_| canonical_quantity(&operand.into()).is_some());
    if quantity.is_none() && !is_equality {
        bail!("it orders by {}, which is no quantity", quoted(operand));
    }
    let Some(place) = place else {
        // An absent value counts as zero, and is neither like nor unlike any text.
        return Ok(Test::Constant(
            quantity.is_some_and(|amount| relation.holds(0.0, amount)),
        ));
    };
    if place.schema.kind() == Type::Bool {
        let holds = |value| is_equality && is_match(operand, value) == (relation == Relation::Equal);
        let value = Test::call(&place.path);
        let if_true = value.clone().and(Test::Constant(holds("true")));
        return Ok(if_true.or((!value).and(Test::Constant(holds("false")))));
    }
    if quantity.is_none() {
        let is_partly_wild = operand.contains(['*', '?']) && !["*", "?*"].contains(&operand);
        ensure!(
            !(is_partly_wild && place.is_integer()),
            "what {} matches depends on how Kyverno writes a number",
            quoted(operand)
        );
        let test = is_like(&place.text(), operand);
        return Ok(if relation == Relation::Equal { test } else { !test });
    }
    if let Ok(integer) = operand.parse::<i64>()
        && place.is_integer()
    {
        return Ok(Test::compare(&place.path, relation, integer.to_string()));
    }

    let text = place.text();
    let order = format!("quantity({text}).compareTo(quantity({}))", json!(operand));
    let test = Test::compare(order, relation, "0");
    if place.is_integer() || place.schema.kind() == Type::Quantity {
        return Ok(test);
    }
    let is_quantity = Test::call(format!("isQuantity({text})"));
    Ok(match relation {
        Relation::Unequal => is_quantity.implies(test),
        _ => is_quantity.and(test),
    })
}

/// Whether the CEL string `subject` matches a glob.
pub fn is_like(subject: &str, glob: &str) -> Test {
    let middle = glob.trim_matches('*');
    if glob == "?*" || glob == "*?" {
        return Test::compare(subject, Relation::Unequal, r#""""#);
    }
    if middle.contains(['*', '?']) {
        return Test::call(expressions::is_among(subject, &[glob.into()]));
    }
    let function = match (glob.starts_with('*'), glob.ends_with('*')) {
        (false, false) => return Test::compare(subject, Relation::Equal, json!(glob).to_string()),
        _ if middle.is_empty() => return Test::TRUE,
        (true, true) => "contains",
        (true, false) => "endsWith",
        (false, true) => "startsWith",
    };
    Test::call(format!("{subject}.{function}({})", json!(middle)))
}

/// Whether a text that is known at the import matches a glob.
pub fn is_match(glob: &str, text: &str) -> bool {
    WildMatch::new(glob).matches(text)
}
