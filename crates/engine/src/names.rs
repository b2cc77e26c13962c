//! Kubernetes' rules for names.

fn is_word(text: &str, edge: fn(u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(|&b| edge(b))
        && bytes.last().is_some_and(|&b| edge(b))
        && bytes.iter().all(|b| edge(*b) || inner.contains(b))
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, |b| b.is_ascii_lowercase() || b.is_ascii_digit(), b"-")
}

pub(crate) fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_word(text)
}

/// Whether most kinds of object could have this name, which makes it safe in a URL.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

pub(crate) fn is_label_value(text: &str) -> bool {
    text.is_empty() || (text.len() <= 63 && is_word(text, |b| b.is_ascii_alphanumeric(), b"-_."))
}

/// The form of label keys and resource names: `[prefix/]name`.
pub(crate) fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text
        .split_once('/')
        .map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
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
