//! What a policy lets `Exemption` objects give. Each is held to that by itself, at every review, so that nothing rests on
//! the webhook which refuses a bad one.

use jiff::{SignedDuration, Span, SpanRelativeTo};
use podusher_api::{self as api, Terms, Widening};

use super::{
    Policy,
    exemption::{Vocabulary, check_paths},
};
use crate::model::{
    exemption::{EVERYTHING, Exemption, first_beyond},
    finding::{Check, Effect, Finding},
    problem::{Problem, Problems},
    text::quoted,
};

#[derive(Debug)]
pub(crate) struct Grants {
    pub(crate) source: api::Grants,
    max_duration: Option<SignedDuration>,
    /// All that `from` stands for.
    liftable: Vec<String>,
}

/// What a team could ask for about one reason of a denial.
#[derive(Clone, Debug, PartialEq)]
pub enum Relief {
    /// An Exemption with these terms lifts it.
    Terms(Terms),
    /// Other values of the parameters that can be granted may mend it.
    Params,
    /// The policy grants nothing that would help.
    None,
}

impl Grants {
    pub(super) fn compile(source: &api::Grants, vocabulary: Vocabulary<'_>, problems: &mut Problems) -> Self {
        const PATH: &str = "spec.grants";
        vocabulary.check_from(&source.from, PATH, problems);
        check_paths(source.allow.as_ref(), PATH, problems);
        for name in source
            .params
            .iter()
            .filter(|name| vocabulary.params.get(name).is_none())
        {
            problems.add(
                "spec.grants.params",
                format!("{} is not among the policy's params", quoted(name)),
            );
        }
        let is_named = |name: &&String| {
            let part = name.split('/').next().unwrap_or_default();
            source
                .from
                .iter()
                .any(|own| own == EVERYTHING || own == *name || own == part)
        };
        let everything = [EVERYTHING.to_owned()];
        // The schema has checked its form.
        let span = source
            .max_duration
            .as_ref()
            .map(|text| text.parse::<Span>().unwrap_or_default());
        Self {
            liftable: vocabulary
                .liftable
                .iter()
                .chain(&everything)
                .filter(is_named)
                .cloned()
                .collect(),
            max_duration: span.map(|span| {
                span.to_duration(SpanRelativeTo::days_are_24_hours())
                    .unwrap_or_default()
            }),
            source: source.clone(),
        }
    }

    fn first_excess(&self, terms: &Terms) -> Option<String> {
        let nothing = Widening::default();
        let most = self.source.allow.as_ref().unwrap_or(&nothing);
        let from = terms.from.iter().find(|name| !self.liftable.contains(name));
        let allowance = terms.allow.as_ref().and_then(|wanted| first_beyond(wanted, most));
        let mut params = terms.params.iter().flat_map(serde_json::Map::keys);
        let param = params.find(|name| !self.source.params.contains(name));
        let (field, name) = match (from, allowance, param) {
            (Some(name), ..) => ("from", name.as_str()),
            (_, Some(name), _) => ("allow", name),
            (.., Some(name)) => ("params", name.as_str()),
            (None, None, None) => return None,
        };
        Some(format!(
            "spec.{field}: {} goes beyond the policy's grants.{field}",
            quoted(name)
        ))
    }
}

impl Policy {
    /// Why an object that names this policy is void, if it is.
    pub fn voids(&self, exemption: &Exemption) -> Option<String> {
        let object = exemption.object.as_ref()?;
        if object.flaw.is_some() {
            return object.flaw.clone();
        }
        let Some(grants) = &self.parts.grants else {
            return Some(format!("the policy {} has no grants", quoted(self.name())));
        };
        if let Some(excess) = grants.first_excess(exemption.terms()) {
            return Some(excess);
        }
        let lasts = exemption
            .source
            .expires
            .map(|expires| expires.duration_since(object.created));
        if grants
            .max_duration
            .is_some_and(|most| lasts.is_none_or(|lasts| lasts > most))
        {
            let most = grants.source.max_duration.as_deref().unwrap_or_default();
            return Some(format!(
                "spec.expires: must be at most {most} after its creation, the policy's grants.maxDuration"
            ));
        }
        let mut problems = Problems::default();
        let vocabulary = Vocabulary {
            liftable: &grants.liftable,
            params: &self.parts.params,
        };
        vocabulary.check_params(exemption.terms(), "spec", &mut problems);
        problems.into_vec().first().map(Problem::to_string)
    }

    /// The narrowest that can be granted about one of its denials.
    pub fn relief_from(&self, denial: &Finding) -> Relief {
        let Some(grants) = &self.parts.grants else {
            return Relief::None;
        };
        let allowing = denial.widening.as_deref().map(|widening| Terms {
            allow: Some(widening.clone()),
            ..Terms::default()
        });
        let lifting = Terms {
            from: vec![denial.check_id()],
            ..Terms::default()
        };
        if let Some(terms) = allowing
            .into_iter()
            .chain([lifting])
            .find(|terms| grants.first_excess(terms).is_none())
        {
            return Relief::Terms(terms);
        }
        let mut rules = self.parts.rules.iter();
        let reads_params = rules.any(|rule| rule.name == denial.feature && rule.reads_params());
        let is_unmet = matches!(denial.check, Check::Validation(_)) && denial.effect == Effect::Deny;
        if is_unmet && reads_params && !grants.source.params.is_empty() {
            return Relief::Params;
        }
        Relief::None
    }
}
