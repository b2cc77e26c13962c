//! Podusher's decisions: policies, a request and facts in; findings and a patch out.
//!
//! A [`Policy`] is compiled once and a [`Snapshot`] orders many. Nothing here does I/O or reads a clock. When an
//! evaluation lacks [`Facts`] it returns what is [`Missing`]; the caller supplies that and asks again.
//! Pods stay plain JSON throughout, so fields that the engine does not know survive.

mod cel;
mod compile;
mod decision;
mod defaults;
mod edit;
mod evaluate;
mod examine;
mod exemption;
mod facts;
mod features;
mod finding;
mod matching;
mod names;
mod pod;
mod policy;
mod protected;
mod quantity;
mod regex;
mod request;
mod review;
mod rules;
mod selector;
mod shortlist;
mod size;
mod snapshot;
mod text;
mod trial;
mod update;

pub use compile::{Problem, unknown_fields};
pub use decision::Decision;
pub use defaults::fill_defaults;
pub use examine::{Examination, Mismatch, Standing};
pub use facts::{Fact, FactKey, Facts, Missing, Namespace, Network, Node};
pub use features::{
    network_resources::{DEFAULT_NETWORK, NETWORKS},
    reviewed_annotations,
};
pub use finding::{Effect, Finding};
pub use names::is_dns_subdomain;
pub use pod::{items, text};
pub use policy::{Calls, Policy};
pub use protected::{InvalidPattern, Protected};
pub use quantity::canonical_quantity;
pub use request::{Operation, Request, User};
pub use rules::list_keys;
pub use selector::Selector;
pub use snapshot::Snapshot;
pub use text::{printable, quoted};
