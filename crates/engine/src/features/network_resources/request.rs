//! Which networks a Pod asks for, and whether it may.

use std::collections::{BTreeMap, BTreeSet};

use super::NetworkSetting;
use crate::{
    model::{facts::Lookup, objects::Network, text::quoted},
    review::{
        attributes::Attributes,
        report::{Issue, Report},
    },
    subject::{
        networks::{self, Attachment, DEFAULT_NETWORK, NETWORKS},
        pod::PodView,
    },
};

/// An annotation that one of the Pod's labels brings.
pub(super) struct Injected<'a> {
    pub(super) by: NetworkSetting<'a>,
    pub(super) value: &'a str,
}

/// One use of a network that exists.
pub(super) struct Attached<'a> {
    pub(super) attachment: Attachment,
    pub(super) network: &'a Network,
}

/// A Pod, with the annotations that it is about to be given.
pub(super) struct NetworkRequest<'a> {
    pub(super) pod: PodView<'a>,
    pub(super) injected: BTreeMap<&'a str, Injected<'a>>,
    attributes: &'a Attributes<'a>,
}

impl<'a> NetworkRequest<'a> {
    pub(super) fn as_written(pod: PodView<'a>, attributes: &'a Attributes<'a>) -> Self {
        Self {
            pod,
            injected: BTreeMap::new(),
            attributes,
        }
    }

    /// The Pod's own annotations win, and then those of the first policy.
    pub(super) fn with_injections(
        pod: PodView<'a>,
        attributes: &'a Attributes<'a>,
        settings: &[NetworkSetting<'a>],
    ) -> Self {
        let mut request = Self::as_written(pod, attributes);
        for &by in settings {
            for injection in &by.values.injections {
                if !pod.has_true_label(&injection.label) {
                    continue;
                }
                for (key, value) in &injection.annotations {
                    if request.annotation(key).is_none() {
                        request.injected.insert(key, Injected { by, value });
                    }
                }
            }
        }
        request
    }

    /// Warns of each annotation that a label asks for in vain, since the Pod has another value of its own.
    pub(super) fn warn_of_cancelled_injections(&self, settings: &[NetworkSetting<'_>], report: &mut Report) {
        // Of several that inject one annotation, only the first would have had its way.
        let mut seen = BTreeSet::new();
        for &by in settings {
            let asked_for = by
                .injections
                .iter()
                .filter(|injection| self.pod.has_true_label(&injection.label));
            for injection in asked_for {
                for (key, value) in &injection.annotations {
                    if !seen.insert(key.clone()) || !self.cancels(key, value, by) {
                        continue;
                    }
                    let problem = format!(
                        "label {} asks for another value of the annotation {} than the Pod's own, which stays",
                        quoted(&injection.label),
                        quoted(key)
                    );
                    let issue = Issue::in_pod("cancelled", problem).about(key);
                    report.warn(by, issue.remedy(format!("remove the label, or add {}", quoted(value))));
                }
            }
        }
    }

    /// A mesh's injector adds its network to the injected ones, and that cancels none of them.
    fn cancels(&self, key: &str, injected: &str, by: NetworkSetting<'_>) -> bool {
        let Some(own) = self.pod.annotation(key) else {
            return false;
        };
        if let Some((_, home)) = self.homes(by).into_iter().find(|(network_key, _)| *network_key == key)
            && let (Ok(own), Ok(injected)) = (networks::parse(key, own, home), networks::parse(key, injected, home))
        {
            return injected.iter().any(|attachment| !own.contains(attachment));
        }
        own != injected
    }

    pub(super) fn annotation(&self, key: &str) -> Option<&'a str> {
        self.pod
            .annotation(key)
            .or(self.injected.get(key).map(|injected| injected.value))
    }

    /// Each of the two annotations, with the namespace in which Multus looks for a network that names none.
    fn homes<'s>(&'s self, by: NetworkSetting<'s>) -> [(&'static str, &'s str); 2] {
        [
            (NETWORKS, self.attributes.request.namespace),
            (DEFAULT_NETWORK, &by.values.default_network_namespace),
        ]
    }

    /// The networks of one annotation. `None`, and a denial, if it is malformed.
    fn parse(&self, key: &str, home: &str, by: NetworkSetting<'_>, report: &mut Report) -> Option<Vec<Attachment>> {
        let Some(value) = self.annotation(key) else {
            return Some(Vec::new());
        };
        match networks::parse(key, value, home) {
            Ok(attachments) => Some(attachments),
            Err(error) => {
                let issue = Issue::in_pod("malformed", format!("annotation {key} {error}"));
                report.deny(by, issue.about(key).about(value));
                None
            }
        }
    }

    /// Reports the denials of the first policy whose isolation the Pod breaks, if there is one.
    pub(super) fn passes_isolation(&self, settings: &[NetworkSetting<'_>], report: &mut Report) -> bool {
        let before = report.findings().len();
        for &by in settings.iter().filter(|setting| setting.namespace_isolation) {
            self.check_isolation(by, report);
            if report.findings().len() > before {
                return false;
            }
        }
        true
    }

    fn check_isolation(&self, by: NetworkSetting<'_>, report: &mut Report) {
        let own = self.attributes.request.namespace;
        for (key, home) in self.homes(by) {
            let offered = self.offered(key, home, by);
            for attachment in self.parse(key, home, by, report).unwrap_or_default() {
                let namespace = &attachment.namespace;
                let is_shared = by.global_namespaces.contains(namespace) || offered.contains(&attachment);
                if namespace == own || namespace == home || is_shared {
                    continue;
                }
                let problem = format!("annotation {key} names network {attachment}, which is in another namespace");
                let issue = Issue::in_pod("isolation", problem)
                    .about(key)
                    .about(attachment.to_string());
                report.deny(by, issue.remedy("use a network of the Pod's own, or a global one"));
            }
        }
    }

    /// The networks that a policy's own injections give this Pod under one annotation.
    fn offered(&self, key: &str, home: &str, by: NetworkSetting<'_>) -> Vec<Attachment> {
        let mut offered = Vec::new();
        for injection in &by.injections {
            if let Some(value) = injection.annotations.get(key)
                && self.pod.has_true_label(&injection.label)
            {
                offered.extend(networks::parse(key, value, home).unwrap_or_default());
            }
        }
        offered
    }

    /// The networks of both annotations, as the first of `settings` reads them. `None` unless all are known to exist.
    pub(super) fn networks(&self, settings: &[NetworkSetting<'_>], report: &mut Report) -> Option<Vec<Attached<'a>>> {
        let by = *settings.first()?;
        let [secondary, default] = self.homes(by).map(|(key, home)| self.parse(key, home, by, report));
        let attachments = [secondary?, default?].concat();

        let mut found = Vec::new();
        for (position, attachment) in attachments.iter().enumerate() {
            match self
                .attributes
                .facts
                .network(&attachment.namespace, &attachment.name, &mut report.missing)
            {
                Lookup::Found(network) => found.push(Attached {
                    attachment: attachment.clone(),
                    network,
                }),
                Lookup::Absent if !attachments[..position].contains(attachment) => {
                    let issue = Issue::in_pod("absent", format!("network {attachment} does not exist"))
                        .about(attachment.to_string())
                        .provisional();
                    report.deny(
                        by,
                        issue.remedy("create its NetworkAttachmentDefinition, or correct the name"),
                    );
                }
                Lookup::Failed(error) => report.fail(settings, &error),
                Lookup::Absent | Lookup::Pending => {}
            }
        }
        (found.len() == attachments.len()).then_some(found)
    }
}
