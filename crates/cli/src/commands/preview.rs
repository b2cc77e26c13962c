//! `preview`: the audit of a policy that is not applied yet.

use std::collections::BTreeMap;

use anyhow::Result;
use podusher_engine::{Policy, evaluate::Verdict, text};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, Examiner, PolicyResult, Referred, owner_name},
    input,
    options::{Global, GroupBy, Only, Preview},
    output::{self, Colour, Outcome},
};

#[derive(Default, Serialize)]
pub struct Report {
    /// How many were examined.
    pods: usize,
    /// How many violations there are of each kind, whether or not they are listed.
    denied: usize,
    changed: usize,
    /// Denials first.
    violations: Vec<Row>,
    /// The Pods on which a draft could not be evaluated.
    errors: Vec<Row>,
    referred: Referred,
    #[serde(skip)]
    group_by: Option<GroupBy>,
}

/// What one draft would do to one Pod.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    policy: String,
    namespace: String,
    pod: String,
    owner: String,
    verdict: &'static str,
    unless_exemption: Option<String>,
    findings: Vec<String>,
    #[serde(skip)]
    violation: Option<Verdict>,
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

pub async fn run(global: &Global, options: &Preview) -> Result<Report> {
    let cluster = Cluster::connect(global).await?;
    let drafts = input::policies(&input::read(&options.filename)?, None)?;
    let mut examiner = Examiner::new(&cluster, &drafts).await?;
    let mut report = Report::default();
    let add = |pod: &Value, result: &PolicyResult<'_>| {
        if drafts.iter().any(|draft| draft.name() == result.policy().name()) {
            report.add(pod, result, options.only);
        }
        Ok(())
    };
    report.pods = examiner.examine_all(global.namespace.as_deref(), add).await?;
    let is_draft = |policy: &Policy| drafts.iter().any(|draft| draft.name() == policy.name());
    report.referred = examiner
        .examine_referred(global.namespace.as_deref(), |_| true, is_draft)
        .await?;
    report.violations.sort_by_key(|row| row.violation);

    report.group_by = options.group_by;
    Ok(report)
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
        if let Some(key) = self.group_by {
            for Group {
                name, pods, example, ..
            } in &self.groups(key)
            {
                let noun = if *pods == 1 { "Pod" } else { "Pods" };
                example.print(&format!("{name}, {pods} {noun} such as {}", example.pod));
            }
        } else {
            for row in self.rows() {
                row.print(&format!("{}/{}", row.namespace, row.pod));
            }
        }
        super::print_referred(&self.referred);
        let Self {
            pods, denied, changed, ..
        } = self;
        output::line(&format!(
            "{} violations among {pods} Pods: {denied} would be denied, and {changed} changed. A policy acts on a Pod \
             only when it is next created.",
            denied + changed
        ));
        Ok(())
    }
}

impl Report {
    fn add(&mut self, pod: &Value, result: &PolicyResult<'_>, only: Option<Only>) {
        let Some(verdict) = result.violation() else {
            if result.has_error() {
                self.errors.push(Row::new(pod, result));
            }
            return;
        };
        let is_denied = verdict == Verdict::Denied;
        if is_denied {
            self.denied += 1;
        } else {
            self.changed += 1;
        }
        let is_wanted = match only {
            None => true,
            Some(Only::Denied) => is_denied,
            Some(Only::Changed) => !is_denied,
        };
        if is_wanted {
            self.violations.push(Row::new(pod, result));
        }
    }

    fn rows(&self) -> impl Iterator<Item = &Row> {
        self.violations.iter().chain(&self.errors)
    }

    fn groups(&self, key: GroupBy) -> Vec<Group<'_>> {
        let mut groups = BTreeMap::new();
        for row in self.rows() {
            let name = match key {
                GroupBy::Owner => format!("{}/{}", row.namespace, row.owner),
                GroupBy::Namespace => row.namespace.clone(),
            };
            let order = (row.violation.is_none(), row.violation, name.clone(), &row.policy);
            let group = groups.entry(order).or_insert(Group {
                name,
                policy: &row.policy,
                verdict: row.verdict,
                pods: 0,
                example: row,
            });
            group.pods += 1;
        }
        groups.into_values().collect()
    }
}

impl Row {
    fn new(pod: &Value, result: &PolicyResult<'_>) -> Self {
        Self {
            policy: result.policy().name().to_owned(),
            namespace: text(&pod["metadata"]["namespace"]).to_owned(),
            pod: text(&pod["metadata"]["name"]).to_owned(),
            owner: owner_name(pod),
            verdict: result.verdict(),
            unless_exemption: result.unless_exemption().map(str::to_owned),
            findings: result.findings(),
            violation: result.violation(),
        }
    }

    fn print(&self, subject: &str) {
        let caveat = match &self.unless_exemption {
            Some(name) => format!(", unless the exemption {name} covers its creator"),
            None => String::new(),
        };
        let colour = if self.violation == Some(Verdict::Denied) {
            Colour::Red
        } else {
            Colour::Yellow
        };
        let title = format!("{subject}: policy {} {}{caveat}", self.policy, self.verdict);
        output::coloured(colour, &output::single_line(&title));
        for finding in &self.findings {
            output::line(&format!("  {finding}"));
        }
    }
}
