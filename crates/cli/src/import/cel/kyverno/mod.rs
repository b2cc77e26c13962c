//! Kyverno's policies: the rules of a `ClusterPolicy` or `Policy`, and the kinds that have the form of Kubernetes' own.

mod classic;
mod dialect;
pub mod exceptions;
mod filters;

use anyhow::{Context, Result, ensure};
use podusher_engine::{items, quoted, text};
use serde_json::{Value, json};

pub use self::dialect::reads_config_map;
use self::filters::{Filters, is_set};
use super::{
    controllers::{self, Controllers},
    draft::Draft,
    kubernetes, parameters,
};
use crate::{import::index::Index, input::Object, options::Mode};

const AUTOGEN: &str = "pod-policies.kyverno.io/autogen-controllers";

/// A ValidatingPolicy or a MutatingPolicy.
pub fn from_policy(policy: &Object, all: &Index<'_>) -> Result<Draft> {
    let spec = &policy.json["spec"];
    let evaluation = &spec["evaluation"];
    ensure!(evaluation["mode"] != "JSON", "it is for JSON payloads");
    ensure!(
        spec["targetMatchConstraints"].is_null(),
        "it changes other objects than the one under review"
    );
    let mode = kubernetes::mode_of(&spec["validationActions"]);
    let mut draft = kubernetes::constrained(policy.name(), mode, spec)?;
    if evaluation["admission"]["enabled"] == false {
        ensure!(spec["mutations"].is_null(), "it changes only Pods that already exist");
        draft.mode = Mode::Audit;
    }
    if evaluation["mutateExisting"]["enabled"] == true {
        draft.notes.push("it no longer changes Pods that already exist".into());
    }
    if policy.kind().starts_with("Namespaced") {
        draft.narrow_to_namespaces(&[policy.namespace_or("default").into()], true);
    }
    draft.workloads.extend(generated_for_policy(spec));
    exceptions::apply_to_policy(&mut draft, policy, all);
    dialect::translate(&mut draft, all)?;
    Ok(draft)
}

/// The workloads for which Kyverno generates rules.
fn generated_for_policy(spec: &Value) -> Controllers {
    let constraints = &spec["matchConstraints"];
    let is_narrowed = is_set(&constraints["objectSelector"]) || is_set(&constraints["excludeResourceRules"]);
    let is_for_all_pods = match items(&constraints["resourceRules"]) {
        [rule] => rule["resources"] == json!(["pods"]) && !is_set(&rule["resourceNames"]),
        _ => false,
    };
    if is_narrowed || !is_for_all_pods {
        return Controllers::new();
    }
    let listed = spec["autogen"]["podControllers"]["controllers"].as_array();
    controllers::select(|controller| listed.is_none_or(|listed| listed.contains(&controller.resource.into())))
}

pub fn by_rule(policy: &Object, all: &Index<'_>) -> Vec<Result<Draft>> {
    let rules = items(&policy.json["spec"]["rules"]);
    let mut drafts = Vec::new();
    for rule in rules {
        let rule_name = text(&rule["name"]);
        let name = match rules.len() {
            1 => policy.name().to_owned(),
            _ => format!("{}-{rule_name}", policy.name()),
        };
        let cel = &rule["validate"]["cel"];
        let bound = from_rule(&name, rule, policy, all)
            .and_then(|draft| parameters::bind(draft, &cel["paramKind"], &cel["paramRef"], all));
        match bound.with_context(|| format!("rule {}", quoted(rule_name))) {
            Ok(bound) => drafts.extend(bound.into_iter().map(Ok)),
            Err(reason) => drafts.push(Err(reason)),
        }
    }
    drafts
}

fn from_rule(name: &str, rule: &Value, policy: &Object, all: &Index<'_>) -> Result<Draft> {
    let spec = &policy.json["spec"];
    let mut draft = Draft::new(name, mode_of(spec, rule), &cel_body(spec, rule));
    if policy.kind() == "Policy" {
        draft.narrow_to_namespaces(&[policy.namespace_or("default").into()], true);
    }
    filters::include(&mut draft, &rule["match"])?;
    ensure!(
        !draft.operations.is_empty(),
        "it does not cover the creation or the update of Pods"
    );
    filters::exclude(&mut draft, &rule["exclude"]);
    draft.workloads = generated_for_rules(policy);
    draft.workloads.extend(Filters::of(&rule["match"]).controllers());
    if !rule["validate"]["cel"].is_null() {
        dialect::translate(&mut draft, all)?;
    }
    classic::translate(&mut draft, rule)?;
    exceptions::apply_to_rule(&mut draft, policy, text(&rule["name"]), all);
    note_differences(&mut draft, spec, rule);
    Ok(draft)
}

/// What a rule has in CEL, under the names of Kubernetes' own policies.
fn cel_body(spec: &Value, rule: &Value) -> Value {
    let validate = &rule["validate"];
    let mut validations = items(&validate["cel"]["expressions"]).to_vec();
    for validation in validations.iter_mut().filter_map(Value::as_object_mut) {
        if let Some(message) = validate.get("message") {
            validation.entry("message").or_insert(message.clone());
        }
    }
    let conditions = [
        items(&spec["webhookConfiguration"]["matchConditions"]),
        items(&rule["celPreconditions"]),
    ];
    json!({
        "failurePolicy": spec["webhookConfiguration"].get("failurePolicy").unwrap_or(&spec["failurePolicy"]),
        "matchConditions": conditions.concat(),
        "variables": validate["cel"]["variables"],
        "auditAnnotations": validate["cel"]["auditAnnotations"],
        "validations": validations,
    })
}

fn note_differences(draft: &mut Draft, spec: &Value, rule: &Value) {
    if !spec["validationFailureActionOverrides"].is_null() || !rule["validate"]["failureActionOverrides"].is_null() {
        draft.note("its other actions for some namespaces were not carried over, so it has one mode for all");
    }
    if spec["applyRules"] == "One" {
        draft.note("every one of its rules now applies, not only the first that matches");
    }
    let mutating = items(&spec["rules"]).iter().filter(|rule| !rule["mutate"].is_null());
    if !rule["mutate"].is_null() && !mutating.map(|rule| text(&rule["name"])).is_sorted() {
        draft.note("its mutating rules now run in the order of their names");
    }
}

fn mode_of(spec: &Value, rule: &Value) -> Mode {
    let own = [&rule["validate"], &rule["verifyImages"][0]];
    let action = own.iter().find_map(|block| block.get("failureAction"));
    let action = action.unwrap_or(&spec["validationFailureAction"]);
    if spec["admission"] == false {
        Mode::Audit
    } else if text(action).eq_ignore_ascii_case("enforce") || !rule["mutate"].is_null() {
        Mode::Enforce
    } else if spec["emitWarning"] == true {
        Mode::Warn
    } else {
        Mode::Audit
    }
}

/// The workloads for which Kyverno generates rules. One rule that would not fit them turns that off for all.
fn generated_for_rules(policy: &Object) -> Controllers {
    for rule in items(&policy.json["spec"]["rules"]) {
        let filters = [&rule["match"], &rule["exclude"]].map(|block| Filters::of(block).filters);
        for filter in filters.concat() {
            let resources = &filter["resources"];
            let kinds = items(&resources["kinds"]);
            let has_other_kinds = kinds.len() > 1 && kinds.contains(&"Pod".into());
            let picks_pods = ["name", "names", "selector", "annotations"]
                .iter()
                .any(|field| is_set(&resources[field]));
            if has_other_kinds || picks_pods {
                return Controllers::new();
            }
        }
    }
    let listed = policy.json["metadata"]["annotations"][AUTOGEN]
        .as_str()
        .unwrap_or("all");
    controllers::select(|controller| listed == "all" || listed.split(',').any(|kind| kind.trim() == controller.kind))
}
