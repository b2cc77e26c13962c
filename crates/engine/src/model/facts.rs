//! What the engine is told about the cluster, and how it asks for more.
//!
//! Each question is a [`FactKey`], and its answer a [`Fact`]. An evaluation that meets a key with no answer notes it as
//! [`Missing`], and is run again once its caller has asked the cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    exemption::Exemption,
    image::{ImageAnswer, ImageQuestion},
    json::{strings, text},
    names,
    objects::{Namespace, Network, Node},
    text::quoted,
    user::User,
};

/// A question about the cluster. The engine asks only for names that are safe in a URL.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FactKey {
    /// A Namespace.
    Namespace(String),
    /// A Node.
    Node(String),
    /// A NetworkAttachmentDefinition, by namespace and name.
    Network(String, String),
    /// The `Exemption` objects of a namespace. A source answers from [all of them](crate::Exemptions).
    Exemptions(String),
    /// Something about an image. A registry answers, and not the API server.
    Image(Box<ImageQuestion>),
    /// Whether a user has a right in every namespace.
    Right(Box<User>, Right),
}

/// A right that tells the cluster's own controllers and administrators from its tenants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Right {
    /// To patch Pods.
    PatchPods,
    /// To update the status of ResourceClaims.
    AllocateClaims,
}

impl Right {
    fn attributes(self) -> Value {
        match self {
            Self::PatchPods => json!({"verb": "patch", "group": "", "resource": "pods"}),
            Self::AllocateClaims => {
                json!({"verb": "update", "group": "resource.k8s.io", "resource": "resourceclaims", "subresource": "status"})
            }
        }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::PatchPods => "the cluster-wide right to patch Pods",
            Self::AllocateClaims => "the cluster-wide right to update the status of claims",
        })
    }
}

/// The answer to a [`FactKey`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fact {
    /// The Namespace.
    Namespace(Arc<Namespace>),
    /// The Node.
    Node(Arc<Node>),
    /// The network.
    Network(Arc<Network>),
    /// The namespace's Exemptions, the oldest first.
    Exemptions(Arc<Vec<Arc<Exemption>>>),
    /// What the registry says.
    Image(Arc<ImageAnswer>),
    /// The user has the right.
    Granted,
    /// There is no such object, or the user lacks the right.
    Absent,
    /// The lookup failed, for this reason.
    Failed(String),
}

impl FactKey {
    /// The key of an object, if its kind is one that the engine asks about.
    pub fn of(object: &Value) -> Option<Self> {
        let namespace = text(&object["metadata"]["namespace"]);
        let name = text(&object["metadata"]["name"]).to_owned();
        match text(&object["kind"]) {
            "Namespace" => Some(Self::Namespace(name)),
            "Node" => Some(Self::Node(name)),
            "NetworkAttachmentDefinition" => Some(Self::Network(namespace.into(), name)),
            _ => None,
        }
    }

    /// Whether an object could have this name.
    fn is_valid(&self) -> bool {
        match self {
            Self::Namespace(name) | Self::Exemptions(name) => names::is_dns_label(name),
            Self::Node(name) => names::is_dns_subdomain(name),
            Self::Network(namespace, name) => names::is_dns_label(namespace) && names::is_dns_subdomain(name),
            Self::Image(_) | Self::Right(..) => true,
        }
    }

    /// Where the API server answers it.
    pub fn path(&self) -> String {
        match self {
            Self::Namespace(name) => format!("/api/v1/namespaces/{name}"),
            Self::Node(name) => format!("/api/v1/nodes/{name}"),
            Self::Network(namespace, name) => {
                format!("/apis/k8s.cni.cncf.io/v1/namespaces/{namespace}/network-attachment-definitions/{name}")
            }
            Self::Exemptions(_) => "/apis/podusher.dev/v1alpha1/exemptions".into(),
            Self::Image(question) => format!("/v2/{}/manifests/{}", question.repository, question.reference),
            Self::Right(..) => "/apis/authorization.k8s.io/v1/subjectaccessreviews".into(),
        }
    }

    /// What to post to its [path](Self::path). `None` for an object, which is simply read.
    pub fn question(&self) -> Option<Value> {
        let Self::Right(user, right) = self else {
            return None;
        };
        let spec = json!({
            "user": user.username,
            "groups": user.groups,
            "uid": user.uid,
            "extra": user.extra,
            "resourceAttributes": right.attributes(),
        });
        Some(json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec}))
    }

    /// Keeps what is needed of the API server's answer.
    fn read(&self, answer: &Value) -> Fact {
        match self {
            Self::Namespace(_) => Fact::Namespace(Namespace::new(answer).into()),
            Self::Node(_) => Fact::Node(Node::new(answer).into()),
            Self::Network(..) => Fact::Network(Network::new(strings(&answer["metadata"]["annotations"])).into()),
            Self::Right(..) if answer["status"]["allowed"] == true => Fact::Granted,
            Self::Right(..) | Self::Exemptions(_) | Self::Image(_) => Fact::Absent,
        }
    }
}

impl fmt::Display for FactKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Namespace(name) => write!(out, "namespace {}", quoted(name)),
            Self::Node(name) => write!(out, "node {}", quoted(name)),
            Self::Network(namespace, name) => write!(out, "network {}", quoted(&format!("{namespace}/{name}"))),
            Self::Exemptions(name) => write!(out, "the Exemptions of namespace {}", quoted(name)),
            Self::Image(question) => question.fmt(out),
            Self::Right(user, right) => write!(out, "whether {} has {right}", quoted(&user.username)),
        }
    }
}

/// The questions that an evaluation has, and that were not answered.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Missing(pub BTreeSet<FactKey>);

/// The questions that have been answered.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(FactKey, Fact)>", into = "Vec<(FactKey, Fact)>")]
pub struct Facts {
    answers: BTreeMap<FactKey, Fact>,
    /// Whether a question without an answer counts as a lookup that failed, so that an evaluation must end.
    pub(crate) is_closed: bool,
    images: Option<Arc<dyn KnownImages>>,
}

/// Answers about images that are in memory already. Each question follows from the answer to the last, so without this
/// every Pod would take three attempts.
pub trait KnownImages: fmt::Debug + Send + Sync {
    /// It must not wait for anything.
    fn answer(&self, question: &ImageQuestion) -> Option<Arc<ImageAnswer>>;
}

/// The keys of a JSON object are texts, so facts are written as a list.
impl From<Facts> for Vec<(FactKey, Fact)> {
    fn from(facts: Facts) -> Self {
        facts.answers.into_iter().collect()
    }
}

impl From<Vec<(FactKey, Fact)>> for Facts {
    fn from(answers: Vec<(FactKey, Fact)>) -> Self {
        Self {
            answers: answers.into_iter().collect(),
            ..Self::default()
        }
    }
}

impl Facts {
    /// Takes from `images` what has not been recorded.
    pub fn consult(&mut self, images: Arc<dyn KnownImages>) {
        self.images = Some(images);
    }

    /// Records an answer.
    pub fn insert(&mut self, key: FactKey, fact: Fact) {
        self.answers.insert(key, fact);
    }

    /// Records a lookup: what the API server gave, `None` if it has no such object, or why it failed.
    pub fn record(&mut self, key: FactKey, lookup: Result<Option<&Value>, impl fmt::Display>) {
        match lookup {
            Ok(answer) => self.assume(key, answer),
            Err(reason) => self.insert(key, Fact::Failed(reason.to_string())),
        }
    }

    /// Records what is known without a lookup: the object, or that there is none.
    pub fn assume(&mut self, key: FactKey, object: Option<&Value>) {
        let fact = object.map_or(Fact::Absent, |object| key.read(object));
        self.insert(key, fact);
    }

    /// The answer to a question, if it has been recorded.
    pub fn get(&self, key: &FactKey) -> Option<&Fact> {
        self.answers.get(key)
    }

    /// Forgets the answers to all but some questions.
    pub fn retain(&mut self, keep: impl Fn(&FactKey) -> bool) {
        self.answers.retain(|key, _| keep(key));
    }

    pub(crate) fn namespace(&self, name: &str, missing: &mut Missing) -> Lookup<&Namespace> {
        self.look_up(FactKey::Namespace(name.into()), missing, |fact| match fact {
            Fact::Namespace(namespace) => Some(&**namespace),
            _ => None,
        })
    }

    pub(crate) fn node(&self, name: &str, missing: &mut Missing) -> Lookup<&Node> {
        self.look_up(FactKey::Node(name.into()), missing, |fact| match fact {
            Fact::Node(node) => Some(&**node),
            _ => None,
        })
    }

    pub(crate) fn network(&self, namespace: &str, name: &str, missing: &mut Missing) -> Lookup<&Network> {
        self.look_up(
            FactKey::Network(namespace.into(), name.into()),
            missing,
            |fact| match fact {
                Fact::Network(network) => Some(&**network),
                _ => None,
            },
        )
    }

    /// Where they cannot be read, there are none.
    pub(crate) fn exemptions(&self, namespace: &str, missing: &mut Missing) -> &[Arc<Exemption>] {
        let lookup = self.look_up(FactKey::Exemptions(namespace.into()), missing, |fact| match fact {
            Fact::Exemptions(all) => Some(all.as_slice()),
            _ => None,
        });
        match lookup {
            Lookup::Found(all) => all,
            Lookup::Absent | Lookup::Failed(_) | Lookup::Pending => &[],
        }
    }

    pub(crate) fn image(&self, question: ImageQuestion, missing: &mut Missing) -> Lookup<Arc<ImageAnswer>> {
        let known = self.images.as_ref().and_then(|images| images.answer(&question));
        let key = FactKey::Image(question.into());
        if let Some(answer) = known.filter(|_| !self.answers.contains_key(&key)) {
            return Lookup::Found(answer);
        }
        self.look_up(key, missing, |fact| match fact {
            Fact::Image(answer) => Some(answer.clone()),
            _ => None,
        })
    }

    /// It is found if the user has it.
    pub(crate) fn right(&self, user: &User, right: Right, missing: &mut Missing) -> Lookup<()> {
        let key = FactKey::Right(user.clone().into(), right);
        self.look_up(key, missing, |fact| matches!(fact, Fact::Granted).then_some(()))
    }

    fn look_up<'a, T>(&'a self, key: FactKey, missing: &mut Missing, found: fn(&'a Fact) -> Option<T>) -> Lookup<T> {
        match self.answers.get(&key) {
            Some(Fact::Failed(reason)) => Lookup::Failed(LookupError {
                key,
                reason: reason.clone(),
            }),
            Some(fact) => found(fact).map_or(Lookup::Absent, Lookup::Found),
            None if !key.is_valid() => Lookup::Absent,
            None if self.is_closed => Lookup::Failed(LookupError {
                key,
                reason: "the review needs too many rounds of lookups".into(),
            }),
            None => {
                missing.0.insert(key);
                Lookup::Pending
            }
        }
    }
}

/// A fact as an evaluation sees it.
pub(crate) enum Lookup<T> {
    Found(T),
    Absent,
    Failed(LookupError),
    /// Now noted as missing. The evaluation goes on only to name what else it needs.
    Pending,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot read {key}: {reason}")]
pub(crate) struct LookupError {
    pub(crate) key: FactKey,
    reason: String,
}
