//! The paths that the API server calls.
//!
//! The path of an entry for Pods ends in the revision that a replica must have loaded to answer it. A policy turns
//! `Ready` only once the entries ask for its revision, and a replica that is behind refuses the call. So `Ready` means
//! enforced, even by a replica that has lost the API server and does not know it yet.

use super::policies::Revision;

pub const VALIDATE_PATH: &str = "/validate";
pub const POLICY_PATH: &str = "/validate-policy";
pub const REFERRED_PATH: &str = "/validate-referred";
pub const WORKLOAD_PATH: &str = "/validate-workload";

const EARLY_STEP: &str = "/early";
const MARK: &str = "/revision-";

/// It lies under the mutating webhook's own path, so that no value of that flag can take its place.
pub fn early_path(mutator_path: &str) -> String {
    format!("{mutator_path}{EARLY_STEP}")
}

pub fn is_early_path(path: &str, mutator_path: &str) -> bool {
    path.strip_suffix(EARLY_STEP) == Some(mutator_path)
}

pub fn with_revision(path: &str, revision: Revision) -> String {
    format!("{path}{MARK}{revision}")
}

/// A path without its revision, and that revision. One that has none asks for nothing.
pub fn split_revision(path: &str) -> (&str, Revision) {
    if let Some((plain, digits)) = path.rsplit_once(MARK)
        && let Ok(revision) = digits.parse()
    {
        return (plain, Revision(revision));
    }
    (path, Revision::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_gives_its_revision_back() {
        let path = with_revision("/a/revision-1", Revision(70));
        assert_eq!(split_revision(&path), ("/a/revision-1", Revision(70)));
        assert_eq!(
            ["/mutate", "/revision-x"].map(split_revision),
            [("/mutate", Revision(0)), ("/revision-x", Revision(0))]
        );
    }
}
