//! What a policy reads of a namespace. The plugin asks this when its input lacks the Namespace.

use std::collections::{BTreeMap, BTreeSet};

use super::Policy;
use crate::{
    cel::{Computes, NamespaceKey, NamespaceReader},
    model::selector::Selector,
};

/// All that can make a policy treat two namespaces of one name differently.
#[derive(Debug, Default)]
pub struct NamespaceReads<'a> {
    /// Its own `namespaceSelector`, and those of its exemptions.
    pub selectors: Vec<&'a Selector>,
    /// The keys that its expressions read, each with the constants that they compare its value with.
    pub comparisons: BTreeMap<NamespaceKey, BTreeSet<String>>,
    /// The tests that no list of values covers.
    pub computations: Vec<Computation<'a>>,
}

/// A condition or a validation that does more with a namespace than compare it with constants.
#[derive(Debug)]
pub struct Computation<'a> {
    /// `None` for the policy's own `matchConditions`.
    pub rule: Option<&'a str>,
    /// The key that it works on, if that is known.
    pub key: Option<NamespaceKey>,
}

impl Policy {
    /// Works out what it reads of a namespace.
    pub fn namespace_reads(&self) -> NamespaceReads<'_> {
        let mut reads = NamespaceReads::default();
        if let Some((namespaces, _)) = self.selectors() {
            reads.selectors.push(namespaces);
        }
        for exemption in &self.parts.exemptions {
            reads.selectors.push(&exemption.namespace_selector);
        }
        if !self.parts.expressions.reads_namespace {
            return reads;
        }
        let params = &self.parts.params;
        let mut reader = NamespaceReader::new(&[], params, &mut reads.comparisons);
        if let Some(Computes { key }) = self.parts.conditions.read_namespace(&mut reader) {
            reads.computations.push(Computation { rule: None, key });
        }
        for rule in &self.parts.rules {
            if let Some(Computes { key }) = rule.read_namespace(params, &mut reads.comparisons) {
                let rule = Some(rule.name.as_str());
                reads.computations.push(Computation { rule, key });
            }
        }
        reads
    }
}
