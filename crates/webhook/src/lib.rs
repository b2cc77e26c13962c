//! What any Kubernetes webhook needs: an HTTPS server, the review envelope, certificates, registration and
//! leader election. It knows nothing of policies.
//!
//! A program starts a [`Replica`], tells it what it has [loaded](Replica::loaded) and which
//! [entries](Replica::entries) it wants, and [runs](Replica::run) it with a [`Handler`].
//!
//! Each module imports only from the rows below its own:
//!
//! | Module | Holds |
//! |---|---|
//! | `host` | The wiring, which alone knows every part |
//! | `registration`, `lease`, `server`, `probes` | The tasks. Each is given its own channel ends |
//! | `health`, `installation`, `plain` | What the tasks share |
//! | `trust`, `callers` | A change of CA, and the tokens by which only the API server is answered |
//! | `certificates`, `watch`, `review`, `options` and the rest | Parts that know nothing of the tasks |

mod callers;
mod certificates;
mod error;
mod health;
mod host;
mod installation;
mod lease;
mod logging;
mod members;
mod metrics;
mod options;
mod plain;
mod probes;
mod registration;
mod reply;
mod requests;
pub mod review;
mod server;
mod sockets;
mod tasks;
mod trust;
pub mod watch;

pub use callers::{NoRandomness, Token};
pub use error::Error;
pub use health::Health;
pub use host::{Listeners, Replica};
pub use installation::Installation;
pub use logging::log_object;
pub use members::Members;
pub use metrics::Gauges;
pub use options::{Address, Options, parse_duration, parse_path};
pub use plain::serve_plain;
pub use registration::{DesiredEntries, Entry, EntrySet, Registered, Version};
pub use reply::{Refusal, Reply, reply};
pub use server::{Handler, read_body};
pub use sockets::listen;
pub use tasks::{Tasks, runtime};
