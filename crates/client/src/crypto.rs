//! The choice of cryptography.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// The cryptography that all of Podusher uses.
#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds statically with only a C compiler"
)]
pub fn crypto_provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
