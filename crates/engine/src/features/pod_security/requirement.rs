//! The forms that a requirement of the standards can have.
//!
//! Each is written once, as data. What it finds in a Pod, the clause by which the API server tells that a Pod passes, and
//! the standby's fill all follow from that, so they cannot drift apart.

use podusher_api::StandardsVersion;
use serde_json::{Value, json};

use super::{
    inspection::{Breach, Inspection},
    settings::Allowed,
};
use crate::{
    model::{
        json::{items, text},
        text::quoted,
    },
    review::{
        fill::Fill,
        settled::{Clause, List},
    },
    subject::{edit::Edit, pod::Container},
};

pub(super) type Fields = &'static [&'static str];

pub(super) enum Requirement {
    /// A field may be unset, and otherwise must pass a test.
    Field {
        owner: Owner,
        fields: Fields,
        test: Test,
        remedy: &'static str,
    },
    /// A container may add only these capabilities, and those that the policy allows.
    AddsOnly(&'static [&'static str]),
    /// A container must drop `ALL`.
    DropsAll,
    /// A container must have a setting, which can be filled in.
    Sets(Setting),
    /// What no other form can say.
    Special {
        find: fn(&mut Inspection<'_>),
        clauses: fn(&Allowed) -> Vec<Clause>,
    },
}

/// What has the field.
#[derive(Clone, Copy)]
pub(super) enum Owner {
    Spec,
    Container,
    SpecAndContainer,
    EachPort,
    EachSysctl,
}

pub(super) enum Test {
    False,
    True,
    Zero,
    NotZero,
    /// Each comes with the version from which it is permitted.
    Among(&'static [(StandardsVersion, &'static [&'static str])]),
}

/// A field that a container may not leave unset.
pub(super) struct Setting {
    pub(super) fields: Fields,
    /// Whether the Pod's field of the same name will do.
    pub(super) is_inherited: bool,
    pub(super) value: fn() -> Value,
    pub(super) remedy: &'static str,
    /// Whether the value would make the Pod invalid or unable to start, and the same of `c` in the API server's CEL.
    pub(super) is_ruled_out: fn(Container<'_>) -> bool,
    pub(super) may_be_ruled_out: &'static str,
}

const DROPPED: Fields = &["securityContext", "capabilities", "drop"];
/// A Pod with more is never settled.
const MAX_SYSCTLS: usize = 16;

fn value_at(owner: &Value, fields: Fields) -> &Value {
    fields.iter().fold(owner, |owner, field| &owner[field])
}

/// CEL that reads a field of `owner` as an optional.
fn optional_at(owner: &str, fields: Fields) -> String {
    format!("{owner}.?{}", fields.join(".?"))
}

impl Requirement {
    pub(super) fn find_breaches(&self, inspection: &mut Inspection<'_>) {
        match (self, inspection.container) {
            (
                Self::Field {
                    owner,
                    fields,
                    test,
                    remedy,
                },
                _,
            ) => {
                for object in owner.objects(inspection) {
                    let value = value_at(object, fields);
                    if !value.is_null() && !test.passes(value, inspection.allowed.version) {
                        inspection.report(Breach::sets(
                            &format!("{}{}", owner.prefix(), fields.join(".")),
                            value,
                            remedy,
                        ));
                    }
                }
            }
            (Self::AddsOnly(permitted), Some(container)) => find_added_capabilities(permitted, container, inspection),
            (Self::DropsAll, Some(container)) => {
                if !items(value_at(container.json, DROPPED))
                    .iter()
                    .any(|name| name == "ALL")
                {
                    let breach = Breach::new("lacks ALL in securityContext.capabilities.drop", "add it");
                    inspection.report(breach.fixed_by(Some(Edit::Push(container.path(DROPPED), "ALL".into()))));
                }
            }
            (Self::Sets(setting), Some(container)) => setting.find_breach(container, inspection),
            (Self::Special { find, .. }, _) => find(inspection),
            (Self::AddsOnly(_) | Self::DropsAll | Self::Sets(_), None) => {}
        }
    }

    /// What a Pod plainly passes it by.
    pub(super) fn clauses(&self, allowed: &Allowed) -> Vec<Clause> {
        match self {
            Self::Field {
                owner, fields, test, ..
            } => owner.clauses(|object| test.in_cel(&optional_at(object, fields), allowed.version)),
            Self::AddsOnly(permitted) => {
                let mut names = permitted.to_vec();
                names.extend(allowed.capabilities.iter().map(String::as_str));
                vec![Clause::each_item(
                    List::AddedCapabilities,
                    &format!("x in {}", json!(names)),
                )]
            }
            Self::DropsAll => vec![Clause::each_container(drops_all()).with_loop(List::DroppedCapabilities, 1)],
            Self::Sets(setting) => vec![Clause::each_container(setting.is_set())],
            Self::Special { clauses, .. } => clauses(allowed),
        }
    }

    /// Its fix, for the standby. `applies` is CEL that holds unless the Pod is spared the requirement.
    pub(super) fn fill(&self, applies: &str) -> Option<Fill> {
        match self {
            Self::DropsAll => Some(Fill::push(
                DROPPED,
                &"ALL".into(),
                format!("{applies} && !({})", drops_all()),
            )),
            Self::Sets(setting) => Some(Fill::set(
                setting.fields,
                &(setting.value)(),
                format!("{applies} && {}", setting.is_due()),
            )),
            Self::Field { .. } | Self::AddsOnly(_) | Self::Special { .. } => None,
        }
    }
}

fn drops_all() -> String {
    format!(r#""ALL" in {}"#, List::DroppedCapabilities.cel())
}

fn find_added_capabilities(permitted: &[&str], container: Container<'_>, inspection: &mut Inspection<'_>) {
    for name in items(&container.json["securityContext"]["capabilities"]["add"])
        .iter()
        .map(text)
    {
        if !permitted.contains(&name) && !inspection.allowed.has_capability(name) {
            let breach = Breach::new(
                format!("has {} in securityContext.capabilities.add", quoted(name)),
                "remove it",
            );
            inspection.report(breach.about(name).allowed_by("capabilities").needing_capability(name));
        }
    }
}

impl Owner {
    /// Those among the part of the Pod that is being inspected.
    fn objects<'a>(self, inspection: &Inspection<'a>) -> &'a [Value] {
        let pod = inspection.pod;
        match (self, inspection.container) {
            (Self::Spec | Self::SpecAndContainer, None) => std::slice::from_ref(pod.spec()),
            (Self::Container | Self::SpecAndContainer, Some(container)) => std::slice::from_ref(container.json),
            (Self::EachPort, Some(container)) => container.items("ports"),
            (Self::EachSysctl, None) => items(&pod.spec()["securityContext"]["sysctls"]),
            _ => &[],
        }
    }

    /// What a message writes before the field.
    fn prefix(self) -> &'static str {
        match self {
            Self::Spec | Self::Container | Self::SpecAndContainer => "",
            Self::EachPort => "ports.",
            Self::EachSysctl => "securityContext.sysctls.",
        }
    }

    /// `test` is given the name of one such object.
    fn clauses(self, test: impl Fn(&str) -> String) -> Vec<Clause> {
        let sysctls = "object.spec.?securityContext.?sysctls.orValue([])";
        match self {
            Self::Spec => vec![Clause::pod(test("object.spec"))],
            Self::Container => vec![Clause::each_container(test("c"))],
            Self::SpecAndContainer => vec![Clause::pod(test("object.spec")), Clause::each_container(test("c"))],
            Self::EachPort => vec![Clause::each_item(List::Ports, &test("x"))],
            Self::EachSysctl => vec![Clause::pod(format!(
                "size({sysctls}) <= {MAX_SYSCTLS} && {sysctls}.all(x, {})",
                test("x")
            ))],
        }
    }
}

impl Test {
    fn passes(&self, value: &Value, version: StandardsVersion) -> bool {
        match self {
            Self::False => *value != true,
            Self::True => *value != false,
            Self::Zero => *value == 0,
            Self::NotZero => *value != 0,
            Self::Among(values) => permitted(values, version).any(|own| value == own),
        }
    }

    fn in_cel(&self, optional: &str, version: StandardsVersion) -> String {
        match self {
            Self::False => format!("!{optional}.orValue(false)"),
            Self::True => format!("{optional}.orValue(true)"),
            Self::Zero => format!("{optional}.orValue(0) == 0"),
            Self::NotZero => format!("{optional}.orValue(1) != 0"),
            Self::Among(values) => match permitted(values, version).collect::<Vec<_>>().as_slice() {
                [only] => format!("{optional}.orValue({0}) == {0}", json!(only)),
                all => format!("{optional}.orValue({}) in {}", json!(all.first()), json!(all)),
            },
        }
    }
}

fn permitted(
    values: &'static [(StandardsVersion, &'static [&'static str])],
    version: StandardsVersion,
) -> impl Iterator<Item = &'static str> {
    let known = values.iter().filter(move |(since, _)| *since <= version);
    known.flat_map(|(_, values)| *values).copied()
}

impl Setting {
    fn find_breach(&self, container: Container<'_>, inspection: &mut Inspection<'_>) {
        let is_set_by_pod = self.is_inherited && !value_at(inspection.pod.spec(), self.fields).is_null();
        if is_set_by_pod || !value_at(container.json, self.fields).is_null() {
            return;
        }
        let mut fix = None;
        if !(self.is_ruled_out)(container.in_pod(inspection.pod)) {
            fix = Some(Edit::Set(container.path(self.fields), (self.value)()));
        }
        inspection.report(Breach::new(format!("leaves {} unset", self.fields.join(".")), self.remedy).fixed_by(fix));
    }

    /// CEL that holds if the container `c` has the setting, or inherits it.
    fn is_set(&self) -> String {
        let own = format!("{}.hasValue()", optional_at("c", self.fields));
        if !self.is_inherited {
            return own;
        }
        format!("({own} || {}.hasValue())", optional_at("object.spec", self.fields))
    }

    /// Whether the standby fills it in for the container `c`.
    pub(super) fn is_due(&self) -> String {
        format!("!{} && !({})", self.is_set(), self.may_be_ruled_out)
    }
}
