//! The ClusterRoles that own what we create, so that an uninstall has it collected.
//!
//! OLM replaces its roles at each upgrade and the garbage collector follows at once. So the role of every installed
//! version is an owner, and a new replica is not ready, which holds the upgrade back, until its own role is one.

use k8s_openapi::{api::rbac::v1::ClusterRole, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{Api, Client, Resource, ResourceExt, core::PartialObjectMeta, runtime::watcher::Config};
use tokio::sync::watch::Receiver;

use super::Error;
use crate::{installation::Installation, tasks::Tasks, watch};

type Role = PartialObjectMeta<ClusterRole>;

const OLM_OWNER: &str = "olm.owner";

pub(super) struct Owners {
    watched: Receiver<Option<Vec<Role>>>,
    installer: Installer,
}

enum Installer {
    /// OLM, with the name of our ClusterServiceVersion.
    Olm(String),
    /// Anything else, with the name of the one role.
    Plain(String),
}

impl Installer {
    fn detect(installation: &Installation) -> Option<Self> {
        if let Ok(csv) = std::env::var("OPERATOR_CONDITION_NAME")
            && !csv.is_empty()
        {
            return Some(Self::Olm(csv));
        }
        let role = installation.options.owner_cluster_role.clone()?;
        if role.is_empty() { None } else { Some(Self::Plain(role)) }
    }

    fn made_for_any_version(&self, role: &Role) -> bool {
        match self {
            Self::Olm(csv) => is_of_package(role, csv),
            Self::Plain(_) => true,
        }
    }

    fn made_for_this_version(&self, role: &Role) -> bool {
        match self {
            Self::Olm(csv) => is_of_package(role, csv) && role.labels().get(OLM_OWNER) == Some(csv),
            Self::Plain(_) => true,
        }
    }
}

impl Owners {
    pub(super) fn new(client: &Client, installation: &Installation, tasks: &mut Tasks) -> Option<Self> {
        let installer = Installer::detect(installation)?;
        let selection = match &installer {
            Installer::Olm(_) => {
                let namespace = &installation.namespace;
                Config::default().labels(&format!(
                    "olm.owner.kind=ClusterServiceVersion,olm.owner.namespace={namespace}"
                ))
            }
            Installer::Plain(role) => watch::named(role),
        };
        let watched = watch::mirror(tasks, Api::all(client.clone()), selection);
        Some(Self { watched, installer })
    }

    pub(super) async fn changed(&mut self) -> Option<()> {
        self.watched.changed().await.ok()
    }

    /// The owners. With none, nothing may be written: it would outlive an uninstall that is under way.
    pub(super) fn references(&self) -> Result<Vec<OwnerReference>, Error> {
        let mut references = Vec::new();
        for role in self.watched.borrow().iter().flatten() {
            if self.installer.made_for_any_version(role) {
                references.extend(role.owner_ref(&()));
            }
        }
        if references.is_empty() {
            let (Installer::Olm(name) | Installer::Plain(name)) = &self.installer;
            return Err(Error::NoOwner(name.clone()));
        }
        references.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(references)
    }

    /// Whether a role of this very version is among an object's owners.
    pub(super) fn own(&self, object: &impl ResourceExt) -> bool {
        for role in self.watched.borrow().iter().flatten() {
            let is_owner = object
                .owner_references()
                .iter()
                .any(|owner| Some(&owner.uid) == role.meta().uid.as_ref());
            if is_owner && self.installer.made_for_this_version(role) {
                return true;
            }
        }
        false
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
