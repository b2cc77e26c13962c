//! Kubernetes' rules for names.

/// In bytes. It also bounds a label's value, and the part of a qualified name after its `/`.
pub const MAX_LABEL: usize = 63;
const MAX_SUBDOMAIN: usize = 253;
/// No valid key of a label or an annotation is longer, and no name of a resource.
pub const MAX_QUALIFIED_NAME: usize = MAX_SUBDOMAIN + "/".len() + MAX_LABEL;

/// Whether a text is made of `plain` characters, with `punctuation` only between them.
pub fn is_word(text: &str, plain: fn(char) -> bool, punctuation: &str) -> bool {
    text.starts_with(plain) && text.ends_with(plain) && text.chars().all(|c| plain(c) || punctuation.contains(c))
}

/// Whether it is an ASCII letter or digit.
pub fn is_alphanumeric(character: char) -> bool {
    character.is_ascii_alphanumeric()
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

/// Whether a namespace could have this name.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= MAX_LABEL && is_dns_word(text)
}

/// Whether most kinds of object could have this name, which makes it safe in a URL.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= MAX_SUBDOMAIN && text.split('.').all(is_dns_word)
}

/// Whether a label could have this value.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_name_part(text)
}

fn is_name_part(text: &str) -> bool {
    text.len() <= MAX_LABEL && is_word(text, is_alphanumeric, "-_.")
}

/// The form of label keys and resource names: `[prefix/]name`.
pub fn is_qualified_name(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_name_part(name),
        None => is_name_part(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_could_leave_their_place_in_a_url_are_invalid() {
        for name in [
            "",
            ".",
            "..",
            "a/b",
            "a?b",
            "a%2f",
            "A",
            "-a",
            "a..b",
            "a b",
            &"a".repeat(254),
        ] {
            assert!(!is_dns_subdomain(name) && !is_dns_label(name), "{name}");
        }
        assert!(is_dns_subdomain("node-1.example.com") && !is_dns_label("a.b"));
    }

    #[test]
    fn label_keys() {
        assert!(["a", "example.com/A_b.c"].into_iter().all(is_qualified_name));
        assert!(
            !["", "/a", "a/", "a/b/c", "Example.com/a", "a b"]
                .into_iter()
                .any(is_qualified_name)
        );
    }
}
