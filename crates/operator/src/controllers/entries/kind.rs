//! The kinds of entry for Pods.

use podusher_engine::Needs;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Early,
    Mutation,
    Validation,
    /// Apart from validation, so that creations do not pay for its condition.
    Updates,
    /// For changes that only a tenant can be refused. Apart, so that its condition asks the authorizer once.
    TenantUpdates,
    EveryUpdate,
    Resizes,
}

impl Kind {
    pub(super) const ALL: [Self; 7] = [
        Self::Early,
        Self::Mutation,
        Self::Validation,
        Self::Updates,
        Self::TenantUpdates,
        Self::EveryUpdate,
        Self::Resizes,
    ];

    pub(super) fn is_among(self, needs: &Needs) -> bool {
        match self {
            Self::Early => needs.early,
            Self::Mutation => needs.mutation,
            Self::Validation => needs.validation,
            Self::Updates => needs.updates,
            Self::TenantUpdates => !needs.tenant_annotations.is_empty(),
            Self::EveryUpdate => needs.every_update,
            Self::Resizes => needs.resizes,
        }
    }

    pub(super) fn stem(self) -> &'static str {
        match self {
            Self::Early => "early",
            Self::Mutation | Self::Validation => "pods",
            Self::Updates => "updates",
            Self::TenantUpdates => "tenant-updates",
            Self::EveryUpdate => "all-updates",
            Self::Resizes => "resizes",
        }
    }

    /// Clients see it in denials.
    pub(super) fn entry_name(self, number: usize) -> String {
        let stem = self.stem();
        if number == 1 {
            format!("{stem}.podusher.dev")
        } else {
            format!("{stem}-{number}.podusher.dev")
        }
    }
}
