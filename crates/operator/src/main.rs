//! The Podusher operator: watches `AdmissionPolicy` objects, and fixes or refuses Pods by them.
//!
//! Each module imports only from the rows below its own:
//!
//! | Module | Holds |
//! |---|---|
//! | `wiring`, `flags` | The only place that knows every part |
//! | `admission`, `inspect`, `metrics`, `otlp` | What goes to the API server, the plugin, Prometheus and a trace collector |
//! | `controllers`, `uninstall` | What the leader writes: entries, the standby, statuses and the audit. And the last status |
//! | `sources` | What every replica follows: policies, Exemptions, namespaces and networks |
//! | `state` | What those share |

mod admission;
mod controllers;
mod flags;
mod inspect;
mod metrics;
mod otlp;
mod sources;
mod state;
mod uninstall;
mod wiring;

use std::{io::Write, mem::ManuallyDrop, process::ExitCode};

use clap::Parser;

use crate::flags::{Command, Flags};

fn main() -> ExitCode {
    match run(Flags::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("podusher: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(flags: Flags) -> anyhow::Result<()> {
    let text = match flags.command {
        Some(Command::Crd { resource }) => crds(resource.as_deref()),
        Some(Command::Schema) => inspect::schema().sdl(),
        Some(Command::MarkUninstalled) => return podusher_webhook::runtime()?.block_on(uninstall::mark_policies()),
        None => {
            flags.serving.start_logging();
            // Tasks on threads of their own use the runtime until the process ends.
            let runtime = ManuallyDrop::new(podusher_webhook::runtime()?);
            return runtime.block_on(wiring::run(flags));
        }
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

fn crds(only: Option<&str>) -> String {
    let mut documents = Vec::new();
    for crd in podusher_api::crds() {
        if only.is_none_or(|plural| crd["spec"]["names"]["plural"] == plural) {
            documents.push(podusher_yaml::to_string(crd));
        }
    }
    documents.join("---\n")
}
