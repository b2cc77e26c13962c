//! The calls of one kind that the policies need, as narrow as the cap on entries allows.
//!
//! Past the cap they give up one thing after another, the least harmful first: sparing settled Pods a call where that
//! only saves time, then sparing exempt Pods, and at last the selectors themselves.

use std::collections::BTreeSet;

use podusher_engine::{LastingExemption, Policy, Selector, Snapshot};

use super::{
    call::{Call, fit},
    cover::{reduce, widen},
    demand::{Author, Changes, Demand, Exempt, Filter},
    disjoint::separate,
    kind::Kind,
};

/// How many policies keep their exemptions, in each further try.
const FEWER_EXEMPTING: [usize; 3] = [4, 1, 0];
/// The most pieces into which exemptions may cut one policy's selector, before they are merged again.
const MAX_REGIONS: usize = 64;

pub(super) struct Needed {
    pub(super) calls: Vec<Call>,
    /// Whether an outage would block more than the policies ask.
    pub(super) is_widened: bool,
}

/// How narrow one try makes the calls.
#[derive(Clone, Copy)]
struct Precision {
    /// Whether settled Pods are spared a call even under a policy with no standby.
    spares_settled: bool,
    /// How many policies' exemptions are left out of the calls.
    exempting: usize,
}

struct Planner<'a> {
    kind: Kind,
    /// The widest first, since their exemptions matter most.
    policies: Vec<&'a Policy>,
    standing_by: &'a BTreeSet<String>,
    /// Whether some policy had more exemptions than its selector could be cut by.
    has_left_exemptions_in: bool,
}

/// `standing_by` names the policies that the standby serves.
pub(super) fn needed(snapshot: &Snapshot, kind: Kind, standing_by: &BTreeSet<String>) -> Needed {
    let mut policies: Vec<_> = snapshot.policies().iter().map(AsRef::<Policy>::as_ref).collect();
    policies.retain(|policy| kind.is_among(policy.needs()));
    policies.sort_by_key(|policy| policy.selectors().map(|(namespaces, _)| namespaces.size()));
    let mut planner = Planner {
        kind,
        policies,
        standing_by,
        has_left_exemptions_in: false,
    };

    let exempting = planner.policies.iter().filter(|policy| has_exemptions(policy)).count();
    let mut precision = Precision {
        spares_settled: true,
        exempting,
    };
    let mut calls = planner.calls(precision);
    if !fit(&calls) && kind == Kind::Validation {
        precision.spares_settled = false;
        calls = planner.calls(precision);
    }
    let is_widened = !fit(&calls) || planner.has_left_exemptions_in;
    for fewer in FEWER_EXEMPTING {
        if !fit(&calls) && fewer < precision.exempting {
            precision.exempting = fewer;
            calls = planner.calls(precision);
        }
    }
    Needed {
        calls: separate(widen(calls)),
        is_widened,
    }
}

/// A call that fails open blocks nobody, so it need not leave anyone out.
fn has_exemptions(policy: &Policy) -> bool {
    policy.fails_closed() && !policy.lasting_exemptions().is_empty()
}

impl Planner<'_> {
    fn calls(&mut self, mut precision: Precision) -> Vec<Call> {
        let mut calls = Vec::new();
        for policy in &self.policies {
            let Some((namespaces, pods)) = policy.selectors() else {
                continue;
            };
            let stands_by = self.standing_by.contains(policy.name());
            let filter = self.filter(policy, stands_by || precision.spares_settled);
            let mut regions = vec![(namespaces.clone(), Exempt::new())];
            if precision.exempting > 0 && has_exemptions(policy) {
                precision.exempting -= 1;
                for exemption in policy.lasting_exemptions() {
                    match less_exemption(&regions, &exemption) {
                        Some(pieces) => regions = pieces,
                        None => self.has_left_exemptions_in = true,
                    }
                }
            }
            for (namespaces, exempt) in regions {
                calls.push(Call {
                    // Under a standby it is the validating entry that stops a Pod.
                    fails_closed: policy.fails_closed() && !(stands_by && self.kind == Kind::Mutation),
                    namespaces,
                    pods: pods.clone(),
                    demand: Demand::new(exempt, filter.clone()),
                });
            }
        }
        reduce(calls)
    }

    fn filter(&self, policy: &Policy, spares_settled: bool) -> Filter {
        let needs = policy.needs();
        let mut filter = Filter::default();
        // The conditions on updates are narrow enough without the marks.
        match self.kind {
            Kind::Updates => {
                filter.only_changes = Some(Changes {
                    author: Author::Anyone,
                    annotations: needs.allocation_annotations.clone(),
                })
            }
            Kind::TenantUpdates => {
                filter.only_changes = Some(Changes {
                    author: Author::Tenant,
                    annotations: needs.tenant_annotations.clone(),
                })
            }
            _ => filter.only_pods_with.clone_from(&needs.only_pods_with),
        }
        if self.kind == Kind::Validation && spares_settled {
            filter.unless_settled = policy.settled();
        }
        filter
    }
}

/// Some namespaces, and who is exempt there.
type Region = (Selector, Exempt);

/// A match condition cannot read a namespace's labels, so an exemption that does cuts the policy's selector in pieces.
/// `None` if those would be too many.
fn less_exemption(regions: &[Region], exemption: &LastingExemption) -> Option<Vec<Region>> {
    let mut pieces = Vec::new();
    for (namespaces, exempt) in regions {
        for outside in namespaces.without(&exemption.namespaces) {
            pieces.push((outside, exempt.clone()));
        }
        if let (Some(requests), Some(inside)) = (&exemption.requests, namespaces.intersection(&exemption.namespaces)) {
            let mut exempt = exempt.clone();
            exempt.insert(requests.clone());
            pieces.push((inside, exempt));
        }
    }
    (pieces.len() <= MAX_REGIONS).then_some(pieces)
}
