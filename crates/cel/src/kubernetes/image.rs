//! A reference to a container image, read as container runtimes read it.

use super::names::is_word;

const DEFAULT_REGISTRY: &str = "docker.io";
const MAX_NAME: usize = 255;
const MAX_TAG: usize = 128;

/// A reference to an image, in its parts.
#[derive(Debug, PartialEq)]
pub struct Image {
    /// The host, with any port.
    pub registry: String,
    /// The path within the registry.
    pub repository: String,
    /// Empty if only a digest is given.
    pub tag: String,
    /// Empty if it has none.
    pub digest: String,
}

impl Image {
    /// What is left out is filled in as it would be for a pull: `nginx` is `docker.io/library/nginx:latest`.
    pub fn parse(text: &str) -> Option<Self> {
        let (rest, digest) = match text.split_once('@') {
            Some((rest, digest)) => (rest, Some(digest)),
            None => (text, None),
        };
        // A colon before a slash belongs to the registry's port.
        let (name, tag) = match rest.rsplit_once(':') {
            Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
            _ => (rest, None),
        };
        let (registry, path) = match name.split_once('/') {
            Some(("index.docker.io", path)) => (DEFAULT_REGISTRY, path),
            Some((first, path)) if names_a_host(first) => (first, path),
            _ => (DEFAULT_REGISTRY, name),
        };
        let is_valid = name.len() <= MAX_NAME
            && is_registry(registry)
            && path.split('/').all(is_path_part)
            && tag.is_none_or(is_tag)
            && digest.is_none_or(is_digest);
        if !is_valid {
            return None;
        }
        let is_official = registry == DEFAULT_REGISTRY && !path.contains('/');
        Some(Self {
            registry: registry.to_owned(),
            repository: if is_official {
                format!("library/{path}")
            } else {
                path.to_owned()
            },
            tag: tag.unwrap_or(if digest.is_some() { "" } else { "latest" }).to_owned(),
            digest: digest.unwrap_or_default().to_owned(),
        })
    }
}

fn names_a_host(part: &str) -> bool {
    part == "localhost" || part.contains(['.', ':']) || part.contains(|character: char| character.is_ascii_uppercase())
}

fn is_registry(text: &str) -> bool {
    let host = match text.rsplit_once(':') {
        Some((host, port)) if !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => text,
    };
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<std::net::Ipv6Addr>().is_ok(),
        None => host
            .split('.')
            .all(|label| is_word(label, |c| c.is_ascii_alphanumeric(), "-")),
    }
}

fn is_path_part(part: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    let is_separator = |run: &str| matches!(run, "." | "_" | "__") || run.bytes().all(|byte| byte == b'-');
    is_word(part, is_plain, "._-") && part.split(is_plain).all(is_separator)
}

fn is_tag(tag: &str) -> bool {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || "_.-".contains(character);
    (1..=MAX_TAG).contains(&tag.len()) && !tag.starts_with(['.', '-']) && tag.chars().all(is_allowed)
}

fn is_digest(digest: &str) -> bool {
    let Some((algorithm, hex)) = digest.split_once(':') else {
        return false;
    };
    let is_hex = hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
    is_hex
        && matches!(
            (algorithm, hex.len()),
            ("sha256", 64) | ("sha384", 96) | ("sha512", 128)
        )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_part_is_what_a_runtime_would_pull() {
        let digest = format!("sha256:{}", "a".repeat(64));
        let cases = [
            ("nginx".to_owned(), ["docker.io", "library/nginx", "latest", ""]),
            (
                "index.docker.io/nginx:1".into(),
                ["docker.io", "library/nginx", "1", ""],
            ),
            (
                "pytorch/pytorch:2.1-cuda".into(),
                ["docker.io", "pytorch/pytorch", "2.1-cuda", ""],
            ),
            (
                "localhost:5000/a/b__c".into(),
                ["localhost:5000", "a/b__c", "latest", ""],
            ),
            (
                "example.com:5000".into(),
                ["docker.io", "library/example.com", "5000", ""],
            ),
            ("[::1]:80/a".into(), ["[::1]:80", "a", "latest", ""]),
            (format!("example.com/a@{digest}"), ["example.com", "a", "", &digest]),
            (format!("a:1@{digest}"), ["docker.io", "library/a", "1", &digest]),
        ];
        for (text, expected) in cases {
            let image = Image::parse(&text).expect(&text);
            assert_eq!([image.registry, image.repository, image.tag, image.digest], expected);
        }
        for text in [
            "",
            "Nginx",
            "a:",
            "a:-1",
            "a//b",
            "a..b",
            "a@sha256:1",
            "http://a/b",
            " a",
            "a.com:x/b",
        ] {
            assert_eq!(Image::parse(text), None, "{text}");
        }
    }

    proptest! {
        /// The parts go into a registry's URL, and the full name into a Pod.
        #[test]
        fn what_is_read_is_safe_in_a_path_and_means_the_same_in_full(
            text in r"([a-c0-9]{1,3}|[a-c]{1,3}|/|[.:_-]|\.\.|[A@?#% é\[\]]|docker\.io/){1,8}(@sha256:[0-9a-f]{64})?"
        ) {
            if let Some(image) = Image::parse(&text) {
                let Image { registry, repository, tag, digest } = &image;
                let mut full = format!("{registry}/{repository}");
                for (separator, part) in [(':', tag), ('@', digest)] {
                    if !part.is_empty() {
                        full = format!("{full}{separator}{part}");
                    }
                }
                prop_assert!(!full.contains(['?', '#', '%', ' ', 'é']) && !repository.contains(".."));
                prop_assert_eq!(Image::parse(&full), Some(image));
            }
        }
    }
}
