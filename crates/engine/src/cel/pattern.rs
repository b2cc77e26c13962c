//! Regular expressions: compiling them once, and what each use costs.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Class, Hir, HirKind};

use super::{Budget, Error, Val, library::no_overload};
use crate::compile::regex_error;

const MAX_SOURCE: usize = 1024;
const MAX_COMPILED_BYTES: usize = 256 << 10;
/// How many computed patterns one rule may use on one Pod, and how many the process keeps compiled.
const MAX_COMPUTED: usize = 64;

#[derive(Debug)]
pub(super) struct Pattern {
    source: Box<str>,
    regex: Regex,
    /// About how many states it has, with repetitions written out. At worst a search visits each for every byte.
    weight: usize,
}

impl Pattern {
    pub(super) fn compile(source: &str) -> Result<Self, Error> {
        if source.len() > MAX_SOURCE {
            return Err(Error::OverLimit("1024 bytes in a regex"));
        }
        let ascii = with_ascii_classes(source);
        let built = RegexBuilder::new(&ascii).size_limit(MAX_COMPILED_BYTES).dfa_size_limit(MAX_COMPILED_BYTES).build();
        let regex = built.map_err(|error| regex_error(source, &error))?;
        let weight = regex_syntax::parse(&ascii).map_or(usize::MAX, |tree| weigh(&tree));
        Ok(Self { source: source.into(), regex, weight })
    }

    /// A pattern that is not a constant. A rule pays for its first use, cached or not, so its cost is repeatable.
    pub(super) fn computed(source: &str, budget: &Budget<'_>) -> Result<Arc<Self>, Error> {
        static RECENT: Mutex<VecDeque<Arc<Pattern>>> = Mutex::new(VecDeque::new());
        let recent = || RECENT.lock().unwrap_or_else(PoisonError::into_inner);
        let is_it = |pattern: &&Arc<Self>| *pattern.source == *source;
        let mut used = budget.patterns.borrow_mut();
        if let Some(pattern) = used.iter().find(is_it) {
            return Ok(pattern.clone());
        }
        if used.len() == MAX_COMPUTED {
            return Err(Error::OverLimit("64 computed regexes"));
        }
        let known = recent().iter().find(is_it).cloned();
        let Some(pattern) = known.clone().or_else(|| Self::compile(source).ok().map(Arc::new)) else {
            budget.step(20_000)?;
            // The pattern may come from the Pod, so the error does not repeat it.
            return Err("a computed pattern is not a valid regular expression, or is too large".into());
        };
        // The heavy ones are not kept, so that the cache stays small.
        if known.is_none() && pattern.weight <= 256 {
            let mut recent = recent();
            recent.truncate(MAX_COMPUTED - 1);
            recent.push_front(pattern.clone());
        }
        budget.allocate(pattern.weight.saturating_mul(256).saturating_add(16 << 10))?;
        used.push(pattern.clone());
        Ok(pattern)
    }

    /// `matches`, `find` or `findAll`, given their arguments less the pattern.
    pub(super) fn search<'a>(&self, name: &str, arguments: &[Val<'a>], budget: &Budget<'_>) -> Result<Val<'a>, Error> {
        let (text, limit) = match arguments {
            [Val::Text(text)] => (text, usize::MAX),
            [Val::Text(text), Val::Int(limit)] => (text, usize::try_from(*limit).unwrap_or(usize::MAX)),
            _ => return Err(no_overload(name, arguments)),
        };
        let scan = |from: usize| budget.read((text.len() - from).saturating_mul(2 + self.weight / 2));
        scan(0)?;
        match name {
            "matches" => Ok(Val::Bool(self.regex.is_match(text))),
            "find" => Val::text(self.regex.find(text).map_or("", |found| found.as_str()), budget),
            // Each further match may read the rest again.
            _ => Val::list(
                self.regex
                    .find_iter(text)
                    .take(limit)
                    .map(|found| scan(found.end()).and_then(|()| Val::text(found.as_str(), budget))),
                budget,
            ),
        }
    }
}

/// In Go these classes are ASCII, which also keeps them small.
fn with_ascii_classes(pattern: &str) -> String {
    let (mut ascii, mut characters) = (String::new(), pattern.chars());
    while let Some(character) = characters.next() {
        let escaped = (character == '\\').then(|| characters.next()).flatten();
        let class = [('d', "0-9"), ('w', "0-9A-Za-z_"), ('s', r"\t\n\f\r ")]
            .into_iter()
            .find(|(name, _)| escaped.is_some_and(|e| e.eq_ignore_ascii_case(name)));
        match class {
            Some((name, members)) => ascii.extend(["[", if escaped == Some(name) { "" } else { "^" }, members, "]"]),
            None if escaped == Some('b') => ascii.push_str(r"(?-u:\b)"),
            None => ascii.extend([character].into_iter().chain(escaped)),
        }
    }
    ascii
}

fn weigh(tree: &Hir) -> usize {
    let parts = tree.kind().subs().iter().map(weigh).fold(0, usize::saturating_add);
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Class(Class::Unicode(class)) => 1 + class.ranges().len() / 4,
        HirKind::Repetition(repetition) => {
            parts.saturating_mul(repetition.max.unwrap_or(repetition.min).max(1) as usize)
        }
        _ => parts.max(1),
    }
}
