//! What a check is given, and what it reports.

use podusher_api::{HostPathAllowance, Widening};
use serde_json::Value;

use super::settings::Allowed;
use crate::{
    model::{finding::Text, text::printable},
    subject::{
        edit::Edit,
        pod::{Container, PodView, clean_path},
    },
};

/// One check of one part of a Pod, under one policy.
pub(super) struct Inspection<'a> {
    pub(super) pod: PodView<'a>,
    /// `None` for the Pod's own fields.
    pub(super) container: Option<Container<'a>>,
    pub(super) allowed: &'a Allowed,
    pub(super) breaches: Vec<Breach>,
}

impl Inspection<'_> {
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
    /// What would have to stand there.
    pub(super) widening: Option<Widening>,
    pub(super) fix: Option<Edit>,
}

impl Breach {
    pub(super) fn new(problem: impl Into<Text>, remedy: impl Into<Text>) -> Self {
        Self {
            problem: problem.into(),
            about: String::new(),
            remedy: remedy.into(),
            allowance: None,
            widening: None,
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

    pub(super) fn needing_capability(mut self, name: &str) -> Self {
        self.widening.get_or_insert_default().capabilities.push(name.to_owned());
        self
    }

    /// No allowance covers a relative path.
    pub(super) fn needing_path(mut self, path: &str, read_only: bool) -> Self {
        if path.starts_with('/') {
            let path_prefix = format!("/{}", clean_path(path).join("/"));
            self.widening
                .get_or_insert_default()
                .host_paths
                .push(HostPathAllowance { path_prefix, read_only });
        }
        self
    }

    pub(super) fn fixed_by(self, fix: Option<Edit>) -> Self {
        Self { fix, ..self }
    }
}
