//! Asks the replicas' inspection API: through a port-forward, or at the addresses of `--inspect`.

use std::{net::SocketAddr, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::join_all;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use tokio::{net::TcpStream, time::timeout};

use super::{
    Cluster,
    error::explain,
    graphql::{self, Request},
    replica::Replica,
};
use crate::output;

const TIMEOUT: Duration = Duration::from_secs(15);
/// Selects an [`AuditState`]. The alias keeps it apart from a query's own `server`.
const AUDIT_STATE: &str = "state: server { leader audited auditBehind violationsTruncated deniedTruncated }";

/// What a replica knows of violations.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "it mirrors the inspection API")]
pub struct AuditState {
    pub leader: bool,
    /// When its last audit began.
    pub audited: Option<String>,
    pub audit_behind: bool,
    pub violations_truncated: bool,
    pub denied_truncated: bool,
}

/// One replica's answer to a query.
#[derive(Deserialize)]
pub struct Answer<T> {
    pub state: AuditState,
    #[serde(flatten)]
    pub data: T,
}

/// How asking one replica went.
pub struct Reply<T> {
    /// The Pod's name, or the address.
    pub replica: String,
    pub result: Result<T>,
}

enum Endpoint {
    Address(SocketAddr),
    Pod(Box<Replica>),
}

impl Cluster {
    /// Asks all replicas at once.
    pub async fn ask_each<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: &Map<String, Value>,
    ) -> Result<Vec<Reply<T>>> {
        let endpoints = self.endpoints().await?;
        let request = Request {
            query,
            variables,
            credential: self
                .configuration()
                .await
                .and_then(|stored| stored.metadata.uid)
                .unwrap_or_default(),
        };
        let replies = endpoints.iter().map(|endpoint| self.ask(endpoint, &request));
        Ok(join_all(replies).await)
    }

    /// At least one answer, and the leader's first. The replicas that do not answer are named in warnings.
    pub async fn ask_reachable<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: &Map<String, Value>,
    ) -> Result<Vec<Answer<T>>> {
        let unclosed = query.trim_end().strip_suffix('}').unwrap_or_default();
        let query = format!("{unclosed} {AUDIT_STATE} }}");
        let replies = self.ask_each::<Answer<T>>(&query, variables).await?;
        ensure!(!replies.is_empty(), "no replica answered");

        let mut answers = Vec::new();
        let mut failures = Vec::new();
        for reply in replies {
            match reply.result {
                Ok(answer) => answers.push(answer),
                Err(error) => failures.push(format!("replica {}: {}", reply.replica, explain(&error))),
            }
        }
        if answers.is_empty() {
            bail!("no replica answered: {}", failures.join("; "));
        }
        for failure in failures {
            output::note(&format!("warning: {failure}"));
        }
        answers.sort_by_key(|answer| !answer.state.leader);
        Ok(answers)
    }

    /// The leader's answer or, failing that, any replica's.
    pub async fn ask_leader<T: DeserializeOwned>(&self, query: &str) -> Result<T> {
        let mut answers = self.ask_reachable(query, &Map::new()).await?;
        Ok(answers.swap_remove(0).data)
    }

    async fn endpoints(&self) -> Result<Vec<Endpoint>> {
        if !self.inspect_addresses.is_empty() {
            return Ok(self.inspect_addresses.iter().copied().map(Endpoint::Address).collect());
        }
        let replicas = self.replicas().await?;
        Ok(replicas.into_iter().map(Box::new).map(Endpoint::Pod).collect())
    }

    async fn ask<T: DeserializeOwned>(&self, endpoint: &Endpoint, request: &Request<'_>) -> Reply<T> {
        let replica = match endpoint {
            Endpoint::Address(address) => address.to_string(),
            Endpoint::Pod(replica) => replica.name().to_owned(),
        };
        let result = match timeout(TIMEOUT, self.post(endpoint, request)).await {
            Ok(result) => result,
            Err(_) => Err(anyhow!("it did not answer in time")),
        };
        Reply { replica, result }
    }

    async fn post<T: DeserializeOwned>(&self, endpoint: &Endpoint, request: &Request<'_>) -> Result<T> {
        match endpoint {
            Endpoint::Address(address) => graphql::post(TcpStream::connect(address).await?, request).await,
            Endpoint::Pod(replica) => {
                let port = replica.inspect_port().context("its --inspect-addr has no fixed port")?;
                graphql::post(self.port_forward(replica, port).await?, request).await
            }
        }
    }
}
