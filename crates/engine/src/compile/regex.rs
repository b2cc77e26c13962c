//! Regular expressions over resource names, compiled once however many policies use them.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, PoisonError, Weak},
};

use regex::bytes::{Regex, RegexBuilder};

const MAX_COMPILED_BYTES: usize = 128 << 10;

pub(crate) fn shared_regex(pattern: String) -> Result<Arc<Regex>, String> {
    static IN_USE: LazyLock<Mutex<HashMap<String, Weak<Regex>>>> = LazyLock::new(Mutex::default);
    let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(regex) = in_use.get(&pattern).and_then(Weak::upgrade) {
        return Ok(regex);
    }
    let mut builder = RegexBuilder::new(&pattern);
    builder.unicode(false).size_limit(MAX_COMPILED_BYTES).dfa_size_limit(MAX_COMPILED_BYTES);
    let regex = Arc::new(builder.build().map_err(|error| regex_error(&pattern, &error))?);
    in_use.retain(|_, regex| regex.strong_count() > 0);
    in_use.insert(pattern, Arc::downgrade(&regex));
    Ok(regex)
}

/// The library's error on one line, without its drawing of the pattern.
pub(crate) fn regex_error(pattern: &str, error: &regex::Error) -> String {
    let text = error.to_string();
    let reason = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
    format!("{} is not a valid regular expression: {reason}", crate::quoted(pattern))
}
