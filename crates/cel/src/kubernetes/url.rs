//! A URL, read as Go's `net/url` reads it.
//!
//! The `url` crate follows browsers instead: it folds a host's case, drops default ports and resolves `..`. A rule
//! would then decide differently here and in Kubernetes.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

/// What Go escapes in a path.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b'/')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');
/// What it leaves as it is, besides letters and digits.
const IN_PATH: &str = "-._~$&+,/:;=@!'()*[]%";
const IN_HOST: &str = "-._~!$&'()*+,;=:[]<>\"%";
const IN_USER: &str = "-._:~!$&'()*+,;=%@";

/// A URL, as Go reads it.
#[derive(Debug, Default, PartialEq)]
pub struct Url {
    /// Empty for an absolute path.
    pub scheme: String,
    user: String,
    /// With its port.
    pub host: String,
    /// As it was written.
    path: String,
    /// What follows the scheme of a URL such as `mailto:a@example.com`.
    opaque: String,
    query: String,
    fragment: String,
}

impl Url {
    /// Whether it is an absolute URL, or an absolute path.
    pub fn is_valid(text: &str) -> bool {
        Self::split(text, true).is_some()
    }

    /// `None` if Kubernetes would refuse it.
    pub fn parse(text: &str) -> Option<Self> {
        let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
        if !Self::is_valid(text) || !has_valid_escapes(fragment) {
            return None;
        }
        Some(Self {
            fragment: fragment.to_owned(),
            ..Self::split(rest, false)?
        })
    }

    /// In a request, `//a` is a path and not a host.
    fn split(text: &str, is_request: bool) -> Option<Self> {
        if text.is_empty() || text.starts_with(':') || text.contains(|character: char| character.is_ascii_control()) {
            return None;
        }
        let mut url = Self::default();
        let mut rest = text;
        if let Some((scheme, after)) = text.split_once(':')
            && scheme.starts_with(|character: char| character.is_ascii_alphabetic())
            && only_has(scheme, "+-.")
        {
            url.scheme = scheme.to_ascii_lowercase();
            rest = after;
        }
        if let Some((before, query)) = rest.split_once('?') {
            query.clone_into(&mut url.query);
            rest = before;
        }
        if !rest.starts_with('/') && text != "*" {
            rest.clone_into(&mut url.opaque);
            return (!url.scheme.is_empty()).then_some(url);
        }
        let may_have_host = !url.scheme.is_empty() || (!is_request && !rest.starts_with("///"));
        if may_have_host && let Some(after) = rest.strip_prefix("//") {
            let (authority, path) = after.split_at(after.find('/').unwrap_or(after.len()));
            url.set_authority(authority)?;
            rest = path;
        }
        rest.clone_into(&mut url.path);
        has_valid_escapes(rest).then_some(url)
    }

    fn set_authority(&mut self, authority: &str) -> Option<()> {
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let after_address = match host.strip_prefix('[') {
            Some(rest) => rest.rsplit_once(']')?.1,
            None => host.rfind(':').map_or("", |colon| &host[colon..]),
        };
        let is_port = after_address.is_empty() || after_address.strip_prefix(':').is_some_and(is_digits);
        // In a host, only `%` itself and what is not ASCII may be escaped.
        let mut escapes = host.split('%').skip(1);
        let has_host_escapes = escapes.all(|after| after.starts_with("25") || !after.starts_with(|c| c < '8'));
        let has_host_characters = host
            .chars()
            .all(|character| !character.is_ascii() || is_among(character, IN_HOST));
        if !(is_port
            && has_host_escapes
            && has_host_characters
            && only_has(user, IN_USER)
            && has_valid_escapes(authority))
        {
            return None;
        }
        user.clone_into(&mut self.user);
        self.host = percent_decode_str(host).decode_utf8_lossy().into_owned();
        Some(())
    }

    /// The host's name, without brackets, and its port.
    pub fn hostname_and_port(&self) -> (&str, &str) {
        let (name, port) = match self.host.rsplit_once(':') {
            Some((name, port)) if is_digits(port) => (name, port),
            _ => (self.host.as_str(), ""),
        };
        let bare = name.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        (bare.unwrap_or(name), port)
    }

    /// Its path, with percent escapes.
    pub fn escaped_path(&self) -> String {
        if only_has(&self.path, IN_PATH) {
            return self.path.clone();
        }
        let decoded: Vec<u8> = percent_decode_str(&self.path).collect();
        percent_encode(&decoded, ESCAPED).to_string()
    }

    /// A pair that is malformed, or holds a semicolon, is left out.
    pub fn query(&self) -> BTreeMap<String, Vec<String>> {
        let decode = |text: &str| {
            percent_decode_str(&text.replace('+', " "))
                .decode_utf8_lossy()
                .into_owned()
        };
        let mut values = BTreeMap::<_, Vec<_>>::new();
        for pair in self.query.split('&') {
            if !pair.is_empty() && !pair.contains(';') && has_valid_escapes(pair) {
                let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
                values.entry(decode(key)).or_default().push(decode(value));
            }
        }
        values
    }

    /// At most how many pairs its query has.
    pub fn count_pairs(&self) -> usize {
        self.query.split('&').count()
    }

    /// How much text it holds.
    pub fn text_bytes(&self) -> usize {
        let parts = [
            &self.scheme,
            &self.user,
            &self.host,
            &self.path,
            &self.opaque,
            &self.query,
            &self.fragment,
        ];
        parts.iter().map(|part| part.len()).sum()
    }
}

fn is_among(character: char, punctuation: &str) -> bool {
    character.is_ascii_alphanumeric() || punctuation.contains(character)
}

fn only_has(text: &str, punctuation: &str) -> bool {
    text.chars().all(|character| is_among(character, punctuation))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn has_valid_escapes(text: &str) -> bool {
    let starts_with_hex = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    text.split('%').skip(1).all(starts_with_hex)
}
