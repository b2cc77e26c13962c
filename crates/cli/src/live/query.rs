//! `query` and `delete`.

use std::io::{BufRead, Read, Write};

use anyhow::{Result, ensure};
use podusher_engine::{is_dns_subdomain, text};
use serde_json::{Value, json};

use super::{Cluster, POLICIES, explain};
use crate::{
    args::{Delete, Format},
    output,
    path::Path,
};

pub async fn query(cluster: &Cluster<'_>, path: &str) -> Result<bool> {
    let path = Path::parse(path)?;
    let found = cluster.resolve(&path).await?;
    match cluster.global.output {
        None if found.is_empty() => output::note("Nothing found."),
        None if path.fields().is_none() => output::lines(
            found
                .iter()
                .map(|value| podusher_engine::printable(&output::plain(value), usize::MAX)),
        ),
        format => output::data(format.unwrap_or(Format::Yaml), &found.into()),
    }
    Ok(true)
}

pub async fn delete(cluster: &Cluster<'_>, delete: &Delete) -> Result<bool> {
    let path = Path::parse(&delete.path)?;
    ensure!(
        matches!(path.kind, "Pod" | "Policy"),
        "only Pods and policies can be deleted; end the path at one, as in /policy:NAME/violation@all/pod"
    );
    let mut doomed = cluster.resolve(&path).await?;
    doomed.retain(|object| {
        path.kind != "Pod"
            || cluster
                .global
                .namespace
                .as_ref()
                .is_none_or(|namespace| object["namespaceName"] == *namespace)
    });
    if doomed.is_empty() {
        output::note("Nothing found.");
        return Ok(true);
    }
    let (noun, verb, done) = if path.kind == "Pod" {
        ("pod", "Evict", "evicted")
    } else {
        ("admissionpolicy", "Delete", "deleted")
    };
    output::either(cluster.global.output, &json!(doomed), || {
        output::lines(doomed.iter().map(|object| {
            format!(
                "{noun} {}{}",
                text(&object["id"]),
                if object["uncertain"] == true {
                    " (its creator may be exempt)"
                } else {
                    ""
                }
            )
        }))
    });
    if delete.dry_run {
        return Ok(true);
    }
    if !delete.yes && !confirm(&format!("{verb} these {}? [y/N] ", doomed.len()))? {
        output::note("Nothing was deleted. Answer y, or pass --yes.");
        return Ok(false);
    }
    let mut all = true;
    for object in &doomed {
        let outcome = remove(cluster, object).await;
        all &= outcome.is_ok();
        output::note(&format!(
            "{noun} {}: {}",
            text(&object["id"]),
            outcome.map_or_else(|error| explain(&error), |()| done.into())
        ));
    }
    Ok(all)
}

fn confirm(question: &str) -> Result<bool> {
    write!(std::io::stderr(), "{question}")?;
    let mut answer = String::new();
    std::io::stdin().lock().take(64).read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Removes the very object that was listed, and not a later one of its name.
async fn remove(cluster: &Cluster<'_>, object: &Value) -> Result<()> {
    let (name, namespace) = (text(&object["name"]), object["namespaceName"].as_str());
    ensure!(
        is_dns_subdomain(name) && namespace.is_none_or(is_dns_subdomain),
        "not a valid name"
    );
    let options = json!({"preconditions": {"uid": text(&object["uid"])}});
    let (request, body) = match namespace {
        Some(namespace) => (
            http::Request::post(format!("/api/v1/namespaces/{namespace}/pods/{name}/eviction")),
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": options}),
        ),
        None => (http::Request::delete(format!("{POLICIES}/{name}")), options),
    };
    cluster
        .client
        .request_text(
            request
                .header("Content-Type", "application/json")
                .body(body.to_string().into())?,
        )
        .await?;
    Ok(())
}
