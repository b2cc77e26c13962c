//! What the operator tells a tenant's plugin, in the `details.causes` of a refusal.

use serde::{Deserialize, Serialize};

use crate::{Grants, Mode, Terms};

/// On an `ExemptionRequest` that is sent as a dry run: refuse it, and give a cause for each policy of its namespace.
pub const EXPLAIN_ANNOTATION: &str = "podusher.dev/explain";

/// The reasons of the causes. Each cause's `field` is a policy's name.
pub mod cause {
    /// Its message is an [`Explanation`](super::Explanation).
    pub const EXPLANATION: &str = "Explanation";
    /// Its message holds the [`Terms`](crate::Terms) that would lift one reason of a denial.
    pub const GRANTABLE: &str = "Grantable";
    /// Its message is a reason of a denial by a rule, which other values of the parameters that can be granted may mend.
    pub const DEPENDS_ON_PARAMS: &str = "DependsOnParams";
    /// Its message is a reason of a denial that no Exemption can lift.
    pub const NOT_GRANTABLE: &str = "NotGrantable";
}

/// One policy, as far as it concerns one namespace.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Explanation {
    /// Its name.
    pub policy: String,
    /// Its mode.
    pub mode: Mode,
    /// What it asks of Pods, in plain words.
    pub requirements: Vec<String>,
    /// The parameters that can be granted, with the policy's own values.
    pub params: serde_json::Map<String, serde_json::Value>,
    /// What can be asked for.
    pub grants: Option<Grants>,
    /// The exemptions that can hold in the namespace.
    pub exemptions: Vec<ExplainedExemption>,
    /// Where to find help.
    pub help: Option<String>,
}

/// An exemption, without whom else it serves.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ExplainedExemption {
    /// Its name.
    pub name: String,
    /// What it gives.
    pub terms: Terms,
    /// Whether it holds, until when, and whether for only some Pods.
    pub state: String,
}
