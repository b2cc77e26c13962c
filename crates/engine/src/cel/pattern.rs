//! Regular expressions: what each use of one costs.

use std::sync::Arc;

use regex_syntax::hir::{Class, Hir, HirKind};

use super::{Budget, Error, Val, library::no_overload};
use crate::regex::{Compiled, Regex, Syntax};

const MAX_SOURCE: usize = 1024;
/// How many computed patterns one rule may use on one Pod.
const MAX_COMPUTED: usize = 64;
/// What one policy's constant patterns may take together, once compiled. It bounds the time to check the policy.
const MAX_POLICY_BYTES: usize = 96 << 20;
/// So much of a policy's patterns can be expected to stay in the cache. The rest pay to be compiled at each use.
const CACHED_POLICY_BYTES: usize = 4 << 20;
/// How many bytes of a compiled pattern one step makes.
const COMPILED_BYTES_PER_STEP: usize = 64;

/// The compiled size of one policy's constant patterns so far.
#[derive(Debug, Default)]
pub(crate) struct PatternSizes(usize);

impl PatternSizes {
    pub(crate) fn add(&mut self, regex: &Regex) {
        self.0 += regex.size;
    }

    /// What it costs to compile those that are used for free, should the cache have dropped them.
    pub(crate) fn steps_to_compile(&self) -> usize {
        self.0.min(CACHED_POLICY_BYTES) / COMPILED_BYTES_PER_STEP
    }
}

#[derive(Debug)]
pub(super) struct Pattern {
    source: Box<str>,
    regex: Regex,
    /// About how many states it has, with repetitions written out. At worst a search visits each for every byte.
    weight: usize,
    payment: Payment,
}

/// How a pattern's compilation is paid for. It never depends on what is cached, so a rule's cost is repeatable.
#[derive(Debug)]
enum Payment {
    Free,
    AtEachUse,
    /// Paid at its first use in a rule, and held until that rule ends.
    Held(Compiled),
}

impl Pattern {
    fn compile(source: &str) -> Result<Self, Error> {
        if source.len() > MAX_SOURCE {
            return Err(Error::OverLimit("1024 bytes in a regex"));
        }
        let ascii = with_ascii_classes(source);
        let regex = Regex::new(&ascii, Syntax::Unicode).map_err(|error| error.describe(source))?;
        let weight = regex_syntax::parse(&ascii).map_or(usize::MAX, |tree| weigh(&tree));
        Ok(Self {
            source: source.into(),
            regex,
            weight,
            payment: Payment::Free,
        })
    }

    pub(super) fn constant(source: &str, sizes: &mut PatternSizes) -> Result<Self, Error> {
        if sizes.0 > MAX_POLICY_BYTES {
            return Err(Error::OverLimit(
                "96 MiB of compiled regexes in a policy; use fewer, or shorter repetitions",
            ));
        }
        let mut pattern = Self::compile(source)?;
        sizes.add(&pattern.regex);
        if sizes.0 > CACHED_POLICY_BYTES {
            pattern.payment = Payment::AtEachUse;
        }
        Ok(pattern)
    }

    /// A pattern that is not a constant.
    pub(super) fn computed(source: &str, budget: &Budget<'_>) -> Result<Arc<Self>, Error> {
        let mut used = budget.patterns.borrow_mut();
        if let Some(pattern) = used.iter().find(|pattern| *pattern.source == *source) {
            return Ok(pattern.clone());
        }
        if used.len() == MAX_COMPUTED {
            return Err(Error::OverLimit("64 computed regexes"));
        }
        let Ok(mut pattern) = Self::compile(source) else {
            budget.step(20_000)?;
            // The pattern may come from the Pod, so the error does not repeat it.
            return Err("a computed pattern is not a valid regular expression, or is too large".into());
        };
        budget.allocate(pattern.weight.saturating_mul(256).saturating_add(16 << 10))?;
        pattern.payment = Payment::Held(pattern.compiled(budget)?);
        let pattern = Arc::new(pattern);
        used.push(pattern.clone());
        Ok(pattern)
    }

    fn compiled(&self, budget: &Budget<'_>) -> Result<Compiled, Error> {
        match &self.payment {
            Payment::Held(compiled) => return Ok(compiled.clone()),
            Payment::AtEachUse => budget.step(self.regex.size / COMPILED_BYTES_PER_STEP)?,
            Payment::Free => {}
        }
        self.regex.compiled().map_err(|error| error.to_string().into())
    }

    /// `matches`, `find` or `findAll`, given their arguments less the pattern.
    pub(super) fn search<'a>(&self, name: &str, arguments: &[Val<'a>], budget: &Budget<'_>) -> Result<Val<'a>, Error> {
        let (text, limit): (&str, _) = match arguments {
            [Val::Text(text)] => (text, usize::MAX),
            [Val::Text(text), Val::Int(limit)] => (text, usize::try_from(*limit).unwrap_or(usize::MAX)),
            _ => return Err(no_overload(name, arguments)),
        };
        let scan = |from: usize| budget.read((text.len() - from).saturating_mul(2 + self.weight / 2));
        scan(0)?;
        let regex = self.compiled(budget)?;
        match name {
            "matches" => Ok(Val::Bool(regex.is_match(text))),
            "find" => Val::text(regex.find(text).map_or("", |found| &text[found.range()]), budget),
            // Each further match may read the rest again.
            _ => Val::list(
                regex
                    .find_iter(text)
                    .take(limit)
                    .map(|found| scan(found.end()).and_then(|()| Val::text(&text[found.range()], budget))),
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
