//! The form of a check, what it reads, and what it reports.

use podusher_api::SecurityLevel;
use serde_json::Value;

use super::settings::Allowed;
use crate::{
    model::{finding::Text, text::printable},
    review::{fill::Fill, settled::Clause},
    subject::{
        edit::Edit,
        pod::{Container, PodView},
    },
};

pub(super) struct Check {
    /// As Pod Security Admission names it.
    pub(super) name: &'static str,
    pub(super) level: SecurityLevel,
    /// A check of Baseline that finds nothing which this one does not.
    pub(super) replaces: Option<&'static str>,
    pub(super) reads: Reads,
    /// What a Pod plainly passes it by.
    pub(super) settled: Clauses,
    /// Its fix, for the standby.
    pub(super) fills: &'static [fn() -> Fill],
}

type Clauses = fn(&Allowed) -> Vec<Clause>;

/// The part of a Pod that a check is about.
pub(super) enum Reads {
    Pod(fn(&mut Inspection<'_>)),
    Container(fn(&mut Inspection<'_>, Container<'_>)),
    /// What the Pod and each container can both set. `None` is the Pod.
    Both(fn(&mut Inspection<'_>, Option<Container<'_>>)),
}

impl Check {
    pub(super) const fn baseline(name: &'static str, reads: Reads, settled: Clauses) -> Self {
        Self {
            name,
            level: SecurityLevel::Baseline,
            replaces: None,
            reads,
            settled,
            fills: &[],
        }
    }

    pub(super) const fn restricted(name: &'static str, reads: Reads, settled: Clauses) -> Self {
        Self {
            level: SecurityLevel::Restricted,
            ..Self::baseline(name, reads, settled)
        }
    }

    pub(super) const fn replacing(self, other: &Self) -> Self {
        Self {
            replaces: Some(other.name),
            ..self
        }
    }

    pub(super) const fn filled_by(self, fills: &'static [fn() -> Fill]) -> Self {
        Self { fills, ..self }
    }

    pub(super) fn run(&self, inspection: &mut Inspection<'_>, container: Option<Container<'_>>) {
        match (&self.reads, container) {
            (Reads::Pod(check), None) => check(inspection),
            (Reads::Container(check), Some(container)) => check(inspection, container),
            (Reads::Both(check), _) => check(inspection, container),
            _ => {}
        }
    }
}

/// The same test of the `securityContext` of the Pod and of each container. It is given that as an optional.
pub(super) fn of_each_context(test: impl Fn(&str) -> String) -> Vec<Clause> {
    vec![
        Clause::pod(test("object.spec.?securityContext")),
        Clause::each_container(test("c.?securityContext")),
    ]
}

/// One check of one part of a Pod, under one policy.
pub(super) struct Inspection<'a> {
    pub(super) pod: PodView<'a>,
    pub(super) allowed: &'a Allowed,
    pub(super) breaches: Vec<Breach>,
}

impl<'a> Inspection<'a> {
    pub(super) fn new(pod: PodView<'a>, allowed: &'a Allowed) -> Self {
        Self {
            pod,
            allowed,
            breaches: Vec::new(),
        }
    }

    /// The `securityContext` of a container, or else of the Pod.
    pub(super) fn context<'c>(&self, container: Option<Container<'c>>) -> &'c Value
    where
        'a: 'c,
    {
        &container.map_or(self.pod.spec(), |container| container.json)["securityContext"]
    }

    /// The API server refuses Linux's settings in such a Pod, so Restricted does not ask for them.
    pub(super) fn is_windows(&self) -> bool {
        self.pod.spec()["os"]["name"] == "windows"
    }

    pub(super) fn report(&mut self, breach: Breach) {
        self.breaches.push(breach);
    }
}

pub(super) struct Breach {
    /// Its subject is the container or the Pod.
    pub(super) problem: Text,
    /// Tells it from what else its check finds in the same place.
    pub(super) about: String,
    pub(super) remedy: Text,
    /// A field of `allow` that would cover it, short of leaving out the whole check.
    pub(super) allowance: Option<&'static str>,
    pub(super) fix: Option<Edit>,
}

impl Breach {
    pub(super) fn new(problem: impl Into<Text>, remedy: impl Into<Text>) -> Self {
        Self {
            problem: problem.into(),
            about: String::new(),
            remedy: remedy.into(),
            allowance: None,
            fix: None,
        }
    }

    /// `field` must be safe to print.
    pub(super) fn sets(field: &str, value: &Value, remedy: &'static str) -> Self {
        const MAX_VALUE: usize = 256;
        let setting = format!("{field}={value}");
        let problem = format!("sets {}", printable(&setting, field.len() + MAX_VALUE));
        Self::new(problem, remedy).about(setting)
    }

    pub(super) fn about(self, about: impl Into<String>) -> Self {
        Self {
            about: about.into(),
            ..self
        }
    }

    pub(super) fn allowed_by(self, allowance: &'static str) -> Self {
        Self {
            allowance: Some(allowance),
            ..self
        }
    }

    pub(super) fn fixed_by(self, fix: Option<Edit>) -> Self {
        Self { fix, ..self }
    }
}
