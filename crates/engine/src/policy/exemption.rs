//! Whether an exemption is sound, and when its conditions hold.
//!
//! Those fall into three groups, which are asked about apart: those on the Pod and its namespace, those on the requester,
//! whom nobody knows for an existing Pod, and the images, which go container by container.

use podusher_api::{PolicyExemption, Terms, Widening};
use serde_json::Value;

use crate::{
    model::{
        exemption::{EVERYTHING, Exemption, Images, first_beyond},
        finding::{Check, Finding},
        objects::Namespace,
        problem::Problems,
        review::Origin,
        text::{nearest, quoted},
    },
    review::attributes::Attributes,
    subject::pod::{PodView, clean_path},
};

const MAX_PARAMS_BYTES: usize = 4 << 10;

/// What one policy has, and so what terms can name.
#[derive(Clone, Copy)]
pub(super) struct Vocabulary<'a> {
    /// Its features and rules, and the checks of each.
    pub(super) liftable: &'a [String],
    pub(super) params: &'a Value,
}

impl Vocabulary<'_> {
    pub(super) fn check_from(self, from: &[String], path: &str, problems: &mut Problems) {
        for (index, name) in from.iter().enumerate() {
            if name == EVERYTHING || self.liftable.contains(name) {
                continue;
            }
            let (checks, parts): (Vec<_>, Vec<_>) = self
                .liftable
                .iter()
                .map(String::as_str)
                .partition(|name| name.contains('/'));
            let message = match nearest(name, checks.into_iter()) {
                Some(check) => format!("{} is no check; did you mean {check}?", quoted(name)),
                None => format!(
                    "{} is not one of {} or \"*\", nor a check of one",
                    quoted(name),
                    parts.join(", ")
                ),
            };
            problems.add(&format!("{path}.from[{index}]"), message);
        }
    }

    pub(super) fn check_params(self, terms: &Terms, path: &str, problems: &mut Problems) {
        for (name, value) in terms.params.iter().flatten() {
            match self.params.get(name) {
                Some(own) if type_of(value) == type_of(own) => {}
                Some(own) => problems.add(
                    &format!("{path}.params"),
                    format!("{} must stay {}", quoted(name), type_of(own)),
                ),
                None => problems.add(
                    &format!("{path}.params"),
                    format!("{} is not among the policy's params", quoted(name)),
                ),
            }
        }
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(number) if number.is_f64() => "a number with a fraction",
        Value::Number(_) => "a whole number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

/// What must hold of terms under any policy.
pub(super) fn check_terms(terms: &Terms, path: &str, problems: &mut Problems) {
    let allows_nothing = terms.allow.as_ref().is_none_or(|allow| *allow == Widening::default());
    if terms.from.is_empty() && allows_nothing && terms.params.as_ref().is_none_or(serde_json::Map::is_empty) {
        problems.add(path, "needs one of from, allow or params");
    }
    if serde_json::to_string(&terms.params).is_ok_and(|json| json.len() > MAX_PARAMS_BYTES) {
        problems.add(&format!("{path}.params"), "must have at most 4 KiB as JSON");
    }
    check_paths(terms.allow.as_ref(), path, problems);
}

/// Paths are compared as text, so `/data/../etc` must not pass for one under `/data`.
pub(super) fn check_paths(allow: Option<&Widening>, path: &str, problems: &mut Problems) {
    for (index, allowance) in allow.iter().flat_map(|allow| &allow.host_paths).enumerate() {
        let clean = format!("/{}", clean_path(&allowance.path_prefix).join("/"));
        if clean != allowance.path_prefix {
            let field = format!("{path}.allow.hostPaths[{index}].pathPrefix");
            problems.add(&field, format!("must be absolute and clean, as {} is", quoted(&clean)));
        }
    }
}

impl Exemption {
    /// Compiles one of a policy's own.
    pub(super) fn compile(
        source: &PolicyExemption,
        vocabulary: Vocabulary<'_>,
        path: &str,
        problems: &mut Problems,
    ) -> Option<Self> {
        let before = problems.count();
        check_terms(&source.terms, path, problems);
        vocabulary.check_from(&source.terms.from, path, problems);
        vocabulary.check_params(&source.terms, path, problems);
        // A tenant chooses a Pod's labels and images, so those alone must not do.
        let lists = [
            &source.namespaces,
            &source.service_accounts,
            &source.users,
            &source.groups,
        ];
        if source.namespace_selector.is_none() && lists.iter().all(|list| list.is_none()) {
            problems.add(
                path,
                "needs one of namespaces, namespaceSelector, serviceAccounts, users or groups",
            );
        }
        let exemption = Self::new(source.clone(), None, path, problems);
        (problems.count() == before).then_some(exemption)
    }

    pub(super) fn reads_namespace(&self) -> bool {
        !self.namespace_selector.selects_everything()
    }

    /// Whether it covers every Pod of the namespaces in which it holds.
    pub fn is_by_namespace_alone(&self) -> bool {
        let source = &self.source;
        let lists = [&source.service_accounts, &source.users, &source.groups, &source.images];
        lists.iter().all(|list| list.is_none()) && source.pod_selector.is_none()
    }

    /// Whether its conditions on the Pod and its namespace hold.
    pub(crate) fn fits_pod(&self, pod: PodView<'_>, attributes: &Attributes<'_>) -> bool {
        self.fits_pod_in(pod, attributes.request.namespace, &attributes.namespace)
    }

    pub(crate) fn fits_pod_in(&self, pod: PodView<'_>, namespace: &str, object: &Namespace) -> bool {
        let account = (namespace, pod.service_account());
        is_absent_or_has(self.source.namespaces.as_deref(), |name| name == namespace)
            && is_absent_or_has(self.source.service_accounts.as_deref(), |name| {
                name.split_once('/') == Some(account)
            })
            && self.namespace_selector.matches(|key| object.label(key))
            && self.pod_selector.matches(|key| pod.label(key))
    }

    /// Whether its conditions can hold for some Pod in a namespace.
    pub fn reaches(&self, namespace: &Namespace) -> bool {
        let own = namespace.label(Namespace::NAME_LABEL);
        is_absent_or_has(self.source.namespaces.as_deref(), |name| Some(name.as_str()) == own)
            && is_absent_or_has(self.source.service_accounts.as_deref(), |name| {
                name.split('/').next() == own
            })
            && self.namespace_selector.matches(|key| namespace.label(key))
    }

    /// Whether its conditions on the requester are known to hold.
    pub(crate) fn fits_requester(&self, origin: &Origin) -> bool {
        let PolicyExemption { users, groups, .. } = &self.source;
        let Origin::Requested(user) = origin else {
            return !self.depends_on_requester();
        };
        is_absent_or_has(users.as_deref(), |name| *name == user.username)
            && is_absent_or_has(groups.as_deref(), |name| user.groups.contains(name))
    }

    pub(crate) fn fits_every_image(&self, pod: PodView<'_>) -> bool {
        self.count_globs() == 0 || pod.containers().all(|container| self.fits_image(container.image()))
    }

    pub(crate) fn fits_some_image(&self, pod: PodView<'_>) -> bool {
        self.count_globs() == 0 || pod.containers().any(|container| self.fits_image(container.image()))
    }

    /// Whether its images are those that a finding is about.
    pub(crate) fn fits_images_of(&self, finding: &Finding, images: &Images<'_>) -> bool {
        match finding.container.as_deref().and_then(|name| images.get(name)) {
            Some(image) => self.fits_image(image),
            None => images.values().all(|image| self.fits_image(image)),
        }
    }

    /// Whether it may do away with a finding, given that its conditions on the Pod and the requester hold.
    pub(crate) fn lifts_finding(&self, finding: &Finding, images: &Images<'_>) -> bool {
        self.lifts_source_of(finding) && self.fits_images_of(finding, images)
    }

    /// Whether any of its terms bears on a finding.
    pub(crate) fn lifts_source_of(&self, finding: &Finding) -> bool {
        let Terms { allow, params, .. } = self.terms();
        let is_of_rule = matches!(
            finding.check,
            Check::Conditions | Check::Mutations | Check::Validation(_)
        );
        self.lifts(&finding.feature)
            || finding.alias.is_some_and(|alias| self.lifts(alias))
            || self.lifts(&finding.check_id())
            || (is_of_rule && params.is_some())
            || allow
                .as_ref()
                .zip(finding.widening.as_deref())
                .is_some_and(|(own, needed)| first_beyond(needed, own).is_none())
    }
}

/// A condition that is not given holds.
fn is_absent_or_has<T>(list: Option<&[T]>, fits: impl Fn(&T) -> bool) -> bool {
    list.is_none_or(|list| list.iter().any(fits))
}
