//! What a feature or a rule is given to read, and where it writes what it finds.
//!
//! Several policies can turn one feature on, each with its own settings and exemptions. The feature runs once for all
//! of them: its [`Scope`](scope::Scope) says which settings cover a container, and it reports in the name of the policy
//! whose setting decided.

pub(crate) mod attributes;
pub(crate) mod difference;
pub(crate) mod enabled;
pub(crate) mod fill;
pub(crate) mod mutable;
pub(crate) mod needs;
pub(crate) mod report;
pub(crate) mod scope;
pub(crate) mod settled;
