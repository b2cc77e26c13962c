//! Writes to the terminal. Text from files and clusters is escaped here, so it cannot drive it.

mod diff;
mod outcome;

use std::io::{BufRead, ErrorKind, IsTerminal, Read, Write};

use podusher_engine::printable;
use serde_json::Value;

pub use self::{
    diff::Diff,
    outcome::{Outcome, present},
};

/// The program's exit status.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Success = 0,
    /// The command ran, and found something wrong: a denied Pod, a failed check, a refused eviction.
    Failure = 1,
    /// The command could not run, as with bad input.
    Error = 2,
}

/// Each value is the colour's ANSI code.
#[derive(Clone, Copy)]
pub enum Colour {
    Red = 31,
    Green = 32,
    Yellow = 33,
}

/// Whether anybody still reads the output. After `| head`, nobody does.
#[derive(Clone, Copy, PartialEq)]
pub enum Pipe {
    Open,
    Closed,
}

/// Escapes every control character but the newline.
fn escape(text: &str) -> String {
    let lines: Vec<_> = text.split('\n').map(single_line).collect();
    lines.join("\n")
}

/// Escapes the newline too.
pub fn single_line(text: &str) -> String {
    printable(text, usize::MAX)
}

/// For text that is escaped already, in the way that its format needs.
pub fn write(text: impl AsRef<[u8]>) -> Pipe {
    match std::io::stdout().write_all(text.as_ref()) {
        Ok(()) => Pipe::Open,
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Pipe::Closed,
        Err(error) => {
            note(&format!("error: cannot write the output: {error}"));
            std::process::exit(Exit::Error as i32)
        }
    }
}

pub fn line(text: &str) -> Pipe {
    write(escape(text) + "\n")
}

/// Prints lines until nobody reads any more.
pub fn lines(lines: impl IntoIterator<Item = String>) -> Pipe {
    for text in lines {
        if line(&text) == Pipe::Closed {
            return Pipe::Closed;
        }
    }
    Pipe::Open
}

pub fn coloured(colour: Colour, text: &str) -> Pipe {
    let is_declined = !std::env::var_os("NO_COLOR").unwrap_or_default().is_empty();
    if is_declined || !std::io::stdout().is_terminal() {
        return line(text);
    }
    write(format!("\x1b[{}m{}\x1b[0m\n", colour as u8, escape(text)))
}

/// Prints rows in aligned columns. The first is the header.
pub fn table(rows: &[Vec<String>]) -> std::io::Result<()> {
    write(aligned(rows)?);
    Ok(())
}

pub fn aligned(rows: &[Vec<String>]) -> std::io::Result<String> {
    let mut writer = tabwriter::TabWriter::new(Vec::new()).padding(3);
    for row in rows {
        let cells: Vec<_> = row.iter().map(|cell| single_line(cell)).collect();
        writeln!(writer, "{}", cells.join("\t"))?;
    }
    String::from_utf8(writer.into_inner().map_err(std::io::Error::other)?).map_err(std::io::Error::other)
}

fn json(value: &Value) {
    write(podusher_yaml::escape_unprintable(&format!("{value:#}\n")));
}

pub fn yaml(value: &Value) {
    write(podusher_yaml::to_string(value));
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

/// Shows a count now and then.
pub fn progress_of(count: usize, what: &str) {
    const STEP: usize = 100;
    if count > 0 && count.is_multiple_of(STEP) {
        progress(&format!("{count} {what}"));
    }
}

/// Asks on standard error, and reads the answer from standard input.
pub fn confirm(question: &str) -> std::io::Result<bool> {
    const MAX_ANSWER_BYTES: u64 = 64;
    write!(std::io::stderr(), "{question}")?;
    let mut answer = String::new();
    std::io::stdin().lock().take(MAX_ANSWER_BYTES).read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// The first few items, and then one that says how many more there are.
pub fn first_few(mut items: Vec<String>, most: usize) -> Vec<String> {
    if items.len() > most {
        let more = format!("and {} more", items.len() - most);
        items.truncate(most);
        items.push(more);
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_is_cut_says_so() {
        assert_eq!(first_few(vec!["a".into(); 10], 10).join(""), "aaaaaaaaaa");
        assert_eq!(
            first_few(vec!["a".into(); 12], 10).join(","),
            "a,a,a,a,a,a,a,a,a,a,and 2 more"
        );
    }
}
