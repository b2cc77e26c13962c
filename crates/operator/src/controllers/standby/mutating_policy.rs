//! Reads and writes the standby's two objects, in whichever version the API server serves.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams, Preconditions},
};
use serde_json::{Value, json};

const GROUP: &str = "admissionregistration.k8s.io";
/// The preferred one first.
const VERSIONS: [&str; 2] = ["v1", "v1beta1"];
const POLICY: &str = "MutatingAdmissionPolicy";
const BINDING: &str = "MutatingAdmissionPolicyBinding";

pub(super) struct InTree {
    pub(super) policy: Object,
    pub(super) binding: Object,
}

impl InTree {
    /// `None` if no version is served.
    pub(super) async fn discover(client: &Client, name: &str) -> kube::Result<Option<Self>> {
        for version in VERSIONS {
            let served = match client.list_api_group_resources(&format!("{GROUP}/{version}")).await {
                Err(kube::Error::Api(status)) if status.code == 404 => continue,
                answer => answer?,
            };
            let object = |kind: &str| {
                let plural = &served.resources.iter().find(|resource| resource.kind == kind)?.name;
                let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(GROUP, version, kind), plural);
                Some(Object {
                    api: Api::all_with(client.clone(), &resource),
                    blank: DynamicObject::new(name, &resource),
                })
            };
            if let (Some(policy), Some(binding)) = (object(POLICY), object(BINDING)) {
                return Ok(Some(Self { policy, binding }));
            }
        }
        Ok(None)
    }
}

#[derive(PartialEq, Eq)]
pub(super) enum Reconciled {
    Unchanged,
    Written,
}

pub(super) struct Object {
    api: Api<DynamicObject>,
    /// Has just its kind and name.
    blank: DynamicObject,
}

impl Object {
    pub(super) async fn get(&self) -> kube::Result<Option<DynamicObject>> {
        self.api.get_opt(&self.blank.name_any()).await
    }

    pub(super) async fn keep(&self, spec: Value, owner: &OwnerReference) -> kube::Result<Reconciled> {
        let name = self.blank.name_any();
        let stored = self.get().await?;
        let mut wanted = stored.clone().unwrap_or_else(|| self.blank.clone());
        wanted.data = json!({"spec": spec});
        wanted.metadata.owner_references = Some(vec![owner.clone()]);
        for label in ["app.kubernetes.io/name", "app.kubernetes.io/managed-by"] {
            wanted.labels_mut().insert(label.into(), name.clone());
        }
        match stored {
            Some(stored) if stored == wanted => return Ok(Reconciled::Unchanged),
            Some(_) => {
                let params = PostParams {
                    field_manager: Some(name.clone()),
                    dry_run: false,
                };
                self.api.replace(&name, &params, &wanted).await?
            }
            // Unlike a plain creation, this can be limited by name.
            None => {
                self.api
                    .patch(&name, &PatchParams::apply(&name), &Patch::Apply(wanted))
                    .await?
            }
        };
        Ok(Reconciled::Written)
    }

    pub(super) async fn remove(&self) -> kube::Result<()> {
        let Some(stored) = self.get().await? else {
            return Ok(());
        };
        let unchanged = Preconditions {
            uid: stored.uid(),
            resource_version: stored.resource_version(),
        };
        let params = DeleteParams::default().preconditions(unchanged);
        self.api.delete(&stored.name_any(), &params).await?;
        Ok(())
    }
}
