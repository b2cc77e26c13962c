//! Every public item of release 0.1.0, as its callers wrote it. The test is that this file compiles.
//!
//! If it stops compiling, so do they: mend the crate, and leave this file as it is.

#![allow(dead_code, reason = "nothing here runs")]
#![allow(
    clippy::pedantic,
    clippy::type_complexity,
    reason = "signatures and variants are spelt out in full"
)]

use podusher_yaml::{Error, MAX_BYTES, decode, parse, to_string};
use serde_json::Value;

/// Compiles only if the type has these traits.
macro_rules! implements {
    ($type:ty: $($traits:tt)+) => {
        const _: () = {
            const fn check<T: $($traits)+>() {}
            check::<$type>();
        };
    };
}

/// Compiles only if the value has this type.
fn is<T>(_: T) {}

implements!(Error: std::error::Error + Send + Sync);

fn error_variants(value: Error) {
    match value {
        Error::TooLarge => {}
        Error::Encoding(value) => is::<usize>(value),
        Error::Syntax(value) => is::<String>(value),
    }
}

const _: usize = MAX_BYTES;
const _: fn(&[u8]) -> Result<String, Error> = decode;
const _: fn(&str) -> Result<Vec<Value>, Error> = parse;

const _: fn(&Value) -> String = to_string;
