//! Which requests a rule sees.

use podusher_api::RuleOperation;

use super::{Rule, reads::Reads};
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
            Operation::Create => self.sees_creation(),
            Operation::Debug => self.lists(RuleOperation::Debug),
            // The spec is immutable by now, so a patch would leave the Pod stuck on its finalizers.
            Operation::Update | Operation::Resize => false,
        };
        self.mutates() && is_asked
    }

    pub(crate) fn validates_on(&self, attributes: &Attributes<'_>) -> bool {
        match attributes.request.change.operation() {
            Operation::Update | Operation::Resize => attributes.difference.concerns(&self.needs),
            operation => self.needs.has(Call::pod(operation, Phase::Validate)),
        }
    }

    /// Whether it judges this request only if a tenant makes it, and only by the validations that read what changes.
    pub(super) fn is_only_for_tenants(&self, attributes: &Attributes<'_>) -> bool {
        let is_change = matches!(
            attributes.request.change.operation(),
            Operation::Update | Operation::Resize
        );
        is_change && !attributes.difference.concerns_if_by(Author::Anyone, &self.needs)
    }

    pub(super) fn sees_creation(&self) -> bool {
        self.operations.is_none() || self.lists(RuleOperation::Create)
    }

    pub(crate) fn lists_updates(&self) -> bool {
        self.lists(RuleOperation::Update)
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
        if self.sees_creation() {
            needs.add(Call::pod(Operation::Create, Phase::Validate));
            needs.add(Call::WORKLOAD);
        }
        if has_default_operations || self.lists(RuleOperation::Debug) {
            needs.add(Call::pod(Operation::Debug, Phase::Validate));
        }
        if has_default_operations {
            needs.watch(Call::UPDATE, Author::Anyone, Watched::Guarded);
        }

        let mut reads = Reads::default();
        for validation in &self.validations {
            reads.add(&validation.reads);
        }
        // A Pod that has passed it can fail only by a change to what it reads.
        let holds_until_changed = self.sees_creation() && !reads.inputs.request && !reads.inputs.old_object;
        for (call, listed) in [
            (Call::UPDATE, RuleOperation::Update),
            (Call::RESIZE, RuleOperation::Resize),
        ] {
            let author = if has_default_operations {
                Author::Tenant
            } else if !self.lists(listed) {
                continue;
            } else if holds_until_changed {
                Author::Anyone
            } else {
                needs.watch(call, Author::Anyone, Watched::Everything);
                continue;
            };
            for field in reads.fields(call.operation) {
                needs.watch(call, author, Watched::Field(field.clone()));
            }
        }
        needs
    }

    fn lists(&self, operation: RuleOperation) -> bool {
        self.operations
            .as_ref()
            .is_some_and(|listed| listed.contains(&operation))
    }
}
