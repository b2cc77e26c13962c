//! `kubectl podusher`: test, preview and explain Podusher's policies.
//!
//! A module imports only from the rows below its own:
//!
//! ```text
//! main
//! commands/*               one for each command; what they share is in their parent
//! offline, import          admission without a cluster; other tools' policies as ours
//! cluster, input, path     the API server and the replicas; files; the path language
//! output, options          the terminal; the command line
//! ```

mod cluster;
mod commands;
mod import;
mod input;
mod offline;
mod options;
mod output;
mod path;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::{
    commands::{
        block_on, check, completion, debug, delete, doctor, exemptions, history, logs, preview, query, report, test,
        verify, why,
    },
    options::{Args, Command, Subject},
    output::{Exit, present},
};

fn main() -> ExitCode {
    completion::answer_if_asked();
    let mut args = Args::parse();
    let exit = match args.settle().and_then(|()| run(&args)) {
        Ok(exit) => exit,
        Err(error) => {
            let message = cluster::explain(&error);
            output::note(&format!("error: {message}"));
            if cluster::is_lack_of_rights(&message) {
                explain_rights(&args.command);
            }
            Exit::Error
        }
    };
    ExitCode::from(exit as u8)
}

fn explain_rights(command: &Command) {
    output::note(&format!("This command needs {}.", command.rights()));
    if matches!(
        command,
        Command::Check { .. } | Command::Why { .. } | Command::Explain | Command::Request(_)
    ) {
        output::note("With less, you can still use `kubectl podusher test` and `kubectl get events`.");
    } else {
        output::note(
            "With rights in a namespace alone, use `kubectl podusher check -f FILE`, `kubectl podusher why KIND/NAME` \
             or `kubectl get reports.openreports.io podusher -o yaml`.",
        );
    }
}

fn run(args: &Args) -> Result<Exit> {
    let (global, format) = (&args.global, args.global.output);
    match &args.command {
        Command::Test(options) => present(test::run(global, options)?, format),
        Command::Verify { paths } => present(verify::run(global, paths)?, format),
        Command::Check { filename } => present(block_on(check::run(global, filename))?, format),
        Command::Why { workload } => present(block_on(why::run(global, workload))?, format),
        Command::Explain => present(block_on(exemptions::explain::run(global))?, format),
        Command::Request(options) => present(block_on(exemptions::request::run(global, options))?, format),
        Command::Preview(options) => present(block_on(preview::run(global, options))?, format),
        Command::Report { from: None, .. } => present(block_on(report::run(global))?, format),
        Command::Report {
            from: Some(file),
            since,
        } => present(block_on(report::period::run(global, file, *since))?, format),
        Command::History(options) => present(block_on(history::run(global, options))?, format),
        Command::Debug(Subject::Pod { name }) => present(block_on(debug::pod::run(global, name))?, format),
        Command::Debug(Subject::Policy { name }) => present(block_on(debug::policy::run(global, name))?, format),
        Command::Doctor => present(block_on(doctor::run(global))?, format),
        Command::Query { path } => present(block_on(query::run(global, path))?, format),
        Command::Import(options) => present(commands::import::run(global, options)?, format),
        // These print as they go.
        Command::Approve(options) => block_on(exemptions::approve::run(global, options)),
        Command::Delete(options) => block_on(delete::run(global, options)),
        Command::Logs(options) => block_on(logs::run(global, options)),
        Command::Completion { shell } => completion::print_script(*shell),
        Command::Complete { line } => Ok(completion::answer_bash(line)),
    }
}
