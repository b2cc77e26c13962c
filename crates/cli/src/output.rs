//! Writes to the terminal. Text from files and clusters is escaped here, so it cannot drive it.

use std::io::{IsTerminal, Write};

use podusher_engine::printable;
use serde_json::Value;

use crate::args::Format;

#[derive(Clone, Copy)]
pub enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
}

fn escape(text: &str) -> String {
    text.split('\n')
        .map(|line| printable(line, usize::MAX))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Returns false once nobody reads any more, as after `| head`.
fn write(text: &str) -> bool {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            note(&format!("error: cannot write the output: {error}"));
            std::process::exit(2)
        }
        written => written.is_ok(),
    }
}

pub fn line(text: &str) -> bool {
    write(&(escape(text) + "\n"))
}

/// Prints lines until nobody reads any more.
pub fn lines(lines: impl IntoIterator<Item = String>) {
    let _ = lines.into_iter().all(|text| line(&text));
}

pub fn coloured(colour: Colour, text: &str) -> bool {
    if std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) {
        write(&format!("\x1b[{}m{}\x1b[0m\n", colour as u8, escape(text)))
    } else {
        line(text)
    }
}

pub fn data(format: Format, value: &Value) {
    match format {
        Format::Json => write(&format!("{value:#}\n")),
        Format::Yaml => write(&podusher_yaml::to_string(value)),
    };
}

/// Prints data if a format was asked for, and else calls `text`.
pub fn either(format: Option<Format>, value: &Value, text: impl FnOnce()) {
    format.map_or_else(text, |format| data(format, value));
}

/// A line on standard error.
pub fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", escape(text));
}

/// Replaces the line of progress on a terminal. An empty text clears it.
pub fn progress(text: &str) {
    if std::io::stderr().is_terminal() {
        let _ = write!(std::io::stderr(), "\r\x1b[K{text}");
    }
}

/// A scalar as it reads best.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(
        || {
            if value.is_null() {
                String::new()
            } else {
                value.to_string()
            }
        },
        str::to_owned,
    )
}
