//! YAML as kubectl reads and writes it. No other part of Podusher names a YAML library.
//!
//! kubectl follows YAML 1.1, where a bare `yes` is true and `0644` is octal. The libraries follow 1.2, so they deal
//! with syntax only, and `scalar` says what a word means.
//!
//! Reading takes time in proportion to the input, and no more memory than `budget` allows.

mod budget;
mod error;
mod json;
mod limits;
mod read;
mod respell;
mod scalar;
mod write;

use serde_json::Value;

pub use error::Error;
pub use write::{escape_unprintable, to_string};

/// The largest input that is read.
pub const MAX_BYTES: usize = 64 << 20;

/// A file's bytes as text: UTF-8, or what its byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<String, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    match encoding_rs::UTF_8.decode(bytes) {
        // Joined files carry a mark at the start of each part.
        (text, _, false) => Ok(text.replace("\n\u{feff}", "\n")),
        (text, _, true) => Err(Error::Encoding(
            text.lines().take_while(|line| !line.contains('\u{fffd}')).count() + 1,
        )),
    }
}

/// Reads every document of a YAML or JSON stream. An empty document is `null`.
pub fn parse(text: &str) -> Result<Vec<Value>, Error> {
    if text.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    match json::documents(text)? {
        Some(documents) => Ok(documents),
        None => read::documents(text),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn bare_scalars_follow_kubectl_and_quoted_ones_stay_text() {
        let text = "a: yes\nb: 'yes'\nc: \"Off\"\nd: 0644\ne: '0644'\nf: [off]\ng: !!str no\nh: |-\n  on\ni: 1.0\n8: x";
        let expected = json!({"a": true, "b": "yes", "c": "Off", "d": 420, "e": "0644", "f": [false], "g": "no",
            "h": "on", "i": 1, "8": "x"});
        assert_eq!(parse(text).unwrap(), [expected]);
    }

    #[test]
    fn merges_anchors_and_keeps_empty_documents_in_place() {
        let documents = parse("---\n# nothing\n---\na: &a {p: 1, q: 2}\nb: {<<: *a, q: 3}\n").unwrap();
        assert_eq!(
            documents,
            [Value::Null, json!({"a": {"p": 1, "q": 2}, "b": {"p": 1, "q": 3}})]
        );
    }

    #[test]
    fn reads_a_stream_of_json_objects() {
        assert_eq!(
            parse("{\"a\":\"\\ud83d\\ude00\"}\n\t{}").unwrap(),
            [json!({"a": "😀"}), json!({})]
        );
    }

    #[test]
    fn decodes_what_windows_saves() {
        let utf16: Vec<u8> = "\u{feff}a: é".encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [&utf16, "\u{feff}a: é".as_bytes()] {
            assert_eq!(decode(bytes).unwrap(), "a: é");
        }
        assert!(matches!(decode(b"a: 1\nb: \xe9"), Err(Error::Encoding(2))));
    }

    #[test]
    fn errors_give_the_place() {
        assert!(parse("a: 1\n b: [").unwrap_err().to_string().contains("line 2"));
    }

    #[test]
    fn refuses_an_alias_bomb() {
        let text = format!("a: &a {}\nb: [{}]", "x".repeat(60_000), "*a,".repeat(40));
        assert!(parse(&text).unwrap_err().to_string().contains("aliases expand too far"));
    }
}
