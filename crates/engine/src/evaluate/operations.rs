//! What runs for each operation on a Pod.

use crate::{features::feature::Stage, model::request::Operation};

pub(super) struct Schedule {
    /// Whether the mutations of the rules that ask for the operation run.
    pub(super) mutates_by_rules: bool,
    /// The features that may change the Pod, in order.
    pub(super) changes: &'static [Stage],
    /// The features that check the final Pod, in order.
    pub(super) checks: &'static [Stage],
    /// Whether the annotation `podusher.dev/applied` can be written.
    pub(super) records_changes: bool,
}

const ALL: &[Stage] = &[Stage::Provide, Stage::Guard];
const GUARDS: &[Stage] = &[Stage::Guard];
/// What may run before other webhooks. A guard must not: it would take their work for the author's.
pub(super) const EARLY: &[Stage] = &[Stage::Provide];

#[rustfmt::skip]
pub(super) fn schedule(operation: Operation<'_>) -> Schedule {
    match operation {
        Operation::Create    => Schedule { mutates_by_rules: true,  changes: ALL,    checks: ALL,    records_changes: true },
        // Only the new containers can change. The API server drops whatever else is patched.
        Operation::Debug(_)  => Schedule { mutates_by_rules: true,  changes: GUARDS, checks: GUARDS, records_changes: false },
        // The spec is immutable by now, so a patch would leave the Pod stuck on its finalizers.
        Operation::Update(_) => Schedule { mutates_by_rules: false, changes: &[],    checks: ALL,    records_changes: false },
        // Only CPU and memory can change, which no feature reads.
        Operation::Resize(_) => Schedule { mutates_by_rules: false, changes: &[],    checks: &[],    records_changes: false },
    }
}
