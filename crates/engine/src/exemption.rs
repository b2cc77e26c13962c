//! Compiled exemptions.

use podusher_api as api;
use serde_json::Value;
use wildmatch::WildMatch;

use crate::{Namespace, Request, Selector, compile::Problems, pod, quoted};

#[derive(Debug)]
pub(crate) struct Exemption {
    pub(crate) source: api::Exemption,
    namespace_selector: Selector,
    pod_selector: Selector,
    images: Option<Vec<WildMatch>>,
}

impl Exemption {
    /// `liftable` names what `from` may hold besides `*`.
    pub(crate) fn compile(
        source: api::Exemption,
        liftable: &[&str],
        path: &str,
        problems: &mut Problems,
    ) -> Option<Self> {
        let before = problems.len();
        for (index, name) in source.from.iter().enumerate() {
            if name != "*" && !liftable.contains(&name.as_str()) {
                let known = liftable.join(", ");
                problems.add(
                    &format!("{path}.from[{index}]"),
                    format!("{} is not one of {known} or \"*\"", quoted(name)),
                );
            }
        }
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
        let mut selector = |source: &Option<api::LabelSelector>, field| {
            let path = format!("{path}.{field}");
            let selector = Selector::compile(source.as_ref(), &path, problems)?;
            if source.is_some() && selector.selects_everything() {
                problems.add(&path, "is empty, so it would select everything");
            }
            Some(selector)
        };
        let namespace_selector = selector(&source.namespace_selector, "namespaceSelector");
        let pod_selector = selector(&source.pod_selector, "podSelector")?;
        let images = source
            .images
            .as_ref()
            .map(|globs| globs.iter().map(|glob| WildMatch::new(glob)).collect());
        (problems.len() == before).then_some(Self {
            source,
            namespace_selector: namespace_selector?,
            pod_selector,
            images,
        })
    }

    pub(crate) fn needs_namespace(&self) -> bool {
        !self.namespace_selector.selects_everything()
    }

    /// Whether it is unexpired, and its conditions on the Pod and its namespace hold.
    pub(crate) fn fits(&self, request: &Request<'_>, namespace: &Namespace, pod: &Value) -> bool {
        let account = (request.namespace, pod::service_account(pod));
        self.source.expires.is_none_or(|expires| request.now < expires)
            && permits(self.source.namespaces.as_deref(), |name| name == request.namespace)
            && permits(self.source.service_accounts.as_deref(), |name| {
                name.split_once('/') == Some(account)
            })
            && self.namespace_selector.matches(|key| namespace.label(key))
            && self.pod_selector.matches(|key| pod::label(pod, key))
    }

    /// Whether its conditions on the requester hold. They do not for an unknown one.
    pub(crate) fn fits_requester(&self, request: &Request<'_>) -> bool {
        permits(self.source.users.as_deref(), |name| {
            request.user.is_some_and(|user| user.username == name)
        }) && permits(self.source.groups.as_deref(), |name| {
            request
                .user
                .is_some_and(|user| user.groups.iter().any(|group| group == name))
        })
    }

    pub(crate) fn lifts(&self, feature: &str) -> bool {
        self.source.from.iter().any(|name| name == "*" || name == feature)
    }

    pub(crate) fn fits_image(&self, image: &str) -> bool {
        self.images
            .as_ref()
            .is_none_or(|globs| globs.iter().any(|glob| glob.matches(image)))
    }
}

fn permits(condition: Option<&[String]>, holds: impl Fn(&str) -> bool) -> bool {
    condition.is_none_or(|names| names.iter().any(|name| holds(name)))
}
