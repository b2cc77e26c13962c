//! What an image itself asks for: devices, by its variables, and a user.

use std::collections::BTreeSet;

use super::{settings::Images, usage::Usage};
use crate::{
    features::accelerators::{Accelerators, refused_in_image},
    model::{image::Platform, text::quoted},
    review::{report::Report, scope::Setting},
    subject::pod::{Container, PodView},
};

/// The checks of one container's image under one policy.
pub(super) struct ConfigCheck<'a> {
    by: Setting<'a, Images>,
    container: Container<'a>,
    guards: Vec<Setting<'a, Accelerators>>,
    /// Whether the kubelet will refuse to start it, unless the image names a user by a number above zero.
    needs_numeric_user: bool,
}

impl<'a> ConfigCheck<'a> {
    /// `None` if nothing that an image could hold would matter, so that no registry need be asked.
    pub(super) fn new(by: Setting<'a, Images>, container: Container<'a>, pod: PodView<'_>) -> Option<Self> {
        let effective = |field: &str| match &container.json["securityContext"][field] {
            serde_json::Value::Null => &pod.spec()["securityContext"][field],
            own => own,
        };
        let check = Self {
            by,
            container,
            guards: by.beside(),
            needs_numeric_user: *effective("runAsNonRoot") == true
                && effective("runAsUser").is_null()
                && pod.spec()["os"]["name"] != "windows",
        };
        (by.checks_config && (check.needs_numeric_user || !check.guards.is_empty())).then_some(check)
    }

    pub(super) fn run(&self, usage: &Usage<'_>, platforms: &[Platform], report: &mut Report) {
        let mut refused = BTreeSet::new();
        for platform in platforms {
            for guard in &self.guards {
                refused.extend(refused_in_image(*guard, self.container, &platform.env));
            }
        }
        for name in refused {
            let issue = usage.issue(
                "variable",
                &format!("sets {}", quoted(name)),
                "build it without that variable",
            );
            report.deny(self.by, issue.about(name).provisional());
        }

        let is_non_root = |platform: &Platform| {
            let user = platform.user.split(':').next().unwrap_or_default();
            user.parse::<i64>().is_ok_and(|id| id != 0)
        };
        if self.needs_numeric_user && !platforms.is_empty() && !platforms.iter().any(is_non_root) {
            let fault = "runs as root or names its user, and so could never start under runAsNonRoot";
            let remedy = "set securityContext.runAsUser to that user's number, or to one such as 65532";
            report.deny(self.by, usage.issue("user", fault, remedy).provisional());
        }
    }
}
