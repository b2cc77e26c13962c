//! What `preview` counts and prints.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use podusher_engine::{Policy, evaluate::Verdict, owner_name, printable, text};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    cluster::{Fate, Forecast, Idle, PolicyResult, Referred},
    commands::print_referred,
    options::{GroupBy, Only, Preview},
    output::{self, Colour, Exit, Outcome},
};

/// A log can hold any number of owners, and must be read in little memory.
const MAX_REPLAYED_ROWS: usize = 5000;
const MAX_REPLAYED_FINDINGS: usize = 4;
const MAX_NAME: usize = 320;

#[derive(Default, Serialize)]
pub struct Report {
    /// How many were examined.
    pods: usize,
    /// How many violations there are of each kind, whether or not they are listed.
    denied: usize,
    changed: usize,
    /// How many verdicts depend on who creates the Pod.
    uncertain: usize,
    /// Denials first.
    violations: Vec<Row>,
    /// The Pods on which a draft could not be evaluated.
    errors: Vec<Row>,
    /// The templates of workloads that have no Pod now. `pod` is the template's path.
    workloads: Vec<Row>,
    #[serde(rename = "deniedWorkloads")]
    denied_workloads: usize,
    /// Under `--changes`, what the drafts no longer deny or change.
    relieved: Vec<Row>,
    pub referred: Referred,
    /// Why some workloads were not checked.
    pub unchecked: Vec<String>,
    /// What could not be used of an audit log.
    unused: BTreeMap<&'static str, usize>,
    #[serde(skip)]
    replayed: BTreeMap<(String, String, String, &'static str), Row>,
    #[serde(skip)]
    drafts: Vec<String>,
    #[serde(skip)]
    only: Option<Only>,
    #[serde(skip)]
    group_by: Option<GroupBy>,
    #[serde(skip)]
    fails_on_denial: bool,
}

#[derive(Clone, Serialize)]
pub struct Subject {
    pub namespace: String,
    pub pod: String,
    pub owner: String,
}

impl Subject {
    pub fn of_template(idle: &Idle<'_>) -> Self {
        Self {
            namespace: idle.namespace.to_owned(),
            pod: idle.path.to_owned(),
            owner: idle.owner.to_owned(),
        }
    }

    pub fn of(pod: &Value) -> Self {
        let metadata = &pod["metadata"];
        Self {
            namespace: text(&metadata["namespace"]).to_owned(),
            pod: printable(
                metadata["name"].as_str().unwrap_or(text(&metadata["generateName"])),
                MAX_NAME,
            ),
            owner: printable(&owner_name(pod), MAX_NAME),
        }
    }
}

/// What one draft would do to one Pod.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    policy: String,
    #[serde(flatten)]
    subject: Subject,
    verdict: &'static str,
    /// Under `--changes`, what becomes of the Pod without the drafts.
    #[serde(skip_serializing_if = "Option::is_none")]
    today: Option<&'static str>,
    /// In a replay, how many Pods of its owner it stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pods: Option<usize>,
    unless_exemption: Option<String>,
    findings: Vec<String>,
    #[serde(skip)]
    violation: Option<Verdict>,
    #[serde(skip)]
    is_relief: bool,
}

/// The Pods of one owner or namespace that get one verdict from one draft.
#[derive(Serialize)]
struct Group<'a> {
    name: String,
    policy: &'a str,
    verdict: &'static str,
    pods: usize,
    example: &'a Row,
}

impl Report {
    pub fn new(drafts: &[Arc<Policy>], options: &Preview) -> Self {
        Self {
            drafts: drafts.iter().map(|draft| draft.name().to_owned()).collect(),
            only: options.only,
            group_by: options.group_by,
            fails_on_denial: options.fail_on.is_some(),
            ..Self::default()
        }
    }

    pub fn add_pod(&mut self, subject: &Subject, forecast: &Forecast<'_>) {
        for row in self.count_pod(subject, forecast) {
            self.list(row);
        }
    }

    /// The Pods of one owner share a row.
    pub fn add_replayed(&mut self, subject: &Subject, forecast: &Forecast<'_>) {
        for mut row in self.count_pod(subject, forecast) {
            let key = (
                subject.namespace.clone(),
                subject.owner.clone(),
                row.policy.clone(),
                row.verdict,
            );
            if self.replayed.len() == MAX_REPLAYED_ROWS && !self.replayed.contains_key(&key) {
                self.count_unused("violations that are counted, but of too many owners to list");
                continue;
            }
            row.findings = output::first_few(row.findings, MAX_REPLAYED_FINDINGS);
            *self.replayed.entry(key).or_insert(row).pods.get_or_insert(0) += 1;
        }
    }

    pub fn add_template(&mut self, subject: &Subject, forecast: &Forecast<'_>) {
        for row in self.rows_for(subject, forecast) {
            self.denied_workloads += usize::from(row.violation == Some(Verdict::Denied));
            if self.is_wanted(&row) {
                self.workloads.push(row);
            }
        }
    }

    pub fn count_unused(&mut self, reason: &'static str) {
        *self.unused.entry(reason).or_default() += 1;
    }

    pub fn finish(mut self) -> Self {
        for row in std::mem::take(&mut self.replayed).into_values() {
            self.list(row);
        }
        self.violations.sort_by_key(|row| row.violation);
        self.workloads
            .sort_by_key(|row| (row.violation.is_none(), row.violation));
        self
    }

    /// Returns the rows that are to be listed.
    fn count_pod(&mut self, subject: &Subject, forecast: &Forecast<'_>) -> Vec<Row> {
        self.pods += 1;
        self.uncertain += self.of_drafts(forecast).filter(|result| result.is_uncertain()).count();
        let mut rows = self.rows_for(subject, forecast);
        for row in &rows {
            self.denied += usize::from(row.violation == Some(Verdict::Denied));
            self.changed += usize::from(row.violation == Some(Verdict::Changed));
        }
        rows.retain(|row| self.is_wanted(row));
        rows
    }

    fn of_drafts<'f>(&self, forecast: &'f Forecast<'_>) -> impl Iterator<Item = &'f PolicyResult<'f>> {
        let results = forecast.results.iter();
        results.filter(|result| self.drafts.iter().any(|draft| draft == result.policy().name()))
    }

    fn rows_for(&self, subject: &Subject, forecast: &Forecast<'_>) -> Vec<Row> {
        let row = |policy: &str, verdict| Row {
            policy: policy.to_owned(),
            subject: subject.clone(),
            verdict,
            today: forecast.today.as_ref().map(Fate::name),
            pods: None,
            unless_exemption: None,
            findings: Vec::new(),
            violation: None,
            is_relief: false,
        };
        let mut rows = Vec::new();
        for result in self
            .of_drafts(forecast)
            .filter(|result| result.violation().is_some() || result.has_error())
        {
            rows.push(Row {
                unless_exemption: result.unless_exemption().map(str::to_owned),
                findings: result.findings(),
                violation: result.violation(),
                ..row(result.policy().name(), result.verdict())
            });
        }
        let Some(today) = &forecast.today else { return rows };
        let fate = Fate::of(&forecast.results);
        if *today == fate {
            rows.retain(|row| row.violation.is_none());
        } else if *today == Fate::Denied || rows.is_empty() {
            let verdict = if *today == Fate::Denied {
                "would no longer deny it"
            } else {
                "would no longer change it so"
            };
            rows = vec![Row {
                is_relief: true,
                ..row(&self.drafts.join(", "), verdict)
            }];
        }
        rows
    }

    fn is_wanted(&self, row: &Row) -> bool {
        match (self.only, row.violation) {
            (None, _) | (_, None) => true,
            (Some(Only::Denied), Some(verdict)) => verdict == Verdict::Denied,
            (Some(Only::Changed), Some(verdict)) => verdict == Verdict::Changed,
        }
    }

    fn list(&mut self, row: Row) {
        match row.violation {
            Some(_) => self.violations.push(row),
            None if row.is_relief => self.relieved.push(row),
            None => self.errors.push(row),
        }
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.violations.iter().chain(&self.errors).chain(&self.relieved)
    }

    fn groups(&self, key: GroupBy) -> Vec<Group<'_>> {
        let mut groups = BTreeMap::new();
        for row in self.rows() {
            let name = match key {
                GroupBy::Owner => format!("{}/{}", row.subject.namespace, row.subject.owner),
                GroupBy::Namespace => row.subject.namespace.clone(),
            };
            let order = (
                row.violation.is_none(),
                row.violation,
                name.clone(),
                &row.policy,
                row.verdict,
            );
            let group = groups.entry(order).or_insert(Group {
                name,
                policy: &row.policy,
                verdict: row.verdict,
                pods: 0,
                example: row,
            });
            group.pods += row.pods.unwrap_or(1);
        }
        groups.into_values().collect()
    }

    fn print_pods(&self) {
        let Some(key) = self.group_by else {
            for row in self.rows() {
                let Subject { namespace, pod, owner } = &row.subject;
                match row.pods {
                    Some(pods) if pods > 1 => row.print(&format!("{namespace}/{pod}, one of {pods} Pods of {owner}")),
                    _ => row.print(&format!("{namespace}/{pod}")),
                }
            }
            return;
        };
        for Group {
            name, pods, example, ..
        } in &self.groups(key)
        {
            let noun = if *pods == 1 { "Pod" } else { "Pods" };
            example.print(&format!("{name}, {pods} {noun} such as {}", example.subject.pod));
        }
    }
}

impl Outcome for Report {
    fn into_data(self) -> Value {
        let mut data = json!(self);
        if let Some(key) = self.group_by {
            data["groups"] = json!(self.groups(key));
        }
        data
    }

    fn print(&self) -> Result<()> {
        self.print_pods();
        for row in &self.workloads {
            let Subject { namespace, pod, owner } = &row.subject;
            row.print(&format!("{namespace}/{owner}, which has no Pod now, at {pod}"));
        }
        print_referred(&self.referred);
        for gap in &self.unchecked {
            output::coloured(Colour::Yellow, gap);
        }
        for (reason, count) in &self.unused {
            output::coloured(Colour::Yellow, &format!("Left out, {reason}: {count}"));
        }
        let Self {
            pods, denied, changed, ..
        } = self;
        output::line(&format!(
            "{} violations among {pods} Pods: {denied} would be denied, and {changed} changed. A policy acts on a Pod \
             only when it is next created.",
            denied + changed
        ));
        for (count, what) in [
            (self.denied_workloads, "Also denied, in workloads that have no Pod now"),
            (self.referred.denied.len(), "Also denied, among claims and sources"),
            (self.uncertain, "Uncertain, as they depend on who creates the Pod"),
        ] {
            if count > 0 {
                output::line(&format!("{what}: {count}"));
            }
        }
        Ok(())
    }

    fn exit(&self) -> Exit {
        let denials = self.denied + self.denied_workloads + self.referred.denied.len();
        if self.fails_on_denial && denials > 0 {
            Exit::Failure
        } else {
            Exit::Success
        }
    }
}

impl Row {
    fn print(&self, subject: &str) {
        let caveat = match (&self.unless_exemption, self.today) {
            (Some(name), _) => format!(", unless the exemption {name} covers its creator"),
            (None, Some(today)) if !self.is_relief => format!("; today it is {today}"),
            (None, _) => String::new(),
        };
        let colour = match self.violation {
            Some(Verdict::Denied) => Colour::Red,
            _ if self.is_relief => Colour::Green,
            _ => Colour::Yellow,
        };
        let title = format!("{subject}: policy {} {}{caveat}", self.policy, self.verdict);
        output::coloured(colour, &output::single_line(&title));
        for finding in &self.findings {
            output::line(&format!("  {finding}"));
        }
    }
}
