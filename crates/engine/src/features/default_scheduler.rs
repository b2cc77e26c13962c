//! `defaultScheduler`: sends Pods that name no scheduler to another one.

use podusher_api as api;

use super::feature::{Feature, Stage};
use crate::{
    model::{json::text, problem::Problems, text::quoted},
    review::{
        fill::Fill,
        needs::Needs,
        report::{Issue, Report},
        scope::Scope,
        settled::{Clause, Settled},
    },
    subject::{edit::Edit, path::Path, pod::PodView},
};

/// The API server has filled this in by the time that we are called.
const KUBERNETES_OWN: &str = "default-scheduler";

#[derive(Debug)]
pub(crate) struct DefaultScheduler {
    pub(crate) name: String,
}

impl DefaultScheduler {
    pub(crate) fn changes_pods(&self) -> bool {
        self.name != KUBERNETES_OWN
    }

    /// What a standby adds to [`Feature::settled`], since it lets the mutating webhook fail open.
    pub(crate) fn settled_under_standby(&self) -> Settled {
        if !self.changes_pods() {
            return Settled::default();
        }
        Settled::from_iter([Clause::pod(has_chosen())])
    }
}

/// In the API server's CEL.
fn has_chosen() -> String {
    format!(r#"object.spec.?schedulerName.orValue("{KUBERNETES_OWN}") != "{KUBERNETES_OWN}""#)
}

impl Feature for DefaultScheduler {
    const NAME: &'static str = "defaultScheduler";
    const STAGE: Stage = Stage::Provide;

    fn compile(features: &api::Features, problems: &mut Problems) -> Option<Self> {
        let spec = features.default_scheduler.as_ref().filter(|spec| spec.enabled)?;
        let Some(name) = spec.scheduler_name.clone() else {
            let field = "spec.features.defaultScheduler.schedulerName";
            problems.add(
                field,
                "is required; name the scheduler that the cluster runs, such as volcano",
            );
            return None;
        };
        Some(Self { name })
    }

    fn needs(&self) -> Needs {
        Needs::mutation()
    }

    fn settled(&self) -> Option<Settled> {
        Some(Settled::default())
    }

    fn fills(&self) -> Option<Vec<Fill>> {
        let name = self.name.as_str().into();
        Some(vec![Fill::spec(
            &["schedulerName"],
            &name,
            format!("!({})", has_chosen()),
        )])
    }

    fn review(pod: PodView<'_>, scope: &Scope<'_, Self>, report: &mut Report) {
        let Some(&first) = scope.for_pod(pod).first() else {
            return;
        };
        let has_chosen = !matches!(text(&pod.spec()["schedulerName"]), "" | KUBERNETES_OWN);
        if has_chosen || !first.changes_pods() {
            return;
        }
        let issue = Issue::in_pod("scheduler", "schedulerName is the default")
            .remedy(format!("set it to {}", quoted(&first.name)));
        report.fill(
            first,
            issue,
            Edit::Set(Path::spec(&["schedulerName"]), first.name.as_str().into()),
        );
    }
}
