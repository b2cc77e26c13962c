//! The Podusher operator: watches `AdmissionPolicy` objects, and fixes or refuses Pods by them.

mod admission;
mod entries;
mod facts;
mod flags;
mod metrics;
mod namespaces;
mod networks;
mod operator;
mod policies;
mod status;

use std::{io::Write, process::ExitCode};

use clap::Parser;

use crate::flags::{Command, Flags};

fn main() -> ExitCode {
    let flags = Flags::parse();
    let outcome = match flags.command {
        Some(Command::Crd) => {
            std::io::stdout().write_all(podusher_yaml::to_string(podusher_api::crd()).as_bytes()).map_err(Into::into)
        }
        None => {
            podusher_webhook::runtime().map_err(Into::into).and_then(|runtime| runtime.block_on(operator::run(flags)))
        }
    };
    outcome.inspect_err(|error| eprintln!("podusher: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
