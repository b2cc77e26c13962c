//! Names of annotations, variables and resources, as the built-in features list them.

/// A whole name, or one with a single `*` that stands for any text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyPattern(pub(crate) &'static str);

impl KeyPattern {
    /// What each name starts with. Without a `*`, that is the name.
    pub(crate) fn stem(self) -> &'static str {
        self.0.split_once('*').map_or(self.0, |(stem, _)| stem)
    }

    /// What follows the `*`, if there is one.
    pub(crate) fn ending(self) -> Option<&'static str> {
        Some(self.0.split_once('*')?.1)
    }

    pub(crate) fn has_wildcard(self) -> bool {
        self.ending().is_some()
    }

    pub(crate) fn matches(self, name: &str) -> bool {
        match self.0.split_once('*') {
            Some((stem, ending)) => name.starts_with(stem) && name.ends_with(ending),
            None => name == self.0,
        }
    }
}

/// Whether a name matches one of `patterns`, each a [`KeyPattern`]'s text.
pub(crate) fn matches_any(patterns: &[&'static str], name: &str) -> bool {
    patterns.iter().any(|pattern| KeyPattern(pattern).matches(name))
}
