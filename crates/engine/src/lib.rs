//! Podusher's decisions: policies, a request and facts in; findings and a patch out.
//!
//! A [`Policy`] is compiled once, and a [`Snapshot`] orders many. The module [`evaluate`] judges a Pod by a snapshot.
//! Nothing here does I/O or reads a clock: an evaluation that lacks a fact about the cluster says so, and is tried
//! again. Pods stay plain JSON throughout, so fields that the engine does not know survive.
//!
//! Each module imports only from the rows below its own:
//!
//! | Module | Holds |
//! |---|---|
//! | `evaluate` | What runs for each operation, and in which order |
//! | `offload` | All that the API server runs for us |
//! | `policy` | Compiling policies, and matching them to a Pod |
//! | `features`, `rules` | The built-in features, and a policy's own CEL |
//! | `review` | What those two read, and where they report |
//! | `subject` | The Pod under review, and changes to it |
//! | `schema` | The fields that a Pod has |
//! | `model` | Requests, facts, findings, and Kubernetes' own small types |

pub mod evaluate;
mod features;
mod model;
pub mod offload;
mod policy;
mod review;
mod rules;
mod schema;
mod subject;

pub use features::{
    PIPELINES, check_ids,
    pipeline::{Pipeline, Resource},
};
pub use model::{
    exemption::Exemption,
    facts::{Fact, FactKey, KnownImages, Missing, Right},
    finding::{Effect, Finding},
    image::{ImageAnswer, ImageQuestion, Platform, Topic, Trust},
    key_pattern::KeyPattern,
    objects::{Namespace, Network, Node},
    problem::Problem,
    review::Operation,
    selector::Selector,
    user::User,
};
use podusher_cel as cel;
pub use podusher_cel::{
    NamespaceKey,
    json::{items, text},
    kubernetes::{
        names::{is_dns_label, is_dns_subdomain, is_label_value, is_qualified_name},
        quantity::canonical_quantity,
    },
    text::{nearest, printable, quoted},
};
pub use policy::{
    Likeness, Policy,
    grants::Relief,
    matching::Mismatch,
    namespace_reads::{Computation, NamespaceReads},
    novelty::{LEVEL, Novelty},
    objects::Exemptions,
    protected::{InvalidPattern, Protected},
    snapshot::Snapshot,
    spec::{refused_nulls, unknown_fields},
    standby::Obstacle,
    workloads::{is_built_in_workload, was_judged_with_its_owner},
};
pub use review::{
    mutable::{Unreachable, operation_between},
    needs::{Author, Call, Marks, Needs, Phase, SubjectKind, Watch, Watched},
    settled::Settled,
};
pub use schema::{ALL_CONTAINERS, AUTHORED_CONTAINERS, Flaws, POD, Schema, Type};
pub use subject::{
    networks::{DEFAULT_NETWORK, NETWORKS},
    owner::owner_name,
    presets::{PresetLookup, Presets, fill_defaults},
    template::{Template, Templates},
};
