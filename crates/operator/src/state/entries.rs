//! The webhook entries that the policies need.

use std::{sync::Arc, time::Duration};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use podusher_engine::{PIPELINES, Pipeline, offload::Standby};
use podusher_webhook::Entry;

#[derive(Debug, Default, PartialEq)]
pub struct EntryPlan {
    /// In the order in which the API server calls. Their paths ask for no revision yet.
    pub entries: Vec<(Kind, Entry)>,
    /// Whether those that fail closed cover more than the policies match.
    pub is_widened: bool,
    /// What the policies ask of the standby, whether or not the API server allows one.
    pub standby: Option<Arc<StandbyPlan>>,
}

#[derive(Debug, PartialEq)]
pub struct StandbyPlan {
    pub work: Standby,
    pub namespace_selector: LabelSelector,
    /// A match condition, if globs protect any namespace.
    pub not_protected: Option<String>,
}

/// What an entry is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Early,
    Mutation,
    /// The one mutation of an update, which pins a new image.
    NewImages,
    Validation,
    /// Apart from validation, so that creations do not pay for its condition.
    Updates,
    /// For changes that only a tenant can be refused. Apart, so that its condition asks the authorizer once.
    TenantUpdates,
    EveryUpdate,
    Resizes,
    TenantResizes,
    /// For objects that Pods refer to.
    Referred(&'static Pipeline),
    Workloads,
    Policies,
}

impl Kind {
    /// Those that follow the policies' selectors and failure policies. The other two are one entry each, and fail open.
    pub fn by_selectors() -> impl Iterator<Item = Self> {
        let for_pods = [
            Self::Early,
            Self::Mutation,
            Self::NewImages,
            Self::Validation,
            Self::Updates,
            Self::TenantUpdates,
            Self::EveryUpdate,
            Self::Resizes,
            Self::TenantResizes,
        ];
        for_pods.into_iter().chain(PIPELINES.iter().map(Self::Referred))
    }

    /// The level that it came with. It is registered once no replica is below that.
    pub fn since(self) -> u32 {
        match self {
            Self::NewImages | Self::TenantUpdates | Self::TenantResizes => 2,
            Self::Referred(pipeline) => pipeline.since,
            _ => 0,
        }
    }

    /// Clients see it in denials.
    pub fn entry_name(self, number: usize) -> String {
        let stem = match self {
            Self::Early => "early",
            Self::Mutation | Self::Validation => "pods",
            Self::NewImages | Self::Updates => "updates",
            Self::TenantUpdates => "tenant-updates",
            Self::EveryUpdate => "all-updates",
            Self::Resizes => "resizes",
            Self::TenantResizes => "tenant-resizes",
            Self::Referred(pipeline) => pipeline.name,
            Self::Workloads => "workloads",
            Self::Policies => "policies",
        };
        if number == 1 {
            format!("{stem}.podusher.dev")
        } else {
            format!("{stem}-{number}.podusher.dev")
        }
    }
}

/// The most entries of one kind that fail closed. Past it, they widen. Those that fail open get what is left, or one.
pub const MAX_ENTRIES: usize = 16;
/// The most text that the selectors and conditions of one kind of entry may take, under one failure policy.
pub const MAX_BYTES: usize = 64 << 10;

/// How long an outage holds up `kubectl apply` of a workload, which is then admitted.
pub const WORKLOAD_TIMEOUT: Duration = Duration::from_secs(2);
