//! Finds, among many selectors, the few that a set of labels may pass, so that the rest cost a review nothing.

use std::collections::BTreeMap;

use crate::model::selector::Selector;

/// Selectors by position, each indexed by one label that it requires.
#[derive(Debug, Default)]
pub(super) struct Shortlist {
    /// Whether a selector requires no label, and so is always a candidate.
    requires_nothing: Vec<bool>,
    by_key: BTreeMap<String, Positions>,
}

/// The selectors that require one label.
#[derive(Debug, Default)]
struct Positions {
    any_value: Vec<usize>,
    by_value: BTreeMap<String, Vec<usize>>,
}

impl Shortlist {
    /// `None` stands for a selector that nothing passes.
    pub(super) fn new<'a>(selectors: impl Iterator<Item = Option<&'a Selector>>) -> Self {
        let mut shortlist = Self::default();
        for (position, selector) in selectors.enumerate() {
            let required = selector.and_then(Selector::required_label);
            shortlist
                .requires_nothing
                .push(selector.is_some() && required.is_none());
            let Some((key, values)) = required else { continue };
            let positions = shortlist.by_key.entry(key.to_owned()).or_default();
            let Some(values) = values else {
                positions.any_value.push(position);
                continue;
            };
            for value in values {
                positions.by_value.entry(value.clone()).or_default().push(position);
            }
        }
        shortlist
    }

    /// For each selector, whether these labels may pass it.
    pub(super) fn candidates<'a>(&self, labels: impl Iterator<Item = (&'a str, &'a str)>) -> Vec<bool> {
        let mut candidates = self.requires_nothing.clone();
        for (key, value) in labels {
            let Some(positions) = self.by_key.get(key) else {
                continue;
            };
            let with_value = positions.by_value.get(value).into_iter().flatten();
            for &position in positions.any_value.iter().chain(with_value) {
                candidates[position] = true;
            }
        }
        candidates
    }
}

#[cfg(test)]
mod tests {
    use podusher_api::Operator;
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::model::selector::tests::{build, extent, selected, terms};

    #[test]
    fn a_shortlist_leaves_out_what_lacks_a_required_label() {
        let terms = [
            ("a", Operator::In, "x"),
            ("a", Operator::In, "y"),
            ("b", Operator::In, "x"),
            ("b", Operator::NotIn, "x"),
        ];
        let selectors = terms.map(|(key, operator, value)| build(&[(key, operator, vec![value.into()])]));
        let shortlist = Shortlist::new(selectors.iter().map(Some).chain([None]));
        assert_eq!(
            shortlist.candidates([("a", "x")].into_iter()),
            [true, false, false, true, false]
        );
    }

    proptest! {
        #[test]
        fn a_shortlist_holds_every_selector_that_passes(all in vec(terms(), 1..5)) {
            let selectors: Vec<_> = all.iter().map(|terms| build(terms)).collect();
            let shortlist = Shortlist::new(selectors.iter().map(Some));
            for (position, selector) in selectors.iter().enumerate() {
                let listed = extent(|label| {
                    shortlist.candidates(["a", "b"].into_iter().filter_map(|key| Some((key, label(key)?))))[position]
                });
                prop_assert_eq!(listed & selected(selector), selected(selector));
            }
        }
    }
}
