//! Answers the engine's questions about images: a tag's digest, each platform's configuration, and who has signed.
//!
//! A registry may be slow, down or hostile. So every answer is bounded in size and time, each registry has a queue of its
//! own, and whatever is fetched by digest is hashed. Nothing but registries is ever called.
//!
//! ```text
//! lookups                 the cache, and one fetch for a burst of questions
//! platforms, signatures   what is read from an image
//! repository              manifests, blobs and referrers, with their tokens
//! http                    connections, and where they may lead
//! options, strict, error
//! ```

mod error;
mod http;
mod lookups;
mod options;
mod platforms;
mod repository;
mod signatures;
mod strict;

pub use error::Error;
pub use lookups::{Counts, Registries, Urgency};
pub use options::Options;
