//! Names of annotations, variables and resources, as the built-in features list them.

/// A whole name or, if it ends in `*`, every name that starts with the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyPattern(pub(crate) &'static str);

impl KeyPattern {
    /// The name, or what the names start with.
    pub fn stem(self) -> &'static str {
        self.0.trim_end_matches('*')
    }

    /// Whether anything may follow the [stem](Self::stem).
    pub fn is_prefix(self) -> bool {
        self.0.ends_with('*')
    }

    pub(crate) fn matches(self, name: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == self.0,
        }
    }
}

/// Whether a name matches one of `patterns`, each a [`KeyPattern`]'s text.
pub(crate) fn matches_any(patterns: &[&'static str], name: &str) -> bool {
    patterns.iter().any(|pattern| KeyPattern(pattern).matches(name))
}
