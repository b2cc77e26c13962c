//! Every command and flag of each release is still offered, with its variable, default and values.

use std::process::Command;

use podusher_e2e::{
    binary,
    release::{self, Promises},
    run,
};

/// A wrapped description is indented further than this, and an item's first line is not.
const ITEM_INDENT: usize = 6;

/// A command, argument or flag in a help text.
struct Item {
    section: String,
    /// Such as `-n, --namespace <NAME>`.
    syntax: String,
    description: String,
}

fn items(help: &str) -> Vec<Item> {
    let mut items = Vec::<Item>::new();
    let mut section = "";
    for line in help.lines() {
        let words = line.trim();
        let indent = line.len() - line.trim_start().len();
        if indent == 0 {
            section = words;
        } else if indent <= ITEM_INDENT {
            let (syntax, description) = words.split_once("  ").unwrap_or((words, ""));
            items.push(Item {
                section: section.into(),
                syntax: syntax.into(),
                description: description.into(),
            });
        } else if let Some(item) = items.last_mut() {
            item.description.push(' ');
            item.description.push_str(words);
        }
    }
    items
}

/// The values of the notes such as `[default: 443]` that have this title.
fn notes<'a>(description: &'a str, title: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    for after in description.split(&format!("[{title}: ")).skip(1) {
        values.push(after.split(']').next().unwrap());
    }
    values
}

fn add_flag(syntax: &str, promises: &mut Promises) -> String {
    let start = syntax.find("--").unwrap_or(0);
    let (short, long) = syntax.split_at(start);
    let (name, value) = long.split_at(long.find([' ', '[']).unwrap_or(long.len()));
    if !short.is_empty() {
        promises.insert(format!("{name} is also {}", short.trim_end_matches(", ")));
    }
    let takes = match value.chars().next() {
        None => "no value",
        Some('[') => "an optional value",
        Some(_) => "a value",
    };
    promises.insert(format!("{name} takes {takes}"));
    name.to_owned()
}

fn promises(help: &str) -> Promises {
    let mut promises = Promises::new();
    let mut position = 0;
    for item in items(help) {
        let name = match item.section.as_str() {
            "Commands:" => format!("the command {}", item.syntax),
            "Arguments:" => {
                position += 1;
                if item.syntax.ends_with("...") {
                    promises.insert(format!("argument {position} may be repeated"));
                }
                format!("argument {position}")
            }
            _ => add_flag(&item.syntax, &mut promises),
        };
        promises.insert(format!("{name} exists"));
        for variable in notes(&item.description, "env") {
            promises.insert(format!("{name} is read from {variable}"));
        }
        for default in notes(&item.description, "default") {
            // A default with spaces is prose, which may be reworded.
            if !default.contains(' ') {
                promises.insert(format!("{name} defaults to {default}"));
            }
        }
        for values in notes(&item.description, "possible values") {
            for value in values.split(", ") {
                promises.insert(format!("{name} may be {value}"));
            }
        }
    }
    promises
}

/// How many values the usage line demands, for flags and arguments alike.
fn required_values(help: &str) -> usize {
    let usage = help.lines().find(|line| line.starts_with("Usage:")).unwrap();
    let mut required = 0;
    let mut in_brackets = false;
    for character in usage.chars() {
        match character {
            '[' => in_brackets = true,
            ']' => in_brackets = false,
            '<' if !in_brackets => required += 1,
            _ => {}
        }
    }
    required
}

#[test]
fn every_program_and_subcommand_keeps_its_flags() {
    for release in release::ALL {
        for file in release.files("help") {
            let mut words = file.trim_end_matches(".txt").split('_');
            let mut command = Command::new(binary(words.next().unwrap()));
            let today = run(command.args(words).arg("-h").env_clear(), "").assert_ok();
            let released = release.read(&format!("help/{file}"));
            release.assert_kept(&file, &promises(&released), &promises(&today));
            assert!(
                required_values(&today) <= required_values(&released),
                "{file}: more is required now than in {release}:\n{today}"
            );
        }
    }
}

#[test]
fn a_help_text_is_read_across_wrapped_lines() {
    let found = promises(&release::V0_1.read("help/podusher.txt"));
    for promise in [
        "the command crd exists",
        "--metrics-addr defaults to :8080",
        "--log-format may be json",
        "--audit-interval is read from PODUSHER_AUDIT_INTERVAL=",
        "--enable-leader-election takes an optional value",
        "--version is also -V",
    ] {
        assert!(found.contains(promise), "{promise}: {found:#?}");
    }
}
