//! The manual's examples, run one page after another in the playground.
//!
//! A `yaml` block whose first line is `# NAME` is that file, and one that starts with `spec:` is part of a policy. A
//! `console` block has commands and their output, in which `...` stands for any text.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use podusher_e2e::{ControlPlane, playground, policy, repository, run, yaml};

/// Their `sh` blocks build images, or need nodes.
const BEYOND_THE_PLAYGROUND: [&str; 2] = ["install.md", "hooks.md"];

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(repository(folder))
        .unwrap()
        .map(|file| file.unwrap().path());
    let mut pages: Vec<_> = files.filter(|file| file.extension() == Some("md".as_ref())).collect();
    pages.sort();
    pages
}

/// Each block's language and text.
fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
}

fn fits(expected: &str, actual: &str) -> bool {
    let Some((first, rest)) = expected.split_once("...") else {
        return expected == actual;
    };
    let Some(after) = actual.strip_prefix(first) else {
        return false;
    };
    (0..=after.len()).any(|skipped| after.get(skipped..).is_some_and(|tail| fits(rest, tail)))
}

#[test]
fn every_example_gives_its_output() {
    let cluster = ControlPlane::start();
    let (_operator, exports) = playground::furnish(&cluster);
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(repository("config"), folder.path().join("config")).unwrap();
    let (mut commands, mut faults) = (0, Vec::new());
    for page in pages_in("docs") {
        let name = page.file_name().unwrap().to_str().unwrap();
        for (language, block) in blocks(&fs::read_to_string(&page).unwrap()) {
            match language {
                "yaml" if block.starts_with("spec:") => {
                    let part = policy("part", &yaml(block)["spec"]).to_string();
                    let applied = cluster.kubectl_with("apply --dry-run=server -f -", &part);
                    assert_eq!(
                        (applied.code, applied.stderr.as_str()),
                        (Some(0), ""),
                        "{name}: {block}"
                    );
                }
                "yaml" => {
                    if let Some(file) = block.lines().next().unwrap().strip_prefix("# ") {
                        fs::write(folder.path().join(file), block).unwrap();
                    }
                }
                "console" => {
                    for example in format!("\n{block}").split("\n$ ").skip(1) {
                        commands += 1;
                        faults
                            .extend(fault_in(example, &exports, folder.path()).map(|fault| format!("{name}: {fault}")));
                    }
                }
                _ => assert!(
                    BEYOND_THE_PLAYGROUND.contains(&name),
                    "{name} has a block that is not run: {block}"
                ),
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(commands > 30);
}

fn fault_in(example: &str, exports: &str, folder: &Path) -> Option<String> {
    let example = example.replace("\\\n", "");
    let (command, expected) = example.split_once('\n').unwrap_or((&example, ""));
    let script = format!("{exports}exec 2>&1\n{command}");
    let output = run(Command::new("bash").args(["-c", &script]).current_dir(folder), "");
    // A command that cannot run must not pass by `...`.
    let has_run = matches!(output.code, Some(0 | 1));
    (!has_run || !fits(expected.trim_end(), output.stdout.trim_end()))
        .then(|| format!("$ {command}\n{}", output.stdout))
}

/// As GitHub makes it of a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in ["", "docs", "docs/contributing"].into_iter().flat_map(pages_in) {
        let text = fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
        {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let target = fs::read_to_string(target).unwrap_or_default();
            let mut headings = target.lines().filter(|line| line.starts_with('#'));
            if target.is_empty() || !(wanted.is_empty() || headings.any(|heading| anchor(heading) == wanted)) {
                broken.push(format!("{}: {link}", page.file_name().unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
}
