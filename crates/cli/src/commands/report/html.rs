//! The report as one page, which loads nothing and runs nothing.

use anyhow::Result;
use minijinja::Environment;

use super::summary::Report;
use crate::output;

pub fn print(report: &Report) -> Result<()> {
    let mut environment = Environment::new();
    environment.set_trim_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.add_filter("printable", |text: &str| output::single_line(text));
    // The name's ending is what has every value escaped.
    output::write(environment.render_named_str("report.html", include_str!("report.html"), report)?);
    Ok(())
}
