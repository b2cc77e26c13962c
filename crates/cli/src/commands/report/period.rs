//! `report --from`: what was decided in a period.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use anyhow::Result;
use jiff::Timestamp;
use podusher_api::{Mode, Record, RecordedFinding};
use podusher_engine::printable;
use serde::Serialize;
use serde_json::{Value, json};

use super::{csv, html};
use crate::{
    commands::period,
    input::Logged,
    options::{Format, Global},
    output::{self, Outcome},
};

/// The lengths that a bar of the chart can stand for, in minutes. Each divides the next.
const STEPS: [(i64, &str); 8] = [
    (1, "minute"),
    (5, "5 minutes"),
    (15, "15 minutes"),
    (60, "hour"),
    (360, "6 hours"),
    (1440, "day"),
    (10_080, "week"),
    (524_160, "52 weeks"),
];
const MAX_BARS: i64 = 60;
/// A log of any size must be read in little memory. Further rows are added up under one name.
const MAX_ROWS: usize = 20_000;
const MAX_STOPS: usize = 1000;
const MAX_NAME: usize = 253;

/// Numbers of reviews.
#[derive(Clone, Copy, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    denied: usize,
    would_deny: usize,
    changed: usize,
    exempt: usize,
}

#[derive(Default)]
struct Tally {
    totals: Counts,
    /// The first and the last time that the log tells of.
    span: Option<(Timestamp, Timestamp)>,
    /// The position in [`STEPS`], which moves on as the span grows.
    step: usize,
    /// By the minute at which each begins.
    bars: BTreeMap<i64, Counts>,
    /// By namespace and policy.
    rows: BTreeMap<[String; 2], Counts>,
    /// By namespace, policy and exemption.
    exemptions: BTreeMap<[String; 3], usize>,
    stops: BTreeMap<Timestamp, bool>,
}

/// As data, from which every format is printed.
pub struct Period(Value);

pub async fn run(global: &Global, file: &Path, since: Option<Timestamp>) -> Result<Period> {
    let mut tally = Tally::default();
    let garbled = period::read(global, Some(file), since, |logged| tally.add(logged)).await?;
    let mut data = tally.into_data();
    data["namespace"] = json!(global.namespace);
    data["garbledLines"] = garbled.into();
    Ok(Period(data))
}

impl Counts {
    fn of<'a>(findings: impl Iterator<Item = &'a RecordedFinding>) -> Self {
        let mut counts = Self::default();
        for finding in findings {
            match (finding.effect.as_str(), finding.mode == Mode::Enforce) {
                ("deny" | "fail", true) => counts.denied = 1,
                ("deny" | "fail", false) => counts.would_deny = 1,
                ("fill" | "override", true) => counts.changed = 1,
                ("exempt", _) => counts.exempt = 1,
                _ => {}
            }
        }
        counts
    }

    fn add(&mut self, other: Self) {
        self.denied += other.denied;
        self.would_deny += other.would_deny;
        self.changed += other.changed;
        self.exempt += other.exempt;
    }
}

fn entry<'a, const N: usize, V: Default>(map: &'a mut BTreeMap<[String; N], V>, key: [&str; N]) -> &'a mut V {
    let mut key = key.map(|name| printable(name, MAX_NAME));
    if map.len() >= MAX_ROWS && !map.contains_key(&key) {
        key.fill("(others)".into());
    }
    map.entry(key).or_default()
}

impl Tally {
    fn add(&mut self, logged: Logged) {
        match logged {
            Logged::Stop(time, is_paused) if self.stops.len() < MAX_STOPS => {
                self.stops.insert(time, is_paused);
            }
            // The Pods of a workload have records of their own.
            Logged::Decision(record) if !record.dry_run && (record.kind == "Pod" || record.verdict == "denied") => {
                self.add_record(&record)
            }
            Logged::Stop(..) | Logged::Decision(_) => {}
        }
    }

    fn add_record(&mut self, record: &Record) {
        let counts = Counts::of(record.findings.iter());
        self.totals.add(counts);
        self.widen_span(record.time);
        self.bars
            .entry(self.bar_of(record.time.as_second() / 60))
            .or_default()
            .add(counts);

        let policies: BTreeSet<_> = record.findings.iter().map(|finding| &finding.policy).collect();
        for policy in policies {
            let own = record.findings.iter().filter(|finding| finding.policy == *policy);
            entry(&mut self.rows, [&record.namespace, policy]).add(Counts::of(own.clone()));
            for exemption in own
                .filter_map(|finding| finding.exemption.as_ref())
                .collect::<BTreeSet<_>>()
            {
                *entry(&mut self.exemptions, [&record.namespace, policy, exemption]) += 1;
            }
        }
    }

    fn bar_of(&self, minute: i64) -> i64 {
        minute - minute.rem_euclid(STEPS[self.step].0)
    }

    fn widen_span(&mut self, time: Timestamp) {
        let (first, last) = self.span.unwrap_or((time, time));
        let (first, last) = *self.span.insert((first.min(time), last.max(time)));
        while self.step + 1 < STEPS.len()
            && (last.as_second() - first.as_second()) / 60 / STEPS[self.step].0 >= MAX_BARS
        {
            self.step += 1;
            for (minute, counts) in std::mem::take(&mut self.bars) {
                self.bars.entry(self.bar_of(minute)).or_default().add(counts);
            }
        }
    }

    /// Each replica logs the same change, and a stop may have begun before the log does.
    fn periods_of_stop(&self) -> Vec<Value> {
        let mut periods: Vec<Value> = Vec::new();
        for (time, &is_paused) in &self.stops {
            let time = format!("{time:.0}");
            match periods.last_mut() {
                Some(last) if last["until"].is_null() && !is_paused => last["until"] = time.into(),
                Some(last) if last["until"].is_null() || !is_paused => {}
                _ if is_paused => periods.push(json!({"from": time, "until": null})),
                _ => periods.push(json!({"from": null, "until": time})),
            }
        }
        periods
    }

    fn into_data(self) -> Value {
        let with = |mut names: Value, counts: &Counts| {
            json_patch::merge(&mut names, &json!(counts));
            names
        };
        let (step, interval) = STEPS[self.step];
        let mut bars = Vec::new();
        if let (Some(first), Some(last)) = (self.bars.keys().next(), self.bars.keys().next_back()) {
            for minute in (0..)
                .map(|number| first + number * step)
                .take_while(|minute| minute <= last)
            {
                let start = Timestamp::from_second(minute * 60).unwrap_or_default();
                bars.push(with(
                    json!({"start": start}),
                    &self.bars.get(&minute).copied().unwrap_or_default(),
                ));
            }
        }
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_key(|(_, counts)| std::cmp::Reverse((counts.denied, counts.would_deny)));
        let rows = rows
            .into_iter()
            .map(|([namespace, policy], counts)| with(json!({"namespace": namespace, "policy": policy}), counts));
        let exemptions = self.exemptions.iter().map(|([namespace, policy, name], reviews)| {
            json!({"namespace": namespace, "policy": policy, "name": name, "reviews": reviews})
        });
        json!({
            "from": self.span.map(|(first, _)| format!("{first:.0}")),
            "until": self.span.map(|(_, last)| format!("{last:.0}")),
            "totals": self.totals,
            "interval": interval,
            "tallest": self.bars.values().map(|bar| bar.denied + bar.would_deny + bar.changed + bar.exempt).max(),
            "overTime": bars,
            "rows": rows.collect::<Value>(),
            "exemptions": exemptions.collect::<Value>(),
            "stops": self.periods_of_stop(),
        })
    }
}

impl Period {
    /// A header, and a row for each item of one of its lists.
    fn table(&self, list: &str, columns: &[(&str, &str)]) -> Vec<Vec<String>> {
        let mut rows = vec![columns.iter().map(|(title, _)| (*title).to_owned()).collect()];
        for item in podusher_engine::items(&self.0[list]) {
            let cell = |key: &str| match &item[key] {
                Value::String(text) => text.clone(),
                Value::Null => "outside the log".to_owned(),
                number => number.to_string(),
            };
            rows.push(columns.iter().map(|(_, key)| cell(key)).collect());
        }
        rows
    }

    fn by_namespace_and_policy(&self) -> Vec<Vec<String>> {
        let columns = [
            ("NAMESPACE", "namespace"),
            ("POLICY", "policy"),
            ("DENIED", "denied"),
            ("WOULD-DENY", "wouldDeny"),
            ("CHANGED", "changed"),
            ("EXEMPT", "exempt"),
        ];
        self.table("rows", &columns)
    }
}

impl Outcome for Period {
    fn into_data(self) -> Value {
        self.0
    }

    fn print(&self) -> Result<()> {
        let exemptions = [
            ("EXEMPTION", "name"),
            ("POLICY", "policy"),
            ("NAMESPACE", "namespace"),
            ("USED", "reviews"),
        ];
        let stops = [("EMERGENCY-STOP-FROM", "from"), ("UNTIL", "until")];
        for table in [
            self.by_namespace_and_policy(),
            self.table("exemptions", &exemptions),
            self.table("stops", &stops),
        ] {
            if table.len() > 1 {
                output::table(&table)?;
                output::line("");
            }
        }
        let (data, totals) = (&self.0, &self.0["totals"]);
        match (data["from"].as_str(), data["until"].as_str()) {
            (Some(from), Some(until)) => output::line(&format!(
                "From {from} to {until}, {} requests were denied, {} would have been, {} were changed and {} needed an exemption.",
                totals["denied"], totals["wouldDeny"], totals["changed"], totals["exempt"]
            )),
            _ => output::line("No decision is on record."),
        };
        if data["garbledLines"] != 0 {
            output::line(&format!(
                "Left out, lines that are cut or garbled: {}",
                data["garbledLines"]
            ));
        }
        Ok(())
    }

    fn print_as(&self, format: Format) -> Result<()> {
        if format == Format::Html {
            return html::print("period.html", &self.0);
        }
        self.by_namespace_and_policy().iter().try_for_each(csv::print_row)
    }
}
