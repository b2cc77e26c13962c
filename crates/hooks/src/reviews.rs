//! Turns a review into runs of a playbook, and their results into its answer.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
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
    hook::{Hook, Purpose},
    pool::Pool,
    verdict::Verdict,
    worker,
};

const CONVERSION_API_VERSION: &str = "apiextensions.k8s.io/v1";
const CONVERSION_KIND: &str = "ConversionReview";
/// The API server's own limit, which no entry can change.
const CONVERSION_TIMEOUT: Duration = Duration::from_secs(30);
/// How much of a request's time its playbooks get. The rest is for saying that they timed out.
const RUN_PERCENT: u32 = 85;

pub struct Reviews {
    hooks: Arc<Vec<Hook>>,
    pool: Pool,
    timeout: Duration,
    runs: Family<Vec<(&'static str, String)>, Counter>,
}

/// One request's hook, its place in the pool and its time.
struct Invocation<'a> {
    hook: &'a Hook,
    place: SemaphorePermit<'a>,
    deadline: Instant,
}

#[derive(Deserialize)]
struct ConversionRequest {
    uid: String,
    #[serde(rename = "desiredAPIVersion")]
    desired: String,
    objects: Vec<Box<RawValue>>,
}

fn internal_error(message: String) -> Refusal {
    Refusal::new(http::StatusCode::INTERNAL_SERVER_ERROR, message)
}

impl Handler for Reviews {
    fn is_conversion(&self, path: &str) -> bool {
        self.hooks
            .iter()
            .any(|hook| hook.settings.path == path && hook.purpose == Purpose::Conversion)
    }

    async fn handle(&self, path: &str, _: &http::HeaderMap, body: Bytes) -> Result<Vec<u8>, Refusal> {
        let Some(hook) = self.hooks.iter().find(|hook| hook.settings.path == path) else {
            return Err(Refusal::not_found());
        };
        let place = self
            .pool
            .reserve()
            .map_err(|error| Refusal::unavailable(error.to_string()))?;
        let deadline = Instant::now() + self.timeout_of(hook) * RUN_PERCENT / 100;
        let invocation = Invocation { hook, place, deadline };
        match hook.purpose {
            Purpose::Conversion => self.convert(&invocation, &body).await,
            Purpose::Mutating | Purpose::Validating => self.admit(&invocation, &body).await,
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

    fn timeout_of(&self, hook: &Hook) -> Duration {
        match hook.settings.timeout_seconds {
            Some(seconds) => Duration::from_secs(seconds),
            None if hook.purpose == Purpose::Conversion => CONVERSION_TIMEOUT,
            None => self.timeout,
        }
    }

    async fn run(&self, invocation: &Invocation<'_>, input: Value) -> Result<Verdict> {
        let settings = &invocation.hook.settings;
        let job = worker::job(settings, input);
        let (verdict, output) = match self.pool.run(&invocation.place, job, invocation.deadline).await {
            Ok(answer) => (Verdict::read(&answer), answer.output),
            Err(error) => (Err(error), String::new()),
        };
        self.record(&settings.path, &verdict, &output);
        verdict
    }

    /// Counts a run, and logs Ansible's output unless it succeeded.
    fn record(&self, path: &str, verdict: &Result<Verdict>, output: &str) {
        let outcome = match verdict {
            Ok(Verdict { denial: None, .. }) => "succeeded",
            Ok(_) => {
                tracing::info!(path, output, "a task failed");
                "failed"
            }
            Err(error) => {
                tracing::warn!(path, cause = format!("{error:#}"), output, "a hook did not finish");
                "error"
            }
        };
        let labels = vec![("path", path.to_owned()), ("outcome", outcome.to_owned())];
        self.runs.get_or_create(&labels).inc();
    }

    async fn admit(&self, invocation: &Invocation<'_>, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        let request = Request::parse(body)?;
        let raw = review::open(body, review::API_VERSION, review::KIND)?;
        let mut rest = review::parse_object(raw, "request", &[])?;
        let object = remove_field(&mut rest, "object");
        let old_object = remove_field(&mut rest, "oldObject");
        let input = json!({"admission_object": object, "admission_old_object": old_object, "admission_request": rest});
        let verdict = self
            .run(invocation, input)
            .await
            .map_err(|error| internal_error(format!("{error:#}")))?;

        // A DELETE has no object to patch.
        let may_patch = invocation.hook.purpose == Purpose::Mutating && verdict.denial.is_none() && object.is_object();
        let mut response = Response::new(&request, verdict.denial);
        response.warnings = verdict.warnings;
        if may_patch && let Some(changed) = verdict.object {
            if changed["apiVersion"] != object["apiVersion"] || changed["kind"] != object["kind"] {
                let message = "podusher_result needs the whole object, with its apiVersion and kind";
                return Err(internal_error(message.to_owned()));
            }
            response.patch(&json_patch::diff(&object, &changed))?;
        }
        response.encode()
    }

    async fn convert(&self, invocation: &Invocation<'_>, body: &[u8]) -> Result<Vec<u8>, Refusal> {
        let ConversionRequest { uid, desired, objects } = review::open(body, CONVERSION_API_VERSION, CONVERSION_KIND)?;
        let mut conversions = Vec::new();
        for object in &objects {
            conversions.push(self.convert_one(invocation, object, &desired));
        }
        // Leaves half of the workers to admission.
        let at_once = self.pool.workers.div_ceil(2);
        let converted: Result<Vec<_>> = stream::iter(conversions).buffered(at_once).try_collect().await;
        let response = match converted {
            Ok(objects) => json!({"uid": uid, "result": {"status": "Success"}, "convertedObjects": objects}),
            Err(error) => json!({"uid": uid, "result": {"status": "Failure", "message": format!("{error:#}")}}),
        };
        review::seal(&response, CONVERSION_API_VERSION, CONVERSION_KIND)
    }

    async fn convert_one(&self, invocation: &Invocation<'_>, raw: &RawValue, desired: &str) -> Result<Value> {
        let object = review::parse_object(raw, "an object", &[]).map_err(|refusal| anyhow!(refusal.message))?;
        if object["apiVersion"] == desired {
            return Ok(object);
        }
        let input = json!({"conversion_object": object, "desired_api_version": desired});
        let verdict = self.run(invocation, input).await?;
        if let Some(message) = verdict.denial {
            bail!(message);
        }
        let mut converted = verdict
            .object
            .context("the playbook returned no object; end it with podusher_result")?;
        converted["apiVersion"] = desired.into();
        Ok(converted)
    }
}

/// Null if there is no such field.
fn remove_field(object: &mut Value, key: &str) -> Value {
    match object {
        Value::Object(fields) => fields.remove(key).unwrap_or_default(),
        _ => Value::Null,
    }
}
