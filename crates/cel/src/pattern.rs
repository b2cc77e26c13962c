//! Compiles a regular expression, and measures what it will cost. The library's searches do the charging.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::re2;
use crate::regex::{Compiled, Error as RegexError, Regex, Syntax};

const MAX_SOURCE_BYTES: usize = 1024;
/// What one policy's constant patterns may take together, once compiled. It bounds the time to check the policy.
const MAX_POLICY_BYTES: usize = 96 << 20;
/// So much of a policy's patterns can be expected to stay in the cache. The rest pay to be compiled at each use.
const CACHED_POLICY_BYTES: usize = 4 << 20;
/// How many bytes of a compiled pattern one step makes.
const COMPILED_BYTES_PER_STEP: usize = 64;

#[derive(Debug, thiserror::Error)]
pub(crate) enum PatternError {
    #[error("over the limit of {MAX_SOURCE_BYTES} bytes in a regex")]
    TooLong,
    #[error("over the limit of 96 MiB of compiled regexes in a policy; use fewer, or shorter repetitions")]
    PolicyTooLarge,
    #[error("{}", .source.describe(.pattern))]
    Invalid { pattern: String, source: RegexError },
}

/// The compiled size of one policy's constant patterns so far.
#[derive(Debug, Default)]
pub struct PatternSizes {
    bytes: usize,
}

impl PatternSizes {
    /// Counts one more expression.
    pub fn add(&mut self, regex: &Regex) {
        self.bytes += regex.size;
    }

    /// What it costs to compile those that are used for free, should the cache have dropped them.
    pub fn steps_to_compile(&self) -> usize {
        self.bytes.min(CACHED_POLICY_BYTES) / COMPILED_BYTES_PER_STEP
    }
}

#[derive(Debug)]
pub(crate) struct Pattern {
    pub(crate) source: Box<str>,
    pub(crate) regex: Regex,
    /// About how many states it has, with repetitions written out. At worst a search visits each for every byte.
    pub(crate) states: usize,
    pub(crate) payment: Payment,
}

/// How a pattern's compilation is paid for. It never depends on what is cached, so a rule's cost is repeatable.
#[derive(Debug)]
pub(crate) enum Payment {
    Free,
    AtEachUse,
    /// Paid at its first use in a rule, and held until that rule ends.
    Held(Compiled),
}

impl Pattern {
    pub(crate) fn new(source: &str) -> Result<Self, PatternError> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(PatternError::TooLong);
        }
        let translated = re2::translate(source);
        let regex = Regex::new(&translated, Syntax::Unicode).map_err(|error| PatternError::Invalid {
            pattern: source.to_owned(),
            source: error,
        })?;
        let states = match regex_syntax::parse(&translated) {
            Ok(tree) => count_states(&tree),
            Err(_) => usize::MAX,
        };
        Ok(Self {
            source: source.into(),
            regex,
            states,
            payment: Payment::Free,
        })
    }

    /// A pattern that is written in a policy, and counts toward that policy's `sizes`.
    pub(crate) fn constant(source: &str, sizes: &mut PatternSizes) -> Result<Self, PatternError> {
        if sizes.bytes > MAX_POLICY_BYTES {
            return Err(PatternError::PolicyTooLarge);
        }
        let mut pattern = Self::new(source)?;
        sizes.add(&pattern.regex);
        if sizes.bytes > CACHED_POLICY_BYTES {
            pattern.payment = Payment::AtEachUse;
        }
        Ok(pattern)
    }

    pub(crate) fn steps_to_compile(&self) -> usize {
        self.regex.size / COMPILED_BYTES_PER_STEP
    }
}

fn count_states(tree: &Hir) -> usize {
    let mut inner: usize = 0;
    for part in tree.kind().subs() {
        inner = inner.saturating_add(count_states(part));
    }
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => 1 + class.ranges().len() / 4,
        HirKind::Repetition(repetition) => {
            let copies = repetition.max.unwrap_or(repetition.min).max(1);
            inner.saturating_mul(copies as usize)
        }
        _ => inner.max(1),
    }
}
