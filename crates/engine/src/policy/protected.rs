//! The namespaces that no policy touches.

use std::collections::BTreeSet;

use wildmatch::WildMatch;

use crate::model::{names, text::quoted};

const MAX_PATTERNS: usize = 256;
const WILDCARDS: [char; 2] = ['*', '?'];

/// Names and globs of the namespaces that no policy touches.
#[derive(Clone, Debug, Default)]
pub struct Protected {
    names: Vec<String>,
    globs: Vec<WildMatch>,
}

/// A list of protected namespaces that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct InvalidPattern(Cause);

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("more than {MAX_PATTERNS} protected namespaces; use a glob")]
    TooMany,
    #[error("{} is neither a namespace's name nor a glob of one", quoted(.0))]
    Malformed(String),
}

impl Protected {
    /// The namespaces that are protected unless the operator is told otherwise.
    pub const DEFAULT: [&str; 2] = ["kube-system", "kube-node-lease"];

    /// Takes names, and globs in which `*` is any text and `?` one character. Blank items are passed over.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Self, InvalidPattern> {
        let mut patterns: BTreeSet<_> = patterns.into_iter().map(str::trim).collect();
        patterns.remove("");
        if patterns.len() > MAX_PATTERNS {
            return Err(InvalidPattern(Cause::TooMany));
        }
        let mut protected = Self::default();
        for pattern in patterns {
            // A glob ends up in CEL, so it may hold nothing else that a name could not.
            if !names::is_dns_label(&pattern.replace(WILDCARDS, "a")) {
                return Err(InvalidPattern(Cause::Malformed(pattern.into())));
            }
            if pattern.contains(WILDCARDS) {
                protected.globs.push(WildMatch::new(pattern));
            } else {
                protected.names.push(pattern.into());
            }
        }
        Ok(protected)
    }

    /// Whether a namespace is protected.
    pub fn contains(&self, namespace: &str) -> bool {
        self.names.iter().any(|name| name == namespace) || self.globs.iter().any(|glob| glob.matches(namespace))
    }

    /// The namespaces that are named in full.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The globs. They hold only lower-case letters, digits, `-`, `*` and `?`.
    pub fn globs(&self) -> impl Iterator<Item = String> {
        self.globs.iter().map(WildMatch::pattern)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_names_and_globs_and_nothing_else() {
        let protected = Protected::new([" kube-system", "", "openshift-*"]).unwrap();
        assert!(protected.contains("kube-system") && protected.contains("openshift-dns"));
        assert!(!protected.contains("kube-system2") && !protected.contains("my-openshift-dns"));
        assert!(Protected::new(["a') || true || ('"]).is_err());
    }
}
