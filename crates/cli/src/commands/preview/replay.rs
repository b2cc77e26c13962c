//! Replays the creations of Pods in an API server's audit log, so that Pods which have come and gone count too.

use std::path::Path;

use anyhow::{Result, ensure};
use podusher_engine::{
    Templates,
    evaluate::{Origin, Review, as_authored},
    is_dns_label,
};
use serde_json::{Value, value::RawValue};

use super::report::{Report, Subject};
use crate::{
    cluster::Examiner,
    input::{AuditEvent, Lines},
};

const GARBLED: &str = "lines that are cut, garbled or too long";

pub async fn run(
    examiner: &mut Examiner<'_>,
    file: &Path,
    only_namespace: Option<&str>,
    report: &mut Report,
) -> Result<()> {
    let mut lines = Lines::open(file)?;
    let mut has_events = false;
    while let Some(line) = lines.next()? {
        let Some(event) = AuditEvent::parse(&line) else {
            report.count_unused(GARBLED);
            continue;
        };
        has_events = true;
        if event.is_about_a_new_pod()
            && only_namespace.is_none_or(|namespace| namespace == event.namespace())
            && let Err(reason) = replay(examiner, &event, report).await?
        {
            report.count_unused(reason);
        }
    }
    ensure!(
        has_events,
        "{}: it holds no audit event; give one JSON event to a line",
        file.display()
    );
    Ok(())
}

/// The inner error says why the event is of no use.
async fn replay(
    examiner: &mut Examiner<'_>,
    event: &AuditEvent<'_>,
    report: &mut Report,
) -> Result<Result<(), &'static str>> {
    let pod_in = |body: Option<&RawValue>| {
        let pod: Value = serde_json::from_str(body?.get()).ok()?;
        (pod["kind"] == "Pod").then_some(pod)
    };
    let (namespace, stored) = (event.namespace(), pod_in(event.response_object));
    if event.is_dry_run() {
        return Ok(Err("dry runs"));
    }
    let Some(mut sent) = pod_in(event.request_object) else {
        return Ok(Err(
            "creations that were logged without their Pod, which needs the level Request",
        ));
    };
    if !is_dns_label(namespace) || examiner.namespace(namespace).await?.is_none() {
        return Ok(Err("creations in a namespace that is gone, and not in the files"));
    }
    sent["apiVersion"] = "v1".into();
    let mut subject = Subject::of(stored.as_ref().unwrap_or(&sent));
    namespace.clone_into(&mut subject.namespace);
    let origin = Origin::Requested(event.requester().clone());

    // What another product's webhook added is only in the stored Pod. Otherwise the Pod is taken as its author sent it.
    if let Some(stored) = stored.filter(|_| event.was_changed_by_another_webhook()) {
        let stored = as_authored(stored);
        let review = Review::creation(namespace, &origin, &stored, jiff::Timestamp::now());
        report.add_replayed(&subject, &examiner.forecast_admitted(&review).await);
    } else if let [pod] = &Templates::of(&sent).found[..] {
        report.add_replayed(&subject, &examiner.forecast_template(pod, namespace, &origin).await?);
    } else {
        return Ok(Err("creations of a Pod without containers"));
    }
    Ok(Ok(()))
}
