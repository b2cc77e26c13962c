//! `defaultScheduler`: sends Pods that name no scheduler to another one.

use super::feature::{Blocks, Feature, Stage};
use crate::{
    model::{json::text, problem::Problems, review::Operation, text::quoted},
    review::{
        fill::{Fill, NeedsWebhook},
        needs::{Call, Needs, Phase},
        report::{Issue, Report},
        scope::Scope,
        settled::Settled,
    },
    subject::{edit::Edit, path::Path, pod::PodView},
};

/// The API server has filled this in by the time that we are called.
const KUBERNETES_OWN: &str = "default-scheduler";

#[derive(Debug)]
pub(super) struct DefaultScheduler {
    name: String,
}

impl DefaultScheduler {
    fn changes_pods(&self) -> bool {
        self.name != KUBERNETES_OWN
    }
}

impl Feature for DefaultScheduler {
    const NAME: &'static str = "defaultScheduler";
    const STAGE: Stage = Stage::Provide;
    const CHECKS: &'static [&'static str] = &["scheduler"];

    fn compile(features: &Blocks<'_>, problems: &mut Problems) -> Option<Self> {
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

    fn explain(&self) -> String {
        format!("A Pod that names no scheduler goes to {}.", self.name)
    }

    fn needs(&self) -> Needs {
        let mut needs = Needs::default();
        needs.add(Call::pod(Operation::Create, Phase::Mutate));
        needs
    }

    fn settled(&self) -> Option<Settled> {
        Some(Settled::default())
    }

    fn fills(&self) -> Result<Vec<Fill>, NeedsWebhook> {
        let mut when = "false".to_owned();
        if self.changes_pods() {
            when = format!(r#"object.spec.?schedulerName.orValue("{KUBERNETES_OWN}") == "{KUBERNETES_OWN}""#);
        }
        let fill = Fill::spec(&["schedulerName"], &self.name.as_str().into(), when);
        Ok(vec![fill.chosen_by_first_policy()])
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
