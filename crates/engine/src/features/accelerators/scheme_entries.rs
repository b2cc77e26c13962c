//! Tells the entries of `env` that a sharing scheme writes from forgeries of them.

use serde_json::Value;

use super::{
    kai,
    schemes::{Scheme, Writes},
    settings::Sharing,
    variables::literal_value,
    vendors::NVIDIA,
};
use crate::{
    model::{
        device_count::device_count,
        json::text,
        key_pattern::matches_any,
        review::{Change, Request},
        text::quoted,
    },
    subject::pod::Container,
};

/// The value that gives a container NVIDIA's driver, and no GPU.
pub(super) const DRIVER_ONLY: &str = "none";

/// Why an entry that looks like a scheme's cannot be trusted. Each continues "..., but".
#[derive(Debug, thiserror::Error)]
pub(super) enum Flaw {
    #[error("the Pod's scheduler is not {}", quoted(.0))]
    OtherScheduler(String),
    #[error("the Pod names its node, and so skips the scheduler")]
    Pinned,
    #[error("this container has no fraction")]
    NoFraction,
    #[error("this container has no limit on a GPU")]
    NoGpu,
    #[error("the annotation {} does not end in {}", kai::PREFIX, kai::PROTECTED_ENDING)]
    UnprotectedName,
    #[error("it is not the key of the same name in the ConfigMap {}", quoted(.0))]
    OtherKey(String),
    #[error("it is optional")]
    Optional,
    #[error("it does not read the annotation of a device that the container has a limit on")]
    OtherField,
}

/// One entry of a container's `env`, in the request that brings it.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub(super) json: &'a Value,
    pub(super) container: Container<'a>,
    pub(super) request: Request<'a>,
}

impl<'a> Entry<'a> {
    /// The key of the annotation that it takes its value from.
    fn annotation_read(self) -> Option<&'a str> {
        let field = text(&self.json["valueFrom"]["fieldRef"]["fieldPath"]);
        field.strip_prefix("metadata.annotations['")?.strip_suffix("']")
    }

    /// Whether this entry for a main variable has the form that a scheme gives it.
    pub(super) fn resembles(self, scheme: &Scheme) -> bool {
        let source = &self.json["valueFrom"];
        match scheme.writes {
            Writes::Value(value) => literal_value(self.json) == Some(value),
            Writes::VariableFromConfigMap => {
                let pod = self.container.pod();
                let is_kais = kai::asks_for_fraction(pod) || pod.annotation(kai::PREFIX).is_some();
                is_kais && source["configMapKeyRef"].is_object()
            }
            Writes::VariableFromAnnotation(key) => self.annotation_read() == Some(key),
            Writes::VariableFromAnnotationOfResource => source["fieldRef"].is_object(),
            Writes::Nothing | Writes::DevicePaths => false,
        }
    }

    /// Checks an entry that [resembles](Self::resembles) the scheme's.
    pub(super) fn check(self, sharing: &Sharing) -> Result<(), Flaw> {
        match sharing.scheme.writes {
            Writes::VariableFromConfigMap => {
                self.check_config_map_key(sharing)?;
                // Were the key missing, the container would keep its image's `all`.
                if self.json["valueFrom"]["configMapKeyRef"]["optional"] == true {
                    return Err(Flaw::Optional);
                }
                Ok(())
            }
            Writes::VariableFromAnnotation(_) => self.check_has_gpu(sharing),
            Writes::VariableFromAnnotationOfResource => self.check_annotation_field(sharing),
            Writes::Value(_) | Writes::Nothing | Writes::DevicePaths => Ok(()),
        }
    }

    /// Checks that it takes the key of its own name from the ConfigMap that KAI's binder fills.
    pub(super) fn check_config_map_key(self, sharing: &Sharing) -> Result<(), Flaw> {
        let config_map = fraction_config_map(self.container, self.request, sharing)?;
        let reference = &self.json["valueFrom"]["configMapKeyRef"];
        if reference["name"] != *config_map || reference["key"] != self.json["name"] {
            return Err(Flaw::OtherKey(config_map));
        }
        Ok(())
    }

    /// The annotation lists the GPUs of the whole Pod, so a container that has none must not read it.
    fn check_has_gpu(self, sharing: &Sharing) -> Result<(), Flaw> {
        check_scheduler(self.container, self.request, sharing)?;
        let mut limits = self.container.extended_limits();
        let has_gpu =
            limits.any(|(resource, _)| resource == NVIDIA.usual_resource || sharing.scheme.has_resource(resource));
        if !has_gpu || self.container.is_ephemeral() {
            return Err(Flaw::NoGpu);
        }
        Ok(())
    }

    fn check_annotation_field(self, sharing: &Sharing) -> Result<(), Flaw> {
        check_scheduler(self.container, self.request, sharing)?;
        let key = self.annotation_read().ok_or(Flaw::OtherField)?;
        // The scheduler writes only the annotation of a resource that it allocates.
        let is_allocated =
            device_count(key, self.container.limit(key)).is_ok_and(|count| count > 0) && !self.container.is_ephemeral();
        if !is_allocated || !matches_any(sharing.scheme.allocations, key) {
            return Err(Flaw::OtherField);
        }
        Ok(())
    }
}

/// The ConfigMap that KAI's binder will fill for a container.
pub(super) fn fraction_config_map(
    container: Container<'_>,
    request: Request<'_>,
    sharing: &Sharing,
) -> Result<String, Flaw> {
    check_scheduler(container, request, sharing)?;
    if !kai::gets_fraction(container) {
        return Err(Flaw::NoFraction);
    }
    let prefix = container.pod().annotation(kai::PREFIX).unwrap_or_default();
    if !prefix.ends_with(kai::PROTECTED_ENDING) {
        return Err(Flaw::UnprotectedName);
    }
    Ok(kai::config_map(prefix, container))
}

/// Checks that the scheme's scheduler is the one to place the Pod.
fn check_scheduler(container: Container<'_>, request: Request<'_>, sharing: &Sharing) -> Result<(), Flaw> {
    let spec = container.pod().spec();
    if spec["schedulerName"] != *sharing.scheduler {
        return Err(Flaw::OtherScheduler(sharing.scheduler.clone()));
    }
    // A Pod that is updated has its node from the scheduler.
    if matches!(request.change, Change::Create) && !text(&spec["nodeName"]).is_empty() {
        return Err(Flaw::Pinned);
    }
    Ok(())
}
