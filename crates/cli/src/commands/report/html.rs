//! A report as one page, which loads nothing and runs nothing.

use anyhow::Result;
use minijinja::Environment;
use serde::Serialize;

use crate::output;

/// The names' ending is what has every value escaped.
const TEMPLATES: [(&str, &str); 3] = [
    ("head.html", include_str!("head.html")),
    ("period.html", include_str!("period.html")),
    ("report.html", include_str!("report.html")),
];

pub fn print(page: &str, report: impl Serialize) -> Result<()> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.add_filter("printable", |text: &str| output::single_line(text));
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }
    output::write(environment.get_template(page)?.render(report)?);
    Ok(())
}
