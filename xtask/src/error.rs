//! Why files cannot be generated.

/// A source in `config/` cannot be read, or is not as a generator expects.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read.
    #[error("cannot read {path}")]
    Read {
        /// From the root of the repository.
        path: String,
        /// The cause.
        source: std::io::Error,
    },
    /// A file is not YAML.
    #[error("cannot parse {path}")]
    Parse {
        /// From the root of the repository.
        path: String,
        /// The cause.
        source: podusher_yaml::Error,
    },
    /// A source lacks something that a generator reads or fills in.
    #[error("{place} has no {what}")]
    Missing {
        /// The file, folder or object.
        place: String,
        /// What it lacks.
        what: String,
    },
    /// A manifest names its namespace in a way that the chart would not replace.
    #[error("{path}: write the namespace only as `namespace: podusher-system`, so that the chart can replace it")]
    FixedNamespace {
        /// From the root of the repository.
        path: String,
    },
}

impl Error {
    pub(crate) fn missing(place: &str, what: &str) -> Self {
        Self::Missing {
            place: place.to_owned(),
            what: what.to_owned(),
        }
    }
}
