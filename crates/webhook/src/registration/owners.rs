//! The ClusterRoles that own what we create, so that an uninstall has it collected.
//!
//! OLM replaces its roles at each upgrade and the garbage collector follows at once. So the role of every installed
//! version is an owner, and a new replica is not ready, which holds the upgrade back, until its own role is one.

use k8s_openapi::{api::rbac::v1::ClusterRole, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Api, Resource, ResourceExt, core::PartialObjectMeta, runtime::watcher::Config};
use tokio::sync::watch::Receiver;

use super::Error;
use crate::{Host, watch};

type Role = PartialObjectMeta<ClusterRole>;

const OLM_OWNER: &str = "olm.owner";

pub(super) struct Owners {
    pub(super) watched: Receiver<Option<Vec<Role>>>,
    /// The name of our ClusterServiceVersion under OLM, and else of the role.
    installation: String,
    under_olm: bool,
}

impl Owners {
    pub(super) fn new(host: &Host) -> Option<Self> {
        let set = |name: &String| !name.is_empty();
        let csv = std::env::var("OPERATOR_CONDITION_NAME").ok().filter(set);
        let under_olm = csv.is_some();
        let installation = csv.or(host.options.owner_cluster_role.clone().filter(set))?;
        let labels = format!(
            "olm.owner.kind=ClusterServiceVersion,olm.owner.namespace={}",
            host.namespace
        );
        let config = if under_olm {
            Config::default().labels(&labels)
        } else {
            watch::named(&installation)
        };
        Some(Self {
            watched: watch::mirror(Api::all(host.client.clone()), config),
            installation,
            under_olm,
        })
    }

    /// The owners. With none, nothing may be written: it would outlive an uninstall that is under way.
    pub(super) fn references(&self) -> Result<Vec<OwnerReference>, Error> {
        let roles = self.watched.borrow();
        let ours = roles
            .iter()
            .flatten()
            .filter(|role| !self.under_olm || is_of_package(role, &self.installation));
        let mut references: Vec<_> = ours.filter_map(|role| role.owner_ref(&())).collect();
        references.sort_by(|a, b| a.name.cmp(&b.name));
        if references.is_empty() {
            Err(Error::NoOwner(self.installation.clone()))
        } else {
            Ok(references)
        }
    }

    /// Whether a role of this very installation is among an object's owners.
    pub(super) fn holds(&self, object: &impl ResourceExt) -> bool {
        let roles = self.watched.borrow();
        let mut own = roles.iter().flatten().filter(|role| {
            !self.under_olm
                || (is_of_package(role, &self.installation) && role.labels().get(OLM_OWNER) == Some(&self.installation))
        });
        own.any(|role| {
            object
                .owner_references()
                .iter()
                .any(|owner| Some(&owner.uid) == role.meta().uid.as_ref())
        })
    }
}

/// Whether OLM made the role for some version of the package. One that a bundle ships outlives an uninstall.
fn is_of_package(role: &Role, csv: &str) -> bool {
    let prefix = format!("{}.v", csv.split_once(".v").map_or(csv, |(package, _)| package));
    role.name_any().starts_with(&prefix)
        && role
            .labels()
            .get(OLM_OWNER)
            .is_some_and(|owner| owner.starts_with(&prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_roles_that_olm_made_for_our_package_count() {
        let counts = |name: &str, owner: &str| {
            let role = serde_json::json!({"metadata": {"name": name, "labels": {OLM_OWNER: owner}}});
            is_of_package(&serde_json::from_value(role).unwrap(), "podusher.v0.1.0")
        };
        assert!(counts("podusher.v0.2.0-abc", "podusher.v0.2.0"));
        assert!(!counts("podusher", "podusher.v0.1.0"));
        assert!(!counts("podusher-extra.v1.0.0-abc", "podusher-extra.v1.0.0"));
    }
}
