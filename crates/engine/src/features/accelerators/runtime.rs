//! Gathers the policies' rows by the runtime that they guard, and lets the strictest of them answer a request.
//!
//! ```text
//! Runtime    one vendor's container runtime, known by its main variable
//!   Guard    one policy's row for that vendor; a runtime has one for each policy
//!   Exposure that runtime toward one container: the guards that cover it, and whether it has a device
//! ```

use std::collections::BTreeMap;

use podusher_api::RequestAction;

use super::{
    kai,
    schemes::{self, Scheme, Writes},
    settings::{Accelerators, Row},
    variables::Variable,
    vendors::Vendor,
};
use crate::{
    review::{
        report::{Issue, Report},
        scope::{Setting, strictest},
    },
    subject::{edit::Edit, pod::Container},
};

/// One policy's row for one vendor.
#[derive(Clone, Copy)]
pub(super) struct Guard<'a> {
    pub(super) by: Setting<'a, Accelerators>,
    pub(super) row: &'a Row,
}

impl Guard<'_> {
    pub(super) fn denies_requests(self) -> bool {
        self.by.requests == RequestAction::Deny
    }

    /// Denies a request that goes round the scheduler, with the issue's remedy, or else removes it.
    pub(super) fn stop_request(self, request: DeviceRequest, removal: Option<Edit>, report: &mut Report) {
        let DeviceRequest { issue, instead, hint } = request;
        let mut remedy = match instead {
            Some(instead) if self.denies_requests() => instead,
            _ => self.plain_remedy(),
        };
        if let Some(hint) = hint {
            remedy = format!("{remedy}. {hint}");
        }
        if self.denies_requests() {
            return report.deny(self.by, issue.remedy(remedy));
        }
        report.note_override(self.by, issue.remedy(remedy));
        if let Some(removal) = removal {
            report.edit(removal);
        }
    }

    fn plain_remedy(self) -> String {
        if self.denies_requests() {
            format!("remove it and request {} instead", self.row.vendor.usual_resource)
        } else {
            "remove it".to_owned()
        }
    }
}

/// A way in which a Pod asks for devices behind the scheduler's back.
pub(super) struct DeviceRequest {
    pub(super) issue: Issue,
    /// What a denial tells the author to do, if that is not to request a device.
    pub(super) instead: Option<String>,
    /// A further sentence, where a sharing scheme may be behind it.
    pub(super) hint: Option<String>,
}

impl From<Issue> for DeviceRequest {
    fn from(issue: Issue) -> Self {
        Self {
            issue,
            instead: None,
            hint: None,
        }
    }
}

/// The guard that answers what some of `guards` refuse, if any does. The strictest setting wins, even that of a guard
/// which would have admitted it, but one that refuses it is named where possible.
pub(super) fn refuser<'a>(guards: &[Guard<'a>], refuses: impl Fn(Guard<'a>) -> bool) -> Option<Guard<'a>> {
    if !guards.iter().copied().any(&refuses) {
        return None;
    }
    strictest(guards, |guard| (guard.denies_requests(), refuses(*guard)))
}

/// One vendor's container runtime, and every policy's guard of it.
pub(super) struct Runtime<'a> {
    pub(super) vendor: &'static Vendor,
    pub(super) variable: &'a str,
    /// What any of the guards refuses, each once.
    pub(super) refused: Vec<&'static Variable>,
    pub(super) guards: Vec<Guard<'a>>,
    /// Those of the enforcing policies, when a single policy is being judged beside them.
    pub(super) peers: Vec<Guard<'a>>,
}

impl<'a> Runtime<'a> {
    /// The runtimes that the deciding policies guard. A variable stands for its runtime, whatever a policy calls that.
    pub(super) fn of(deciding: &[Setting<'a, Accelerators>], peers: &[Setting<'a, Accelerators>]) -> Vec<Self> {
        let mut by_variable = BTreeMap::new();
        for guard in guards_of(deciding) {
            let variable = guard.row.variable.as_str();
            let runtime = by_variable.entry(variable).or_insert_with(|| Self {
                vendor: guard.row.vendor,
                variable,
                refused: Vec::new(),
                guards: Vec::new(),
                peers: Vec::new(),
            });
            runtime.add(guard);
        }
        for peer in guards_of(peers) {
            if let Some(runtime) = by_variable.get_mut(peer.row.variable.as_str()) {
                runtime.peers.push(peer);
            }
        }
        by_variable.into_values().collect()
    }

    fn add(&mut self, guard: Guard<'a>) {
        for variable in guard.row.refused() {
            if !self.refused.contains(&variable) {
                self.refused.push(variable);
            }
        }
        self.guards.push(guard);
    }
}

fn guards_of<'a>(settings: &[Setting<'a, Accelerators>]) -> Vec<Guard<'a>> {
    let mut guards = Vec::new();
    for setting in settings {
        for row in &setting.values.rows {
            let by = setting.with_alias(row.vendor.alias);
            guards.push(Guard { by, row });
        }
    }
    guards
}

/// Those of `guards` that no exemption lifts from a container.
fn covering<'a>(guards: &[Guard<'a>], container: Container<'_>) -> Vec<Guard<'a>> {
    let mut covering = guards.to_vec();
    covering.retain(|guard| guard.by.covers_container(container));
    covering
}

/// One runtime, as it stands toward one container.
pub(super) struct Exposure<'a> {
    pub(super) runtime: &'a Runtime<'a>,
    /// The guards that cover the container.
    pub(super) guards: Vec<Guard<'a>>,
    /// The one in whose name a variable is filled in.
    pub(super) strictest: Guard<'a>,
    /// Whether a device plugin will set the variable for it.
    pub(super) has_device: bool,
    /// The schemes of which it has a share, whether or not a policy names them.
    pub(super) shared_by: Vec<&'static Scheme>,
}

impl<'a> Exposure<'a> {
    /// `None` if the container is exempt from every guard of the runtime. It starts as having no device.
    pub(super) fn new(runtime: &'a Runtime<'a>, container: Container<'_>) -> Option<Self> {
        let guards = covering(&runtime.guards, container);
        Some(Self {
            runtime,
            strictest: strictest(&guards, |guard| guard.denies_requests())?,
            guards,
            has_device: false,
            shared_by: schemes::serving(runtime.vendor)
                .filter(|scheme| has_share(container, scheme))
                .collect(),
        })
    }

    /// The variables that would lift the limits of the container's shares.
    pub(super) fn limits_of_shares(&self) -> impl Iterator<Item = &'static Variable> {
        self.shared_by.iter().flat_map(|scheme| scheme.limits)
    }

    /// The variables that one guard refuses in this container.
    pub(super) fn refused_by(&self, guard: Guard<'a>) -> impl Iterator<Item = &'static Variable> {
        guard.row.refused().chain(self.limits_of_shares())
    }
}

fn has_share(container: Container<'_>, scheme: &Scheme) -> bool {
    if scheme.writes == Writes::VariableFromConfigMap {
        return kai::gets_fraction(container) || kai::has_nv_fraction(container);
    }
    container
        .extended_limits()
        .any(|(resource, _)| scheme.has_resource(resource))
}
