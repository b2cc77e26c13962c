//! Completion: for the shells directly, and through kubectl.

use std::{ffi::OsStr, sync::OnceLock, time::Duration};

use anyhow::{Context, Result};
use clap::{CommandFactory, FromArgMatches};
use clap_complete::{CompleteEnv, CompletionCandidate, env::Shells};

use crate::{
    args::{Args, Global, Shell},
    live, output,
    path::Path,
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

/// The words being completed, so that live names come from the cluster that they name.
static WORDS: OnceLock<Vec<String>> = OnceLock::new();

/// Answers kubectl, zsh or fish, and exits, if one of them asked.
pub fn answer_if_asked() {
    let arguments: Vec<_> = std::env::args_os()
        .map(|argument| argument.to_string_lossy().into_owned())
        .collect();
    if arguments.get(1).is_some_and(|first| first == "__complete") {
        let found = candidates(arguments[2..].to_vec());
        // Cobra's directives: 4 is no file names, and 2 is no space.
        let directive = if found.iter().any(|candidate| candidate.ends_with(['/', ':'])) {
            6
        } else {
            4
        };
        output::line(&[found, vec![format!(":{directive}")]].concat().join("\n"));
        std::process::exit(0);
    }
    if std::env::var_os("COMPLETE").is_some() {
        WORDS.get_or_init(|| arguments.into_iter().skip(2).collect());
        CompleteEnv::with_factory(Args::command).complete();
    }
}

pub fn script(shell: Shell) -> Result<bool> {
    let mut script = Vec::new();
    match shell {
        Shell::Bash => script.extend(BASH.as_bytes()),
        Shell::Zsh | Shell::Fish => {
            let shells = Shells::builtins();
            let completer = shells
                .completer(&format!("{shell:?}").to_lowercase())
                .context("unknown shell")?;
            completer.write_registration("COMPLETE", PROGRAM, PROGRAM, PROGRAM, &mut script)?;
        }
    }
    output::line(&String::from_utf8_lossy(&script));
    Ok(true)
}

pub fn for_bash(line: &str) -> bool {
    let words = line.split_whitespace().skip(1).chain(line.ends_with(' ').then_some(""));
    candidates(words.map(str::to_owned).collect())
        .iter()
        .all(|candidate| output::line(candidate))
}

fn candidates(mut words: Vec<String>) -> Vec<String> {
    words.resize(words.len().max(1), String::new());
    let words = WORDS.get_or_init(|| [vec![PROGRAM.to_owned()], words].concat());
    let folder = std::env::current_dir().ok();
    let found = clap_complete::engine::complete(
        &mut Args::command(),
        words.iter().map(Into::into).collect(),
        words.len() - 1,
        folder.as_deref(),
    );
    let found = found
        .unwrap_or_default()
        .into_iter()
        .filter(|candidate| !candidate.is_hide_set());
    let wants_flag = words.last().is_some_and(|word| word.starts_with('-'));
    found
        .map(|candidate| candidate.get_value().to_string_lossy().into_owned())
        .filter(|value| value.starts_with('-') == wants_flag)
        .collect()
}

/// The live names at a path. A cluster that is slow or absent has none.
fn names(path: &str) -> Vec<String> {
    let matches = Args::command()
        .ignore_errors(true)
        .try_get_matches_from(WORDS.get().into_iter().flatten());
    let global = matches
        .ok()
        .and_then(|matches| Global::from_arg_matches(&matches).ok())
        .unwrap_or_default();
    let found = live::with(&global, async |cluster| {
        tokio::time::timeout(
            Duration::from_secs(4),
            cluster.resolve(&Path::parse(&format!("{path}/name"))?),
        )
        .await?
    });
    let mut names: Vec<_> = found.unwrap_or_default().iter().map(output::plain).collect();
    // A shell would act on anything else, and a refused Pod may have had any name.
    names.retain(|name| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-.".contains(&b)));
    names.sort();
    names.dedup();
    names
}

pub fn policies(typed: &OsStr) -> Vec<CompletionCandidate> {
    names("/policy")
        .into_iter()
        .filter(|name| name.starts_with(&*typed.to_string_lossy()))
        .map(CompletionCandidate::new)
        .collect()
}

pub fn paths(typed: &OsStr) -> Vec<CompletionCandidate> {
    let typed = typed.to_string_lossy();
    let (parent, last) = typed.rsplit_once('/').unwrap_or(("", &typed));
    let steps: Vec<_> = if let Some((word, _)) = last.split_once(':') {
        names(&format!("{parent}/{word}"))
            .into_iter()
            .map(|name| format!("{word}:{name}/"))
            .collect()
    } else {
        let fields = Path::parse(parent)
            .ok()
            .and_then(|path| path.fields())
            .into_iter()
            .flatten();
        let endings = fields.flat_map(|(word, field)| {
            let endings: &[_] = if field.takes_name {
                &[":", "@all/"]
            } else if field.is_object() {
                &["/"]
            } else {
                &[""]
            };
            endings.iter().map(move |ending| format!("{word}{ending}"))
        });
        endings.collect()
    };
    steps
        .into_iter()
        .filter(|step| step.starts_with(last))
        .map(|step| CompletionCandidate::new(format!("{parent}/{step}")))
        .collect()
}
