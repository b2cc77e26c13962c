//! Which requests a rule sees.

use podusher_api::RuleOperation;

use super::Rule;
use crate::{
    model::request::Operation,
    review::{attributes::Attributes, needs::Needs},
};

impl Rule {
    pub(crate) fn mutates_on(&self, operation: Operation<'_>) -> bool {
        let is_asked = match operation {
            Operation::Create => self.operations.is_none() || self.lists(RuleOperation::Create),
            Operation::Debug(_) => self.lists(RuleOperation::Debug),
            Operation::Update(_) | Operation::Resize(_) => false,
        };
        self.mutates() && is_asked
    }

    pub(crate) fn validates_on(&self, attributes: &Attributes<'_>) -> bool {
        let (listed_as, is_seen_by_default) = match attributes.request.operation {
            Operation::Create => (RuleOperation::Create, true),
            Operation::Debug(_) => (RuleOperation::Debug, true),
            Operation::Update(_) => (RuleOperation::Update, attributes.routine_update.is_none()),
            Operation::Resize(_) => (RuleOperation::Resize, false),
        };
        let is_asked = self.lists(listed_as) || (self.operations.is_none() && is_seen_by_default);
        !self.validations.is_empty() && is_asked
    }

    pub(crate) fn needs(&self) -> Needs {
        let has_default_operations = self.operations.is_none();
        let sees_new_pods = has_default_operations || self.lists(RuleOperation::Create);
        let sees_new_containers = sees_new_pods || self.lists(RuleOperation::Debug);
        let validates = !self.validations.is_empty();
        Needs {
            mutation: self.mutates() && sees_new_containers,
            validation: validates && sees_new_containers,
            workloads: validates && sees_new_pods,
            updates: validates && has_default_operations,
            every_update: validates && self.lists(RuleOperation::Update),
            resizes: validates && self.lists(RuleOperation::Resize),
            ..Needs::default()
        }
    }

    fn lists(&self, operation: RuleOperation) -> bool {
        self.operations
            .as_ref()
            .is_some_and(|listed| listed.contains(&operation))
    }
}
