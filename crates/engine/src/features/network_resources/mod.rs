//! `networkResources`: gives a Pod the device resources of the networks that it names.
//!
//! The steps, in order: annotations that labels bring are added; both network annotations are read and held to each
//! policy's isolation; the networks are looked up; and the Pod gets their devices, `/etc/podnetinfo` and node labels.

mod downward_api;
mod node_selector;
mod request;
mod resources;

use std::collections::BTreeSet;

use podusher_api as api;
use serde_json::json;

use self::request::NetworkRequest;
use super::feature::{Blocks, Feature, Stage};
use crate::{
    model::{
        finding::Effect,
        names,
        objects::Network,
        problem::Problems,
        review::{Change, Operation},
        text::quoted,
    },
    review::{
        fill::{Fill, NeedsWebhook},
        needs::{Author, Call, Marks, Needs, Phase, Watched},
        report::{Issue, Report},
        scope::{Scope, Setting},
        settled::{ANNOTATIONS, Clause, LABELS, Settled},
    },
    subject::{
        edit::Edit,
        networks::{self, DEFAULT_NETWORK, NETWORKS},
        path::Path,
        pod::PodView,
    },
};

/// The settings need no compiling.
pub(super) type NetworkResources = api::NetworkResources;

type NetworkSetting<'a> = Setting<'a, NetworkResources>;

impl Feature for NetworkResources {
    const NAME: &'static str = "networkResources";
    const STAGE: Stage = Stage::Provide;
    const CHECKS: &'static [&'static str] = &[
        "absent",
        "amount",
        "annotation",
        "badResource",
        "badSelector",
        "cancelled",
        "chosenContainer",
        "conflict",
        "daemonSet",
        "devices",
        "hugepageFile",
        "isolation",
        "malformed",
        "mount",
        "nameVariable",
        "noClaims",
        "nodeLabel",
    ];
    const ANNOTATIONS: &'static [&'static str] = &[NETWORKS, DEFAULT_NETWORK];

    fn compile(features: &Blocks<'_>, problems: &mut Problems) -> Option<Self> {
        let spec = features.network_resources.clone()?;
        let path = "spec.features.networkResources";
        for (index, key) in spec.resource_name_keys.iter().enumerate() {
            check_key(key, &format!("{path}.resourceNameKeys[{index}]"), problems);
        }
        for (index, injection) in spec.injections.iter().enumerate() {
            check_key(&injection.label, &format!("{path}.injections[{index}].label"), problems);
            let field = format!("{path}.injections[{index}].annotations");
            for (key, value) in &injection.annotations {
                check_key(key, &field, problems);
                if Self::ANNOTATIONS.contains(&key.as_str())
                    && let Err(error) = networks::parse(key, value, "default")
                {
                    problems.add(&field, format!("{key} {error}"));
                }
            }
        }
        spec.enabled.then_some(spec)
    }

    fn explain(&self) -> String {
        let isolation = if self.namespace_isolation {
            " It may use only its own namespace's networks, and shared ones."
        } else {
            ""
        };
        format!("A Pod gets the devices of the networks that it names.{isolation}")
    }

    fn needs(&self) -> Needs {
        let marks = Marks {
            annotations: Self::ANNOTATIONS.iter().copied().collect(),
            labels: self
                .injections
                .iter()
                .map(|injection| injection.label.clone())
                .collect(),
        };
        let mut needs = Needs::default();
        needs.add(Call::pod(Operation::Create, Phase::Mutate));
        needs.add(Call::pod(Operation::Create, Phase::Validate));
        needs.add(Call::WORKLOAD);
        // An update can be held to isolation, but can bring no device.
        if self.namespace_isolation {
            needs.watch(Call::UPDATE, Author::Anyone, Watched::Guarded);
        }
        needs.only_pods_with = Some(marks);
        needs
            .network_annotations
            .extend(self.resource_name_keys.iter().cloned());
        needs
            .network_annotations
            .extend([Network::NODE_SELECTOR, Network::RESOURCE_NAME].map(str::to_owned));
        needs
    }

    fn fills(&self) -> Result<Vec<Fill>, NeedsWebhook> {
        Err("networkResources must look networks up")
    }

    fn settled(&self) -> Option<Settled> {
        let mut settled = Settled::default();
        for key in Self::ANNOTATIONS {
            settled.require(Clause::pod(format!("!({} in {ANNOTATIONS})", json!(key))));
        }
        for injection in &self.injections {
            settled.require(Clause::pod(format!("!({} in {LABELS})", json!(injection.label))));
        }
        Some(settled)
    }

    fn review(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        let settings = scope.for_pod(pod);
        let request = NetworkRequest::with_injections(pod, scope.attributes, &settings);
        // Isolation comes before any lookup, so that a denial does not tell which networks another namespace has.
        if !request.passes_isolation(&settings, report) {
            return;
        }
        request.warn_of_cancelled_injections(&settings, report);
        provide(&request, &settings, Extent::Everything, report);
        add_denials_of_later_policies(&request, &settings, report);
    }

    fn check(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        let settings = scope.for_pod(pod);
        if !matches!(scope.attributes.request.change, Change::Create) {
            NetworkRequest::as_written(pod, scope.attributes).passes_isolation(&settings, report);
            return;
        }
        let request = NetworkRequest::with_injections(pod, scope.attributes, &settings);
        if request.passes_isolation(&settings, report) {
            deny_what_came_too_late(&request, &settings, report);
            add_denials_of_later_policies(&request, &settings, report);
        }
    }
}

/// How much of what a Pod lacks is reported.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Everything,
    /// Only that without which its networks cannot work.
    Essentials,
}

/// The API server calls a mutating webhook again only if it called it before. So a Pod that had no network then, and
/// has one from a later webhook, arrives here without its device.
fn deny_what_came_too_late(request: &NetworkRequest<'_>, settings: &[NetworkSetting<'_>], report: &mut Report) {
    let mut lacking = Report::default();
    provide(request, settings, Extent::Essentials, &mut lacking);
    for mut finding in lacking.into_findings(&mut report.missing) {
        if finding.effect.is_change() {
            finding.effect = Effect::Deny;
            let advice = "or have the webhook that adds the network run before Podusher's";
            finding.remedy = format!("{}, {advice}", finding.remedy).into();
        }
        report.push(finding);
    }
}

fn check_key(key: &str, field: &str, problems: &mut Problems) {
    if !names::is_qualified_name(key) {
        problems.add(field, format!("{} is not a valid key", quoted(key)));
    }
}

/// Gives the Pod what its networks need, by the first of `settings`.
fn provide(request: &NetworkRequest<'_>, settings: &[NetworkSetting<'_>], extent: Extent, report: &mut Report) {
    let Some(&by) = settings.first() else { return };
    let Some(networks) = request.networks(settings, report) else {
        return;
    };
    let pod = request.pod;

    let mut annotator = Annotator {
        room: pod.annotation_room(),
    };
    for (key, injected) in &request.injected {
        annotator.add(injected.by, key, injected.value, report);
    }
    let devices = resources::count_devices(&networks, by, report);
    if !devices.is_empty() {
        if let Some(record) = resources::provide(request, &devices, by, report) {
            annotator.add(by, resources::RECORD, &record, report);
        }
        if by.downward_api && extent == Extent::Everything {
            downward_api::provide(pod, by, report);
        }
    }
    node_selector::provide(pod, &networks, by, report);
}

/// The first policy decides what the Pod is given, but must not hide what a later one would refuse.
fn add_denials_of_later_policies(request: &NetworkRequest<'_>, settings: &[NetworkSetting<'_>], report: &mut Report) {
    let mut ways_to_read = BTreeSet::new();
    for (position, setting) in settings.iter().enumerate() {
        let reads_differently = ways_to_read.insert((&setting.default_network_namespace, &setting.resource_name_keys));
        if position == 0 || !reads_differently || report.denies() {
            continue;
        }
        let mut later = Report::default();
        provide(request, &settings[position..], Extent::Essentials, &mut later);
        for finding in later.into_findings(&mut report.missing) {
            if finding.denies() {
                report.push(finding);
            }
        }
    }
}

/// Adds annotations for as long as the API server would accept them.
struct Annotator {
    room: usize,
}

impl Annotator {
    fn add(&mut self, by: NetworkSetting<'_>, key: &str, value: &str, report: &mut Report) {
        let issue = Issue::in_pod("annotation", format!("annotation {} is needed", quoted(key))).about(key);
        let Some(left) = self.room.checked_sub(key.len() + value.len()) else {
            return report.deny(by, issue.remedy("shorten the other annotations to make room"));
        };
        self.room = left;
        report.fill(
            by,
            issue.remedy("add it"),
            Edit::Set(Path::annotation(key), value.into()),
        );
    }
}
