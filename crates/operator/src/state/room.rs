//! The memory that all policies may take together.

use podusher_api::Mode;
use podusher_engine::Policy;

use super::policies::PoliciesByName;

/// Enforcing policies have a room of their own, so that the others cannot crowd them out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Room {
    Enforced,
    NotEnforced,
}

impl Room {
    pub fn of(policy: &Policy) -> Self {
        if policy.mode() == Mode::Enforce {
            Self::Enforced
        } else {
            Self::NotEnforced
        }
    }

    fn bytes(self) -> usize {
        match self {
            Self::Enforced => 64 << 20,
            Self::NotEnforced => 32 << 20,
        }
    }

    /// Whether a policy fits beside the `others`, in place of any of its name.
    pub fn has_space_for(self, policy: &Policy, others: &PoliciesByName) -> bool {
        let mut bytes = policy.bytes();
        for (name, other) in others {
            if name != policy.name() && Self::of(&other.policy) == self {
                bytes += other.policy.bytes();
            }
        }
        bytes <= self.bytes()
    }

    /// The names of the policies that do not fit. The oldest come first, so that replicas agree on them, in whichever
    /// order each has met the policies.
    pub fn overflow(self, policies: &PoliciesByName) -> Vec<String> {
        let mut inside: Vec<_> = policies
            .iter()
            .filter(|(_, loaded)| Self::of(&loaded.policy) == self)
            .collect();
        inside.sort_by_key(|(name, loaded)| (loaded.created, *name));
        let mut free = self.bytes();
        let mut overflow = Vec::new();
        for (name, loaded) in inside {
            match free.checked_sub(loaded.policy.bytes()) {
                Some(left) => free = left,
                None => overflow.push(name.clone()),
            }
        }
        overflow
    }

    /// The policy as one that does not compile, for want of room.
    pub fn turn_away(self, policy: &Policy) -> Policy {
        let kind = match self {
            Self::Enforced => "enforced",
            Self::NotEnforced => "not enforced",
        };
        policy.abandoned(&format!(
            "the policies that are {kind} would together take over {} MiB; delete or shrink some, and create this one again",
            self.bytes() >> 20
        ))
    }
}
