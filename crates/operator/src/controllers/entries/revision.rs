//! Makes `Ready` mean enforced, even by a replica that has lost the API server and does not know it yet.
//!
//! Each entry's path ends in the revision of the policies that a replica must have loaded to answer it. A policy turns
//! `Ready` only once the entries ask for its revision. A replica that is behind refuses the call.

use std::collections::BTreeMap;

use crate::policies::Loaded;

/// What this program tells its peers that it can do. From level 1 on, a replica reads the revision in a path.
pub const LEVEL: u32 = 1;

const MARK: &str = "/revision-";

pub fn path_with(path: &str, revision: u64) -> String {
    format!("{path}{MARK}{revision}")
}

/// A path without its revision, and that revision. One that has none asks for nothing.
pub fn split_path(path: &str) -> (&str, u64) {
    if let Some((plain, digits)) = path.rsplit_once(MARK)
        && let Ok(revision) = digits.parse()
    {
        return (plain, revision);
    }
    (path, 0)
}

/// The revision that the entries should ask for.
///
/// It waits for the slowest of the `peers`, so that no healthy replica has to refuse. But it never falls below that of
/// a policy which is `Ready`, whoever turns up late.
pub fn required(loaded: &Loaded, peers: &BTreeMap<String, u64>, is_ready: impl Fn(&str) -> bool) -> u64 {
    let slowest = peers.values().copied().min().unwrap_or(u64::MAX);
    let due = loaded
        .by_name
        .iter()
        .filter(|(name, compiled)| compiled.revision <= slowest || is_ready(name));
    due.map(|(_, compiled)| compiled.revision).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use podusher_engine::Policy;

    use super::*;
    use crate::policies::Compiled;

    #[test]
    fn a_path_gives_its_revision_back() {
        assert_eq!(split_path(&path_with("/a/revision-1", 70)), ("/a/revision-1", 70));
        assert_eq!(
            ["/mutate", "/revision-x"].map(split_path),
            [("/mutate", 0), ("/revision-x", 0)]
        );
    }

    #[test]
    fn the_revision_waits_for_peers_but_does_not_fall_back_for_them() {
        let compiled = |revision| {
            let policy = Policy::compile("p", &serde_json::json!({})).into();
            Arc::new(Compiled {
                policy,
                uid: String::new(),
                generation: 1,
                revision,
                version: 1,
                findings: Arc::default(),
            })
        };
        let loaded = Loaded {
            by_name: [("a".into(), compiled(10)), ("b".into(), compiled(20))].into(),
            ..Loaded::default()
        };
        let peer = |revision| BTreeMap::from([("peer".into(), revision)]);
        assert_eq!(
            [5, 15, 25].map(|revision| required(&loaded, &peer(revision), |_| false)),
            [0, 10, 20]
        );
        assert_eq!(required(&loaded, &peer(5), |name| name == "b"), 20);
        assert_eq!(required(&loaded, &BTreeMap::new(), |_| false), 20);
    }
}
