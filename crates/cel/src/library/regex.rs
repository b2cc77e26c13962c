//! Searches with regular expressions, and what each costs.
//!
//! The rows here serve a pattern that is computed at run time. A call with a literal pattern is resolved by the same
//! rows, but its pattern is compiled with the policy, and the evaluator goes straight to [`search`].

use std::rc::Rc;

use super::{
    overload::{Call, Overload, global, method, no_overload},
    strings::limit_from,
};
use crate::regex::Compiled;
use crate::{
    ast::SearchFunction,
    budget::Budget,
    error::Error,
    pattern::{Pattern, Payment},
    types::Type::{Bool, Dyn, Int, List, Never, String},
    value::{ListBuilder, Val},
};

pub(super) const OVERLOADS: &[Overload] = &[
    global("matches", &[String, String], Bool, matches),
    method("matches", &[String, String], Bool, matches),
    method("find", &[String, String], String, find),
    method("findAll", &[String, String], List(&String), find_all),
    method("findAll", &[String, String, Int], List(&String), find_all),
    // A limit of the wrong type gets the same error as it does after a literal pattern.
    method("findAll", &[String, String, Dyn], Never, find_all),
];

/// How many computed patterns one rule may use on one Pod.
const MAX_COMPUTED: usize = 64;
/// A pattern that fails to compile has no size to be charged by, yet may have taken long to fail.
const STEPS_FOR_BAD_PATTERN: usize = 20_000;
/// The memory that a computed pattern is charged, for each of its states and beside those.
const BYTES_PER_STATE: usize = 256;
const PATTERN_OVERHEAD_BYTES: usize = 16 << 10;

fn matches<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    search_computed(SearchFunction::Matches, call)
}

fn find<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    search_computed(SearchFunction::Find, call)
}

fn find_all<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    search_computed(SearchFunction::FindAll, call)
}

fn search_computed<'a>(function: SearchFunction, call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let pattern = computed_pattern(call.string(1)?, call.budget)?;
    let mut others = call.arguments.to_vec();
    others.remove(1);
    search(function, &pattern, &others, call.budget)
}

/// Compiles a pattern and charges for that, unless this rule has used it before.
fn computed_pattern(source: &str, budget: &Budget<'_>) -> Result<Rc<Pattern>, Error> {
    let mut paid = budget.patterns.borrow_mut();
    if let Some(pattern) = paid.iter().find(|pattern| *pattern.source == *source) {
        return Ok(Rc::clone(pattern));
    }
    if paid.len() == MAX_COMPUTED {
        return Err(Error::OverLimit("64 computed regexes"));
    }
    let Ok(mut pattern) = Pattern::new(source) else {
        budget.step(STEPS_FOR_BAD_PATTERN)?;
        // The pattern may come from the Pod, so the error does not repeat it.
        return Err(Error::BadComputedPattern);
    };
    let state_bytes = pattern.states.saturating_mul(BYTES_PER_STATE);
    budget.allocate(state_bytes.saturating_add(PATTERN_OVERHEAD_BYTES))?;
    pattern.payment = Payment::Held(compiled(&pattern, budget)?);
    let pattern = Rc::new(pattern);
    paid.push(Rc::clone(&pattern));
    Ok(pattern)
}

fn compiled(pattern: &Pattern, budget: &Budget<'_>) -> Result<Compiled, Error> {
    match &pattern.payment {
        Payment::Held(compiled) => return Ok(compiled.clone()),
        Payment::AtEachUse => budget.step(pattern.steps_to_compile())?,
        Payment::Free => {}
    }
    pattern.regex.compiled().map_err(|error| Error::Recompilation {
        reason: error.to_string().into(),
    })
}

/// `arguments` are those of the call, less the pattern.
pub(crate) fn search<'a>(
    function: SearchFunction,
    pattern: &Pattern,
    arguments: &[Val<'a>],
    budget: &Budget<'_>,
) -> Result<Val<'a>, Error> {
    let (text, limit): (&str, usize) = match arguments {
        [Val::String(text)] => (text, usize::MAX),
        [Val::String(text), Val::Int(limit)] => (text, limit_from(*limit)),
        _ => return Err(no_overload(function.name(), arguments)),
    };
    charge_scan(pattern, text.len(), budget)?;
    let regex = compiled(pattern, budget)?;
    match function {
        SearchFunction::Matches => Ok(Val::Bool(regex.is_match(text))),
        SearchFunction::Find => match regex.find(text) {
            Some(found) => Val::string(&text[found.range()], budget),
            None => Val::string("", budget),
        },
        SearchFunction::FindAll => {
            let mut list = ListBuilder::new(budget)?;
            for found in regex.find_iter(text).take(limit) {
                // The search for the next match may read all the rest again.
                let item = match charge_scan(pattern, text.len() - found.end(), budget) {
                    Ok(()) => Val::string(&text[found.range()], budget),
                    Err(error) => Err(error),
                };
                list.push(item)?;
            }
            Ok(list.finish())
        }
    }
}

/// Charges for the worst case of one search through this many bytes.
fn charge_scan(pattern: &Pattern, bytes: usize, budget: &Budget<'_>) -> Result<(), Error> {
    let passes = 2 + pattern.states / 2;
    budget.read(bytes.saturating_mul(passes))
}
