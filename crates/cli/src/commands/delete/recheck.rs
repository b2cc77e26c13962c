//! Judges the Pods of the audit's list again. That list may be minutes old, and an eviction cannot be undone.

use anyhow::{Result, bail};
use podusher_api::Mode;
use podusher_engine::evaluate::{Verdict, as_authored};

use super::target::Target;
use crate::{
    cluster::{Cluster, Drafts, Examiner, PolicyResult, explain},
    options::Delete,
    output::{self, Exit},
    path::Path,
};

/// Which violations a path asks for.
pub struct Wanted<'a> {
    /// `None` for those of any policy.
    policy: Option<&'a str>,
    only_denied: bool,
    includes_uncertain: bool,
}

/// What becomes of one Pod of the list.
enum Judgement {
    Evict,
    Skip(&'static str),
}

impl<'a> Wanted<'a> {
    pub fn new(path: &'a Path, options: &Delete) -> Self {
        Self {
            policy: path.violated_policy(),
            only_denied: path.has("denied"),
            includes_uncertain: options.include_uncertain,
        }
    }

    /// Keeps the Pods that are still such violations, and says why each other one is skipped.
    pub async fn keep_violations(&self, cluster: &Cluster, targets: &mut Vec<Target>) -> Result<Exit> {
        let mut examiner = Examiner::new(cluster, &Drafts::default()).await?;
        let mut exit = Exit::Success;
        for mut target in std::mem::take(targets) {
            match self.judge(cluster, &mut examiner, &mut target).await {
                Ok(Judgement::Evict) => targets.push(target),
                Ok(Judgement::Skip(reason)) => output::note(&format!("pod {}: skipped, as {reason}", target.id)),
                Err(error) => {
                    let cause = explain(&error);
                    output::note(&format!("pod {}: skipped, as it cannot be judged: {cause}", target.id));
                    exit = Exit::Failure;
                }
            }
        }
        Ok(exit)
    }

    /// Brings the target's verdict up to date.
    async fn judge(&self, cluster: &Cluster, examiner: &mut Examiner<'_>, target: &mut Target) -> Result<Judgement> {
        target.check_names()?;
        let namespace = target.namespace.as_deref().unwrap_or_default();
        let Some(pod) = cluster.pod_json(namespace, &target.name).await? else {
            return Ok(Judgement::Skip("it is gone"));
        };
        if pod["metadata"]["uid"] != target.uid {
            return Ok(Judgement::Skip("a newer Pod has its name"));
        }
        if pod["status"]["phase"] == "Succeeded" || pod["status"]["phase"] == "Failed" {
            return Ok(Judgement::Skip("it has finished"));
        }

        let results = examiner.examine(&as_authored(pod)).await;
        let mut named: Vec<_> = results.iter().collect();
        named.retain(|result| self.policy.is_none_or(|name| name == result.policy().name()));
        let certain = self.gravest(named.iter().map(|result| result.certain_violation()));
        let possible = self.gravest(named.iter().map(|result| result.violation()));
        let verdict = match (certain, possible) {
            (Some(verdict), _) => verdict,
            (None, Some(verdict)) if self.includes_uncertain => verdict,
            (None, Some(_)) => {
                return Ok(Judgement::Skip(
                    "the verdict depends on who created it; --include-uncertain evicts it all the same",
                ));
            }
            (None, None) => {
                if let Some(result) = named.iter().find(|result| result.has_error()) {
                    bail!("policy {}: {}", result.policy().name(), result.findings().join("; "));
                }
                return Ok(Judgement::Skip("it is no longer such a violation"));
            }
        };
        target.verdict = Some(verdict.name().to_owned());
        target.uncertain = Some(certain.is_none());
        target.replacement = fate_of_replacement(&results).into();
        Ok(Judgement::Evict)
    }

    fn gravest(&self, verdicts: impl Iterator<Item = Option<Verdict>>) -> Option<Verdict> {
        let gravest = verdicts.flatten().min()?;
        (gravest == Verdict::Denied || !self.only_denied).then_some(gravest)
    }
}

/// Every enforcing policy has a say in that, and no other has.
fn fate_of_replacement(results: &[PolicyResult<'_>]) -> &'static str {
    let mut enforced: Vec<_> = results.iter().collect();
    enforced.retain(|result| result.policy().mode() == Mode::Enforce);
    let certain = enforced.iter().filter_map(|result| result.certain_violation()).min();
    let possible = enforced.iter().filter_map(|result| result.violation()).min();
    let may_fail = enforced
        .iter()
        .any(|result| result.has_error() && result.policy().fails_closed());
    match (certain, possible) {
        (Some(Verdict::Denied), _) => "its replacement would be refused",
        (_, Some(Verdict::Denied)) => "its replacement would be refused, unless its creator is exempt",
        _ if may_fail => "its replacement may be refused, as an enforcing policy could not be evaluated",
        (_, Some(_)) => "its replacement would be fixed and admitted",
        (_, None) => "its replacement would be admitted as it is, since the policy is not enforced",
    }
}
