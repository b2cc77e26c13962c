//! The report as text.

use anyhow::Result;

use super::summary::{Counts, Exemption, Record, Report};
use crate::output;

pub fn print(report: &Report) -> Result<()> {
    let mut rows = vec![header("NAMESPACE POLICY MODE PASS CHANGED DENIED EXEMPT ERRORS")];
    for row in &report.rows {
        let mut cells = vec![row.namespace.clone(), row.policy.clone(), format!("{:?}", row.mode)];
        let counts = row.counts;
        let numbers = [counts.pass, counts.changed, counts.denied, counts.exempt, counts.errors];
        cells.extend(numbers.map(|number| number.to_string()));
        rows.push(cells);
    }
    output::table(&rows)?;

    print_records("Would be denied:", &report.denials);
    print_records("Could not be evaluated:", &report.errors);
    crate::commands::print_referred(&report.referred);
    if !report.exemptions.is_empty() {
        output::line("");
        let mut rows = vec![header("EXEMPTION POLICY EXPIRES NEEDED-BY REASON")];
        rows.extend(report.exemptions.iter().map(exemption_cells));
        output::table(&rows)?;
        print_needless(&report.exemptions);
    }
    if !report.unguarded.is_empty() {
        output::line(&format!(
            "\nNamespaces with Pods and no policy: {}",
            report.unguarded.join(", ")
        ));
    }
    let Counts {
        pods,
        pass,
        changed,
        denied,
        exempt,
        errors,
    } = report.totals;
    output::line(&format!(
        "\nOf {pods} Pods under a policy, {pass} pass, {changed} would be changed, {denied} would be denied, {exempt} \
         are exempt and {errors} could not be evaluated."
    ));
    Ok(())
}

fn header(words: &str) -> Vec<String> {
    words.split(' ').map(str::to_owned).collect()
}

fn print_records(title: &str, records: &[Record]) {
    if !records.is_empty() {
        output::line(&format!("\n{title}"));
    }
    for record in records {
        let Record {
            namespace, pod, policy, ..
        } = record;
        let reason = record.findings.first().map_or("", String::as_str);
        let caveat = match &record.unless_exemption {
            Some(name) => format!(" (unless the exemption {name} covered its creator)"),
            None => String::new(),
        };
        output::line(&format!("  {namespace}/{pod}: policy {policy}: {reason}{caveat}"));
    }
}

fn print_needless(exemptions: &[Exemption]) {
    let mut unused = Vec::new();
    for exemption in exemptions {
        if let Some(cause) = &exemption.void {
            output::line(&format!("The Exemption {} is void: {cause}", exemption.name));
        } else if exemption.pods == Some(0) && !exemption.expired {
            unused.push(exemption.name.as_str());
        }
    }
    if !unused.is_empty() {
        output::line(&format!("No Pod needs these any more: {}", unused.join(", ")));
    }
}

fn exemption_cells(exemption: &Exemption) -> Vec<String> {
    let expires = match exemption.expires {
        Some(time) if exemption.expired => format!("{time} (expired)"),
        Some(time) => time.to_string(),
        None => "never".to_owned(),
    };
    vec![
        exemption.name.clone(),
        exemption.policy.clone(),
        expires,
        exemption.pods.map_or("unknown".to_owned(), |pods| pods.to_string()),
        exemption.reason.clone().unwrap_or_default(),
    ]
}
