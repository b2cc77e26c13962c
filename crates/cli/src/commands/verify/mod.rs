//! `verify`: runs the tests that a policy's author has written.

mod case;
mod format;

use std::{
    path::{Path, PathBuf},
    slice,
};

use anyhow::{Context, Result, ensure};
use minijinja::Environment;
use serde::Serialize;
use serde_json::{Value, json};

use self::{case::Subject, format::PolicyTest};
use crate::{
    input::{self, Object, Remarks},
    options::{Format, Global, Mode},
    output::{self, Colour, Exit, Outcome},
};

pub struct Report {
    suites: Vec<Suite>,
    passed: usize,
    failed: usize,
    remarks: Remarks,
}

impl Report {
    fn data(&self) -> Value {
        json!({"suites": self.suites, "passed": self.passed, "failed": self.failed, "errors": self.remarks.errors})
    }
}

#[derive(Serialize)]
struct Suite {
    source: String,
    cases: Vec<Verified>,
}

#[derive(Serialize)]
struct Verified {
    name: String,
    /// How the result differs from what was expected. Empty if the case passed.
    failures: Vec<String>,
    /// What was assumed, or could not be evaluated.
    notes: Vec<String>,
}

pub fn run(global: &Global, paths: &[PathBuf]) -> Result<Report> {
    let namespace = global.namespace.as_deref().unwrap_or("default");
    let mut remarks = Remarks::default();
    let mut suites = Vec::new();
    for file in input::list_files(paths)? {
        let folder = file.parent().unwrap_or(Path::new(""));
        for object in input::read_what_can_be(slice::from_ref(&file), &mut remarks) {
            if object.kind() == "PolicyTest" {
                let suite = run_suite(&object, folder, namespace, &mut remarks);
                suites.extend(remarks.keep_error(suite.context(object.place)));
            }
        }
    }
    ensure!(
        !suites.is_empty() || !remarks.errors.is_empty(),
        "there is no PolicyTest in the files"
    );

    let outcomes = suites.iter().flat_map(|suite| &suite.cases);
    let failed = outcomes.clone().filter(|outcome| !outcome.failures.is_empty()).count();
    let passed = outcomes.count() - failed;
    remarks.print_problems();
    Ok(Report {
        suites,
        passed,
        failed,
        remarks,
    })
}

impl Outcome for Report {
    fn into_data(self) -> Value {
        self.data()
    }

    fn print(&self) -> Result<()> {
        self.suites.iter().for_each(Suite::print);
        output::line(&format!(
            "{} passed, {} failed{}",
            self.passed,
            self.failed,
            self.remarks.tally()
        ));
        Ok(())
    }

    fn print_as(&self, _: Format) -> Result<()> {
        print_junit(&self.data())
    }

    fn exit(&self) -> Exit {
        if !self.remarks.errors.is_empty() {
            Exit::Error
        } else if self.failed > 0 {
            Exit::Failure
        } else {
            Exit::Success
        }
    }
}

/// A case that cannot be run is noted in `remarks`, and the rest still run.
fn run_suite(object: &Object, folder: &Path, namespace: &str, remarks: &mut Remarks) -> Result<Suite> {
    let test = PolicyTest::read(&object.json)?;
    let paths: Vec<_> = test.policies.iter().map(|path| folder.join(path)).collect();
    let beside_policies = input::read(&paths)?;
    let subject = Subject {
        policies: input::policies(&beside_policies, Some(Mode::Enforce))?,
        beside_policies,
        folder,
        namespace,
    };
    let mut cases = Vec::new();
    for case in &test.cases {
        let place = || format!("{}: case {}", object.place, podusher_engine::quoted(&case.name));
        let outcome = subject.run(case, remarks).with_context(place);
        cases.extend(remarks.keep_error(outcome));
    }
    Ok(Suite {
        source: object.place.clone(),
        cases,
    })
}

impl Suite {
    fn print(&self) {
        output::line(&output::single_line(&self.source));
        for case in &self.cases {
            let name = output::single_line(&case.name);
            if case.failures.is_empty() {
                output::coloured(Colour::Green, &format!("  ok    {name}"));
            } else {
                output::coloured(Colour::Red, &format!("  FAIL  {name}"));
            }
            for line in case.failures.iter().chain(&case.notes) {
                output::line(&format!("          {}", output::single_line(line)));
            }
        }
    }
}

fn print_junit(report: &Value) -> Result<()> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_keep_trailing_newline(true);
    // XML cannot hold most control characters, even escaped, nor these two.
    environment.add_filter("printable", |text: &str| {
        output::single_line(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
    });
    // The name's ending is what has every value escaped.
    output::write(environment.render_named_str("junit.xml", include_str!("junit.xml"), report)?);
    Ok(())
}
