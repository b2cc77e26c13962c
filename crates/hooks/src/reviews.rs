//! Turns a review into runs of a playbook, and their results into its answer.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use podusher_webhook::{
    Handler, Refusal,
    review::{self, Request, Response},
};
use prometheus_client::{
    metrics::{counter::Counter, family::Family},
    registry::Registry,
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use tokio::{sync::SemaphorePermit, time::Instant};

use crate::{
    pool::Pool,
    verdict::Verdict,
    watches::{Hook, Purpose},
    worker,
};

const CONVERSION: (&str, &str) = ("apiextensions.k8s.io/v1", "ConversionReview");
/// The API server's own limit, which no entry can change.
const CONVERSION_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Reviews {
    hooks: Arc<Vec<Hook>>,
    pool: Pool,
    timeout: Duration,
    runs: Family<Vec<(&'static str, String)>, Counter>,
}

/// One request's hook, its place in the pool and its time.
struct Call<'a> {
    hook: &'a Hook,
    place: SemaphorePermit<'a>,
    deadline: Instant,
}

#[expect(clippy::needless_pass_by_value, reason = "for map_err")]
fn failed(error: anyhow::Error) -> Refusal {
    Refusal::new(http::StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))
}

impl Handler for Reviews {
    async fn handle(&self, path: &str, body: Bytes) -> Result<Vec<u8>, Refusal> {
        let hook = self
            .hooks
            .iter()
            .find(|hook| hook.settings.path == path)
            .ok_or_else(Refusal::not_found)?;
        let place = self
            .pool
            .admit()
            .map_err(|error| Refusal::unavailable(error.to_string()))?;
        let converts = hook.purpose == Purpose::Conversion;
        let timeout = hook.settings.timeout_seconds.map_or(
            if converts { CONVERSION_TIMEOUT } else { self.timeout },
            Duration::from_secs,
        );
        // Leaves time to say that it timed out.
        let call = Call {
            hook,
            place,
            deadline: Instant::now() + timeout * 85 / 100,
        };
        if converts {
            self.convert(&call, &body).await
        } else {
            self.admit(&call, &body).await
        }
    }
}

impl Reviews {
    pub fn new(hooks: Arc<Vec<Hook>>, pool: Pool, timeout: Duration, registry: &mut Registry) -> Self {
        let runs = Family::default();
        registry.register("runs", "Runs of a playbook or role", runs.clone());
        Self {
            hooks,
            pool,
            timeout,
            runs,
        }
    }

    async fn run(&self, call: &Call<'_>, input: Value) -> Result<Verdict> {
        let settings = &call.hook.settings;
        let answer = self
            .pool
            .run(&call.place, worker::job(settings, input), call.deadline)
            .await;
        let output = answer.as_ref().map(|answer| answer.output.clone()).unwrap_or_default();
        let verdict = answer.and_then(|answer| Verdict::read(&answer));
        let outcome = match &verdict {
            Ok(Verdict { denial: None, .. }) => "succeeded",
            Ok(_) => {
                tracing::info!(path = settings.path, output, "a task failed");
                "failed"
            }
            Err(error) => {
                tracing::warn!(
                    path = settings.path,
                    cause = format!("{error:#}"),
                    output,
                    "a hook did not finish"
                );
                "error"
            }
        };
        self.runs
            .get_or_create(&vec![("path", settings.path.clone()), ("outcome", outcome.into())])
            .inc();
        verdict
    }

    async fn admit(&self, call: &Call<'_>, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        let request = Request::parse(body)?;
        let mut rest = review::parse_object(review::open(body, review::API_VERSION, review::KIND)?, "request", &[])?;
        let [object, old] = ["object", "oldObject"].map(|key| {
            rest.as_object_mut()
                .and_then(|fields| fields.remove(key))
                .unwrap_or_default()
        });
        let verdict = self
            .run(
                call,
                json!({"admission_object": object, "admission_old_object": old, "admission_request": rest}),
            )
            .await
            .map_err(failed)?;
        let mutates = call.hook.purpose == Purpose::Mutating && verdict.denial.is_none() && object.is_object();
        let mut response = Response::new(&request, verdict.denial);
        response.warnings = verdict.warnings;
        if let Some(changed) = verdict.object.filter(|_| mutates) {
            let same_kind = ["apiVersion", "kind"].iter().all(|key| changed[key] == object[key]);
            same_kind
                .then_some(())
                .context("podusher_result needs the whole object, with its apiVersion and kind")
                .map_err(failed)?;
            response.patch(&json_patch::diff(&object, &changed))?;
        }
        response.encode()
    }

    async fn convert(&self, call: &Call<'_>, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        #[derive(Deserialize)]
        struct Conversion {
            uid: String,
            #[serde(rename = "desiredAPIVersion")]
            desired: String,
            objects: Vec<Box<RawValue>>,
        }
        let Conversion { uid, desired, objects } = review::open(body, CONVERSION.0, CONVERSION.1)?;
        let conversions: Vec<_> = objects
            .iter()
            .map(|object| self.convert_one(call, object, &desired))
            .collect();
        // Leaves half of the workers to admission.
        let converted: Result<Vec<_>> = stream::iter(conversions)
            .buffered(self.pool.workers.div_ceil(2))
            .try_collect()
            .await;
        let response = match converted {
            Ok(objects) => json!({"uid": uid, "result": {"status": "Success"}, "convertedObjects": objects}),
            Err(error) => json!({"uid": uid, "result": {"status": "Failure", "message": format!("{error:#}")}}),
        };
        review::seal(&response, CONVERSION.0, CONVERSION.1)
    }

    async fn convert_one(&self, call: &Call<'_>, raw: &RawValue, desired: &str) -> Result<Value> {
        let object = review::parse_object(raw, "an object", &[]).map_err(|refusal| anyhow::anyhow!(refusal.message))?;
        if object["apiVersion"] == desired {
            return Ok(object);
        }
        match self
            .run(
                call,
                json!({"conversion_object": object, "desired_api_version": desired}),
            )
            .await?
        {
            Verdict {
                denial: Some(message), ..
            } => bail!(message),
            Verdict { object: None, .. } => bail!("the playbook returned no object; end it with podusher_result"),
            Verdict {
                object: Some(mut converted),
                ..
            } => {
                converted["apiVersion"] = desired.into();
                Ok(converted)
            }
        }
    }
}
