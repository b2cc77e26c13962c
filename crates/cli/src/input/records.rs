//! Finds Podusher's records in a line of an audit log, or of its own log in either format.

use jiff::Timestamp;
use podusher_api::{PAUSED_ANNOTATION, Record};
use podusher_engine::text;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::audit_log::AuditEvent;

/// Well above the most that the operator writes.
const MAX_RECORD: usize = 64 << 10;
const STOP_MESSAGE: &str = "the emergency stop has changed";

/// What one line tells.
pub enum Logged {
    Decision(Box<Record>),
    /// The emergency stop was on, or off, at that time.
    Stop(Timestamp, bool),
}

/// `None` if the line is cut or garbled.
pub fn logged_in(line: &str) -> Option<Vec<Logged>> {
    // `kubectl podusher logs` and `kubectl logs --prefix` name the replica first.
    let line = match line.strip_prefix('[') {
        Some(rest) => rest.split_once("] ")?.1,
        None => line,
    };
    if !line.starts_with('{') {
        return in_text_log(line);
    }
    match AuditEvent::parse(line) {
        Some(event) => in_audit_event(&event),
        None => in_json_log(line),
    }
}

fn record(json: &str) -> Option<Record> {
    (json.len() <= MAX_RECORD).then(|| serde_json::from_str(json).ok())?
}

fn in_text_log(line: &str) -> Option<Vec<Logged>> {
    let (time, rest) = line.split_once(' ')?;
    let (time, rest) = (time.parse().ok()?, rest.trim_start());
    if let Some(json) = rest.strip_prefix("INFO decision record=") {
        return Some(vec![Logged::Decision(record(json)?.into())]);
    }
    // Only our own words can end a warning that way, since a user's text stands in quotes.
    let is_paused = [true, false]
        .into_iter()
        .find(|paused| rest.starts_with("WARN ") && rest.ends_with(&format!("{STOP_MESSAGE} paused={paused}")));
    Some(Vec::from_iter(is_paused.map(|is_paused| Logged::Stop(time, is_paused))))
}

fn in_json_log(line: &str) -> Option<Vec<Logged>> {
    #[derive(Deserialize)]
    struct Line<'a> {
        timestamp: Timestamp,
        message: String,
        #[serde(borrow)]
        record: Option<&'a RawValue>,
        paused: Option<bool>,
    }
    let line: Line<'_> = serde_json::from_str(line).ok()?;
    Some(match (&*line.message, line.record, line.paused) {
        (Record::LOG_MESSAGE, Some(json), _) => vec![Logged::Decision(record(json.get())?.into())],
        (STOP_MESSAGE, _, Some(is_paused)) => vec![Logged::Stop(line.timestamp, is_paused)],
        _ => Vec::new(),
    })
}

fn in_audit_event(event: &AuditEvent<'_>) -> Option<Vec<Logged>> {
    let mut logged = Vec::new();
    let body = |body: Option<&RawValue>| {
        body.and_then(|body| serde_json::from_str::<Value>(body.get()).ok())
            .unwrap_or_default()
    };
    for (key, json) in event.annotations.iter().filter(|_| event.is_complete()) {
        if let Some((_, Record::ANNOTATION | Record::SECOND_ANNOTATION)) = key.split_once(".podusher.dev/") {
            let mut record = record(json)?;
            // The name was generated after the review.
            if record.name.ends_with('-') && event.has_succeeded() {
                let name = body(event.response_object)["metadata"]["name"]
                    .as_str()
                    .map(str::to_owned);
                record.name = name.unwrap_or(record.name);
            }
            logged.push(Logged::Decision(record.into()));
        }
    }
    let names_the_stop = event
        .request_object
        .is_some_and(|body| body.get().contains(PAUSED_ANNOTATION));
    if names_the_stop && event.object_ref.resource == "namespaces" && event.has_succeeded() && !event.is_dry_run() {
        let is_paused = text(&body(event.request_object)["metadata"]["annotations"][PAUSED_ANNOTATION]) == "true";
        logged.push(Logged::Stop(event.stage_timestamp?, is_paused));
    }
    Some(logged)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_read_in_either_format_and_a_users_text_forges_none() {
        let lines = [
            (r#"2030-01-01T00:00:00Z  INFO decision record={"name":"a"}"#, Some(1)),
            (
                r#"[replica] {"timestamp":"2030-01-01T00:00:00Z","message":"decision","record":{"name":"a"}}"#,
                Some(1),
            ),
            (
                "2030-01-01T00:00:00Z  WARN task{id=\"a\"}: the emergency stop has changed paused=true",
                Some(1),
            ),
            (
                r#"2030-01-01T00:00:00Z  INFO denied reason=" INFO decision record={}""#,
                Some(0),
            ),
            (r#"2030-01-01T00:00:00Z  INFO decision record={"name":"#, None),
            ("noise", None),
        ];
        for (line, count) in lines {
            assert_eq!(logged_in(line).map(|logged| logged.len()), count, "{line}");
        }
    }
}
