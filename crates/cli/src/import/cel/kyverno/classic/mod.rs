//! What one of Kyverno's classic rules does, once it has matched a Pod.

mod conditions;
mod features;
mod logic;
mod merge;
mod paths;
mod pattern;
mod place;
mod scalar;

use anyhow::{Result, bail, ensure};
use podusher_engine::{Type, items, text};
use serde_json::{Value, json};

use self::{
    logic::{Quantifier, Relation, Test},
    merge::{Foreach, Patch},
    paths::Scope,
    place::Place,
};
use crate::import::cel::draft::Draft;

pub fn translate(draft: &mut Draft, rule: &Value) -> Result<()> {
    ensure!(rule["generate"].is_null(), "Podusher does not generate objects");
    check_context(rule)?;
    add_preconditions(draft, &rule["preconditions"])?;
    let (validate, mutate) = (&rule["validate"], &rule["mutate"]);
    if !rule["verifyImages"].is_null() {
        features::images(draft, items(&rule["verifyImages"]))
    } else if !validate["podSecurity"].is_null() {
        features::pod_security(draft, &validate["podSecurity"])
    } else if !mutate.is_null() {
        add_mutations(draft, mutate)
    } else if validate["cel"].is_null() {
        add_validation(draft, validate)
    } else {
        Ok(())
    }
}

/// The `conditions` of a PolicyException, as CEL.
pub fn conditions(block: &Value) -> Result<String> {
    Ok(format!("({})", conditions::hold(block, &Scope::default())?))
}

fn check_context(block: &Value) -> Result<()> {
    if let Some(entry) = items(&block["context"]).first() {
        ensure!(!entry["variable"].is_null(), "it looks things up, which rules cannot");
        bail!("it defines the variable {} in JMESPath", entry["name"]);
    }
    Ok(())
}

/// Those about the operation decide which operations the rule lists.
fn add_preconditions(draft: &mut Draft, block: &Value) -> Result<()> {
    let mut tests = Vec::new();
    for verb in ["CREATE", "UPDATE"] {
        let test = conditions::hold(
            block,
            &Scope {
                element: None,
                verb: Some(verb),
            },
        )?;
        if test == Test::FALSE {
            draft.operations.retain(|operation| operation.verb() != verb);
        } else {
            tests.push((verb, test));
        }
    }
    let test = match tests.as_slice() {
        [(_, first), rest @ ..] if rest.iter().all(|(_, other)| other == first) => first.clone(),
        _ => Quantifier::Any.join(tests.into_iter().map(|(verb, test)| {
            Test::compare("request.operation", Relation::Equal, json!(verb).to_string()).and(test)
        })),
    };
    if test != Test::TRUE {
        draft.require("preconditions", &test.to_string());
    }
    Ok(())
}

fn add_validation(draft: &mut Draft, validate: &Value) -> Result<()> {
    let test = admits(validate, &Place::pod(), &Scope::default())?.with_containers_merged();
    if pattern::has_wild_key(validate) {
        draft
            .notes
            .push("a key with a wildcard now stands for every key that matches, and not for one of them".into());
    }
    let mut validation = json!({"expression": test.to_string()});
    let message = text(&validate["message"])
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    if message.contains("{{")
        && let Ok(expression) = Scope::default().template(&message)
    {
        validation["messageExpression"] = expression.into();
    }
    if !message.is_empty() {
        validation["message"] = message.into();
    }
    draft.validations.push(validation);
    Ok(())
}

/// `block` is a `validate`, or an entry of its `foreach`.
fn admits(block: &Value, subject: &Place, scope: &Scope) -> Result<Test> {
    if !block["deny"].is_null() {
        return Ok(!conditions::hold(&block["deny"]["conditions"], scope)?);
    }
    if !block["pattern"].is_null() {
        return Ok(pattern::match_value(subject, &block["pattern"])?.admits);
    }
    if !block["anyPattern"].is_null() {
        return pattern::match_any(subject, items(&block["anyPattern"]));
    }
    ensure!(!block["foreach"].is_null(), "it has no pattern, deny or foreach");
    ensure!(scope.element.is_none(), "it has a foreach in a foreach");
    let mut test = Test::TRUE;
    for entry in items(&block["foreach"]) {
        check_context(entry)?;
        let list = scope.list(text(&entry["list"]))?;
        let element = Place::variable("element", list.item);
        let is_subject = entry["elementScope"] != false && list.item.kind() == Type::Object;
        let scope = scope.with_element(element.clone());
        let applies = conditions::hold(&entry["preconditions"], &scope)?;
        let each = applies.implies(admits(entry, if is_subject { &element } else { subject }, &scope)?);
        test = test.and(Quantifier::All.over(&list.cel, "element", each));
    }
    Ok(test)
}

fn add_mutations(draft: &mut Draft, mutate: &Value) -> Result<()> {
    ensure!(
        mutate["targets"].is_null(),
        "it changes other objects than the one under review"
    );
    if mutate["foreach"].is_null() {
        return add_patch(draft, mutate, None);
    }
    for entry in items(&mutate["foreach"]) {
        check_context(entry)?;
        let foreach = Foreach {
            list: Scope::default().list(text(&entry["list"]))?,
            preconditions: &entry["preconditions"],
        };
        add_patch(draft, entry, Some(&foreach))?;
    }
    Ok(())
}

fn add_patch(draft: &mut Draft, block: &Value, foreach: Option<&Foreach<'_>>) -> Result<()> {
    let overlay = &block["patchStrategicMerge"];
    ensure!(
        !overlay.is_null(),
        "its patch is no patchStrategicMerge; write it as a JSONPatch"
    );
    let mut patch = Patch::new(foreach);
    let (mut configuration, mut replacements) = patch.translate(overlay)?;
    let mut condition = Quantifier::All.join(patch.conditions);
    if let Some(Foreach { list, preconditions }) = foreach {
        let scope = Scope::default().with_element(Place::variable("element", list.item));
        let applies = conditions::hold(preconditions, &scope)?;
        let has_element = ["object.spec.containers", "containers(object)"].contains(&list.cel.as_str());
        if applies != Test::TRUE || !has_element {
            condition = condition.and(Quantifier::Any.over(&list.cel, "element", applies));
        }
    }
    // The other entries of a foreach do not depend on this one's condition.
    if condition != Test::TRUE && foreach.is_some() {
        configuration = format!("{condition} ? {configuration} : Object{{}}");
        replacements = replacements.map(|patches| format!("{condition} ? {patches} : []"));
    } else if condition != Test::TRUE {
        draft.require("anchors", &condition.to_string());
    }

    let mutation = json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": configuration}});
    draft.mutations.push(mutation);
    if let Some(expression) = replacements {
        draft
            .mutations
            .push(json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}));
    }
    draft.notes.extend(patch.notes.into_iter().map(String::from));
    Ok(())
}
