//! Every public item of release 0.1.0, as its callers wrote it. The test is that this file compiles.
//!
//! If it stops compiling, so do they: mend the crate, and leave this file as it is.

#![allow(dead_code, reason = "nothing here runs")]
#![allow(
    clippy::pedantic,
    clippy::type_complexity,
    reason = "signatures and variants are spelt out in full"
)]

use std::sync::Arc;

use kube::{Client, Config};
use podusher_client::{Pages, RUNNING_PODS, connect, crypto_provider, describe, get};
use rustls::crypto::CryptoProvider;
use serde_json::{Value, value::RawValue};
use tower::BoxError;

/// Compiles only if the type has these traits.
macro_rules! implements {
    ($type:ty: $($traits:tt)+) => {
        const _: () = {
            const fn check<T: $($traits)+>() {}
            check::<$type>();
        };
    };
}

const _: fn() -> Arc<CryptoProvider> = crypto_provider;
const _: fn(&kube::Error) -> String = describe;
const _: fn(Config) -> Result<Client, BoxError> = connect;

implements!(Pages<'static>: Send + Sync);
const _: &str = RUNNING_PODS;

fn pages_new<'a>(client: &'a Client, path: &str, fields: &str) -> Pages<'a> {
    Pages::new(client, path, fields)
}

fn pages_next(pages: &mut Pages<'_>) -> impl Future<Output = kube::Result<Option<Vec<Box<RawValue>>>>> + Send {
    pages.next()
}

fn get_object(client: &Client, path: &str) -> impl Future<Output = kube::Result<Option<Value>>> + Send {
    get(client, path)
}
