//! GKE's GPUDirect gives a sidecar every GPU of the node by an annotation. That takes nothing from another Pod if
//! this one holds them all.

use crate::{model::device_count::device_count, subject::pod::PodView};

const DOMAIN: &str = "devices.gke.io";
const RESOURCE: &str = "nvidia.com/gpu";
const GPUS_OF_A_NODE: i64 = 8;

const PATHS: [&str; 11] = [
    "/dev/nvidia0",
    "/dev/nvidia1",
    "/dev/nvidia2",
    "/dev/nvidia3",
    "/dev/nvidia4",
    "/dev/nvidia5",
    "/dev/nvidia6",
    "/dev/nvidia7",
    "/dev/nvidiactl",
    "/dev/nvidia-uvm",
    "/dev/dmabuf_import_helper",
];

/// Why an annotation cannot be trusted. Each continues "..., but".
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Flaw {
    #[error("a line of it is not \"- path: \" and one of the sidecar's devices")]
    OtherDevice,
    #[error("the Pod does not hold all {GPUS_OF_A_NODE} GPUs of its node")]
    SharedNode,
}

pub(super) fn is_its_domain(domain: &str) -> bool {
    domain == DOMAIN
}

pub(super) fn holds_whole_node(pod: PodView<'_>) -> bool {
    let mut gpus = 0_i64;
    for container in pod.lasting_containers() {
        gpus += device_count(RESOURCE, container.limit(RESOURCE)).unwrap_or(0);
    }
    gpus >= GPUS_OF_A_NODE
}

/// The value is YAML. Only the plain form is accepted, so that nothing can be read here in one way and on the node in another.
pub(super) fn check(value: &str, holds_whole_node: bool) -> Result<(), Flaw> {
    for line in value.lines().map(str::trim_ascii).filter(|line| !line.is_empty()) {
        let path = line.strip_prefix("- path: ").ok_or(Flaw::OtherDevice)?;
        if !PATHS.contains(&path.trim_ascii_start().trim_matches(['"', '\''])) {
            return Err(Flaw::OtherDevice);
        }
    }
    if !holds_whole_node {
        return Err(Flaw::SharedNode);
    }
    Ok(())
}
