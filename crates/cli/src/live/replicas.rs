//! Finds the operator's replicas, and asks their inspection API through a port-forward.

use std::{collections::BTreeMap, net::SocketAddr, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::join_all;
use http_body_util::{BodyExt, Limited};
use hyper_util::rt::TokioIo;
use k8s_openapi::api::core::v1::Pod;
use podusher_engine::{items, text};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};

use super::{Cluster, explain};
use crate::{output, path::Path};

pub const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1";
const OURS: &str = "labelSelector=app.kubernetes.io%2Fname%3Dpodusher";
const PATIENCE: Duration = Duration::from_secs(15);
const MAX_ANSWER: usize = 64 << 20;

/// A replica's setting, from its Pod's arguments or environment.
pub fn setting<'a>(pod: &'a Value, flag: &str) -> Option<&'a str> {
    let (container, variable) = (
        &pod["spec"]["containers"][0],
        format!("PODUSHER_{}", flag.to_uppercase().replace('-', "_")),
    );
    let argument = items(&container["args"])
        .iter()
        .find_map(|argument| text(argument).strip_prefix(&format!("--{flag}=")));
    argument.or_else(|| {
        items(&container["env"])
            .iter()
            .rfind(|entry| entry["name"] == variable)
            .map(|entry| text(&entry["value"]))
    })
}

impl Cluster<'_> {
    pub async fn operator_namespace(&self) -> Result<String> {
        let configuration = self
            .get(&format!("{WEBHOOKS}/validatingwebhookconfigurations/podusher"))
            .await;
        let configuration = configuration.ok().flatten().unwrap_or_default();
        if let Some(namespace) = configuration["webhooks"][0]["clientConfig"]["service"]["namespace"].as_str() {
            return Ok(namespace.to_owned());
        }
        ensure!(
            configuration["webhooks"].is_null(),
            "Podusher runs outside the cluster, where query, debug, preview and delete reach it with --inspect, and doctor and logs cannot"
        );
        let deployments = self
            .get(&format!("/apis/apps/v1/deployments?{OURS}"))
            .await?
            .unwrap_or_default();
        match items(&deployments["items"]) {
            [] => bail!("Podusher is not installed"),
            [only] => Ok(text(&only["metadata"]["namespace"]).to_owned()),
            _ => bail!("Podusher has not registered, and several Deployments have its label"),
        }
    }

    /// The operator's Pods, less those that are ending.
    pub async fn replicas(&self) -> Result<Vec<Value>> {
        let pods = self
            .get(&format!(
                "/api/v1/namespaces/{}/pods?{OURS}",
                self.operator_namespace().await?
            ))
            .await?
            .unwrap_or_default();
        Ok(items(&pods["items"])
            .iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
            .cloned()
            .collect())
    }

    pub async fn forward(&self, pod: &Value, port: u16) -> Result<impl AsyncRead + AsyncWrite + Unpin + use<>> {
        ensure!(
            pod["status"]["containerStatuses"][0]["state"]["running"].is_object(),
            "it is not running"
        );
        let pods = kube::Api::<Pod>::namespaced(self.client.clone(), text(&pod["metadata"]["namespace"]));
        let forwarded = pods.portforward(text(&pod["metadata"]["name"]), &[port]).await;
        forwarded
            .context("cannot port-forward, which needs get on pods/portforward")?
            .take_stream(port)
            .context("the port was not forwarded")
    }

    /// Every replica's name, and its answer.
    pub async fn ask_each(&self, request: &Value) -> Result<Vec<(String, Result<Value>)>> {
        let in_time = async |answer| {
            tokio::time::timeout(PATIENCE, answer)
                .await
                .unwrap_or_else(|_| Err(anyhow!("it did not answer in time")))
        };
        let direct = async |address: &SocketAddr| post(tokio::net::TcpStream::connect(address).await?, request).await;
        let forwarded = async |pod: &Value| {
            let port = setting(pod, "inspect-addr")
                .unwrap_or(":8082")
                .rsplit(':')
                .next()
                .and_then(|port| port.parse().ok());
            post(
                self.forward(
                    pod,
                    port.filter(|port| *port > 0)
                        .context("its --inspect-addr has no fixed port")?,
                )
                .await?,
                request,
            )
            .await
        };
        let pods = if self.global.inspect.is_empty() {
            self.replicas().await?
        } else {
            Vec::new()
        };
        let outside = self
            .global
            .inspect
            .iter()
            .map(|address| (address.to_string(), futures::future::Either::Left(direct(address))));
        let inside = pods.iter().map(|pod| {
            (
                text(&pod["metadata"]["name"]).to_owned(),
                futures::future::Either::Right(forwarded(pod)),
            )
        });
        let (names, answers): (Vec<_>, Vec<_>) = outside.chain(inside).unzip();
        Ok(names
            .into_iter()
            .zip(join_all(answers.into_iter().map(in_time)).await)
            .collect())
    }

    /// The answers of the replicas that can be reached, each with the state of its server. The others are named.
    async fn ask_reachable(&self, request: &Value) -> Result<Vec<Value>> {
        let query = text(&request["query"]).trim_end().strip_suffix('}').unwrap_or_default();
        let request = json!({"query": format!("{query} state: server {{ leader audited auditBehind violationsTruncated }} }}"), "variables": request["variables"]});
        let (mut answers, mut failures) = (Vec::new(), Vec::new());
        for (name, answer) in self.ask_each(&request).await? {
            match answer {
                Ok(answer) => answers.push(answer),
                Err(error) => failures.push(format!("replica {name}: {}", explain(&error))),
            }
        }
        ensure!(
            !answers.is_empty(),
            "no replica answered{}{}",
            if failures.is_empty() { "" } else { ": " },
            failures.join("; ")
        );
        failures
            .iter()
            .for_each(|failure| output::note(&format!("warning: {failure}")));
        answers.sort_by_key(|answer| answer["state"]["leader"] != true);
        Ok(answers)
    }

    /// The leader's answer or, failing that, any replica's.
    pub async fn ask_leader(&self, request: &Value) -> Result<Value> {
        Ok(self.ask_reachable(request).await?.swap_remove(0))
    }

    /// What a path names: decisions from every replica, and all else from the leader.
    pub async fn resolve(&self, path: &Path) -> Result<Vec<Value>> {
        ensure!(path.kind != "Query", "a path needs a first step, such as /policy");
        let mut answers = self.ask_reachable(&path.request()).await?;
        if path.has("violation") || path.has("pod") {
            let state = &answers[0]["state"];
            ensure!(
                state["leader"] == true,
                "only the leader knows violations, and it did not answer"
            );
            ensure!(state["audited"].is_string(), "the leader has not finished an audit yet");
            if state["auditBehind"] == true {
                output::note("warning: a policy has changed since the last audit, so its violations are left out");
            }
            if state["violationsTruncated"] == true {
                output::note("warning: the audit found more violations than it keeps; `preview` lists them all");
            }
        }
        if !path.has("decision") && !path.has("server") {
            answers.truncate(1);
        }
        let mut found = BTreeMap::new();
        answers.iter().for_each(|answer| path.collect(answer, &mut found));
        Ok(found.into_values().collect())
    }
}

async fn post(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, request: &Value) -> Result<Value> {
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request = http::Request::post("/graphql")
        .header("Host", "localhost")
        .header("Content-Type", "application/json")
        .body(request.to_string())?;
    let body = Limited::new(sender.send_request(request).await?.into_body(), MAX_ANSWER)
        .collect()
        .await
        .map_err(|error| anyhow!(error))?
        .to_bytes();
    let mut answer: Value =
        serde_json::from_slice(&body).map_err(|_| anyhow!("{}", String::from_utf8_lossy(&body).trim()))?;
    ensure!(answer["errors"].is_null(), "{}", text(&answer["errors"][0]["message"]));
    ensure!(answer["kind"] != "Status", "{}", text(&answer["message"]));
    Ok(answer.get_mut("data").context("the answer has no data")?.take())
}
