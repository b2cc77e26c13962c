//! Which requests a playbook may make.

use http::Method;

/// The Secret that holds the hook server's keys.
pub struct OwnSecret {
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Forbidden {
    #[error("the path is malformed")]
    MalformedPath,
    #[error("the path is not in its plain form")]
    AmbiguousPath,
    #[error("a hook may only read")]
    Write,
    #[error("a hook may not watch")]
    Watch,
    #[error("a hook may not exec, attach, forward, proxy or watch")]
    Connection,
    #[error("that list would hold the hook server's own Secret")]
    ListWithOwnSecret,
    #[error("a hook may not read the hook server's own Secret")]
    OwnSecret,
}

/// `target` is a path and its query.
pub fn check(method: &Method, target: &str, own: &OwnSecret) -> Result<(), Forbidden> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let steps = plain_steps(path)?;
    if method != Method::GET {
        return Err(Forbidden::Write);
    }
    if query.split('&').any(may_start_watch) {
        return Err(Forbidden::Watch);
    }

    let (namespace, resource) = split_namespace(&steps);
    let in_own_namespace = namespace == Some(own.namespace.as_str());
    match resource {
        ["watch" | "proxy", ..] | [_, _, "exec" | "attach" | "portforward" | "proxy", ..] => Err(Forbidden::Connection),
        ["secrets"] if namespace.is_none() || in_own_namespace => Err(Forbidden::ListWithOwnSecret),
        ["secrets", name, ..] if in_own_namespace && *name == own.name => Err(Forbidden::OwnSecret),
        _ => Ok(()),
    }
}

/// Refuses a path that the API server would decode or clean into one that was not checked.
fn plain_steps(path: &str) -> Result<Vec<&str>, Forbidden> {
    let relative = path.strip_prefix('/').ok_or(Forbidden::MalformedPath)?;
    let steps: Vec<_> = relative.trim_end_matches('/').split('/').collect();
    // Clients escape the `:` and `@` in names such as `system:node`.
    let has_other_escape = path.replace("%3A", ":").replace("%40", "@").contains('%');
    let would_be_cleaned = steps.iter().any(|step| matches!(*step, "" | "." | ".."));
    if has_other_escape || would_be_cleaned {
        return Err(Forbidden::AmbiguousPath);
    }
    Ok(steps)
}

fn may_start_watch(parameter: &str) -> bool {
    if parameter.starts_with("watch") && !parameter.eq_ignore_ascii_case("watch=false") {
        return true;
    }
    // An escaped key could spell `watch` too.
    let (key, _) = parameter.split_once('=').unwrap_or((parameter, ""));
    key.contains('%')
}

/// The namespace of a path, and its steps from the resource on.
fn split_namespace<'a>(steps: &'a [&'a str]) -> (Option<&'a str>, &'a [&'a str]) {
    let after_version = match steps {
        ["api", _, rest @ ..] | ["apis", _, _, rest @ ..] => rest,
        _ => &[],
    };
    match after_version {
        ["namespaces", namespace, resource @ ..] if !resource.is_empty() => (Some(*namespace), resource),
        _ => (None, after_version),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_reads_pass() {
        let own = OwnSecret {
            namespace: "own".into(),
            name: "cert".into(),
        };
        let passes = |target: &str| check(&Method::GET, target, &own).is_ok();
        let reads = [
            "/version",
            "/apis",
            "/api/v1/namespaces/own",
            "/api/v1/namespaces/a/secrets?limit=5",
            "/api/v1/namespaces/own/secrets/other",
            "/api/v1/namespaces/a/pods/exec",
            "/api/v1/namespaces/a/pods/p/log",
        ];
        assert_eq!(reads.into_iter().find(|target| !passes(target)), None);
        let refused = [
            "/api/v1/secrets",
            "/api/v1/namespaces/own/secrets/",
            "/api/v1/namespaces/own/secrets/cert",
            "/api/v1/namespaces/own/secrets/%63ert",
            "/api/v1/namespaces/a/../own/secrets/cert",
            "/api/v1//namespaces/own/secrets/cert",
            "/api/v1/watch/namespaces/own/secrets/cert",
            "/api/v1/namespaces/a/pods?watch=1",
            "/api/v1/namespaces/a/pods/p/exec?command=sh",
            "/api/v1/namespaces/a/services/s/proxy/x",
            "/api/v1/nodes/n/proxy",
        ];
        assert_eq!(refused.into_iter().find(|target| passes(target)), None);
        assert!(check(&Method::POST, "/api/v1/namespaces", &own).is_err());
    }
}
