//! What any Kubernetes webhook needs: an HTTPS server, the review envelope, certificates, registration and
//! leader election. It knows nothing of policies.
//!
//! A program builds a [`Host`], tells it what it has [loaded](Host::set_loaded) and which
//! [entries](Host::set_entries) it wants, and [runs](Host::run) it with a [`Handler`].

mod certificates;
mod host;
mod lease;
mod logging;
mod metrics;
mod options;
mod probes;
mod registration;
pub mod review;
mod server;
pub mod watch;

pub use host::{Error, Host, Listeners, listen, runtime};
pub use lease::Crew;
pub use metrics::Gauges;
pub use options::{Address, Options, parse_duration, parse_path};
pub use probes::serve_plain;
pub use registration::{Entries, Entry, Registered};
pub use server::{Handler, Refusal, Reply, read_body, reply};
