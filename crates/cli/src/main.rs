//! `kubectl podusher`: test, preview and explain Podusher's policies.

mod args;
mod completion;
mod import;
mod input;
mod live;
mod offline;
mod output;
mod path;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::args::{Args, Command, Subject};

fn main() -> ExitCode {
    completion::answer_if_asked();
    match run(&Args::parse()) {
        Ok(fine) => u8::from(!fine).into(),
        Err(error) => {
            output::note(&format!("error: {}", live::explain(&error)));
            2.into()
        }
    }
}

/// Returns whether the command found all well.
fn run(args: &Args) -> Result<bool> {
    let global = &args.global;
    match &args.command {
        Command::Test(test) => offline::test(global, test),
        Command::Import(import) => import::run(global, import),
        Command::Completion { shell } => completion::script(*shell),
        Command::Complete { line } => Ok(completion::for_bash(line)),
        Command::Preview { filename } => live::with(global, async |cluster| live::preview(cluster, filename).await),
        Command::Debug(Subject::Pod { name }) => {
            live::with(global, async |cluster| live::debug_pod(cluster, name).await)
        }
        Command::Debug(Subject::Policy { name }) => {
            live::with(global, async |cluster| live::debug_policy(cluster, name).await)
        }
        Command::Doctor => live::with(global, live::doctor),
        Command::Query { path } => live::with(global, async |cluster| live::query(cluster, path).await),
        Command::Delete(delete) => live::with(global, async |cluster| live::delete(cluster, delete).await),
        Command::Logs(logs) => live::with(global, async |cluster| live::logs(cluster, logs).await),
    }
}
