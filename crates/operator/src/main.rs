//! The Podusher operator: watches `AdmissionPolicy` objects, and fixes or refuses Pods by them.

mod admission;
mod audit;
mod cache;
mod decisions;
mod entries;
mod facts;
mod flags;
mod inspect;
mod metrics;
mod namespaces;
mod networks;
mod operator;
mod policies;
mod revision;
mod slow_lane;
mod status;

use std::{io::Write, mem::ManuallyDrop, process::ExitCode};

use clap::Parser;

use crate::flags::{Command, Flags};

fn main() -> ExitCode {
    let flags = Flags::parse();
    let print = |text: String| std::io::stdout().write_all(text.as_bytes()).map_err(Into::into);
    let outcome = match flags.command {
        Some(Command::Crd) => print(podusher_yaml::to_string(podusher_api::crd())),
        Some(Command::Schema) => print(inspect::schema().sdl()),
        None => {
            // Controllers on threads of their own use the runtime until the process ends.
            let runtime = podusher_webhook::runtime().map(ManuallyDrop::new);
            runtime
                .map_err(Into::into)
                .and_then(|runtime| runtime.block_on(operator::run(flags)))
        }
    };
    outcome
        .inspect_err(|error| eprintln!("podusher: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
