//! Structured logs, on standard error.

use std::{io::Write, sync::OnceLock};

use jiff::Timestamp;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(crate) enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

static FORMAT: OnceLock<Format> = OnceLock::new();

/// Logs a JSON object at `info`, under the key `record`. As a field of an event it would be quoted into one string.
pub fn log_object(time: Timestamp, message: &'static str, json: &str) {
    if !tracing::enabled!(target: "podusher", tracing::Level::INFO) {
        return;
    }
    let time = format!("{time:.6}");
    // One write, so that no other line comes in between.
    let line = match FORMAT.get() {
        Some(Format::Json) => {
            let start = format!(r#"{{"timestamp":"{time}","level":"INFO","message":"{message}","record":"#);
            [&start, json, "}\n"].concat()
        }
        _ => [&time, "  INFO ", message, " record=", json, "\n"].concat(),
    };
    let _ = std::io::stderr().write_all(line.as_bytes());
}

pub(crate) fn start(level: Level, format: Format) {
    FORMAT.get_or_init(|| format);
    let level = match level {
        Level::Debug => LevelFilter::DEBUG,
        Level::Info => LevelFilter::INFO,
        Level::Warn => LevelFilter::WARN,
        Level::Error => LevelFilter::ERROR,
    };
    // Libraries stay silent: we report their errors ourselves, and they may log whole Secrets.
    let ours = Targets::new().with_target("podusher", level);
    let layer = fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    let layer = match format {
        Format::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
        Format::Text => layer.boxed(),
    };
    tracing_subscriber::registry().with(ours).with(layer).init();
}
