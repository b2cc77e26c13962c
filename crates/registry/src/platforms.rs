//! The configuration of every platform on which an image could run.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use podusher_engine::Platform;

use crate::{
    error::Error,
    repository::{Repository, is_digest},
    strict::{self, fields, items, value},
};

const MAX_MANIFESTS: usize = 64;
const MAX_DEPTH: usize = 3;
const MAX_VARIABLES: usize = 1024;
const MAX_NAME: usize = 256;
/// No harmless value of a guarded variable is longer.
const MAX_VALUE: usize = 32;
const MAX_BYTES: usize = 256 << 10;

/// What one manifest or index names, by digest. One that has both is read as both, as runtimes differ.
#[derive(Debug, Default)]
struct Parts {
    children: Vec<String>,
    config: Option<String>,
}

/// `None` if the repository has no such image.
pub(crate) async fn read(repository: &Repository<'_>, digest: &str) -> Result<Option<Vec<Platform>>, Error> {
    let Some(top) = repository.manifest(digest, read_manifest).await? else {
        return Ok(None);
    };
    let (mut level, mut seen, mut configs) = (vec![top], BTreeSet::new(), BTreeSet::new());
    for depth in 0.. {
        let mut children = Vec::new();
        for parts in level {
            configs.extend(parts.config);
            children.extend(parts.children.into_iter().filter(|child| seen.insert(child.clone())));
        }
        if children.is_empty() {
            break;
        }
        if depth == MAX_DEPTH || seen.len() > MAX_MANIFESTS {
            return Err(Error::OverLimit("64 manifests in 3 levels"));
        }
        let found = try_join_all(children.iter().map(|child| repository.manifest(child, read_manifest))).await?;
        // One that is absent now could be pushed later, under the same digest of the index.
        level = found.into_iter().collect::<Option<_>>().ok_or(Error::Incomplete)?;
    }
    let mut platforms = BTreeSet::new();
    for some in Vec::from_iter(configs).chunks(4) {
        platforms.extend(try_join_all(some.iter().map(|config| repository.blob(config, read_config))).await?);
        if platforms.iter().map(bytes).sum::<usize>() > MAX_BYTES {
            return Err(Error::OverLimit("256 KiB of variables"));
        }
    }
    Ok(Some(platforms.into_iter().collect()))
}

/// About how much memory it takes.
pub(crate) fn bytes(platform: &Platform) -> usize {
    let variables = platform.env.iter().map(|(name, value)| 64 + name.len() + value.len());
    platform.user.len() + variables.sum::<usize>()
}

fn read_manifest(json: &str) -> Result<Parts, Error> {
    let [manifests, config] = fields(json, ["manifests", "config"])?;
    if manifests.is_none() && config.is_none() {
        // Docker's first format holds its configuration in another way.
        return Err(strict::malformed());
    }
    let mut parts = Parts {
        config: config.map(digest_in).transpose()?,
        ..Parts::default()
    };
    let children = items(manifests, 4 * MAX_MANIFESTS)?;
    if children.len() > 4 * MAX_MANIFESTS {
        return Err(Error::OverLimit("256 entries in an index"));
    }
    for child in children {
        let [platform] = fields(child, ["platform"])?;
        let [system] = fields(platform.unwrap_or("null"), ["os"])?;
        // BuildKit keeps its attestations so. A child with no platform at all can run.
        if value::<String>(system)? != "unknown" {
            parts.children.push(digest_in(child)?);
        }
    }
    Ok(parts)
}

pub(crate) fn digest_in(descriptor: &str) -> Result<String, Error> {
    let [digest] = fields(descriptor, ["digest"])?;
    Some(value::<String>(digest)?)
        .filter(|digest| is_digest(digest))
        .ok_or_else(strict::malformed)
}

fn read_config(bytes: &[u8]) -> Result<Platform, Error> {
    let [config] = fields(strict::as_text(bytes)?, ["config"])?;
    let [env, user] = fields(config.unwrap_or("null"), ["Env", "User"])?;
    let (entries, user) = (items(env, MAX_VARIABLES)?, value::<String>(user)?);
    if entries.len() > MAX_VARIABLES || user.len() > MAX_NAME {
        return Err(Error::OverLimit("1,024 variables, and 256 bytes for a user"));
    }
    let mut env = Vec::new();
    for entry in entries {
        let entry: String = value(Some(entry))?;
        let (name, value) = entry.split_once('=').unwrap_or((&entry, ""));
        // The guard knows names by their start, so a cut one is still refused.
        let [name, value] = [(name, MAX_NAME), (value, MAX_VALUE)]
            .map(|(text, most)| text[..text.floor_char_boundary(most)].to_owned());
        env.push((name, value));
    }
    Ok(Platform { env, user })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CONFIG: &str = r#"{"os":"linux","config":{"User":"1","Env":["A=b=c","B"]},"history":[{"env":1}]}"#;

    fn index() -> String {
        let digest = format!("sha256:{}", "a".repeat(64));
        format!(
            r#"{{"manifests":[{{"digest":"{digest}"}},{{"digest":"x","platform":{{"os":"unknown"}}}}],"config":{{"digest":"{digest}"}}}}"#
        )
    }

    fn damaged(text: &str) -> impl Strategy<Value = Vec<u8>> + use<> {
        let bytes = text.as_bytes().to_vec();
        let filler = prop_oneof![
            any::<Vec<u8>>(),
            "[\\[\\]{}\",:nul\\\\]{0,6}".prop_map(String::into_bytes)
        ];
        (0..bytes.len(), 0..8_usize, filler).prop_map(move |(start, cut, filler)| {
            let mut damaged = bytes.clone();
            damaged.splice(start..bytes.len().min(start + cut), filler.into_iter().take(6));
            damaged
        })
    }

    #[test]
    fn every_part_that_a_runtime_could_use_is_read() {
        let parts = read_manifest(&index()).unwrap();
        assert_eq!((parts.children.len(), parts.config.is_some()), (1, true));
        let env = [("A", "b=c"), ("B", "")].map(|(name, value)| (name.to_owned(), value.to_owned()));
        assert_eq!(read_config(CONFIG.as_bytes()).unwrap().env, env);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: ProptestConfig::default().cases * 40, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_configuration_is_refused_or_read_as_json_reads_it(bytes in damaged(CONFIG)) {
            if let Ok(platform) = read_config(&bytes)
                && let Ok(json) = serde_json::from_slice::<serde_json::Value>(&bytes)
            {
                prop_assert_eq!(platform.user, json["config"]["User"].as_str().unwrap_or_default());
                prop_assert_eq!(platform.env.len(), json["config"]["Env"].as_array().map_or(0, Vec::len));
            }
        }

        #[test]
        fn a_damaged_index_names_nothing_but_digests(bytes in damaged(&index())) {
            if let Ok(parts) = strict::as_text(&bytes).and_then(read_manifest) {
                prop_assert!(parts.children.iter().chain(&parts.config).all(|digest| is_digest(digest)));
            }
        }
    }
}
