//! What rules and conditions read of a namespace.

use serde_json::Value;

use super::{Rule, conditions::Conditions};
use crate::cel::{Comparisons, Computes, NamespaceReader};

impl Conditions {
    /// Adds their comparisons, and says if one does more than those.
    pub(crate) fn read_namespace(&self, reader: &mut NamespaceReader<'_>) -> Option<Computes> {
        let mut computes = None;
        for condition in &self.0 {
            computes = computes.or(reader.read(&condition.test));
        }
        computes
    }
}

impl Rule {
    /// Adds its comparisons, and says if a condition or a validation does more than those.
    pub(crate) fn read_namespace(&self, params: &Value, comparisons: &mut Comparisons) -> Option<Computes> {
        let mut reader = NamespaceReader::new(&self.variables, params, comparisons);
        let mut computes = self.conditions.read_namespace(&mut reader);
        for validation in &self.validations {
            computes = computes.or(reader.read(&validation.test));
        }
        // A mutation mostly copies a value into the Pod, and which one it is refuses nothing.
        for mutation in &self.mutations {
            reader.read(&mutation.patch);
        }
        computes
    }
}
