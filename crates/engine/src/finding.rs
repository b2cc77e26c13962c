//! What a policy found. Denials, warnings, metrics and explanations are renderings of this.

use std::{borrow::Cow, fmt, sync::Arc};

use podusher_api::Mode;

use crate::quoted;

/// What an enforcing policy does about a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Fills in what the author left unset.
    Fill,
    /// Changes what the author wrote, and says so.
    Override,
    /// Changes nothing, and says so.
    Warn,
    /// Refuses the Pod.
    Deny,
    /// The policy could not be evaluated, and its failure policy admits the Pod.
    Skip,
    /// The policy could not be evaluated, and its failure policy refuses the Pod.
    Fail,
}

impl Effect {
    /// Every effect, in order.
    pub const ALL: [Self; 6] = [
        Self::Fill,
        Self::Override,
        Self::Warn,
        Self::Deny,
        Self::Skip,
        Self::Fail,
    ];

    /// The name in metrics and reports.
    pub fn name(self) -> &'static str {
        ["fill", "override", "warn", "deny", "skip", "fail"][self as usize]
    }

    /// Whether it changes the Pod.
    pub fn is_change(self) -> bool {
        matches!(self, Self::Fill | Self::Override)
    }

    /// Whether it stands for a policy that could not be evaluated.
    pub fn is_error(self) -> bool {
        matches!(self, Self::Skip | Self::Fail)
    }
}

/// One thing that one policy found in a Pod. Its text is safe to print, and only a rule's own message can show an
/// environment value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The policy's name.
    pub policy: Arc<str>,
    /// The policy's mode. Only under `Enforce` does the effect take place.
    pub mode: Mode,
    /// The feature or rule. Empty when the finding is about the whole policy.
    pub feature: Cow<'static, str>,
    /// The container, unless the finding is about the whole Pod.
    pub container: Option<String>,
    /// What is done about it.
    pub effect: Effect,
    /// What was found, naming the field. Where there is a container, it is the subject.
    pub problem: Cow<'static, str>,
    /// What mends it, as an instruction. May be empty.
    pub remedy: Cow<'static, str>,
    /// Tells two findings apart where their messages, being cut short, do not.
    pub(crate) evidence: Option<String>,
}

impl Finding {
    /// Refuses a Pod that is too large to judge, whatever the failure policy: its author could grow it on purpose.
    pub(crate) fn over_limit(policy: Arc<str>, mode: Mode, limit: &str) -> Self {
        Self {
            policy,
            mode,
            feature: "".into(),
            container: None,
            effect: Effect::Deny,
            problem: format!("the Pod is over the limit of {limit}").into(),
            remedy: "make it smaller".into(),
            evidence: None,
        }
    }

    /// Whether it refuses the Pod.
    pub fn denies(&self) -> bool {
        self.mode == Mode::Enforce && matches!(self.effect, Effect::Deny | Effect::Fail)
    }

    /// Whether the client is warned of it.
    pub fn warns(&self) -> bool {
        match self.mode {
            Mode::Enforce => matches!(self.effect, Effect::Override | Effect::Warn | Effect::Skip),
            Mode::Warn => true,
            Mode::Audit => false,
        }
    }

    /// Frees what only an evaluation needs, before the finding is kept for long.
    pub fn shed_evidence(&mut self) {
        self.evidence = None;
    }

    /// The finding without the policy's name.
    pub fn describe(&self) -> String {
        let subject = self
            .container
            .as_deref()
            .map(|name| format!("container {} ", quoted(name)))
            .unwrap_or_default();
        let joint = match self.effect {
            _ if self.remedy.is_empty() => "",
            Effect::Fill | Effect::Override => "; fix: ",
            _ => "; ",
        };
        format!("{subject}{}{joint}{}", self.problem, self.remedy)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match (self.effect, self.mode == Mode::Enforce) {
            (Effect::Fill | Effect::Override, true) => " changed the Pod",
            (Effect::Fill | Effect::Override, false) => " would change the Pod",
            (Effect::Deny, false) => " would deny the Pod",
            (Effect::Deny | Effect::Warn, _) => "",
            (Effect::Skip | Effect::Fail, _) => " could not be evaluated",
        };
        write!(out, "policy {}{verdict}: {}", quoted(&self.policy), self.describe())
    }
}
