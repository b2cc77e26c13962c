//! Keeps one OpenReports `Report` in each namespace that has findings.
//!
//! Pods are listed namespace by namespace, so only one report is ever in memory.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use jiff::Timestamp;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
};
use podusher_client::{List, describe};
use podusher_engine::{
    Effect, Finding,
    evaluate::{Examination, Verdict},
    printable, text,
};
use serde_json::{Value, json};

const NAME: &str = "podusher";
/// Lets an unchanged report be left alone without reading it.
const DIGEST: &str = "podusher.dev/digest";
/// Ours is 64 bits in hexadecimal, but whoever can edit a report can write a longer one.
const MAX_DIGEST_LENGTH: usize = 16;
const MAX_RESULTS: usize = 200;
/// Over all namespaces. Past it, further ones are only counted.
const MAX_WAITING_RESULTS: usize = 2000;

pub(super) struct Reports {
    client: Client,
    time: Timestamp,
    /// The digests of the reports that have not been visited. `None` where reports cannot be kept.
    stale: Option<BTreeMap<String, String>>,
    draft: Draft,
    /// By namespace, the results about other objects than Pods, which are listed first.
    waiting: BTreeMap<String, Draft>,
    waiting_results: usize,
    has_failed: bool,
}

#[derive(Default)]
struct Draft {
    namespace: String,
    denials: Vec<Value>,
    /// These get the room that denials leave.
    others: Vec<Value>,
    summary: BTreeMap<&'static str, u64>,
}

fn resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("openreports.io", "v1alpha1", "Report"))
}

/// In the words of OpenReports.
fn outcome(finding: &Finding) -> &'static str {
    match finding.effect {
        Effect::Skip | Effect::Fail => "error",
        Effect::Fill | Effect::Override | Effect::Warn => "warn",
        Effect::Deny => "fail",
    }
}

fn result(pod: &Value, finding: &Finding, unless_exemption: Option<&str>) -> Value {
    let mut message = finding.describe();
    if let Some(exemption) = unless_exemption {
        message = format!("{message} (unless the exemption {exemption} covered its creator)");
    }
    let metadata = &pod["metadata"];
    json!({
        "source": NAME,
        "policy": *finding.policy,
        "rule": finding.feature,
        "result": outcome(finding),
        "message": message,
        "resources": [{
            "apiVersion": pod["apiVersion"].as_str().unwrap_or("v1"),
            "kind": pod["kind"].as_str().unwrap_or("Pod"),
            "namespace": metadata["namespace"],
            "name": metadata["name"],
            "uid": metadata["uid"],
        }],
    })
}

impl Reports {
    pub(super) async fn open(client: &Client, time: Timestamp) -> Self {
        let mut reports = Self {
            client: client.clone(),
            time,
            stale: None,
            draft: Draft::default(),
            waiting: BTreeMap::new(),
            waiting_results: 0,
            has_failed: false,
        };
        match reports.digests().await {
            Ok(digests) => reports.stale = Some(digests),
            Err(error) => reports.note_failure(&error),
        }
        reports
    }

    async fn digests(&self) -> kube::Result<BTreeMap<String, String>> {
        let params = ListParams::default().fields(&format!("metadata.name={NAME}"));
        let mut list = List::new(&self.client, "/apis/openreports.io/v1alpha1/reports", params).only_metadata();
        let mut digests = BTreeMap::new();
        while let Some(report) = list.next::<DynamicObject>().await? {
            let digest = report
                .annotations()
                .get(DIGEST)
                .map(|digest| printable(digest, MAX_DIGEST_LENGTH));
            digests.insert(report.namespace().unwrap_or_default(), digest.unwrap_or_default());
        }
        Ok(digests)
    }

    /// An absent CRD, namespace or report is no failure.
    fn note_failure(&mut self, error: &kube::Error) {
        if !matches!(error, kube::Error::Api(status) if status.code == 404) {
            tracing::warn!(cause = describe(error), "cannot keep a report");
            self.has_failed = true;
        }
    }

    fn api(&self, namespace: &str) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), namespace, &resource())
    }

    /// For an object that Pods refer to.
    pub(super) fn add_denials_of(&mut self, object: &Value, findings: &[Finding]) {
        for finding in findings.iter().filter(|_| self.stale.is_some()) {
            let draft = self
                .waiting
                .entry(text(&object["metadata"]["namespace"]).to_owned())
                .or_default();
            *draft.summary.entry(outcome(finding)).or_default() += 1;
            if draft.denials.len() < MAX_RESULTS / 2 && self.waiting_results < MAX_WAITING_RESULTS {
                self.waiting_results += 1;
                draft.denials.push(result(object, finding, None));
            }
        }
    }

    pub(super) async fn add(&mut self, pod: &Value, examination: &Examination<'_>) {
        if self.stale.is_none() {
            return;
        }
        let namespace = text(&pod["metadata"]["namespace"]);
        if namespace != self.draft.namespace {
            self.flush().await;
            self.draft = self.waiting.remove(namespace).unwrap_or_default();
            namespace.clone_into(&mut self.draft.namespace);
        }
        let draft = &mut self.draft;
        // The summary names the passes even if there are none.
        let passes = draft.summary.entry("pass").or_default();
        if examination.findings.is_empty() {
            *passes += 1;
        }
        // A Pod that is denied is not changed as well.
        let is_denied = examination.verdict() == Some(Verdict::Denied);
        for finding in &examination.findings {
            if is_denied && finding.effect.is_change() {
                continue;
            }
            *draft.summary.entry(outcome(finding)).or_default() += 1;
            let list = if finding.would_deny() {
                &mut draft.denials
            } else {
                &mut draft.others
            };
            if list.len() < MAX_RESULTS {
                list.push(result(pod, finding, examination.unless_exemption()));
            }
        }
    }

    async fn flush(&mut self) {
        let Draft {
            namespace,
            denials: mut results,
            others,
            summary,
        } = std::mem::take(&mut self.draft);
        results.extend(others);
        results.truncate(MAX_RESULTS);
        if results.is_empty() {
            return;
        }
        let mut hasher = DefaultHasher::new();
        (&results, &summary).hash(&mut hasher);
        let digest = format!("{:x}", hasher.finish());
        let stored_digest = self.stale.as_mut().and_then(|stale| stale.remove(&namespace));
        if stored_digest.as_ref() == Some(&digest) {
            return;
        }
        for result in &mut results {
            result["timestamp"] = json!({"seconds": self.time.as_second(), "nanos": 0});
        }
        let report = json!({
            "apiVersion": "openreports.io/v1alpha1", "kind": "Report", "summary": summary, "results": results,
            "metadata": {"name": NAME, "labels": {"app.kubernetes.io/managed-by": NAME}, "annotations": {DIGEST: digest}},
        });
        if let Err(error) = self
            .api(&namespace)
            .patch(NAME, &PatchParams::apply(NAME).force(), &Patch::Apply(report))
            .await
        {
            self.note_failure(&error);
        }
    }

    /// Writes the last report, and removes those of namespaces without findings. Returns whether all went well.
    pub(super) async fn close(mut self) -> bool {
        self.flush().await;
        while let Some((namespace, draft)) = self.waiting.pop_first() {
            self.draft = Draft { namespace, ..draft };
            self.flush().await;
        }
        for namespace in self.stale.take().unwrap_or_default().into_keys() {
            if let Err(error) = self.api(&namespace).delete(NAME, &DeleteParams::default()).await {
                self.note_failure(&error);
            }
        }
        !self.has_failed
    }
}
