//! The clauses of settled Pods as one expression.

use std::collections::BTreeSet;

use crate::review::settled::{
    ANNOTATIONS, CONTAINERS, List, MAX_CONTAINERS, MAX_PER_POD, MAX_WEIGHT, Part, Settled, VOLUMES,
};

/// Holds for a Pod that has few enough containers, with few enough items in `lists`, to loop over.
pub(super) fn has_small_containers(lists: &BTreeSet<List>) -> String {
    let is_few = format!("size({CONTAINERS}) <= {MAX_CONTAINERS}");
    let mut weights = Vec::new();
    for list in lists {
        weights.push(match list.weight() {
            1 => format!("size({})", list.cel()),
            weight => format!("{weight} * size({})", list.cel()),
        });
    }
    if weights.is_empty() {
        return is_few;
    }
    format!(
        "{is_few} && {CONTAINERS}.map(c, {}).sum() <= {MAX_WEIGHT}",
        weights.join(" + ")
    )
}

impl Settled {
    /// Holds if `object` is such a Pod. Each test of size comes before the loop that it bounds.
    pub fn expression(&self) -> String {
        let lists = self.0.iter().flat_map(|clause| clause.loops.keys()).copied().collect();
        let mut tests = vec![has_small_containers(&lists)];
        tests.extend(self.tests_of(Part::Pod));
        for (part, all, one) in [(Part::Annotation, ANNOTATIONS, "k"), (Part::Volume, VOLUMES, "v")] {
            if let Some(test) = self.tests_of(part) {
                tests.push(format!("size({all}) <= {MAX_PER_POD} && {all}.all({one}, {test})"));
            }
        }
        if let Some(test) = self.tests_of(Part::Container) {
            tests.push(format!("{CONTAINERS}.all(c, {test})"));
        }
        tests.join(" && ")
    }

    fn tests_of(&self, part: Part) -> Option<String> {
        let clauses = self.0.iter().filter(|clause| clause.part == part);
        let tests: Vec<_> = clauses.map(|clause| format!("({})", clause.test)).collect();
        if tests.is_empty() {
            None
        } else {
            Some(tests.join(" && "))
        }
    }
}
