//! `kubectl podusher`: test, preview and explain Podusher's policies.
//!
//! A module imports only from the rows below its own:
//!
//! ```text
//! main
//! commands/*               one for each command; what they share is in their parent
//! cluster, input, path     the API server and the replicas; files; the path language
//! output, options          the terminal; the command line
//! ```

mod cluster;
mod commands;
mod input;
mod options;
mod output;
mod path;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::{
    commands::{
        block_on, check, completion, debug, delete, doctor, import, logs, preview, query, report, test, verify, why,
    },
    options::{Args, Command, Subject},
    output::Exit,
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
    if matches!(command, Command::Check { .. } | Command::Why { .. }) {
        output::note("With less, you can still use `kubectl podusher test` and `kubectl get events`.");
    } else {
        output::note(
            "With rights in a namespace alone, use `kubectl podusher check -f FILE`, `kubectl podusher why KIND/NAME` \
             or `kubectl get reports.openreports.io podusher -o yaml`.",
        );
    }
}

fn run(args: &Args) -> Result<Exit> {
    let global = &args.global;
    match &args.command {
        Command::Test(options) => test::run(global, options),
        Command::Verify { paths } => verify::run(global, paths),
        Command::Check { filename } => block_on(check::run(global, filename)),
        Command::Why { workload } => block_on(why::run(global, workload)),
        Command::Preview(options) => block_on(preview::run(global, options)),
        Command::Report => block_on(report::run(global)),
        Command::Debug(Subject::Pod { name }) => block_on(debug::pod::run(global, name)),
        Command::Debug(Subject::Policy { name }) => block_on(debug::policy::run(global, name)),
        Command::Doctor => block_on(doctor::run(global)),
        Command::Query { path } => block_on(query::run(global, path)),
        Command::Delete(options) => block_on(delete::run(global, options)),
        Command::Logs(options) => block_on(logs::run(global, options)),
        Command::Import(options) => import::run(global, options),
        Command::Completion { shell } => completion::print_script(*shell),
        Command::Complete { line } => Ok(completion::answer_bash(line)),
    }
}
