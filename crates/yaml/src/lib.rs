//! YAML as kubectl reads and writes it. No other part of Podusher names a YAML library.
//!
//! kubectl follows YAML 1.1, where a bare `yes` is true and `0644` is octal; the library follows 1.2.

mod read;
mod write;

pub use read::{Error, MAX_BYTES, decode, parse};
pub use write::to_string;

fn legacy_boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}
