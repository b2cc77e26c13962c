//! The labels and annotations to try on a namespace of which only the name is known.
//!
//! Policies can tell only a few values of a key apart, so one value stands for each kind.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fmt,
};

use podusher_api::Requirement;
use podusher_engine::{Namespace, NamespaceKey, NamespaceReads, is_label_value, quoted};
use serde_json::{Value, json};

/// Ten labels, each of which is set or not. Each variant costs an admission.
pub const MAX_VARIANTS: usize = 1024;
/// Stands for the values that no policy names.
const UNNAMED_VALUE: &str = "other";

/// What a namespace may have besides its name.
#[derive(Clone, Default)]
pub struct Variant(Vec<(NamespaceKey, String)>);

pub struct Variants {
    /// Those with the fewest keys first, so that the first one found names no key that it could do without.
    pub all: Vec<Variant>,
    /// Whether there are more than [`MAX_VARIANTS`].
    pub is_cut_short: bool,
}

/// What policies ask of one key.
#[derive(Default)]
struct Questions {
    terms: Vec<Requirement>,
    /// `None` if no expression reads the key.
    constants: Option<BTreeSet<String>>,
}

impl Variants {
    pub fn new<'a>(reads: impl Iterator<Item = &'a NamespaceReads<'a>>) -> Self {
        let mut choices = Vec::new();
        for (key, questions) in questions_by_key(reads) {
            choices.push((questions.telling_values(&key), key));
        }
        let mut all = vec![Variant::default()];
        // Each is a variant's position, and the first key that may still be added to it.
        let mut to_extend = VecDeque::from([(0, 0)]);
        while let Some((position, first_key)) = to_extend.pop_front() {
            for (index, (values, key)) in choices.iter().enumerate().skip(first_key) {
                for value in values {
                    if all.len() == MAX_VARIANTS {
                        return Self {
                            all,
                            is_cut_short: true,
                        };
                    }
                    let mut longer = all[position].clone();
                    longer.0.push((key.clone(), value.clone()));
                    to_extend.push_back((all.len(), index + 1));
                    all.push(longer);
                }
            }
        }
        Self {
            all,
            is_cut_short: false,
        }
    }
}

fn questions_by_key<'a>(reads: impl Iterator<Item = &'a NamespaceReads<'a>>) -> BTreeMap<NamespaceKey, Questions> {
    let mut by_key: BTreeMap<_, Questions> = BTreeMap::new();
    for read in reads {
        for term in read.selectors.iter().flat_map(|selector| selector.requirements()) {
            if term.key != Namespace::NAME_LABEL {
                let key = NamespaceKey::Label(term.key.clone());
                by_key.entry(key).or_default().terms.push(term);
            }
        }
        for (key, values) in &read.comparisons {
            let constants = by_key.entry(key.clone()).or_default().constants.get_or_insert_default();
            constants.extend(values.iter().cloned());
        }
    }
    by_key
}

impl Questions {
    /// One value for each way to answer them, other than that of an absent key.
    fn telling_values(&self, key: &NamespaceKey) -> Vec<String> {
        let mut named = self.constants.clone().unwrap_or_default();
        named.extend(self.terms.iter().flat_map(|term| term.values.iter().cloned()));
        if matches!(key, NamespaceKey::Label(_)) {
            named.retain(|value| is_label_value(value));
        }
        let mut unnamed = UNNAMED_VALUE.to_owned();
        for number in 2.. {
            if !named.contains(&unnamed) {
                break;
            }
            unnamed = format!("{UNNAMED_VALUE}-{number}");
        }

        let mut seen = BTreeSet::from([self.answers(None)]);
        let mut values = Vec::new();
        for value in named.iter().chain([&unnamed]) {
            if seen.insert(self.answers(Some(value))) {
                values.push(value.clone());
            }
        }
        values
    }

    fn answers<'a>(&self, value: Option<&'a String>) -> Answers<'a> {
        let mut passed_terms = Vec::new();
        for term in &self.terms {
            let is_listed = value.is_some_and(|value| term.values.contains(value));
            // `NotIn` and `DoesNotExist` are the opposites of the other two, and so tell the same values apart.
            passed_terms.push(if term.values.is_empty() {
                value.is_some()
            } else {
                is_listed
            });
        }
        let constants = self.constants.as_ref();
        Answers {
            passed_terms,
            is_seen_by_expressions: constants.is_some() && value.is_some(),
            equal_constant: value.filter(|value| constants.is_some_and(|constants| constants.contains(*value))),
        }
    }
}

/// All that policies can learn of one value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Answers<'a> {
    passed_terms: Vec<bool>,
    is_seen_by_expressions: bool,
    equal_constant: Option<&'a String>,
}

impl Variant {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_namespace(&self, name: &str) -> Value {
        let mut metadata = json!({"name": name});
        for (key, value) in &self.0 {
            match key {
                NamespaceKey::Label(key) => metadata["labels"][key] = value.as_str().into(),
                NamespaceKey::Annotation(key) => metadata["annotations"][key] = value.as_str().into(),
            }
        }
        json!({"metadata": metadata})
    }
}

/// As in `the label tenant="true" and the annotation tier="gold"`.
impl fmt::Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self
            .0
            .iter()
            .map(|(key, value)| format!("{}={}", describe(key), quoted(value)));
        out.write_str(&entries.collect::<Vec<_>>().join(" and "))
    }
}

pub fn describe(key: &NamespaceKey) -> String {
    match key {
        NamespaceKey::Label(key) => format!("the label {key}"),
        NamespaceKey::Annotation(key) => format!("the annotation {key}"),
    }
}
