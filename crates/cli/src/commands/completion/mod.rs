//! `completion`, and the answers to its scripts and to kubectl.
//!
//! Each asks in its own way: kubectl runs `__complete WORD...`, our bash script runs `__bash LINE`, and clap's scripts
//! for zsh and fish set `COMPLETE`.

mod values;

use std::{
    ffi::{OsStr, OsString},
    sync::Arc,
};

use anyhow::Result;
use clap::{Command, CommandFactory, FromArgMatches};
use clap_complete::{
    ArgValueCompleter, CompleteEnv, CompletionCandidate,
    env::{EnvCompleter, Fish, Zsh},
};

use crate::{
    options::{Args, Global, Shell},
    output::{self, Exit, Pipe},
};

const PROGRAM: &str = "kubectl-podusher";
/// bash splits words at `:` and `@`, so this hands over the whole line and trims what bash will not replace.
const BASH: &str = r#"_kubectl_podusher() {
  local line=${COMP_LINE:0:COMP_POINT} word candidate
  word=${line##* }
  COMPREPLY=()
  while IFS= read -r candidate; do
    COMPREPLY+=("${candidate#"${word%"$2"}"}")
    [[ $candidate != *[/:] ]] || compopt -o nospace 2>/dev/null
  done < <(kubectl-podusher __bash -- "$line" 2>/dev/null)
}
complete -F _kubectl_podusher kubectl-podusher"#;

// The bits of the directive that ends an answer to kubectl, as Cobra defines them.
const NO_SPACE: u8 = 2;
const NO_FILE_NAMES: u8 = 4;

pub fn print_script(shell: Shell) -> Result<Exit> {
    let mut script = Vec::new();
    match shell {
        Shell::Bash => script.extend(BASH.as_bytes()),
        Shell::Zsh => Zsh.write_registration("COMPLETE", PROGRAM, PROGRAM, PROGRAM, &mut script)?,
        Shell::Fish => Fish.write_registration("COMPLETE", PROGRAM, PROGRAM, PROGRAM, &mut script)?,
    }
    output::line(&String::from_utf8_lossy(&script));
    Ok(Exit::Success)
}

/// Answers kubectl, zsh or fish, and exits, if one of them asked.
pub fn answer_if_asked() {
    let mut arguments = Vec::new();
    for argument in std::env::args_os().skip(1) {
        arguments.push(argument.to_string_lossy().into_owned());
    }
    if let [first, words @ ..] = arguments.as_slice()
        && first == "__complete"
    {
        answer_kubectl(words);
        std::process::exit(Exit::Success as i32);
    }
    if std::env::var_os("COMPLETE").is_some() {
        // The command line follows a `--`.
        let line = arguments.get(1..).unwrap_or_default();
        CompleteEnv::with_factory(|| command_with_completers(line)).complete();
    }
}

fn answer_kubectl(words: &[String]) {
    let mut lines = candidates(words);
    let mut directive = NO_FILE_NAMES;
    if lines.iter().any(|candidate| candidate.ends_with(['/', ':'])) {
        directive |= NO_SPACE;
    }
    lines.push(format!(":{directive}"));
    output::lines(lines);
}

pub fn answer_bash(line: &str) -> Exit {
    let mut words: Vec<_> = line.split_whitespace().skip(1).map(str::to_owned).collect();
    if line.ends_with(' ') {
        words.push(String::new());
    }
    match output::lines(candidates(&words)) {
        Pipe::Open => Exit::Success,
        Pipe::Closed => Exit::Failure,
    }
}

/// What the last of the words after the program's name may become.
fn candidates(words: &[String]) -> Vec<String> {
    let mut line = vec![PROGRAM.to_owned()];
    line.extend_from_slice(words);
    if words.is_empty() {
        line.push(String::new());
    }
    let last = line.len() - 1;
    let wants_flag = line[last].starts_with('-');

    let mut command = command_with_completers(&line);
    let arguments = line.iter().map(OsString::from).collect();
    let folder = std::env::current_dir().ok();
    let found = clap_complete::engine::complete(&mut command, arguments, last, folder.as_deref());
    let mut values = Vec::new();
    for candidate in found.unwrap_or_default() {
        let value = candidate.get_value().to_string_lossy();
        if !candidate.is_hide_set() && value.starts_with('-') == wants_flag {
            values.push(value.into_owned());
        }
    }
    values
}

/// Live names come from the cluster that the `line` being typed names.
fn command_with_completers(line: &[String]) -> Command {
    let global = Arc::new(global_options(line).unwrap_or_default());
    let paths = completer(&global, values::paths);
    let policies = completer(&global, values::policies);
    let mut command = Args::command();
    attach(&mut command, &["query"], "path", &paths);
    attach(&mut command, &["delete"], "path", &paths);
    attach(&mut command, &["debug", "policy"], "name", &policies);
    command
}

fn global_options(line: &[String]) -> Option<Global> {
    let matches = Args::command().ignore_errors(true).try_get_matches_from(line).ok()?;
    Global::from_arg_matches(&matches).ok()
}

fn completer(global: &Arc<Global>, complete: fn(&Global, &str) -> Vec<String>) -> ArgValueCompleter {
    let global = global.clone();
    ArgValueCompleter::new(move |typed: &OsStr| {
        let values = complete(&global, &typed.to_string_lossy());
        values.into_iter().map(CompletionCandidate::new).collect()
    })
}

/// Gives a completer to an argument of the command that `subcommands` lead to.
fn attach(command: &mut Command, subcommands: &[&str], argument: &str, completer: &ArgValueCompleter) {
    let Some((name, rest)) = subcommands.split_first() else {
        *command = std::mem::take(command).mut_arg(argument, |argument| argument.add(completer.clone()));
        return;
    };
    if let Some(subcommand) = command.find_subcommand_mut(name) {
        attach(subcommand, rest, argument, completer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_argument_with_live_values_has_its_completer() {
        let command = command_with_completers(&[]);
        for names in [&["query"][..], &["delete"], &["debug", "policy"]] {
            let mut subcommand = &command;
            for name in names {
                subcommand = subcommand.find_subcommand(name).unwrap();
            }
            let argument = subcommand.get_positionals().next().unwrap();
            assert!(argument.get::<ArgValueCompleter>().is_some(), "{names:?}");
        }
    }
}
