//! `defaultScheduler`: sends Pods that name no scheduler to another one.

use super::Feature;
use crate::{
    edit::{Edit, Path},
    pod, quoted,
    review::{Issue, Report, Review},
};

const DEFAULT: &str = "default-scheduler";

pub(super) const FEATURE: Feature = Feature {
    name: "defaultScheduler",
    is_on: |settings| settings.default_scheduler.is_some(),
    apply,
    is_guard: false,
    backstop: None,
    has_backstop: |_| false,
};

fn apply(review: Review<'_>, report: &mut Report) {
    let settings = review.for_pod(|settings| settings.default_scheduler.as_ref());
    let Some((policy, setting)) = settings.first() else {
        return;
    };
    let name = setting.scheduler_name.as_str();
    if matches!(pod::text(&review.spec()["schedulerName"]), "" | DEFAULT) && name != DEFAULT {
        let issue = Issue::in_pod("schedulerName is the default", format!("set it to {}", quoted(name)));
        report.fill(
            policy,
            issue,
            Edit::Set(Path::new(&["spec", "schedulerName"]), name.into()),
        );
    }
}
