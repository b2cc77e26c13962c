//! Reads the network annotations as Multus does. Where the two disagreed, isolation could be bypassed.

use std::{fmt, net::IpAddr};

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};
use serde_json::Value;

use crate::{names, pod, printable, quoted};

/// The annotation that lists a Pod's secondary networks.
pub const NETWORKS: &str = "k8s.v1.cni.cncf.io/networks";
/// The annotation that replaces a Pod's default network.
pub const DEFAULT_NETWORK: &str = "v1.multus-cni.io/default-network";

const MAX_ATTACHMENTS: usize = 64;

/// One use of a network. Both names are valid, and so safe in a URL.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Attachment {
    pub(super) namespace: String,
    pub(super) name: String,
}

impl fmt::Display for Attachment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "\"{}/{}\"", self.namespace, self.name)
    }
}

/// Parses the annotation `key`. A network without a namespace is in `home`. An error continues a sentence.
pub(super) fn parse(key: &str, value: &str, home: &str) -> Result<Vec<Attachment>, String> {
    let parsed = match value {
        "" => Ok(Vec::new()),
        _ if value.contains(['[', '{', '"']) => {
            serde_json::from_str(value).map_err(|error| printable(&error.to_string(), 200))
        }
        _ => value.split(',').take(MAX_ATTACHMENTS + 1).map(short_form).collect(),
    };
    let mut attachments: Vec<Attachment> = parsed.map_err(|reason| format!("is malformed: {reason}"))?;
    if attachments.len() > MAX_ATTACHMENTS {
        return Err(format!("has more than {MAX_ATTACHMENTS} attachments"));
    }
    if key == DEFAULT_NETWORK && attachments.len() != 1 {
        return Err("must name exactly one network".into());
    }
    for attachment in &mut attachments {
        if attachment.namespace.is_empty() {
            home.clone_into(&mut attachment.namespace);
        }
        if !names::is_dns_label(&attachment.namespace) || !names::is_dns_subdomain(&attachment.name) {
            return Err(format!(
                "is malformed: {} is not a network's name",
                quoted(&format!("{}/{}", attachment.namespace, attachment.name))
            ));
        }
    }
    Ok(attachments)
}

/// `[namespace/]name[@interface]`
fn short_form(item: &str) -> Result<Attachment, String> {
    let (namespace, rest) = item.split_once('/').unwrap_or(("", item));
    let (name, interface) = rest.split_once('@').unwrap_or((rest, ""));
    let [namespace, name, interface] = [namespace, name, interface].map(str::trim);
    if name.contains('.') {
        return Err(format!(
            "the name {} has a dot, which works only in the JSON form",
            quoted(name)
        ));
    }
    if interface.len() > 15 || interface.contains([' ', '\t', '\n', '\x0b', '\x0c', '\r', '/', '@']) {
        return Err(format!(
            "the interface {} must have at most 15 bytes, and no space, / or @",
            quoted(interface)
        ));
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
            let valid = match (folded.as_str(), value) {
                (_, Value::Null) => true,
                ("name", Value::String(name)) => {
                    self.name = name;
                    true
                }
                ("namespace", Value::String(namespace)) => {
                    self.namespace = namespace;
                    true
                }
                ("name" | "namespace" | "interface" | "interfacerequest" | "deviceid", value) => value.is_string(),
                ("mac" | "infiniband-guid", value) => value.as_str().is_some_and(is_hardware_address),
                ("ips", value) => value.is_array() && pod::items(&value).iter().all(|ip| is_address(pod::text(ip))),
                ("portmappings" | "default-route", value) => value.is_array(),
                ("bandwidth" | "cni-args", value) => value.is_object(),
                _ => true,
            };
            if !valid {
                return Err(A::Error::custom(format!("the value of {} is not valid", quoted(&key))));
            }
        }
        Ok(self)
    }
}

fn is_hardware_address(text: &str) -> bool {
    let grouped = |separator, width| text.split(separator).all(|group| group.len() == width);
    let digits = text.replace([':', '-', '.'], "");
    text.is_empty()
        || (matches!(digits.len(), 12 | 16 | 40)
            && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
            && (grouped(':', 2) || grouped('-', 2) || grouped('.', 4) || digits == text))
}

fn is_address(text: &str) -> bool {
    let (address, prefix) = text.split_once('/').unwrap_or((text, "0"));
    let parsed = address.parse::<IpAddr>().ok().zip(prefix.parse::<u8>().ok());
    parsed.is_some_and(|(address, prefix)| prefix <= if address.is_ipv4() { 32 } else { 128 })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(value: &str) -> Result<String, String> {
        parse(NETWORKS, value, "ns").map(|all| {
            all.iter()
                .map(|one| format!("{}/{} ", one.namespace, one.name))
                .collect::<Vec<_>>()
                .concat()
        })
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
