//! The annotations in which a sharing scheme's scheduler tells its device plugin what a Pod gets.
//!
//! A plugin believes them whether or not a policy names its scheme. So no new Pod may have any scheme's. On a Pod that
//! exists, a named scheme's are left to its writers, and any other's to whoever may patch every Pod.

use super::{
    runtime::{DeviceRequest, Guard, refuser},
    schemes::{self, Scheme},
};
use crate::{
    model::{
        facts::{Lookup, Right},
        key_pattern::{KeyPattern, matches_any},
        review::{Change, Origin},
        text::quoted,
        user::User,
    },
    review::{
        attributes::Attributes,
        report::{Issue, Report},
    },
    subject::{edit::Edit, path::Path, pod::PodView},
};

/// The annotations in which any scheme keeps its allocations.
pub(super) fn all() -> impl Iterator<Item = KeyPattern> {
    schemes::ALL
        .iter()
        .flat_map(|scheme| scheme.allocations)
        .copied()
        .map(KeyPattern)
}

pub(super) fn check(pod: PodView<'_>, attributes: &Attributes<'_>, guards: &[Guard<'_>], report: &mut Report) {
    // A Pod that exists has them from its scheduler.
    let (Origin::Requested(user) | Origin::Expected(user)) = attributes.request.origin else {
        return;
    };
    match attributes.request.change {
        Change::Create => {
            for (key, _) in pod.annotations() {
                refuse_on_new_pod(key, guards, report);
            }
        }
        Change::Update(stored) => {
            for key in pod.annotations_changed_since(PodView::new(stored)) {
                check_change(key, user, attributes, guards, report);
            }
        }
        Change::Debug(_) | Change::Resize(_) => {}
    }
}

/// The schemes whose scheduler writes an annotation.
fn owners_of(key: &str) -> Vec<&'static Scheme> {
    let all = schemes::ALL.into_iter();
    all.filter(|scheme| matches_any(scheme.allocations, key)).collect()
}

/// A policy answers by its row for the scheme's vendor, so that an exemption of that row counts. Lacking one, any will do.
fn answers_for(guard: Guard<'_>, scheme: &Scheme) -> bool {
    guard.row.vendor.key == scheme.vendor || !guard.by.has_vendor(scheme.vendor)
}

fn refuse_on_new_pod(key: &str, guards: &[Guard<'_>], report: &mut Report) {
    let owners = owners_of(key);
    let Some(first) = owners.first() else { return };
    let mut answering = guards.to_vec();
    answering.retain(|guard| answers_for(*guard, first));
    let Some(guard) = refuser(&answering, |_| true) else {
        return;
    };
    let scheme = owners
        .iter()
        .find(|scheme| guard.row.sharing_by(scheme).is_some())
        .unwrap_or(first);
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

fn check_change(key: &str, user: &User, attributes: &Attributes<'_>, guards: &[Guard<'_>], report: &mut Report) {
    let owner = owners_of(key).first().copied();
    for &guard in guards {
        let mut named: Vec<_> = guard.by.all_sharing().collect();
        named.retain(|sharing| {
            sharing
                .scheme
                .guarded_annotations()
                .any(|own| KeyPattern(own).matches(key))
        });
        let fault = if let Some(sharing) = named.first() {
            let is_writer = named.iter().any(|sharing| sharing.writers.contains(&user.username));
            if is_writer || !answers_for(guard, sharing.scheme) {
                continue;
            }
            format!("is not among the writers of the scheme {}", sharing.scheme.key)
        } else if let Some(scheme) = owner.filter(|scheme| answers_for(guard, scheme)) {
            match attributes.facts.right(user, Right::PatchPods, &mut report.missing) {
                Lookup::Found(()) | Lookup::Pending => continue,
                Lookup::Failed(error) => return report.fail(&[guard.by], &error),
                Lookup::Absent => format!(
                    "lacks {}, and it is an allocation of the scheme {}",
                    Right::PatchPods,
                    scheme.key
                ),
            }
        } else {
            continue;
        };
        let problem = format!(
            "annotation {} is changed by {}, who {fault}",
            quoted(key),
            quoted(&user.username)
        );
        return report.deny(
            guard.by,
            Issue::in_pod("writer", problem).about(key).remedy("leave it as it is"),
        );
    }
}
