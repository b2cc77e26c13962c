//! An exemption: a policy's own, or an object. Both have the same terms and conditions, and one judge.
//!
//! Its *terms* say what it gives: whole features and rules or single checks that it lifts, more that `podSecurity`
//! allows, and other values of parameters. `policy::exemption` says when its *conditions* hold.

use std::collections::BTreeMap;

use jiff::Timestamp;
use podusher_api::{HostPathAllowance, PolicyExemption, Terms, Widening};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::{problem::Problems, selector::Selector};

/// The image of each of a Pod's containers, by name.
pub(crate) type Images<'a> = BTreeMap<&'a str, &'a str>;

/// Under `from`, the whole policy.
pub(crate) const EVERYTHING: &str = "*";

/// An exemption, ready to be matched.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    from = "(PolicyExemption, Option<Object>)",
    into = "(PolicyExemption, Option<Object>)"
)]
pub struct Exemption {
    /// As it was written. An object's namespace stands under `namespaces`.
    pub source: PolicyExemption,
    /// `None` for a policy's own.
    pub(crate) object: Option<Object>,
    /// The other spellings of the features that it names.
    spellings: Vec<&'static str>,
    pub(crate) namespace_selector: Selector,
    pub(crate) pod_selector: Selector,
    images: Option<Vec<WildMatch>>,
}

/// What an `Exemption` object has besides.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Object {
    pub(crate) policy: String,
    pub(crate) created: Timestamp,
    /// Why it is void, whatever its policy grants.
    pub(crate) flaw: Option<String>,
}

impl From<(PolicyExemption, Option<Object>)> for Exemption {
    fn from((source, object): (PolicyExemption, Option<Object>)) -> Self {
        Self::new(source, object, "", &mut Problems::default())
    }
}

impl From<Exemption> for (PolicyExemption, Option<Object>) {
    fn from(exemption: Exemption) -> Self {
        (exemption.source, exemption.object)
    }
}

impl Exemption {
    /// It must not be used if this has added a problem.
    pub(crate) fn new(source: PolicyExemption, object: Option<Object>, path: &str, problems: &mut Problems) -> Self {
        let mut compile = |written: Option<_>, field: &str| {
            let path = format!("{path}.{field}");
            let selector = Selector::compile(written, &path, problems);
            if written.is_some() && selector.as_ref().is_some_and(Selector::selects_everything) {
                problems.add(&path, "is empty, so it would select everything");
            }
            selector.unwrap_or_default()
        };
        Self {
            namespace_selector: compile(source.namespace_selector.as_ref(), "namespaceSelector"),
            pod_selector: compile(source.pod_selector.as_ref(), "podSelector"),
            images: source
                .images
                .as_ref()
                .map(|globs| globs.iter().map(|glob| WildMatch::new(glob)).collect()),
            spellings: Vec::new(),
            source,
            object,
        }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.source.name
    }

    /// The policy that an object names. `None` for a policy's own exemption.
    pub fn policy(&self) -> Option<&str> {
        Some(&self.object.as_ref()?.policy)
    }

    /// Whether its time has passed.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.source.expires.is_some_and(|expires| expires <= now)
    }

    /// Whether it is for some users or groups only. Nobody knows who created an existing Pod.
    pub fn depends_on_requester(&self) -> bool {
        self.source.users.is_some() || self.source.groups.is_some()
    }

    pub(crate) fn terms(&self) -> &Terms {
        &self.source.terms
    }

    pub(crate) fn count_globs(&self) -> usize {
        self.images.as_ref().map_or(0, Vec::len)
    }

    pub(crate) fn fits_image(&self, image: &str) -> bool {
        self.images
            .as_ref()
            .is_none_or(|globs| globs.iter().any(|glob| glob.matches(image)))
    }

    /// Has it lift another spelling of a feature, if it names that feature.
    pub(crate) fn extend_to(&mut self, spelling: &'static str, feature: &str) {
        if self.lifts(feature) {
            self.spellings.push(spelling);
        }
    }

    /// Whether `from` names a feature, a rule or a check.
    pub fn lifts(&self, part: &str) -> bool {
        self.terms().from.iter().any(|name| name == EVERYTHING || name == part) || self.spellings.contains(&part)
    }

    /// Whether it names single checks of a feature or a rule.
    pub(crate) fn lifts_checks_of(&self, part: &str) -> bool {
        self.terms()
            .from
            .iter()
            .any(|name| name.split_once('/').is_some_and(|(own, _)| own == part))
    }
}

/// The first capability or path of `wanted` that `most` does not give. The paths must be clean.
pub(crate) fn first_beyond<'a>(wanted: &'a Widening, most: &Widening) -> Option<&'a str> {
    let is_given = |path: &HostPathAllowance| {
        most.host_paths.iter().any(|given| {
            let rest = path.path_prefix.strip_prefix(given.path_prefix.trim_end_matches('/'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/')) && (path.read_only || !given.read_only)
        })
    };
    let capability = wanted
        .capabilities
        .iter()
        .find(|name| !most.capabilities.contains(name));
    let path = wanted.host_paths.iter().find(|path| !is_given(path));
    capability.or(path.map(|path| &path.path_prefix)).map(String::as_str)
}
