use serde::de::DeserializeOwned;

use super::*;

const DISCOVERY: &str = "
resources:
- {name: pods, kind: Pod, verbs: [create, delete, get, patch, update]}
- {name: pods/eviction, kind: Eviction, verbs: [create]}
- {name: pods/exec, kind: PodExecOptions, verbs: [create, get]}
- {name: pods/log, kind: Pod, verbs: [get]}
- {name: pods/status, kind: Pod, verbs: [get, patch, update]}
- {name: bindings, kind: Binding, verbs: [create]}
- {name: componentstatuses, kind: ComponentStatus, verbs: [get, list]}
- {name: machines, kind: Machine, verbs: null}
- {name: machines/console, kind: Machine, verbs: [get]}
";

fn yaml<T: DeserializeOwned>(text: &str) -> T {
    serde_json::from_value(podusher_yaml::parse(text).unwrap().remove(0)).unwrap()
}

fn hook(group: &str, kind: &str, settings: &str) -> Hook {
    let settings = yaml(&format!("{{{settings}}}"));
    Hook {
        group: group.into(),
        version: "v1".into(),
        kind: kind.into(),
        purpose: Purpose::Validating,
        settings,
    }
}

fn gaps(hook: &Hook) -> Vec<Gap> {
    let mut gaps = in_file(hook);
    gaps.extend(in_discovery(hook, &yaml(DISCOVERY)).unwrap());
    gaps
}

#[test]
fn a_hook_that_gets_all_it_asks_for_has_no_gap() {
    let sound = [
        hook("", "Pod", ""),
        hook("", "Pod", "operations: ['*'], objectSelector: {matchLabels: {a: b}}"),
        hook(
            "",
            "Pod",
            "subresources: [exec], operations: [CONNECT], objectSelector: {}",
        ),
        hook("", "Pod", "subresources: ['', exec], operations: [CREATE, CONNECT]"),
        hook("", "Pod", "subresources: [exec, status], operations: ['*']"),
        hook(
            "",
            "Pod",
            "subresources: [status], objectSelector: {matchLabels: {a: b}}",
        ),
        hook("", "Binding", ""),
        hook(
            "example.com",
            "Machine",
            "subresources: [console], operations: [CONNECT]",
        ),
    ];
    for (index, hook) in sound.iter().enumerate() {
        assert_eq!(gaps(hook), [], "hook {index}");
    }
}

#[test]
fn each_mistake_in_a_hook_on_pods_is_one_gap() {
    let served = ["eviction", "exec", "log", "status"].map(String::from).to_vec();
    let mistakes = [
        ("operations: [CONNECT]", Gap::NothingToConnectTo),
        ("operations: [CREATE, CONNECT]", Gap::NothingToConnectTo),
        ("subresources: [status], operations: [CONNECT]", Gap::NothingToConnectTo),
        (
            "subresources: [exec]",
            Gap::NeedsConnect {
                subresource: "exec".into(),
            },
        ),
        (
            "subresources: [exec], operations: [CREATE]",
            Gap::NeedsConnect {
                subresource: "exec".into(),
            },
        ),
        (
            "subresources: [exec], operations: ['*'], objectSelector: {matchLabels: {a: b}}",
            Gap::SelectorOnConnect,
        ),
        (
            "subresources: [scale]",
            Gap::UnknownSubresource {
                resource: "pods/scale".into(),
                served,
            },
        ),
        (
            "subresources: [log], operations: ['*']",
            Gap::ReadOnly {
                resource: "pods/log".into(),
            },
        ),
        (
            "subresources: ['', exec], operations: [CONNECT]",
            Gap::NoOperationInCommon {
                resource: "pods".into(),
                admitted: vec!["CREATE", "UPDATE", "DELETE"],
            },
        ),
        (
            "subresources: [eviction], operations: [DELETE]",
            Gap::NoOperationInCommon {
                resource: "pods/eviction".into(),
                admitted: vec!["CREATE"],
            },
        ),
        (
            "subresources: [status], operations: [UPDATE, DELETE]",
            Gap::UnusedOperation {
                operation: "DELETE".into(),
            },
        ),
        (
            "subresources: [eviction], objectSelector: {matchLabels: {a: b}}",
            Gap::SelectorOnOtherKind {
                resource: "pods/eviction".into(),
                kind: "Eviction".into(),
            },
        ),
    ];
    for (settings, expected) in mistakes {
        assert_eq!(gaps(&hook("", "Pod", settings)), [expected], "{settings}");
    }
}

#[test]
fn some_kinds_never_reach_a_hook() {
    assert_eq!(
        gaps(&hook(EXEMPT_GROUP, "ValidatingWebhookConfiguration", "")),
        [Gap::ExemptKind]
    );
    assert_eq!(
        gaps(&hook("", "ComponentStatus", "")),
        [Gap::ReadOnly {
            resource: "componentstatuses".into()
        }]
    );
    assert_eq!(
        gaps(&hook("", "PodExecOptions", "")),
        [Gap::KindOfSubresource {
            resource: "pods/exec".into()
        }]
    );
}

#[test]
fn a_conversion_hook_needs_only_a_custom_resource() {
    let converting = |group| Hook {
        purpose: Purpose::Conversion,
        ..hook(group, "Cache", "operations: [CONNECT]")
    };
    assert_eq!(gaps(&converting("example.com")), []);
    assert_eq!(gaps(&converting("apps")), [Gap::BuiltInConversion]);
}

#[test]
fn a_kind_that_is_not_installed_is_checked_later() {
    assert_eq!(
        in_discovery(&hook("example.com", "Cache", ""), &Discovery::default()),
        None
    );
}
