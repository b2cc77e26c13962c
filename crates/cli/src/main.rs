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
    commands::{block_on, completion, debug, delete, doctor, import, logs, preview, query, test},
    options::{Args, Command, Subject},
    output::Exit,
};

fn main() -> ExitCode {
    completion::answer_if_asked();
    let exit = match run(&Args::parse()) {
        Ok(exit) => exit,
        Err(error) => {
            output::note(&format!("error: {}", cluster::explain(&error)));
            Exit::Error
        }
    };
    ExitCode::from(exit as u8)
}

fn run(args: &Args) -> Result<Exit> {
    let global = &args.global;
    match &args.command {
        Command::Test(options) => test::run(global, options),
        Command::Preview { filename } => block_on(preview::run(global, filename)),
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
