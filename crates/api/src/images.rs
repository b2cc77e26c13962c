//! The settings of the image guard.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Settings of the image guard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Images {
    /// Set to false to turn the feature off and keep its settings.
    #[serde(default = "on")]
    pub enabled: bool,
    /// Where images may come from. The longest prefix that fits an image decides, and one under none is denied.
    #[schemars(length(min = 1, max = 64))]
    pub allow: Vec<ImageSource>,
    /// Pin adds the tag's digest to each image. Require denies one that has none. Ignore asks no registry, and so
    /// allows no signers.
    #[serde(default)]
    pub digests: Digests,
    /// Check denies an image whose own variables ask for devices, or whose user could never start under runAsNonRoot.
    /// It is the default, unless digests are ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<ImageConfigAction>,
    /// The trusted_root.json of a private Sigstore, for keyless signers. The public one is built in.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 65536))]
    pub trusted_root: Option<String>,
}

fn on() -> bool {
    true
}

/// Some repositories, and what their images need.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ImageSource {
    /// Whole segments of an image's full name, such as registry.example/acme or docker.io/library.
    #[schemars(length(min = 1, max = 255))]
    pub prefix: String,
    /// An image needs a signature by any one of these. By default it needs none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(min = 1, max = 16))]
    pub signers: Vec<Signer>,
    /// The predicate types of the attestations that an image needs, each from one of the signers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), inner(length(min = 1, max = 512)))]
    pub attestations: Vec<String>,
}

/// A key, or else the issuer and subject of a keyless signer.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Signer {
    /// A public key in PEM, as in cosign.pub: P-256, P-384 or RSA.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 4096))]
    pub key: Option<String>,
    /// The OIDC issuer that vouches for the subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub issuer: Option<String>,
    /// The signer's address or URI, in which * is any text.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub subject: Option<String>,
}

/// What to do about an image without a digest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Digests {
    /// Add its tag's.
    #[default]
    Pin,
    /// Refuse the Pod.
    Require,
    /// Admit it.
    Ignore,
}

/// Whether what an image itself asks for is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ImageConfigAction {
    /// The image's variables and user are judged.
    Check,
    /// The image's configuration is not fetched.
    Ignore,
}
