//! How registries are reached. The operator and the plugin take the same flags.

use std::path::PathBuf;

/// How registries are reached.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "registries")]
pub struct Options {
    /// A Docker config.json with the credentials for registries. It is read again whenever one asks for them
    #[arg(long, global = true, env = "PODUSHER_REGISTRY_AUTH_FILE", value_name = "FILE")]
    pub registry_auth_file: Option<PathBuf>,

    /// CAs of registries in PEM, to trust beside the public ones
    #[arg(long, global = true, env = "PODUSHER_REGISTRY_CA_FILE", value_name = "FILE")]
    pub registry_ca_file: Option<PathBuf>,

    /// Ask another host, with any path, in place of a registry, as in docker.io=mirror.example/hub
    #[arg(long, global = true, env = "PODUSHER_REGISTRY_MIRROR", value_name = "FROM=TO", value_delimiter = ',', value_parser = mirror)]
    pub registry_mirror: Vec<(String, String)>,

    /// The hosts, each with any port, that are reached without TLS
    #[arg(long, global = true, env = "PODUSHER_REGISTRY_PLAIN_HTTP", value_name = "HOST", value_delimiter = ',', value_parser = place)]
    pub registry_plain_http: Vec<String>,
}

fn mirror(text: &str) -> Result<(String, String), &'static str> {
    let (from, to) = text.split_once('=').ok_or("must be FROM=TO")?;
    Ok((place(from)?, place(to)?))
}

fn place(text: &str) -> Result<String, &'static str> {
    let text = text.trim().trim_end_matches('/');
    if text.contains("//") || url::Url::parse(&format!("https://{text}")).is_err() {
        return Err("must name a host, with any port and no scheme");
    }
    Ok(text.to_owned())
}

impl Options {
    /// The host that is asked about an image, and the repository there. The longest mirror that fits decides.
    pub(crate) fn locate(&self, registry: &str, repository: &str) -> (String, String) {
        let mut name = format!("{registry}/{repository}/");
        let fitting = self
            .registry_mirror
            .iter()
            .filter(|(from, _)| name.starts_with(&format!("{from}/")));
        if let Some((from, to)) = fitting.max_by_key(|(from, _)| from.len()) {
            name.replace_range(..from.len(), to);
        }
        let (host, repository) = name.split_once('/').unwrap_or_default();
        (host.to_owned(), repository.trim_end_matches('/').to_owned())
    }

    pub(crate) fn is_plain(&self, host: &str) -> bool {
        self.registry_plain_http.iter().any(|own| own == host)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_mirror_of_whole_segments_decides() {
        let options = Options {
            registry_mirror: ["docker.io=m.example/hub", "docker.io/acme=n.example"]
                .map(|text| mirror(text).unwrap())
                .into(),
            ..Options::default()
        };
        for (repository, host, path) in [
            ("library/a", "m.example", "hub/library/a"),
            ("acme/a", "n.example", "a"),
            ("acmes/a", "m.example", "hub/acmes/a"),
        ] {
            assert_eq!(options.locate("docker.io", repository), (host.into(), path.into()));
        }
        assert_eq!(options.locate("docker.io.example", "a").0, "docker.io.example");
        assert!(mirror("docker.io=https://m.example").is_err());
    }
}
