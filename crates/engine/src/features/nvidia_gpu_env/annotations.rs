//! The annotations by which a Pod asks for devices, whatever its environment says.

use super::{GpuSetting, REQUEST_A_GPU, stop_request};
use crate::{
    model::{
        names::{is_alphanumeric, is_word},
        text::quoted,
    },
    review::report::{Issue, Report},
    subject::{
        edit::Edit,
        pod::{Container, PodView},
    },
};

/// NVIDIA's runtime reads lists of CDI devices here. Other vendors' devices may stand among them.
const CDI: &str = "cdi.k8s.io";

/// The domains of the annotations that can ask for GPUs.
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

/// An annotation that can ask for GPUs.
pub(super) struct Request<'a> {
    key: &'a str,
    value: &'a str,
    /// The only container that gets the devices, if not all do.
    container: Option<&'a str>,
    /// The devices of other vendors that it names.
    others: Vec<&'a str>,
}

pub(super) fn requests(pod: PodView<'_>) -> Vec<Request<'_>> {
    let mut requests = Vec::new();
    for (key, value) in pod.annotations() {
        let (domain, name) = key.split_once('/').unwrap_or((key, ""));
        if domain == CDI {
            let (others, nvidias): (Vec<_>, Vec<_>) = value.split(',').partition(|item| is_of_another_vendor(item));
            if nvidias.iter().any(|item| !item.is_empty()) {
                requests.push(Request {
                    key,
                    value,
                    container: None,
                    others,
                });
            }
        } else if DOMAINS.contains(&domain) {
            requests.push(Request {
                key,
                value,
                container: name.strip_prefix("container."),
                others: Vec::new(),
            });
        }
    }
    requests
}

/// The runtime takes whatever is not a qualified name, `vendor/class=name`, for a GPU: `all` is every one.
fn is_of_another_vendor(device: &str) -> bool {
    let Some((kind, name)) = device.split_once('=') else {
        return false;
    };
    let Some((vendor, class)) = kind.split_once('/') else {
        return false;
    };
    is_vendor_or_class(vendor)
        && is_vendor_or_class(class)
        && is_word(name, is_alphanumeric, "_-.:")
        && !vendor.ends_with("nvidia.com")
}

fn is_vendor_or_class(part: &str) -> bool {
    part.starts_with(|c: char| c.is_ascii_alphabetic()) && is_word(part, is_alphanumeric, "_-.")
}

pub(super) fn guard(pod: PodView<'_>, by: GpuSetting<'_>, report: &mut Report) {
    for Request { key, value, others, .. } in requests(pod) {
        let path = pod.annotation_path(key);
        let removal = if others.is_empty() {
            Edit::Unset(path)
        } else {
            Edit::Set(path, others.join(",").into())
        };
        let problem = format!("annotation {} asks for the devices {}", quoted(key), quoted(value));
        let issue = Issue::in_pod("annotation", problem).about(key).about(value);
        stop_request(by, issue.remedy(REQUEST_A_GPU), removal, report);
    }
}

/// An ephemeral container gets the devices of its Pod's annotations, which that request cannot remove.
pub(super) fn guard_inheritance(
    container: Container<'_>,
    requests: &[Request<'_>],
    by: GpuSetting<'_>,
    report: &mut Report,
) {
    for request in requests {
        if request.container.is_none_or(|name| name == container.name()) {
            let problem = format!("would get GPUs from the Pod's annotation {}", quoted(request.key));
            let issue = Issue::in_container("inherited", container, problem);
            return report.deny(by, issue.remedy("debug a copy of the Pod instead"));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_qualified_name_can_be_another_vendors() {
        for device in ["example.com/fpga=0", "amd.com/gpu=all", "intel.com/gpu=0000:00:02.0"] {
            assert!(is_of_another_vendor(device), "{device}");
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
            assert!(!is_of_another_vendor(device), "{device}");
        }
    }
}
