//! Points a CRD's conversion at this server.

use k8s_openapi::{ByteString, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition};
use kube::{
    Api, Client,
    api::{Patch, PatchParams},
};
use serde_json::{Value, json};

use super::State;

pub(super) async fn reconcile(
    client: &Client,
    name: &str,
    mut client_config: Value,
    ca_bundle: String,
) -> kube::Result<State> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    let Some(crd) = api.get_opt(name).await? else {
        return Ok(State::WaitingForKind);
    };
    client_config["caBundle"] = json!(ByteString(ca_bundle.into()));
    if json!(crd.spec.conversion) == conversion(&client_config) {
        return Ok(State::Registered);
    }

    // Only one of the two may be set, and a merge patch keeps what it does not name.
    let unused = if client_config.get("url").is_some() {
        "service"
    } else {
        "url"
    };
    client_config[unused] = Value::Null;
    let patch = json!({
        "metadata": {"resourceVersion": crd.metadata.resource_version},
        "spec": {"conversion": conversion(&client_config)},
    });
    api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await?;
    tracing::info!(crd = name, "updated a conversion");
    Ok(State::Registered)
}

fn conversion(client_config: &Value) -> Value {
    json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client_config}})
}
