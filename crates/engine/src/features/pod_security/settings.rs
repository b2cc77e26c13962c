//! What one policy allows: by its version of the standards, and by its allowances.

use podusher_api::{Allowances, HostPathAllowance, StandardsVersion};
use serde_json::json;

use crate::{
    model::{problem::Problems, text::quoted},
    review::settled::starts_with,
    subject::pod::clean_path,
};

/// Whoever can mount one of these, even to read it, has the node or its other Pods' secrets.
const KEYS_TO_THE_NODE: [&str; 7] = [
    "/run/containerd",
    "/run/cri-dockerd.sock",
    "/run/crio",
    "/run/docker.sock",
    "/run/k3s/containerd",
    "/run/nri",
    "/var/lib/kubelet",
];

#[derive(Clone, Debug)]
pub(super) struct Allowed {
    pub(super) version: StandardsVersion,
    pub(super) capabilities: Vec<String>,
    host_paths: Vec<(Vec<String>, Access)>,
}

/// Later variants allow more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    None,
    Read,
    Write,
}

impl Allowed {
    pub(super) fn compile(version: StandardsVersion, spec: Allowances, problems: &mut Problems) -> Self {
        let mut allowed = Self {
            version,
            capabilities: spec.capabilities,
            host_paths: Vec::new(),
        };
        for (index, allowance) in spec.host_paths.iter().enumerate() {
            let field = format!("spec.features.podSecurity.allow.hostPaths[{index}].pathPrefix");
            let segments = clean_path(&allowance.path_prefix);
            let clean = format!("/{}", segments.join("/"));
            if clean != allowance.path_prefix {
                problems.add(
                    &field,
                    format_args!("must be absolute and clean, as {} is", quoted(&clean)),
                );
            } else if let Some(key) = key_to_the_node(&segments) {
                problems.warn(
                    &field,
                    format_args!("it reaches {key}, which can give a Pod the whole node"),
                );
            }
            allowed.add_path(allowance);
        }
        allowed
    }

    pub(super) fn add_path(&mut self, allowance: &HostPathAllowance) {
        let segments = clean_path(&allowance.path_prefix).into_iter().map(str::to_owned);
        let access = if allowance.read_only {
            Access::Read
        } else {
            Access::Write
        };
        self.host_paths.push((segments.collect(), access));
    }

    pub(super) fn has_capability(&self, name: &str) -> bool {
        self.capabilities.iter().any(|allowed| allowed == name)
    }

    pub(super) fn has_read_only_paths(&self) -> bool {
        self.host_paths.iter().any(|(_, access)| *access == Access::Read)
    }

    /// The clean paths under which it allows at least this much.
    pub(super) fn paths_with(&self, least: Access) -> impl Iterator<Item = String> {
        let enough = self.host_paths.iter().filter(move |(_, access)| *access >= least);
        enough.map(|(segments, _)| format!("/{}", segments.join("/")))
    }

    /// The most that any allowance gives. The runtime would find a relative path somewhere else.
    pub(super) fn access_to(&self, path: &str) -> Access {
        if !path.starts_with('/') {
            return Access::None;
        }
        let segments = clean_path(path);
        let is_under = |prefix: &[String]| segments.get(..prefix.len()).is_some_and(|start| start == prefix);
        let fitting = self.host_paths.iter().filter(|(prefix, _)| is_under(prefix));
        fitting.map(|(_, access)| *access).max().unwrap_or(Access::None)
    }
}

/// One that the prefix holds, or lies in.
fn key_to_the_node(prefix: &[&str]) -> Option<&'static str> {
    // /var/run is a link to /run.
    let prefix = match prefix {
        ["var", under_run @ ..] if under_run.first() == Some(&"run") => under_run,
        _ => prefix,
    };
    KEYS_TO_THE_NODE.into_iter().find(|key| {
        let key = clean_path(key);
        key.starts_with(prefix) || prefix.starts_with(&key)
    })
}

/// In the API server's CEL: whether the path of the volume `v` lies under an allowance of at least this much.
pub(super) fn is_under(allowed: &Allowed, least: Access) -> String {
    let mut tests = vec!["false".to_owned()];
    for path in allowed.paths_with(least) {
        tests.push(format!("v.hostPath.path == {}", json!(path)));
        tests.push(starts_with(
            "v.hostPath.path",
            &format!("{}/", path.trim_end_matches('/')),
        ));
    }
    tests.join(" || ")
}
