//! The API server converts both Pods anew for each entry's conditions, which is most of what an update pays for us. So
//! where two entries for updates select the same Pods, one does for both.

use std::collections::BTreeMap;

use podusher_engine::Settled;
use podusher_webhook::Entry;

use crate::state::entries::Kind;

/// `costs` has the most that the conditions of each entry for updates can cost, by its name.
pub(super) fn join(entries: Vec<(Kind, Entry)>, mut costs: BTreeMap<String, usize>) -> Vec<(Kind, Entry)> {
    let mut kept: Vec<(Kind, Entry)> = Vec::new();
    for (kind, entry) in entries {
        let can_take_it = |(own_kind, own): &&mut (Kind, Entry)| {
            (*own_kind, kind) == (Kind::Updates, Kind::TenantUpdates)
                && selects_the_same(own, &entry)
                && costs[&own.name] + costs[&entry.name] <= Settled::MAX_COST
        };
        let Some((_, shared)) = kept.iter_mut().find(can_take_it) else {
            kept.push((kind, entry));
            continue;
        };
        let either = format!("{} || {}", all_conditions(shared), all_conditions(&entry));
        shared.conditions = vec![("changes-what-is-guarded", either)];
        costs.insert(shared.name.clone(), costs[&shared.name] + costs[&entry.name]);
    }
    kept
}

fn selects_the_same(one: &Entry, other: &Entry) -> bool {
    one.fails_closed == other.fails_closed
        && one.namespace_selector == other.namespace_selector
        && one.object_selector == other.object_selector
}

fn all_conditions(entry: &Entry) -> String {
    let tests: Vec<_> = entry.conditions.iter().map(|(_, test)| format!("({test})")).collect();
    if tests.is_empty() {
        "true".into()
    } else {
        tests.join(" && ")
    }
}
