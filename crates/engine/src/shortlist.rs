//! Finds, among many selectors, the few that a set of labels may pass, so that the rest cost a review nothing.

use std::collections::BTreeMap;

use crate::Selector;

/// Selectors by position, each filed under one label that it requires.
#[derive(Debug, Default)]
pub(crate) struct Shortlist {
    /// Whether a selector requires no label, and so is always a candidate.
    open: Vec<bool>,
    by_key: BTreeMap<String, Filed>,
}

#[derive(Debug, Default)]
struct Filed {
    any_value: Vec<usize>,
    by_value: BTreeMap<String, Vec<usize>>,
}

impl Shortlist {
    /// `None` stands for a selector that nothing passes.
    pub(crate) fn new<'a>(selectors: impl Iterator<Item = Option<&'a Selector>>) -> Self {
        let mut shortlist = Self::default();
        for (position, selector) in selectors.enumerate() {
            let required = selector.and_then(Selector::required_label);
            shortlist.open.push(selector.is_some() && required.is_none());
            let Some((key, values)) = required else { continue };
            let filed = shortlist.by_key.entry(key.to_owned()).or_default();
            match values {
                None => filed.any_value.push(position),
                Some(values) => values
                    .iter()
                    .for_each(|value| filed.by_value.entry(value.clone()).or_default().push(position)),
            }
        }
        shortlist
    }

    /// For each selector, whether these labels may pass it.
    pub(crate) fn candidates<'a>(&self, labels: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<bool> {
        let mut candidates = self.open.clone();
        for (filed, value) in labels.filter_map(|(key, value)| Some((self.by_key.get(key)?, value))) {
            let positions = filed
                .any_value
                .iter()
                .chain(filed.by_value.get(value).into_iter().flatten());
            positions.for_each(|&position| candidates[position] = true);
        }
        candidates
    }
}
