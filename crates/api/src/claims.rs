//! The limits on devices that come by Dynamic Resource Allocation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::patterns::DNS_SUBDOMAIN;

/// What a ResourceClaim may ask for. Each limit that is absent allows anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claims {
    /// Whether a claim may have adminAccess, which gives devices that others hold. The default is Deny.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admin_access: Option<Permission>,
    /// The only device classes that a claim may name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub classes: Option<Vec<DeviceClass>>,
    /// The most claims that one Pod may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1000))]
    pub max_per_pod: Option<i32>,
    /// The only drivers that a claim may configure.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["driver"]))]
    pub configs: Option<Vec<DriverConfigs>>,
}

/// Whether something is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Permission {
    /// It is admitted.
    Allow,
    /// It is refused.
    Deny,
}

/// A device class that claims may name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeviceClass {
    /// The DeviceClass, such as gpu.nvidia.com.
    #[schemars(length(max = 253), pattern(DNS_SUBDOMAIN))]
    pub name: String,
    /// The most devices of it in one claim. A request for all of a node's counts as 32.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub max_devices: Option<i32>,
}

/// A driver whose configuration claims may hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DriverConfigs {
    /// The driver, such as compute-domain.nvidia.com.
    #[schemars(length(max = 63), pattern(DNS_SUBDOMAIN))]
    pub driver: String,
    /// The only kinds of its configuration. Without this, any.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 63)))]
    pub kinds: Option<Vec<String>>,
}
