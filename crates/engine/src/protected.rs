//! The namespaces that no policy touches.

use wildmatch::WildMatch;

use crate::{names, quoted};

const MAX_PATTERNS: usize = 256;

/// Names and globs of the namespaces that no policy touches.
#[derive(Clone, Debug, Default)]
pub struct Protected {
    names: Vec<String>,
    globs: Vec<WildMatch>,
}

/// A list of protected namespaces that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidPattern(String);

impl Protected {
    /// The namespaces that are protected unless the operator is told otherwise.
    pub const DEFAULT: [&str; 2] = ["kube-system", "kube-node-lease"];

    /// Takes names, and globs in which `*` is any text and `?` one character. Blank items are passed over.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Result<Self, InvalidPattern> {
        let mut patterns: Vec<_> = patterns
            .into_iter()
            .map(str::trim)
            .filter(|pattern| !pattern.is_empty())
            .collect();
        patterns.sort_unstable();
        patterns.dedup();
        if patterns.len() > MAX_PATTERNS {
            return Err(InvalidPattern(format!(
                "more than {MAX_PATTERNS} protected namespaces; use a glob"
            )));
        }
        if let Some(bad) = patterns
            .iter()
            .find(|pattern| !names::is_dns_label(&pattern.replace(['*', '?'], "a")))
        {
            return Err(InvalidPattern(format!(
                "{} is neither a namespace's name nor a glob of one",
                quoted(bad)
            )));
        }
        let (globs, names): (Vec<_>, Vec<_>) = patterns.into_iter().partition(|pattern| pattern.contains(['*', '?']));
        Ok(Self {
            names: names.into_iter().map(str::to_owned).collect(),
            globs: globs.into_iter().map(WildMatch::new).collect(),
        })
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
