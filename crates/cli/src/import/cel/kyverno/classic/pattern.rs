//! `pattern`, with its anchors.
//!
//! Kyverno's match has three ends: it passes, it fails, or a condition skips it. A skip admits the Pod too, but it ends the
//! match, so the order of the keys counts.

use anyhow::{Result, bail, ensure};
use podusher_engine::{Type, items, quoted};
use serde_json::{Map, Value};

use super::{
    logic::{Quantifier, Relation, Test},
    place::Place,
    scalar,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    None,
    Condition,
    Global,
    Equality,
    Existence,
    Negation,
    AddIfAbsent,
}

impl Anchor {
    /// A key's anchor, and the key without it.
    pub fn split(key: &str) -> (Self, &str) {
        let Some((sign, name)) = key.trim().strip_suffix(')').and_then(|open| open.split_once('(')) else {
            return (Self::None, key);
        };
        let anchor = match sign {
            "" => Self::Condition,
            "<" => Self::Global,
            "=" => Self::Equality,
            "^" => Self::Existence,
            "X" => Self::Negation,
            "+" => Self::AddIfAbsent,
            _ => return (Self::None, key),
        };
        (anchor, name)
    }

    /// Whether some key in `pattern`, at any depth, has an anchor that is `wanted`.
    pub fn is_in(pattern: &Value, wanted: fn(Self) -> bool) -> bool {
        match pattern {
            Value::Object(fields) => fields
                .iter()
                .any(|(key, inner)| wanted(Self::split(key).0) || Self::is_in(inner, wanted)),
            _ => items(pattern).iter().any(|inner| Self::is_in(inner, wanted)),
        }
    }
}

pub struct Outcome {
    pub passes: Test,
    /// It passes, or is skipped.
    pub admits: Test,
}

impl Outcome {
    fn plain(test: Test) -> Self {
        Self {
            passes: test.clone(),
            admits: test,
        }
    }

    fn condition(test: Test) -> Self {
        Self {
            passes: test,
            admits: Test::TRUE,
        }
    }

    fn can_skip(&self) -> bool {
        self.passes != self.admits
    }

    fn map(self, change: impl Fn(Test) -> Test) -> Self {
        Self {
            passes: change(self.passes),
            admits: change(self.admits),
        }
    }

    /// `next` is tried only after this has passed.
    fn then(self, next: Self) -> Self {
        let next_admits = if self.can_skip() {
            self.passes.clone().implies(next.admits)
        } else {
            next.admits
        };
        Self {
            passes: self.passes.and(next.passes),
            admits: self.admits.and(next_admits),
        }
    }
}

/// `anyPattern` admits a Pod that passes one of them, or for which all are skipped.
pub fn match_any(place: &Place, patterns: &[Value]) -> Result<Test> {
    let mut any_passes = Test::FALSE;
    let mut all_are_skipped = Test::TRUE;
    for pattern in patterns {
        let outcome = match_value(place, pattern)?;
        let is_skipped = if outcome.can_skip() {
            outcome.admits
        } else {
            Test::FALSE
        };
        all_are_skipped = all_are_skipped.and(is_skipped);
        any_passes = any_passes.or(outcome.passes);
    }
    Ok(any_passes.or(all_are_skipped))
}

/// The value at `place` must be known to be there.
pub fn match_value(place: &Place, pattern: &Value) -> Result<Outcome> {
    match (pattern, place.schema.kind()) {
        (Value::Object(fields), Type::Object | Type::Map) => match_fields(place, fields),
        (Value::Array(list), Type::List) => match list.first() {
            Some(first @ Value::Object(_)) => match_items(place, first),
            Some(Value::Array(_)) | None => Ok(Outcome::plain(Test::FALSE)),
            Some(first) => Ok(Outcome::plain(scalar::fits(Some(place), first)?)),
        },
        (Value::Object(_) | Value::Array(_), _) => Ok(Outcome::plain(Test::FALSE)),
        _ => Ok(Outcome::plain(scalar::fits(Some(place), pattern)?)),
    }
}

/// No item may fail, and the list is skipped if all its items are.
fn match_items(list: &Place, pattern: &Value) -> Result<Outcome> {
    let item = list.item();
    let outcome = match_value(&item, pattern)?;
    let can_skip = outcome.can_skip();
    let admits = Quantifier::All.over(&list.path, &item.path, outcome.admits);
    if !can_skip {
        return Ok(Outcome::plain(admits));
    }
    let is_empty = Test::compare(format!("size({})", list.path), Relation::Equal, "0");
    let one_passes = Quantifier::Any.over(&list.path, &item.path, outcome.passes);
    Ok(Outcome {
        passes: admits.clone().and(is_empty.or(one_passes)),
        admits,
    })
}

fn match_fields(place: &Place, fields: &Map<String, Value>) -> Result<Outcome> {
    let (mut conditions, mut anchored, mut first, mut last) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut sorted: Vec<_> = fields.iter().collect();
    sorted.sort_by_key(|(key, _)| *key);
    for (key, pattern) in sorted {
        let (anchor, name) = Anchor::split(key);
        let outcome = match_member(place, anchor, name, pattern)?;
        match anchor {
            Anchor::Condition => conditions.push(outcome.passes),
            Anchor::None if !Anchor::is_in(pattern, |inner| inner != Anchor::None) => last.push(outcome),
            Anchor::None | Anchor::Global => first.insert(0, outcome),
            _ => anchored.push(outcome),
        }
    }

    // A skip inside an anchor counts only if every anchor beside it is skipped too.
    let can_skip = conditions.is_empty() && !anchored.is_empty() && anchored.iter().all(Outcome::can_skip);
    let mut anchors = Outcome::plain(Quantifier::All.join(anchored.iter().map(|outcome| outcome.admits.clone())));
    if can_skip {
        let one_passes = Quantifier::Any.join(anchored.into_iter().map(|outcome| outcome.passes));
        anchors.passes = anchors.passes.and(one_passes);
    }
    let mut steps = vec![Outcome::condition(Quantifier::All.join(conditions)), anchors];
    steps.extend(first);
    steps.extend(last);
    Ok(steps
        .into_iter()
        .rfold(Outcome::plain(Test::TRUE), |rest, step| step.then(rest)))
}

pub fn match_member(parent: &Place, anchor: Anchor, key: &str, pattern: &Value) -> Result<Outcome> {
    ensure!(!key.contains("{{"), "the key {} has a variable", quoted(key));
    ensure!(
        pattern.is_string() || !is_metadata(parent),
        "Kyverno passes over {}, as its pattern is no string; put that in quotes",
        quoted(key)
    );
    let member = Member::of(parent, key);
    let is_present = member.is_present();
    Ok(match anchor {
        Anchor::Negation => Outcome::plain(!is_present),
        Anchor::Condition => Outcome::condition(is_present.and(member.matches(pattern)?.passes)),
        Anchor::Global => Outcome::condition(member.if_present(member.matches(pattern)?.passes)),
        Anchor::Equality => {
            ensure!(
                !has_global_outside_lists(pattern),
                "what a global anchor does under =({key}) depends on how the keys beside it are spelt"
            );
            member.matches(pattern)?.map(|test| member.if_present(test))
        }
        Anchor::Existence => Outcome::plain(is_present.implies(member.has_items_like(pattern)?)),
        Anchor::None if pattern == "*" => Outcome::plain(is_present),
        Anchor::None => {
            let is_scalar = !pattern.is_object() && !pattern.is_array();
            let may_be_absent = is_scalar && scalar::fits(None, pattern)? == Test::TRUE;
            let outcome = member.matches(pattern)?;
            if may_be_absent {
                outcome.map(|test| member.if_present(test))
            } else {
                outcome.map(|test| is_present.clone().and(test))
            }
        }
        Anchor::AddIfAbsent => bail!("+({key}) stands in a pattern that only tests"),
    })
}

fn is_metadata(map: &Place) -> bool {
    map.path.ends_with("metadata.labels") || map.path.ends_with("metadata.annotations")
}

fn has_global_outside_lists(pattern: &Value) -> bool {
    let mut fields = pattern.as_object().into_iter().flatten();
    fields.any(|(key, inner)| Anchor::split(key).0 == Anchor::Global || has_global_outside_lists(inner))
}

/// What a key of a pattern names.
enum Member<'a> {
    One(Place),
    /// The labels or annotations whose keys match a glob.
    Several {
        map: &'a Place,
        glob: &'a str,
    },
    /// No Pod has it, since the API server drops what it does not know.
    Unknown,
}

impl<'a> Member<'a> {
    fn of(parent: &'a Place, key: &'a str) -> Self {
        if is_metadata(parent) && key.contains(['*', '?']) {
            return Self::Several { map: parent, glob: key };
        }
        parent.member(key).map_or(Self::Unknown, Self::One)
    }

    fn is_present(&self) -> Test {
        match self {
            Self::One(place) => place.is_present(),
            Self::Several { map, glob } => Quantifier::Any.over(&map.path, "key", scalar::is_like("key", glob)),
            Self::Unknown => Test::FALSE,
        }
    }

    fn if_present(&self, test: Test) -> Test {
        match self {
            Self::One(place) => place.if_present(test),
            Self::Several { .. } => test,
            Self::Unknown => Test::TRUE,
        }
    }

    fn matches(&self, pattern: &Value) -> Result<Outcome> {
        match self {
            Self::One(place) => match_value(&place.assumed(), pattern),
            Self::Several { map, glob } => {
                let value = Place::variable(&format!("{}[key]", map.path), map.schema.field(glob));
                let each = |test| Quantifier::All.over(&map.path, "key", scalar::is_like("key", glob).implies(test));
                Ok(match_value(&value, pattern)?.map(each))
            }
            Self::Unknown => Ok(Outcome::plain(Test::FALSE)),
        }
    }

    /// Each of `patterns` is passed by some item.
    fn has_items_like(&self, patterns: &Value) -> Result<Test> {
        let (Self::One(list), Value::Array(patterns)) = (self, patterns) else {
            return Ok(Test::FALSE);
        };
        if !list.is_list() || !patterns.iter().all(Value::is_object) {
            return Ok(Test::FALSE);
        }
        let item = list.item();
        let mut test = Test::TRUE;
        for pattern in patterns {
            test = test.and(Quantifier::Any.over(&list.path, &item.path, match_value(&item, pattern)?.passes));
        }
        Ok(test)
    }
}

/// Whether some key names several labels or annotations.
pub fn has_wild_key(pattern: &Value) -> bool {
    match pattern {
        Value::Object(fields) => fields
            .iter()
            .any(|(key, inner)| key.contains(['*', '?']) || has_wild_key(inner)),
        _ => items(pattern).iter().any(has_wild_key),
    }
}
