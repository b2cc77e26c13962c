//! From a denial to an Exemption: a tenant's `explain` and `request`, and an administrator's `approve`.

pub mod approve;
pub mod explain;
pub mod request;
mod wording;

use anyhow::{Context, Result, bail};
use kube::Resource;
use podusher_api::{EXPLAIN_ANNOTATION, Exemption, ExemptionRequest, ExemptionRequestSpec, ExemptionSpec, Explanation};
use serde_json::json;

use crate::{cluster::Cluster, options::Global, output};

fn namespace<'a>(global: &'a Global, cluster: &'a Cluster) -> &'a str {
    global.namespace.as_deref().unwrap_or(cluster.default_namespace())
}

/// A namespace's name has no dot, so no two requests lead to one name.
fn exemption_for(namespace: &str, name: &str, request: ExemptionRequestSpec) -> Exemption {
    let spec = ExemptionSpec {
        namespace: namespace.to_owned(),
        request,
    };
    Exemption::new(&format!("{namespace}.{name}"), spec)
}

/// Fails if the object would be refused, and passes on the warnings about it.
async fn try_first(cluster: &Cluster, path: &str, object: &impl serde::Serialize) -> Result<()> {
    let reply = cluster.dry_run_at(path, &json!(object)).await?;
    for warning in reply.warnings {
        output::note(&format!("warning: {}", output::single_line(&warning)));
    }
    reply.result.map(drop).map_err(anyhow::Error::msg)
}

/// A tenant may read no policy. But the operator answers a marked dry run of a request, which it may make.
async fn explanations(cluster: &Cluster, namespace: &str) -> Result<Vec<Explanation>> {
    let question = json!({
        "apiVersion": ExemptionRequest::api_version(&()),
        "kind": ExemptionRequest::kind(&()),
        "metadata": {"generateName": "explain-", "annotations": {EXPLAIN_ANNOTATION: "true"}},
        "spec": {"policy": "any"},
    });
    let path = ExemptionRequest::url_path(&(), Some(namespace));
    let reply = cluster.dry_run_at(&path, &question).await?;
    match reply.result {
        Ok(_) => bail!("Podusher did not answer: it is down, paused, or has no policy"),
        Err(refusal) if !refusal.ends_with(EXPLAIN_ANNOTATION) => bail!("{refusal}"),
        Err(_) => {}
    }
    let mut all = Vec::new();
    for cause in reply.causes {
        all.push(serde_json::from_str(&cause.message).context("cannot read Podusher's answer")?);
    }
    Ok(all)
}
