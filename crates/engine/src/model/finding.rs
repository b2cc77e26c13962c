//! What a policy found. Denials, warnings, metrics and explanations are renderings of this.

use std::{borrow::Cow, fmt, sync::Arc};

use podusher_api::{FailurePolicy, Mode, Widening};

use super::{
    facts::FactKey,
    text::{printable, quoted},
};

pub(crate) type Text = Cow<'static, str>;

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
        match self {
            Self::Fill => "fill",
            Self::Override => "override",
            Self::Warn => "warn",
            Self::Deny => "deny",
            Self::Skip => "skip",
            Self::Fail => "fail",
        }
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

/// One of a feature's checks. Written out, as in `podSecurity/hostPorts`, it stays the same from release to release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CheckId {
    pub(crate) feature: &'static str,
    pub(crate) name: &'static str,
}

/// What was being checked when something was found.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Check {
    Feature(CheckId),
    /// A rule's `matchConditions`.
    Conditions,
    /// A rule's mutations.
    Mutations,
    /// One of a rule's validations, by position.
    Validation(usize),
    /// Another policy's denial, which this one's change brings about.
    Consequence,
    /// The reading of an object that a feature needs.
    Lookup(FactKey),
    /// Whether the policy can be evaluated at all.
    Policy,
    /// Whether the Pod is within a limit.
    Limit(Limit),
}

/// A limit past which a Pod is refused whatever the failure policy, since its author could grow it on purpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Limit {
    Containers,
    DeviceResources,
    Images,
    Findings,
    Changes,
    StepsOfUpdate,
}

impl Limit {
    pub(crate) const fn most(self) -> usize {
        match self {
            // With two changes to each, as the guards make, a patch stays well within the limit on changes.
            Self::Containers => 2500,
            // Each is searched with every pattern of every policy.
            Self::DeviceResources => 100,
            // Each can take several requests to a registry.
            Self::Images => 64,
            // A Pod can ask for a finding with every few bytes, and each takes hundreds. And the API server refuses
            // a longer patch, with an error that names no policy.
            Self::Findings | Self::Changes => 10_000,
            Self::StepsOfUpdate => 10_000_000,
        }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::Containers => "2,500 containers",
            Self::DeviceResources => "100 different extended resources",
            Self::Images => "64 different images",
            Self::StepsOfUpdate => "10,000,000 steps to judge an update by each policy",
            Self::Findings => "10,000 findings",
            Self::Changes => "10,000 changes",
        }
    }
}

/// Tells whether two findings are about the same thing, whichever policy found them and however they are worded.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Identity {
    feature: Text,
    check: Check,
    container: Option<String>,
    about: Vec<String>,
}

/// What findings need to know of their policy.
#[derive(Clone, Debug)]
pub(crate) struct PolicyInfo {
    pub(crate) name: Arc<str>,
    pub(crate) mode: Mode,
    pub(crate) failure_policy: FailurePolicy,
}

impl PolicyInfo {
    pub(crate) fn fails_closed(&self) -> bool {
        self.mode == Mode::Enforce && self.failure_policy == FailurePolicy::Fail
    }

    /// A finding about the whole Pod, with no remedy.
    pub(crate) fn finding(&self, feature: Text, check: Check, effect: Effect, problem: Text) -> Finding {
        Finding {
            policy: self.name.clone(),
            mode: self.mode,
            feature,
            container: None,
            effect,
            problem,
            remedy: Text::default(),
            check,
            about: Vec::new(),
            alias: None,
            is_provisional: false,
            is_of_referred: false,
            may_quote_pod: false,
            widening: None,
            can_be_granted: false,
            help: None,
        }
    }

    /// Says why a feature or rule could not be evaluated. The failure policy decides what follows.
    pub(crate) fn failure(&self, feature: Text, check: Check, reason: &dyn fmt::Display) -> Finding {
        let effect = if self.failure_policy == FailurePolicy::Fail {
            Effect::Fail
        } else {
            Effect::Skip
        };
        Finding {
            may_quote_pod: true,
            ..self.finding(feature, check, effect, printable(&reason.to_string(), 1024).into())
        }
    }

    /// Says why none of the policy could be evaluated.
    pub(crate) fn total_failure(&self, reason: &dyn fmt::Display) -> Finding {
        self.failure(Text::default(), Check::Policy, reason)
    }
}

/// One thing that one policy found in a Pod. Its text is safe to print, and only a rule's own message can show an
/// environment value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "each holds or not, apart from the others")]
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
    pub(crate) check: Check,
    /// What the check was applied to, such as an annotation's key and value. A message may cut those short.
    pub(crate) about: Vec<String>,
    /// Another name than the feature's under which an exemption lifts it.
    pub(crate) alias: Option<&'static str>,
    /// Whether it rests on another object, such as a network that is absent for now.
    pub(crate) is_provisional: bool,
    /// Whether it is about an object that Pods refer to, and no Pod.
    pub(crate) is_of_referred: bool,
    /// Whether its text was computed from the Pod, and so may hold any of its values.
    pub(crate) may_quote_pod: bool,
    /// What an exemption's `allow` would need, to cover it.
    pub(crate) widening: Option<Box<Widening>>,
    /// For a denial: whether its policy's `grants` have something that would help.
    pub(crate) can_be_granted: bool,
    /// For a denial: its policy's `help`.
    pub(crate) help: Option<Arc<str>>,
}

impl Finding {
    /// Refuses a Pod that is too large to judge.
    pub(crate) fn over_limit(policy: Arc<str>, mode: Mode, limit: Limit) -> Self {
        Self {
            policy,
            mode,
            feature: Text::default(),
            container: None,
            effect: Effect::Deny,
            problem: format!("the Pod is over the limit of {}", limit.describe()).into(),
            remedy: "make it smaller".into(),
            check: Check::Limit(limit),
            about: Vec::new(),
            alias: None,
            is_provisional: false,
            is_of_referred: false,
            may_quote_pod: false,
            widening: None,
            can_be_granted: false,
            help: None,
        }
    }

    /// Names what was checked, in the same way in every release: a feature's check such as `podSecurity/hostPorts`, a
    /// part of a rule such as `gpu-cap/0` for its first validation, or `policy`.
    pub fn check_id(&self) -> String {
        let part = &self.feature;
        match &self.check {
            Check::Feature(CheckId { feature, name }) => [feature, "/", name].concat(),
            Check::Conditions => format!("{part}/matchConditions"),
            Check::Mutations => format!("{part}/mutations"),
            Check::Validation(position) => format!("{part}/{position}"),
            Check::Consequence => format!("{part}/consequence"),
            Check::Lookup(_) => format!("{part}/lookup"),
            Check::Policy => "policy".into(),
            Check::Limit(_) => "policy/limit".into(),
        }
    }

    pub(crate) fn add_to_remedy(&mut self, note: &str) {
        self.remedy = match &*self.remedy {
            "" => note.to_owned().into(),
            remedy => format!("{remedy}; {note}").into(),
        };
    }

    pub(crate) fn identity(&self) -> Identity {
        Identity {
            feature: self.feature.clone(),
            check: self.check.clone(),
            container: self.container.clone(),
            about: self.about.clone(),
        }
    }

    /// Whether one policy found the same thing twice.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        self.policy == other.policy && self.check == other.check && self.identity() == other.identity()
    }

    /// Whether both are the same check's finding about the same thing, under whichever policy and spelling.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        (&self.check, &self.container, &self.about) == (&other.check, &other.container, &other.about)
    }

    /// Whether one policy says the same of two containers.
    pub fn differs_only_in_container(&self, other: &Self) -> bool {
        self.container.is_some()
            && other.container.is_some()
            && (&self.check, self.effect) == (&other.check, other.effect)
            && (&self.policy, &self.feature) == (&other.policy, &other.feature)
            && (&self.problem, &self.remedy) == (&other.problem, &other.remedy)
    }

    /// Whether it refuses the Pod.
    pub fn denies(&self) -> bool {
        self.mode == Mode::Enforce && self.would_deny()
    }

    /// Whether it would refuse the Pod, were its policy enforced.
    pub fn would_deny(&self) -> bool {
        matches!(self.effect, Effect::Deny | Effect::Fail)
    }

    /// Whether the policy, if it were enforced, would change or refuse the Pod for it.
    pub(crate) fn is_violation(&self) -> bool {
        self.effect.is_change() || self.would_deny()
    }

    /// For an error that lies in the forecast, and says nothing of what admission would do.
    pub(crate) fn take_for_unknown(&mut self) {
        if self.effect == Effect::Fail {
            self.effect = Effect::Skip;
        }
    }

    /// As [`describe`](Self::describe), unless that could show a value of the Pod.
    pub fn describe_discreetly(&self) -> String {
        if !self.may_quote_pod {
            return self.describe();
        }
        let outcome = if self.effect.is_error() {
            "could not be evaluated"
        } else {
            "is not met"
        };
        format!("the check {} {outcome}", self.check_id())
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
        self.about = Vec::new();
        self.widening = None;
    }

    /// The finding without the policy's name.
    pub fn describe(&self) -> String {
        const ROOM_FOR_NAME: usize = 64;
        let mut line = String::with_capacity(ROOM_FOR_NAME + self.problem.len() + self.remedy.len());
        if let Some(name) = &self.container {
            line.extend(["container ", &quoted(name), " "]);
        }
        line += &self.problem;
        if !self.remedy.is_empty() {
            line += if self.effect.is_change() { "; fix: " } else { "; " };
            line += &self.remedy;
        }
        line
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match (self.effect, self.mode == Mode::Enforce) {
            (Effect::Fill | Effect::Override, true) => " changed the Pod",
            (Effect::Fill | Effect::Override, false) => " would change the Pod",
            (Effect::Deny, false) if self.is_of_referred => " would deny it",
            (Effect::Deny, false) => " would deny the Pod",
            (Effect::Deny | Effect::Warn, _) => "",
            (Effect::Fail, false) => " would deny the Pod, as it could not be evaluated",
            (Effect::Skip | Effect::Fail, _) => " could not be evaluated",
        };
        write!(out, "policy {}{verb}: {}", quoted(&self.policy), self.describe())
    }
}
