//! The annotations by which a Pod asks for devices, whatever its environment says.

use super::{
    gpu_direct,
    runtime::{DeviceRequest, Exposure, Guard, refuser},
    schemes::{GKE_GPU_DIRECT, Writes},
    vendors::Vendor,
};
use crate::{
    model::{
        names::{is_alphanumeric, is_word},
        text::quoted,
    },
    review::report::{Issue, Report},
    subject::{
        edit::Edit,
        path::Path,
        pod::{Container, PodView},
    },
};

/// A runtime may read lists of CDI devices here, of any vendor. Those of a vendor that is not guarded can stay.
const CDI: &str = "cdi.k8s.io";

/// The domains of the annotations that can ask for devices.
///
/// All but the first are read by NRI plugins, as `DOMAIN`, `DOMAIN/pod` or `DOMAIN/container.NAME`. They are refused
/// whatever they hold: a device is given by its numbers and can have any path, and a mount can be a request to the runtime.
pub(super) const DOMAINS: &[&str] = &[
    CDI,
    "nvidia.cdi.k8s.io",
    "devices.gke.io",
    "devices.nri.io",
    "devices.noderesource.dev",
    "cdi-devices.nri.io",
    "cdi-devices.noderesource.dev",
    "mounts.nri.io",
    "mounts.noderesource.dev",
];

/// An annotation that can ask for devices.
pub(super) struct Annotation<'a> {
    key: &'a str,
    value: &'a str,
    /// The only container that gets the devices, if not all do.
    container: Option<&'a str>,
    form: Form,
}

enum Form {
    CdiNames,
    /// An injector's, which could be GPUDirect's.
    GpuDirect(Result<(), gpu_direct::Flaw>),
    Injector,
}

pub(super) fn find_all(pod: PodView<'_>) -> Vec<Annotation<'_>> {
    let mut found = Vec::new();
    let mut holds_whole_node = None;
    for (key, value) in pod.annotations() {
        let (domain, name) = key.split_once('/').unwrap_or((key, ""));
        if !DOMAINS.contains(&domain) {
            continue;
        }
        let mut container = name.strip_prefix("container.");
        let form = if domain == CDI {
            container = None;
            Form::CdiNames
        } else if gpu_direct::is_its_domain(domain) {
            let holds_whole_node = *holds_whole_node.get_or_insert_with(|| gpu_direct::holds_whole_node(pod));
            Form::GpuDirect(gpu_direct::check(value, holds_whole_node))
        } else {
            Form::Injector
        };
        found.push(Annotation {
            key,
            value,
            container,
            form,
        });
    }
    found
}

impl Annotation<'_> {
    /// `vendors` are those of `guards`, each once.
    fn refuser<'a>(&self, guards: &[Guard<'a>], vendors: &[&Vendor]) -> Option<Guard<'a>> {
        match self.form {
            Form::CdiNames => {
                let mut named = vendors.to_vec();
                named.retain(|vendor| self.value.split(',').any(|device| is_device_of(vendor, device)));
                let mut theirs = guards.to_vec();
                theirs.retain(|guard| named.iter().any(|vendor| vendor.key == guard.row.vendor.key));
                refuser(&theirs, |_| true)
            }
            Form::GpuDirect(Ok(())) => refuser(guards, |guard| !runs_gpu_direct(guard)),
            Form::GpuDirect(Err(_)) | Form::Injector => refuser(guards, |_| true),
        }
    }

    fn hint(&self, guard: Guard<'_>) -> Option<String> {
        match self.form {
            Form::GpuDirect(Err(flaw)) if runs_gpu_direct(guard) => Some(format!(
                "The scheme {} admits such an annotation, but {flaw}",
                GKE_GPU_DIRECT.key
            )),
            Form::GpuDirect(_) => Some(GKE_GPU_DIRECT.hint()),
            Form::CdiNames | Form::Injector => None,
        }
    }

    fn removal(&self, vendors: &[&Vendor]) -> Edit {
        let path = Path::annotation(self.key);
        let mut kept = Vec::new();
        if matches!(self.form, Form::CdiNames) {
            kept.extend(self.value.split(','));
            kept.retain(|device| !device.is_empty() && !vendors.iter().any(|vendor| is_device_of(vendor, device)));
        }
        if kept.is_empty() {
            Edit::Unset(path)
        } else {
            Edit::Set(path, kept.join(",").into())
        }
    }
}

fn runs_gpu_direct(guard: Guard<'_>) -> bool {
    guard.by.sharing_that_writes(Writes::DevicePaths).is_some()
}

fn vendors_of(guards: &[Guard<'_>]) -> Vec<&'static Vendor> {
    let mut vendors: Vec<&Vendor> = Vec::new();
    for guard in guards {
        if vendors.iter().all(|known| known.key != guard.row.vendor.key) {
            vendors.push(guard.row.vendor);
        }
    }
    vendors
}

fn is_device_of(vendor: &Vendor, device: &str) -> bool {
    match cdi_kind(device) {
        Some(kind) => vendor.cdi_kind.is_some_and(|own| kind.contains(own)),
        // `all` is then every one of its devices.
        None => vendor.has_default_cdi_kind && !device.is_empty(),
    }
}

/// The `vendor/class` of a qualified name, which is `vendor/class=name`.
fn cdi_kind(device: &str) -> Option<&str> {
    let (kind, name) = device.split_once('=')?;
    let (vendor, class) = kind.split_once('/')?;
    let is_qualified =
        is_vendor_or_class(vendor) && is_vendor_or_class(class) && is_word(name, is_alphanumeric, "_-.:");
    is_qualified.then_some(kind)
}

fn is_vendor_or_class(part: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_alphabetic()) && is_word(part, is_alphanumeric, "_-.")
}

pub(super) fn check(pod: PodView<'_>, guards: &[Guard<'_>], report: &mut Report) {
    let vendors = vendors_of(guards);
    for annotation in find_all(pod) {
        let Some(guard) = annotation.refuser(guards, &vendors) else {
            continue;
        };
        let Annotation { key, value, .. } = annotation;
        let problem = format!("annotation {} asks for the devices {}", quoted(key), quoted(value));
        let request = DeviceRequest {
            issue: Issue::in_pod("annotation", problem).about(key).about(value),
            instead: None,
            hint: annotation.hint(guard),
        };
        guard.stop_request(request, Some(annotation.removal(&vendors)), report);
    }
}

/// An ephemeral container gets the devices of its Pod's annotations, which that request cannot remove.
pub(super) fn check_inheritance(
    container: Container<'_>,
    annotations: &[Annotation<'_>],
    exposures: &[Exposure<'_>],
    report: &mut Report,
) {
    if annotations.is_empty() {
        return;
    }
    let guards: Vec<_> = exposures
        .iter()
        .flat_map(|exposure| &exposure.guards)
        .copied()
        .collect();
    let vendors = vendors_of(&guards);
    for annotation in annotations {
        if annotation.container.is_none_or(|name| name == container.name())
            && let Some(guard) = annotation.refuser(&guards, &vendors)
        {
            let device = guard.row.vendor.device;
            let problem = format!(
                "would get {device}s from the Pod's annotation {}",
                quoted(annotation.key)
            );
            let issue = Issue::in_container("inherited", container, problem);
            return report.deny(guard.by, issue.remedy("debug a copy of the Pod instead"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{super::vendors::NVIDIA, *};

    #[test]
    fn only_a_qualified_name_can_be_another_vendors() {
        for device in ["example.com/fpga=0", "amd.com/gpu=all", "intel.com/gpu=0000:00:02.0"] {
            assert!(!is_device_of(&NVIDIA, device), "{device}");
        }
        let nvidias = [
            "all",
            "0",
            "GPU-1f",
            "nvidia.com/gpu=0",
            "management.nvidia.com/gpu=all",
        ];
        let malformed = [
            "a.com/gpu",
            "a.com/gpu=",
            "/gpu=0",
            " a.com/gpu=0",
            "1.com/gpu=0",
            "a.com/b/c=0",
            "a.com/b=c=d",
        ];
        for device in nvidias.into_iter().chain(malformed) {
            assert!(is_device_of(&NVIDIA, device), "{device}");
        }
    }
}
