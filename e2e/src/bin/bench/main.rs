//! Benchmarks on a real API server. `make bench` builds the servers for release, and runs this.
//!
//! Arguments name the parts to run. `WEBHOOK_URL`, with its CA in the file `WEBHOOK_CA`, adds another webhook.

#![allow(
    clippy::unwrap_used,
    clippy::panic,
    reason = "a benchmark that cannot run fails as a test does"
)]

mod cpu;
mod growth;
mod hooks;
mod images;
mod latency;
mod limits;
mod peers;
mod plugin;
mod scale;
mod spared;
mod work;

use std::{
    process::ExitCode,
    sync::atomic::{AtomicBool, Ordering},
};

const PARTS: [(&str, fn()); 24] = [
    ("latency", latency::compare),
    ("spared", spared::compare),
    ("cpu", cpu::compare),
    ("record", cpu::record),
    ("exemptions", cpu::exemptions),
    ("images", images::compare),
    ("vendors", cpu::vendors),
    ("security", cpu::pod_security),
    ("traces", cpu::traces),
    ("hooks", hooks::compare),
    ("memory", scale::memory),
    ("audit", scale::audit),
    ("limits", limits::memory),
    ("updates", limits::updates),
    ("checker", limits::checker),
    ("planning", growth::planning),
    ("templates", growth::templates),
    ("metrics", growth::metrics),
    ("bystanders", growth::bystanders),
    ("import", growth::import),
    ("plugin", plugin::compare),
    ("logs", growth::logs),
    ("regexes", growth::regexes),
    ("soak", scale::soak),
];

static MISSED: AtomicBool = AtomicBool::new(false);

fn main() -> ExitCode {
    let asked: Vec<_> = std::env::args().skip(1).collect();
    let names = PARTS.map(|(name, _)| name);
    assert!(
        asked.iter().all(|part| names.contains(&part.as_str())),
        "the parts are {names:?}"
    );
    for (name, run) in PARTS
        .into_iter()
        .filter(|(name, _)| asked.iter().any(|part| part == name) || (asked.is_empty() && *name != "soak"))
    {
        println!("== {name}");
        run();
    }
    u8::from(MISSED.load(Ordering::Relaxed)).into()
}

/// Prints a figure beside its target. A miss fails the run, once it is over.
fn report(what: &str, figure: f64, most: f64) {
    MISSED.fetch_or(figure > most, Ordering::Relaxed);
    println!(
        "{what}: {figure:.2} (at most {most}: {})",
        if figure <= most { "met" } else { "MISSED" }
    );
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let started = std::time::Instant::now();
    work();
    started.elapsed().as_secs_f64() * 1000.0
}
