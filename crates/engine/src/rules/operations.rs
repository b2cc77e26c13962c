//! Which requests a rule sees.

use podusher_api::RuleOperation;

use super::Rule;
use crate::{
    model::review::Operation,
    review::{
        attributes::Attributes,
        needs::{Author, Call, Needs, Phase, Watched},
    },
};

impl Rule {
    pub(crate) fn mutates_on(&self, operation: Operation) -> bool {
        let is_asked = match operation {
            Operation::Create => self.operations.is_none() || self.lists(RuleOperation::Create),
            Operation::Debug => self.lists(RuleOperation::Debug),
            // The spec is immutable by now, so a patch would leave the Pod stuck on its finalizers.
            Operation::Update | Operation::Resize => false,
        };
        self.mutates() && is_asked
    }

    pub(crate) fn validates_on(&self, attributes: &Attributes<'_>) -> bool {
        match attributes.request.change.operation() {
            Operation::Update => attributes.difference.concerns(&self.needs),
            operation => self.needs.has(Call::pod(operation, Phase::Validate)),
        }
    }

    pub(super) fn work_out_needs(&self) -> Needs {
        let mut needs = Needs::default();
        for operation in [Operation::Create, Operation::Debug] {
            if self.mutates_on(operation) {
                needs.add(Call::pod(operation, Phase::Mutate));
            }
        }
        if self.validations.is_empty() {
            return needs;
        }
        let has_default_operations = self.operations.is_none();
        if has_default_operations || self.lists(RuleOperation::Create) {
            needs.add(Call::pod(Operation::Create, Phase::Validate));
            needs.add(Call::WORKLOAD);
        }
        if has_default_operations || self.lists(RuleOperation::Debug) {
            needs.add(Call::pod(Operation::Debug, Phase::Validate));
        }
        if has_default_operations {
            needs.watch(Author::Anyone, Watched::Guarded);
        }
        if self.lists(RuleOperation::Update) {
            needs.watch(Author::Anyone, Watched::Everything);
        }
        if self.lists(RuleOperation::Resize) {
            needs.add(Call::pod(Operation::Resize, Phase::Validate));
        }
        needs
    }

    fn lists(&self, operation: RuleOperation) -> bool {
        self.operations
            .as_ref()
            .is_some_and(|listed| listed.contains(&operation))
    }
}
