//! Compiled exemptions.
//!
//! An exemption's conditions fall into three groups, which are asked about apart: those on the Pod and its namespace,
//! those on the requester, whom nobody knows for an existing Pod, and the images, which go container by container.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podusher_api as api;
use wildmatch::WildMatch;

use crate::{
    model::{
        finding::Finding, objects::Namespace, problem::Problems, review::Origin, selector::Selector, text::quoted,
    },
    review::attributes::Attributes,
    subject::pod::PodView,
};

/// The image of each of a Pod's containers, by name.
pub(crate) type Images<'a> = BTreeMap<&'a str, &'a str>;

/// Under `from`, the whole policy.
pub(crate) const EVERYTHING: &str = "*";

#[derive(Debug)]
pub(crate) struct Exemption {
    pub(crate) source: api::Exemption,
    /// The other spellings of the features that it names.
    spellings: Vec<&'static str>,
    pub(crate) namespace_selector: Selector,
    pub(crate) pod_selector: Selector,
    images: Option<Vec<WildMatch>>,
}

impl Exemption {
    /// `liftable` names what `from` may hold besides `*`.
    pub(super) fn compile(
        source: &api::Exemption,
        liftable: &[&str],
        path: &str,
        problems: &mut Problems,
    ) -> Option<Self> {
        let before = problems.count();
        for (index, name) in source.from.iter().enumerate() {
            if name != EVERYTHING && !liftable.contains(&name.as_str()) {
                let message = format!("{} is not one of {} or \"*\"", quoted(name), liftable.join(", "));
                problems.add(&format!("{path}.from[{index}]"), message);
            }
        }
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
        let namespace_selector = compile_selector(
            source.namespace_selector.as_ref(),
            &format!("{path}.namespaceSelector"),
            problems,
        );
        let pod_selector = compile_selector(source.pod_selector.as_ref(), &format!("{path}.podSelector"), problems);
        if problems.count() > before {
            return None;
        }
        Some(Self {
            source: source.clone(),
            spellings: Vec::new(),
            namespace_selector: namespace_selector?,
            pod_selector: pod_selector?,
            images: source.images.as_deref().map(compile_globs),
        })
    }

    pub(super) fn reads_namespace(&self) -> bool {
        !self.namespace_selector.selects_everything()
    }

    pub(crate) fn is_by_namespace_alone(&self) -> bool {
        let source = &self.source;
        let lists = [&source.service_accounts, &source.users, &source.groups, &source.images];
        lists.iter().all(|list| list.is_none()) && source.pod_selector.is_none()
    }

    pub(crate) fn count_globs(&self) -> usize {
        self.images.as_ref().map_or(0, Vec::len)
    }

    pub(crate) fn has_expired(&self, now: Timestamp) -> bool {
        self.source.expires.is_some_and(|expires| expires <= now)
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
    pub(super) fn reaches(&self, namespace: &Namespace) -> bool {
        let own = namespace.label(Namespace::NAME_LABEL);
        is_absent_or_has(self.source.namespaces.as_deref(), |name| Some(name.as_str()) == own)
            && is_absent_or_has(self.source.service_accounts.as_deref(), |name| {
                name.split('/').next() == own
            })
            && self.namespace_selector.matches(|key| namespace.label(key))
    }

    /// Whether its conditions on the requester are known to hold.
    pub(crate) fn fits_requester(&self, origin: &Origin) -> bool {
        let api::Exemption { users, groups, .. } = &self.source;
        let Origin::Requested(user) = origin else {
            return users.is_none() && groups.is_none();
        };
        is_absent_or_has(users.as_deref(), |name| *name == user.username)
            && is_absent_or_has(groups.as_deref(), |name| user.groups.contains(name))
    }

    pub(crate) fn fits_image(&self, image: &str) -> bool {
        is_absent_or_has(self.images.as_deref(), |glob| glob.matches(image))
    }

    /// Has it lift another spelling of a feature, if it names that feature.
    pub(super) fn extend_to(&mut self, spelling: &'static str, feature: &str) {
        if self.lifts(feature) {
            self.spellings.push(spelling);
        }
    }

    /// Whether it names a feature or a rule.
    pub(crate) fn lifts(&self, part: &str) -> bool {
        self.source.from.iter().any(|name| name == EVERYTHING || name == part) || self.spellings.contains(&part)
    }

    /// Whether it lifts a finding, given that its conditions on the Pod and the requester hold.
    pub(crate) fn lifts_finding(&self, finding: &Finding, images: &Images<'_>) -> bool {
        if !self.lifts_source_of(finding) {
            return false;
        }
        match finding.container.as_deref().and_then(|name| images.get(name)) {
            Some(image) => self.fits_image(image),
            None => images.values().all(|image| self.fits_image(image)),
        }
    }

    /// Whether it names what made a finding.
    pub(crate) fn lifts_source_of(&self, finding: &Finding) -> bool {
        self.lifts(&finding.feature) || finding.alias.is_some_and(|alias| self.lifts(alias))
    }
}

fn compile_selector(source: Option<&api::LabelSelector>, path: &str, problems: &mut Problems) -> Option<Selector> {
    let selector = Selector::compile(source, path, problems)?;
    if source.is_some() && selector.selects_everything() {
        problems.add(path, "is empty, so it would select everything");
    }
    Some(selector)
}

fn compile_globs(globs: &[String]) -> Vec<WildMatch> {
    globs.iter().map(|glob| WildMatch::new(glob)).collect()
}

/// A condition that is not given holds.
fn is_absent_or_has<T>(list: Option<&[T]>, fits: impl Fn(&T) -> bool) -> bool {
    list.is_none_or(|list| list.iter().any(fits))
}
