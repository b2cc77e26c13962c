//! Regular expressions, within one bound on the memory of them all.
//!
//! A compiled expression can take ten thousand times the room of its source. So policies hold only sources, and the
//! compiled forms live in one cache for the whole process. What the cache has dropped is compiled again.

use std::sync::{Arc, LazyLock};

use quick_cache::{Weighter, sync::Cache};
use regex_automata::{meta, nfa::thompson::WhichCaptures, util::syntax};

use super::text::quoted;

const CACHE_BYTES: u64 = 12 << 20;
/// What the library holds for each expression, beside what it reports.
const OVERHEAD_BYTES: usize = 4 << 10;
/// The scratch space of an expression up to this size counts as part of that overhead.
const MAX_SHARED_BYTES: usize = 2 << 10;
/// The most that one compiled expression may take, for each [`Syntax`].
const MAX_ASCII_BYTES: usize = 128 << 10;
const MAX_UNICODE_BYTES: usize = 256 << 10;
/// Only a hint, by which the cache sizes its tables.
const EXPECTED_ENTRIES: usize = 64;

/// An expression that is ready to search.
pub type Compiled = Arc<meta::Regex>;

/// What an expression is written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Syntax {
    /// For the names of resources. `.` is any byte.
    Ascii,
    /// For CEL's strings.
    Unicode,
}

/// Why an expression does not compile.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each has its message")]
pub enum Error {
    #[error("{0}")]
    Parse(String),
    #[error("once compiled, it exceeds size limit of {} KiB", .0 >> 10)]
    TooLarge(usize),
}

impl Error {
    /// A whole sentence, which quotes the pattern.
    pub fn describe(&self, pattern: &str) -> String {
        format!("{} is not a valid regular expression: {self}", quoted(pattern))
    }
}

impl From<meta::BuildError> for Error {
    fn from(error: meta::BuildError) -> Self {
        if let Some(limit) = error.size_limit() {
            return Self::TooLarge(limit);
        }
        // The library's own text draws the pattern, over several lines.
        Self::Parse(match error.syntax_error() {
            Some(regex_syntax::Error::Parse(error)) => error.kind().to_string(),
            Some(regex_syntax::Error::Translate(error)) => error.kind().to_string(),
            _ => error.to_string(),
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Source {
    text: Arc<str>,
    syntax: Syntax,
}

/// An expression that is known to compile.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Regex {
    source: Source,
    /// The bytes that it takes once compiled.
    pub size: usize,
}

impl Regex {
    /// Compiles it once, to check it.
    pub fn new(text: &str, syntax: Syntax) -> Result<Self, Error> {
        let source = Source {
            text: text.into(),
            syntax,
        };
        let size = size_of_compiled(&source.compiled()?);
        Ok(Self { source, size })
    }

    /// About how many of CEL's steps it takes to search so much text with so much compiled pattern.
    pub fn steps_to_search(text_bytes: usize, pattern_bytes: usize) -> usize {
        const PATTERN_BYTES_PER_STEP: usize = 4096;
        text_bytes.saturating_mul(pattern_bytes) / PATTERN_BYTES_PER_STEP
    }

    /// Its text, if that keeps to a small syntax which Go's library reads in just the same way.
    pub fn portable_text(&self) -> Option<&str> {
        const ATOM: &str = r"[-0-9A-Za-z_/.)]|\\[-./d]|\[\^?-?(?:[0-9A-Za-z]-[0-9A-Za-z]|[0-9A-Za-z_/.])+-?\]";
        let grammar = format!(r"^(?:[$^|(]|\(\?:|(?:{ATOM})[*+?]?)*$");
        let grammar = Self::new(&grammar, Syntax::Ascii).ok()?;
        grammar.select(std::iter::once(&*self.source.text)).next()
    }

    /// From the cache, or compiled again.
    pub fn compiled(&self) -> Result<Compiled, Error> {
        self.source.compiled()
    }

    /// The names that match.
    pub fn select<'a, I: Iterator<Item = &'a str>>(&self, names: I) -> impl Iterator<Item = &'a str> + use<'a, I> {
        let compiled = self.compiled();
        names.filter(move |name| compiled.as_ref().is_ok_and(|regex| regex.is_match(*name)))
    }
}

impl Source {
    fn compiled(&self) -> Result<Compiled, Error> {
        let shared = self.cached_or_compiled()?;
        if shared.memory_usage() <= MAX_SHARED_BYTES {
            return Ok(shared);
        }
        // Searches leave scratch space behind, in proportion to the expression. A clone takes its own away with it.
        Ok(Arc::new(meta::Regex::clone(&shared)))
    }

    fn cached_or_compiled(&self) -> Result<Compiled, Error> {
        if let Some(known) = CACHE.get(self) {
            return Ok(known);
        }
        let is_unicode = self.syntax == Syntax::Unicode;
        let size_limit = if is_unicode { MAX_UNICODE_BYTES } else { MAX_ASCII_BYTES };
        // The faster engines keep tables that grow with each search, outside any bound of ours.
        let engines = meta::Config::new()
            .hybrid(false)
            .dfa(false)
            .onepass(false)
            .backtrack(false);
        let config = engines
            .which_captures(WhichCaptures::Implicit)
            .nfa_size_limit(Some(size_limit))
            .utf8_empty(is_unicode);
        let syntax = syntax::Config::new().unicode(is_unicode).utf8(is_unicode);
        let compiled = Arc::new(
            meta::Builder::new()
                .configure(config)
                .syntax(syntax)
                .build(&self.text)?,
        );
        CACHE.insert(self.clone(), compiled.clone());
        Ok(compiled)
    }
}

fn size_of_compiled(compiled: &Compiled) -> usize {
    compiled.memory_usage() + OVERHEAD_BYTES
}

#[derive(Clone)]
struct BySize;

impl Weighter<Source, Compiled> for BySize {
    fn weight(&self, source: &Source, compiled: &Compiled) -> u64 {
        (source.text.len() + size_of_compiled(compiled)) as u64
    }
}

static CACHE: LazyLock<Cache<Source, Compiled, BySize>> =
    LazyLock::new(|| Cache::with_weighter(EXPECTED_ENTRIES, CACHE_BYTES, BySize));

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_go_reads_alike_is_portable() {
        let is_portable = |text| Regex::new(text, Syntax::Ascii).unwrap().portable_text() == Some(text);
        for text in [
            r"^nvidia\.com/(gpu(\.shared)?$|mig-)",
            r"(?:a|[-0-9A-Z.]+)\d*",
            "[^/]+/.*",
        ] {
            assert!(is_portable(text), "{text}");
        }
        for text in ["a**", "[a&&b]", "[a--b]", "[[a]b]", "a{2000}", "(?x)a b", r"\<a", "^*"] {
            assert!(!is_portable(text), "{text}");
        }
    }

    #[test]
    fn an_expression_still_matches_after_the_cache_has_dropped_it() {
        let all: Vec<_> = (0..400)
            .map(|n| Regex::new(&format!("^.{{200}}{n}$"), Syntax::Unicode).unwrap())
            .collect();
        assert!(
            all.iter().map(|regex| regex.size as u64).sum::<u64>() > CACHE_BYTES,
            "{}",
            all[0].size
        );
        assert!(CACHE.weight() <= CACHE_BYTES);
        for (number, regex) in all.iter().enumerate() {
            let text = format!("{}{number}", "é".repeat(200));
            assert_eq!(
                regex.select([text.as_str(), "other"].into_iter()).collect::<Vec<_>>(),
                [&text]
            );
        }
    }
}
