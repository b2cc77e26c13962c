//! This replica's recent decisions.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

use jiff::Timestamp;
use podusher_engine::Finding;

use crate::admission::{Verdict, Webhook};

/// How many denials are kept, and as many other decisions, so that routine does not push denials out.
const KEPT: usize = 250;
const MAX_FINDINGS: usize = 12;

pub struct Record {
    pub time: Timestamp,
    pub webhook: Webhook,
    pub verdict: Verdict,
    pub namespace: String,
    /// The Pod's name or, while it has none, its `generateName`.
    pub pod: String,
    pub user: String,
    pub dry_run: bool,
    pub findings: Vec<Finding>,
}

#[derive(Default)]
pub struct Decisions(Mutex<[VecDeque<Arc<Record>>; 2]>);

impl Decisions {
    pub fn push(&self, mut record: Record) {
        record.findings.truncate(MAX_FINDINGS);
        record.findings.shrink_to(MAX_FINDINGS);
        record.findings.iter_mut().for_each(Finding::shed_evidence);
        let queue =
            &mut self.0.lock().unwrap_or_else(PoisonError::into_inner)[usize::from(record.verdict == Verdict::Denied)];
        queue.truncate(KEPT - 1);
        queue.push_front(Arc::new(record));
    }

    /// Newest first.
    pub fn all(&self) -> Vec<Arc<Record>> {
        let mut all: Vec<_> = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .flatten()
            .cloned()
            .collect();
        all.sort_by_key(|record| std::cmp::Reverse(record.time));
        all
    }
}
