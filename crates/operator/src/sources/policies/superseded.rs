//! Keeps a policy's earlier generations for a while after an edit.
//!
//! A Pod can be mutated under one generation and validated under the next, which then misses a fix. Until the entries
//! ask for the new one, such a Pod is judged by the generation that they were planned for.

use std::{collections::VecDeque, sync::Arc};

use podusher_engine::Policy;

use crate::state::policies::{Generation, LoadedPolicy, Revision};

/// For all policies together. Without its earlier generation, a policy judges by its latest.
const MAX_BYTES: usize = 4 << 20;
const MAX_GENERATIONS_OF_ONE: usize = 8;

#[derive(Default)]
pub(super) struct Superseded {
    /// The oldest first.
    policies: VecDeque<Arc<Policy>>,
    bytes: usize,
}

impl Superseded {
    /// The earlier generations of the one that follows `known`, or of a policy that is new.
    pub(super) fn follow(&mut self, known: Option<&LoadedPolicy>) -> Vec<Generation> {
        let Some(known) = known else {
            return vec![Generation {
                began: Revision::default(),
                policy: None,
            }];
        };
        self.keep(known.policy.clone());
        let mut earlier = known.earlier.clone();
        earlier.push(Generation {
            began: known.began,
            policy: Some(Arc::downgrade(&known.policy)),
        });
        earlier.split_off(earlier.len().saturating_sub(MAX_GENERATIONS_OF_ONE))
    }

    fn keep(&mut self, policy: Arc<Policy>) {
        self.bytes += size_of::<Policy>() + policy.bytes();
        self.policies.push_back(policy);
        while self.bytes > MAX_BYTES
            && let Some(oldest) = self.policies.pop_front()
        {
            self.bytes -= size_of::<Policy>() + oldest.bytes();
        }
    }
}
