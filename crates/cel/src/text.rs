//! Makes text from users safe for messages, logs and terminals.

use crate::kubernetes::names::MAX_QUALIFIED_NAME;

/// The longest name that a message repeats: that of an annotation's key.
const MAX_QUOTED: usize = MAX_QUALIFIED_NAME;

/// Escapes control and direction characters, and cuts the text after `limit` characters.
pub fn printable(text: &str, limit: usize) -> String {
    if is_plain(text, limit) {
        return text.to_owned();
    }
    let mut out = String::with_capacity(text.len().min(limit));
    for (index, character) in text.chars().enumerate() {
        match character {
            _ if index == limit => return out + "...",
            '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => out.extend(character.escape_unicode()),
            _ if character.is_control() => out.extend(character.escape_default()),
            _ => out.push(character),
        }
    }
    out
}

/// A name in double quotes, which it cannot break out of.
pub fn quoted(text: &str) -> String {
    if is_plain(text, MAX_QUOTED) && !text.contains('"') {
        return ["\"", text, "\""].concat();
    }
    format!("\"{}\"", printable(text, MAX_QUOTED).replace('"', "\\\""))
}

/// Nearly every name is, and each review repeats dozens.
fn is_plain(text: &str, limit: usize) -> bool {
    text.len() <= limit && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// The one of `known` that a word is most likely a misspelling of.
pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_NAME: usize = 64;
    if word.len() > LONGEST_NAME {
        return None;
    }
    let word = word.to_ascii_lowercase();
    let distances = known.map(|name| (strsim::osa_distance(&word, &name.to_ascii_lowercase()), name));
    let (distance, name) = distances.min()?;
    (distance <= word.len().div_ceil(3)).then_some(name)
}

/// Ends a message about an unknown name.
pub fn suggestion(nearest: Option<&str>) -> String {
    nearest
        .map(|name| format!("; did you mean {name}?"))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_on_its_line_and_within_its_limit() {
        assert_eq!(quoted("a\"\n\u{1b}[2J\u{202e}é"), r#""a\"\n\u{1b}[2J\u{202e}é""#);
        assert_eq!(
            ["a", "a\"", "a\x7f"].map(quoted),
            [r#""a""#, r#""a\"""#, r#""a\u{7f}""#]
        );
        assert_eq!(["ab", "abc"].map(|text| printable(text, 2)), ["ab", "ab..."]);
        assert_eq!(printable("ééé", 2), "éé...");
        assert_eq!(printable("ééé", 3), "ééé");
    }
}
