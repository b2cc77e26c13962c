//! `networkResources`: gives a Pod the device resources of the networks that it names.

mod annotation;
mod downward_api;
mod resources;

use std::collections::{BTreeMap, BTreeSet};

use podusher_api as api;

use self::annotation::Attachment;
pub use self::annotation::{DEFAULT_NETWORK, NETWORKS};
use super::{Feature, Settings};
use crate::{
    FactKey, Finding, Network, Policy,
    compile::Problems,
    edit::{Edit, Path},
    facts::Lookup,
    names, pod, quoted,
    review::{Issue, Report, Review, Setting},
};

pub(super) const FEATURE: Feature = Feature {
    name: "networkResources",
    is_on: |settings| pick(settings).is_some(),
    apply,
    is_guard: false,
    backstop: Some(backstop),
    has_backstop: |settings| pick(settings).is_some_and(|setting| setting.namespace_isolation),
};

type Config = api::NetworkResources;

fn pick(settings: &Settings) -> Option<&Config> {
    settings.network_resources.as_ref()
}

pub(super) fn compile(source: Config, problems: &mut Problems) -> Option<Config> {
    let mut check = |field: String, key: &str, value: Option<&str>| {
        let field = format!("spec.features.networkResources.{field}");
        if !names::is_qualified_name(key) {
            problems.add(&field, format!("{} is not a valid key", quoted(key)));
        } else if let Some(Err(reason)) = value.map(|value| annotation::parse(key, value, "default")) {
            problems.add(&field, format!("{key} {reason}"));
        }
    };
    for (index, key) in source.resource_name_keys.iter().enumerate() {
        check(format!("resourceNameKeys[{index}]"), key, None);
    }
    for (index, injection) in source.injections.iter().enumerate() {
        check(format!("injections[{index}].label"), &injection.label, None);
        for (key, value) in &injection.annotations {
            let networks = [NETWORKS, DEFAULT_NETWORK]
                .contains(&key.as_str())
                .then_some(value.as_str());
            check(format!("injections[{index}].annotations"), key, networks);
        }
    }
    source.enabled.then_some(source)
}

/// Annotations that labels bring, each with its policy.
type Injected<'a> = BTreeMap<&'a str, (&'a Policy, &'a str)>;

fn apply(review: Review<'_>, report: &mut Report) {
    let settings = review.for_pod(pick);
    let injected = injections(review, &settings);
    if !check_isolation(review, &settings, &injected, report) {
        return;
    }
    provide(review, &settings, &injected, report);

    // The first policy decides what the Pod is given, but must not hide what a later one would refuse.
    let mut readings = BTreeSet::new();
    for (position, (_, config)) in settings.iter().enumerate() {
        let is_new = readings.insert((&config.default_network_namespace, &config.resource_name_keys));
        if position == 0 || !is_new || report.findings.iter().any(Finding::denies) {
            continue;
        }
        let mut later = Report {
            feature: report.feature,
            ..Report::default()
        };
        provide(review, &settings[position..], &injected, &mut later);
        report.missing.0.append(&mut later.missing.0);
        later
            .findings
            .into_iter()
            .filter(Finding::denies)
            .for_each(|denial| report.push(denial));
    }
}

/// Gives the Pod what its networks need, by the first of `settings`.
fn provide(review: Review<'_>, settings: &[Setting<'_, Config>], injected: &Injected<'_>, report: &mut Report) {
    let Some(&(policy, config)) = settings.first() else {
        return;
    };
    let Some(attachments) = attachments(review, (policy, config), injected, report) else {
        return;
    };
    let Some(networks) = look_up(review, settings, &attachments, report) else {
        return;
    };

    let mut room = pod::annotation_room(review.pod);
    let mut annotate = |policy, key: &str, value: &str, report: &mut Report| {
        let problem = format!("annotation {} is needed", quoted(key));
        match room.checked_sub(key.len() + value.len()) {
            Some(left) => {
                room = left;
                report.fill(
                    policy,
                    Issue::in_pod(problem, "add it"),
                    Edit::Set(pod::annotation_path(key), value.into()),
                );
            }
            None => report.deny(
                policy,
                Issue::in_pod(problem, "shorten the other annotations to make room"),
            ),
        }
    };
    for (key, (policy, value)) in injected {
        annotate(*policy, key, value, report);
    }
    let needs = resources::needs(&networks, policy, config, report);
    if !needs.is_empty() {
        let annotation = |key: &str| effective(review, injected, key);
        if let Some(record) = resources::provide(review.pod, &annotation, &needs, (policy, config), report) {
            annotate(policy, resources::RECORD, &record, report);
        }
        if config.downward_api {
            downward_api::mount(review.pod, policy, config.hugepages_downward_api, report);
        }
    }
    select_nodes(review, &networks, policy, report);
}

fn backstop(review: Review<'_>, report: &mut Report) {
    let settings = review.for_pod(pick);
    check_isolation(review, &settings, &Injected::new(), report);
}

fn effective<'a>(review: Review<'a>, injected: &Injected<'a>, key: &str) -> Option<&'a str> {
    pod::annotation(review.pod, key).or_else(|| injected.get(key).map(|(_, value)| *value))
}

fn injections<'a>(review: Review<'_>, settings: &[Setting<'a, Config>]) -> Injected<'a> {
    let mut injected = Injected::new();
    for &(policy, config) in settings {
        let is_on = |label| pod::label(review.pod, label).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        let annotations = config
            .injections
            .iter()
            .filter(|injection| is_on(&injection.label))
            .flat_map(|injection| &injection.annotations);
        for (key, value) in annotations.filter(|(key, _)| pod::annotation(review.pod, key).is_none()) {
            injected.entry(key).or_insert((policy, value));
        }
    }
    injected
}

/// Whether the Pod passes each policy's isolation. That comes before any lookup, so that a denial does not tell which
/// networks another namespace has.
fn check_isolation(
    review: Review<'_>,
    settings: &[Setting<'_, Config>],
    injected: &Injected<'_>,
    report: &mut Report,
) -> bool {
    let own = review.scene.request.namespace;
    let before = report.findings.len();
    for &(policy, config) in settings.iter().filter(|(_, config)| config.namespace_isolation) {
        for (key, home) in [(NETWORKS, own), (DEFAULT_NETWORK, &config.default_network_namespace)] {
            for attachment in read(review, policy, injected, key, home, report).unwrap_or_default() {
                let namespace = &attachment.namespace;
                if namespace != own && namespace != home && !config.global_namespaces.contains(namespace) {
                    let problem = format!("annotation {key} names network {attachment}, which is in another namespace");
                    report.deny(
                        policy,
                        Issue::in_pod(problem, "use a network of the Pod's own, or a global one"),
                    );
                }
            }
        }
        if report.findings.len() > before {
            return false;
        }
    }
    true
}

/// The networks of both annotations, unless one is malformed.
fn attachments(
    review: Review<'_>,
    (policy, config): Setting<'_, Config>,
    injected: &Injected<'_>,
    report: &mut Report,
) -> Option<Vec<Attachment>> {
    let secondary = read(
        review,
        policy,
        injected,
        NETWORKS,
        review.scene.request.namespace,
        report,
    );
    let default = read(
        review,
        policy,
        injected,
        DEFAULT_NETWORK,
        &config.default_network_namespace,
        report,
    );
    Some([secondary?, default?].concat())
}

/// The networks of one annotation. `None`, and a denial, if it is malformed.
fn read(
    review: Review<'_>,
    policy: &Policy,
    injected: &Injected<'_>,
    key: &str,
    home: &str,
    report: &mut Report,
) -> Option<Vec<Attachment>> {
    let Some(value) = effective(review, injected, key) else {
        return Some(Vec::new());
    };
    match annotation::parse(key, value, home) {
        Ok(attachments) => Some(attachments),
        Err(reason) => {
            report.deny(
                policy,
                Issue::in_pod(format!("annotation {key} {reason}"), "").about(value),
            );
            None
        }
    }
}

fn look_up<'a>(
    review: Review<'a>,
    settings: &[Setting<'_, Config>],
    attachments: &'a [Attachment],
    report: &mut Report,
) -> Option<Vec<(&'a Attachment, &'a Network)>> {
    let mut found = Vec::new();
    for (index, attachment) in attachments.iter().enumerate() {
        let key = (attachment.namespace.clone(), attachment.name.clone());
        match report.missing.require(review.scene.facts.networks.get(&key), || {
            FactKey::Network(key.0.clone(), key.1.clone())
        }) {
            Lookup::Found(network) => found.push((attachment, network)),
            Lookup::Absent if !attachments[..index].contains(attachment) => {
                let problem = format!("network {attachment} does not exist");
                report.deny(
                    settings.first()?.0,
                    Issue::in_pod(problem, "create its NetworkAttachmentDefinition, or correct the name"),
                );
            }
            Lookup::Failed(reason) => report.fail(settings, &reason),
            Lookup::Absent | Lookup::Pending => {}
        }
    }
    (found.len() == attachments.len()).then_some(found)
}

fn select_nodes(review: Review<'_>, networks: &[(&Attachment, &Network)], policy: &Policy, report: &mut Report) {
    let mut wanted = BTreeMap::new();
    for &(attachment, network) in networks {
        let Some(term) = network.annotation(Network::NODE_SELECTOR) else {
            continue;
        };
        let (key, value) = term
            .split_once('=')
            .map_or((term, ""), |(key, value)| (key.trim(), value.trim()));
        let (other, earlier) = *wanted.entry(key).or_insert((attachment, value));
        if !names::is_qualified_name(key) || !names::is_label_value(value) {
            let problem = format!("network {attachment} has the nodeSelector {}", quoted(term));
            report.deny(policy, Issue::in_pod(problem, "make that one label, as key=value"));
        } else if earlier != value {
            let problem = format!("networks {other} and {attachment} need different values of the node label {key}");
            report.deny(policy, Issue::in_pod(problem, "use only one of them"));
        }
    }
    for (key, (attachment, value)) in wanted {
        let issue = Issue::in_pod(
            format!("network {attachment} is only on some nodes"),
            format!("set nodeSelector {} to {}", quoted(key), quoted(value)),
        );
        let edit = Edit::Set(Path::new(&["spec", "nodeSelector", key]), value.into());
        match review.spec()["nodeSelector"][key].as_str() {
            None => report.fill(policy, issue, edit),
            Some(own) if own != value => report.overrule(policy, issue, edit),
            Some(_) => {}
        }
    }
}
