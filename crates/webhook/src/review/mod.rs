//! The `AdmissionReview` envelope. Objects stay unparsed text until someone needs them.

mod object;

use std::{borrow::Cow, collections::BTreeMap};

use base64::Engine;
use http::StatusCode;
use kube::core::response::StatusCause;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};

pub use self::object::parse_object;
use crate::reply::Refusal;

/// The version of the envelope.
pub const API_VERSION: &str = "admission.k8s.io/v1";
/// The kind of the envelope.
pub const KIND: &str = "AdmissionReview";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a, R> {
    #[serde(borrow)]
    api_version: Cow<'a, str>,
    #[serde(borrow)]
    kind: Cow<'a, str>,
    request: Option<R>,
}

/// Reads the request of a review of any kind.
pub fn open<'a, R: Deserialize<'a>>(body: &'a [u8], api_version: &str, kind: &str) -> Result<R, Refusal> {
    let envelope: Envelope<'_, R> =
        serde_json::from_slice(body).map_err(|error| Refusal::bad_request(format!("not a valid {kind}: {error}")))?;
    if envelope.api_version != api_version || envelope.kind != kind {
        return Err(Refusal::bad_request(format!("expected kind {kind} of {api_version}")));
    }
    envelope
        .request
        .ok_or_else(|| Refusal::bad_request(format!("the {kind} has no request")))
}

/// The group and kind of the object under review.
#[derive(Debug, Deserialize)]
pub struct Kind<'a> {
    /// Its API group, empty for the core group.
    #[serde(borrow, default)]
    pub group: Cow<'a, str>,
    /// Its kind.
    #[serde(borrow)]
    pub kind: Cow<'a, str>,
}

/// The group and plural name under which the object is served.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resource<'a> {
    /// Its API group, empty for the core group.
    #[serde(borrow)]
    pub group: Cow<'a, str>,
    /// Such as `deployments`.
    #[serde(borrow)]
    pub resource: Cow<'a, str>,
}

/// What the API server asks.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    /// Identifies this call. The response repeats it.
    #[serde(borrow)]
    pub uid: Cow<'a, str>,
    /// What is being reviewed.
    #[serde(borrow)]
    pub kind: Kind<'a>,
    /// Where it is served.
    #[serde(borrow, default)]
    pub resource: Resource<'a>,
    /// The subresource, if any.
    #[serde(borrow, default)]
    pub sub_resource: Cow<'a, str>,
    /// The object's name. Empty while it has only a `generateName`.
    #[serde(borrow, default)]
    pub name: Cow<'a, str>,
    /// The object's namespace.
    #[serde(borrow, default)]
    pub namespace: Cow<'a, str>,
    /// `CREATE`, `UPDATE`, `DELETE` or `CONNECT`.
    #[serde(borrow)]
    pub operation: Cow<'a, str>,
    /// The requester.
    #[serde(borrow)]
    pub user_info: Option<&'a RawValue>,
    /// The options of the write, such as its `CreateOptions`.
    #[serde(borrow)]
    pub options: Option<&'a RawValue>,
    /// The object as it would be stored.
    #[serde(borrow)]
    pub object: Option<&'a RawValue>,
    /// The object as it is stored.
    #[serde(borrow)]
    pub old_object: Option<&'a RawValue>,
    /// Whether nothing will be stored.
    pub dry_run: Option<bool>,
}

impl<'a> Request<'a> {
    /// Reads the body of a call.
    pub fn parse(body: &'a [u8]) -> Result<Self, Refusal> {
        let request: Self = open(body, API_VERSION, KIND)?;
        let names = [
            &request.uid,
            &request.name,
            &request.namespace,
            &request.operation,
            &request.sub_resource,
        ];
        if request.uid.is_empty() || names.iter().any(|name| name.len() > 1024) {
            return Err(Refusal::bad_request(
                "request.uid is empty, or a name is over 1024 bytes",
            ));
        }
        Ok(request)
    }

    /// Refuses a review of anything else.
    pub fn expect_kind(&self, group: &str, kind: &str) -> Result<(), Refusal> {
        if self.kind.group != group || self.kind.kind != kind {
            return Err(Refusal::bad_request(format!("this path reviews only the kind {kind}")));
        }
        Ok(())
    }

    /// Parses `object`, which must be there, less the field at the path `omit`.
    pub fn object(&self, omit: &[&str]) -> Result<Value, Refusal> {
        required(self.object, "request.object", omit)
    }

    /// Parses `oldObject`, which must be there, less the field at the path `omit`.
    pub fn old_object(&self, omit: &[&str]) -> Result<Value, Refusal> {
        required(self.old_object, "request.oldObject", omit)
    }
}

fn required(raw: Option<&RawValue>, field: &str, omit: &[&str]) -> Result<Value, Refusal> {
    parse_object(
        raw.ok_or_else(|| Refusal::bad_request(format!("{field} is missing")))?,
        field,
        omit,
    )
}

/// The answer to a [`Request`].
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    /// Shown to the client. The API server drops one that holds a control character.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Written to the API server's audit log. A key may not hold `/`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub audit_annotations: BTreeMap<&'static str, String>,
}

impl<'a> Response<'a> {
    /// Admits the object, or denies it with a message.
    pub fn new(request: &'a Request<'_>, denial: Option<String>) -> Self {
        Self {
            uid: &request.uid,
            allowed: denial.is_none(),
            status: denial.map(
                |message| serde_json::json!({"code": 403, "reason": "Forbidden", "message": Value::String(message)}),
            ),
            patch: None,
            patch_type: None,
            warnings: Vec::new(),
            audit_annotations: BTreeMap::new(),
        }
    }

    /// Whether it admits the object.
    pub fn is_allowed(&self) -> bool {
        self.allowed
    }

    /// Adds to a denial what programs can read. The API server hands it on as `details.causes`.
    pub fn add_causes(&mut self, causes: &[StatusCause]) {
        if let Some(status) = &mut self.status
            && !causes.is_empty()
        {
            status["details"] = serde_json::json!({"causes": causes});
        }
    }

    /// Adds the operations of a JSON patch, if there are any.
    pub fn patch(&mut self, operations: &[impl Serialize]) -> Result<(), Refusal> {
        if !operations.is_empty() {
            self.patch = Some(base64::prelude::BASE64_STANDARD.encode(to_json(&operations)?));
            self.patch_type = Some("JSONPatch");
        }
        Ok(())
    }

    /// The body of the reply.
    pub fn encode(&self) -> Result<Vec<u8>, Refusal> {
        seal(self, API_VERSION, KIND)
    }
}

/// Wraps the response to a review of any kind.
pub fn seal(response: &impl Serialize, api_version: &str, kind: &str) -> Result<Vec<u8>, Refusal> {
    #[derive(Serialize)]
    #[serde(rename_all = "camelCase")]
    struct Envelope<'a, R> {
        api_version: &'a str,
        kind: &'a str,
        response: R,
    }
    to_json(&Envelope {
        api_version,
        kind,
        response,
    })
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>, Refusal> {
    /// Growing a buffer in steps showed in the profile of a review.
    const USUAL_BYTES: usize = 4096;
    let mut json = Vec::with_capacity(USUAL_BYTES);
    match serde_json::to_writer(&mut json, value) {
        Ok(()) => Ok(json),
        Err(error) => Err(Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const REVIEW: &str = r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"\u0031",
        "kind":{"group":"","kind":"Pod"},"operation":"CREATE","object":{"a":[1]},"oldObject":null}}"#;

    #[test]
    fn a_patch_comes_with_its_type_or_not_at_all() {
        let request = Request::parse(REVIEW.as_bytes()).unwrap();
        let encoded = |operations: &[u8]| {
            let mut response = Response::new(&request, None);
            response.patch(operations).unwrap();
            serde_json::from_slice::<Value>(&response.encode().unwrap()).unwrap()["response"].take()
        };
        assert_eq!(encoded(&[]), json!({"uid": "1", "allowed": true}));
        assert_eq!(
            encoded(&[7]),
            json!({"uid": "1", "allowed": true, "patch": "Wzdd", "patchType": "JSONPatch"})
        );
    }

    proptest! {
        #[test]
        fn a_damaged_review_is_read_or_refused_as_a_bad_request(start in 0..REVIEW.len(), cut in 0..12_usize, filler: Vec<u8>) {
            let mut body = REVIEW.as_bytes().to_vec();
            body.splice(start..(start + cut).min(REVIEW.len()), filler.into_iter().take(3));
            match Request::parse(&body).and_then(|request| request.object(&[])) {
                Ok(object) => prop_assert!(object.is_object()),
                Err(refusal) => prop_assert_eq!(refusal.status, StatusCode::BAD_REQUEST),
            }
        }
    }
}
