//! The annotations in which a sharing scheme's scheduler tells its device plugin what a Pod gets.

use super::{
    guard::{DeviceRequest, Guard, refuser},
    schemes,
};
use crate::{
    model::{
        key_pattern::{KeyPattern, matches_any},
        request::{Operation, Origin, Request},
        text::quoted,
    },
    review::report::{Issue, Report},
    subject::{edit::Edit, path::Path, pod::PodView},
};

pub(super) fn guard(pod: PodView<'_>, request: Request<'_>, guards: &[Guard<'_>], report: &mut Report) {
    // A Pod that exists has them from its scheduler.
    let (Origin::Requested(user) | Origin::Expected(user)) = request.origin else {
        return;
    };
    if guards.iter().all(|guard| guard.row.sharing.is_empty()) {
        return;
    }
    match request.operation {
        Operation::Create => guard_new_pod(pod, guards, report),
        Operation::Update(stored) => {
            for key in pod.annotations_changed_since(PodView::new(stored)) {
                guard_change(key, &user.username, guards, report);
            }
        }
        Operation::Debug(_) | Operation::Resize(_) => {}
    }
}

/// Whether some scheme's scheduler writes this annotation.
pub(crate) fn is_allocation(key: &str) -> bool {
    schemes::ALL.iter().any(|scheme| matches_any(scheme.allocations, key))
}

fn guard_new_pod(pod: PodView<'_>, guards: &[Guard<'_>], report: &mut Report) {
    for (key, _) in pod.annotations() {
        let mut schemes = schemes::ALL.into_iter();
        let Some(scheme) = schemes.find(|scheme| matches_any(scheme.allocations, key)) else {
            continue;
        };
        let mut of_vendor = guards.to_vec();
        of_vendor.retain(|guard| guard.row.vendor.key == scheme.vendor);
        let Some(guard) = refuser(&of_vendor, |guard| guard.row.sharing_by(scheme).is_some()) else {
            continue;
        };
        let problem = format!(
            "annotation {} is an allocation of the scheme {}",
            quoted(key),
            scheme.key
        );
        let request = DeviceRequest {
            issue: Issue::in_pod("allocation", problem).about(key),
            instead: Some("remove it, as only the scheduler may write it".to_owned()),
            hint: None,
        };
        guard.stop_request(request, Some(Edit::Unset(Path::annotation(key))), report);
    }
}

fn guard_change(key: &str, user: &str, guards: &[Guard<'_>], report: &mut Report) {
    let mut schemes = schemes::ALL.into_iter();
    let guarding = schemes.find(|scheme| scheme.guarded_annotations().any(|own| KeyPattern(own).matches(key)));
    let Some(scheme) = guarding else { return };
    for guard in guards {
        let Some(sharing) = guard.row.sharing_by(scheme) else {
            continue;
        };
        if sharing.writers.iter().any(|writer| writer == user) {
            continue;
        }
        let problem = format!(
            "annotation {} is changed by {}, who is not among the writers of the scheme {}",
            quoted(key),
            quoted(user),
            scheme.key
        );
        let issue = Issue::in_pod("writer", problem).about(key);
        return report.deny(guard.by, issue.remedy("leave it as it is"));
    }
}
