//! Reads the network annotations as Multus does. Where the two disagreed, isolation could be bypassed.

use std::{fmt, net::IpAddr};

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value;

use crate::model::{
    json::{items, text},
    names,
    text::{printable, quoted},
};

/// The annotation that lists a Pod's secondary networks.
pub const NETWORKS: &str = "k8s.v1.cni.cncf.io/networks";
/// The annotation that replaces a Pod's default network.
pub const DEFAULT_NETWORK: &str = "v1.multus-cni.io/default-network";

const MAX_ATTACHMENTS: usize = 64;
/// Linux's limit on the name of an interface.
const MAX_INTERFACE_BYTES: usize = 15;

/// One use of a network. Both names are valid, and so safe in a URL.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attachment {
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl fmt::Display for Attachment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{}/{}\"", self.namespace, self.name)
    }
}

/// What is wrong with an annotation. Each message continues a sentence that starts with its key.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("is malformed: {}", printable(&.0.to_string(), 200))]
    Json(#[from] serde_json::Error),
    #[error("is malformed: {} is not a network's name", quoted(&format!("{}/{}", .0.namespace, .0.name)))]
    Name(Attachment),
    #[error("is malformed: the name {} has a dot, which works only in the JSON form", quoted(.0))]
    DottedName(String),
    #[error("is malformed: the interface {} must have at most 15 bytes, and no space, / or @", quoted(.0))]
    Interface(String),
    #[error("is malformed: it has an empty item, as after a trailing comma")]
    EmptyItem,
    #[error("has more than {MAX_ATTACHMENTS} attachments")]
    TooMany,
    #[error("must name exactly one network")]
    NotOneDefault,
}

/// Parses the annotation `key`. A network without a namespace is in `home`.
pub(crate) fn parse(key: &str, value: &str, home: &str) -> Result<Vec<Attachment>, Error> {
    let mut attachments: Vec<Attachment> = Vec::new();
    // Multus takes any of these for JSON, with no fallback.
    if value.contains(['[', '{', '"']) {
        attachments = serde_json::from_str(value)?;
    } else if !value.is_empty() {
        for item in value.split(',').take(MAX_ATTACHMENTS + 1) {
            attachments.push(short_form(item)?);
        }
    }
    if attachments.len() > MAX_ATTACHMENTS {
        return Err(Error::TooMany);
    }
    if key == DEFAULT_NETWORK && attachments.len() != 1 {
        return Err(Error::NotOneDefault);
    }
    for attachment in &mut attachments {
        if attachment.namespace.is_empty() {
            home.clone_into(&mut attachment.namespace);
        }
        if !names::is_dns_label(&attachment.namespace) || !names::is_dns_subdomain(&attachment.name) {
            return Err(Error::Name(attachment.clone()));
        }
    }
    Ok(attachments)
}

/// `[namespace/]name[@interface]`
fn short_form(item: &str) -> Result<Attachment, Error> {
    if item.trim().is_empty() {
        return Err(Error::EmptyItem);
    }
    let (namespace, rest) = item.split_once('/').unwrap_or(("", item));
    let (name, interface) = rest.split_once('@').unwrap_or((rest, ""));
    let [namespace, name, interface] = [namespace, name, interface].map(str::trim);
    if name.contains('.') {
        return Err(Error::DottedName(name.into()));
    }
    if interface.len() > MAX_INTERFACE_BYTES || interface.contains([' ', '\t', '\n', '\x0b', '\x0c', '\r', '/', '@']) {
        return Err(Error::Interface(interface.into()));
    }
    Ok(Attachment {
        namespace: namespace.into(),
        name: name.into(),
    })
}

impl<'de> Deserialize<'de> for Attachment {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

/// Follows Go: keys match in any case, the last one wins, and null changes nothing.
impl<'de> Visitor<'de> for Attachment {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object with a name")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((key, value)) = fields.next_entry::<String, Value>()? {
            // Go also folds the long s, so `nameſpace` is the namespace.
            let folded = key.to_ascii_lowercase().replace('ſ', "s");
            if !is_valid_field(&folded, &value) {
                return Err(de::Error::custom(format!("the value of {} is not valid", quoted(&key))));
            }
            match (folded.as_str(), value) {
                ("name", Value::String(name)) => self.name = name,
                ("namespace", Value::String(namespace)) => self.namespace = namespace,
                _ => {}
            }
        }
        Ok(self)
    }
}

/// Multus passes over a key that it does not know.
fn is_valid_field(key: &str, value: &Value) -> bool {
    match key {
        _ if value.is_null() => true,
        "name" | "namespace" | "interface" | "interfacerequest" | "deviceid" => value.is_string(),
        "mac" | "infiniband-guid" => value.as_str().is_some_and(is_hardware_address),
        "ips" => value.is_array() && items(value).iter().all(|ip| is_address(text(ip))),
        "portmappings" | "default-route" => value.is_array(),
        "bandwidth" | "cni-args" => value.is_object(),
        _ => true,
    }
}

fn is_hardware_address(text: &str) -> bool {
    /// How many digits an address of EUI-48, EUI-64 and InfiniBand has.
    const DIGIT_COUNTS: [usize; 3] = [12, 16, 40];
    if text.is_empty() {
        return true;
    }
    let digits = text.replace([':', '-', '.'], "");
    if !DIGIT_COUNTS.contains(&digits.len()) || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return false;
    }
    let grouped = |separator: char, width: usize| text.split(separator).all(|group| group.len() == width);
    grouped(':', 2) || grouped('-', 2) || grouped('.', 4) || digits == text
}

fn is_address(text: &str) -> bool {
    let (address, prefix) = text.split_once('/').unwrap_or((text, "0"));
    match (address.parse(), prefix.parse::<u8>()) {
        (Ok(IpAddr::V4(_)), Ok(prefix)) => prefix <= 32,
        (Ok(IpAddr::V6(_)), Ok(prefix)) => prefix <= 128,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(value: &str) -> Result<String, String> {
        let attachments = parse(NETWORKS, value, "ns").map_err(|error| error.to_string())?;
        let each: Vec<_> = attachments
            .iter()
            .map(|one| format!("{}/{} ", one.namespace, one.name))
            .collect();
        Ok(each.concat())
    }

    #[test]
    fn reads_what_multus_reads() {
        let forms = [
            ("", ""),
            ("[]", ""),
            (" a , other / b @ eth0.1,/c@", "ns/a other/b ns/c "),
            (
                r#"[{"name": "a.b", "mac": "02:00:00:00:00:0A", "ips": ["10.0.0.1/24", "::1"], "future": 1}]"#,
                "ns/a.b ",
            ),
            (
                r#"[{"name": "a", "NAME": "b", "namespace": "ns", "nameſpace": "other", "Namespace": null}]"#,
                "other/b ",
            ),
        ];
        for (value, expected) in forms {
            assert_eq!(read(value).unwrap(), expected);
        }
    }

    #[test]
    fn refuses_what_multus_refuses() {
        let short = [
            " ",
            "a,",
            "a/b/c",
            "a@b@c",
            "a@b/c",
            "A",
            "a.b",
            "a@sixteen-bytes-xx",
            "a@e 0",
            "../a",
        ];
        let long = [
            r#"{"name":"a"}"#,
            r#"["a"]"#,
            "[null]",
            "[{}]",
            r#"[["n","a"]]"#,
            r#"a,[{"name":"b"}]"#,
            r#"[{"name":"a?b"}]"#,
        ];
        let fields = [
            r#""mac":"zz""#,
            r#""ips":["1.2.3.4/33"]"#,
            r#""ips":"::1""#,
            r#""namespace":1"#,
        ];
        let fields = fields.map(|field| format!(r#"[{{"name":"a",{field}}}]"#));
        for value in short.into_iter().chain(long).chain(fields.iter().map(String::as_str)) {
            assert!(read(value).unwrap_err().starts_with("is malformed"), "{value}");
        }
        assert!(read(&["a"; 64].join(",")).is_ok() && read(&["a"; 65].join(",")).unwrap_err().contains("more than 64"));
        assert!(
            ["", "[]", "a,b"]
                .iter()
                .all(|value| parse(DEFAULT_NETWORK, value, "ns").is_err())
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(5000))]

        #[test]
        fn whatever_parses_is_safe_in_a_url(value in r#"[a-c/@, .%?é]{0,9}|\[\{"(name|NameSpace|mac|ips)":("[a./?]{0,3}"|null|\[)(,"name":"a")?\}\]?|\PC*"#) {
            for attachment in parse(NETWORKS, &value, "ns").unwrap_or_default() {
                for name in [attachment.namespace, attachment.name] {
                    prop_assert!(!name.starts_with('.') && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b)));
                }
            }
        }
    }
}
