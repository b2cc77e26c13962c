//! What every other part speaks of: requests, facts, findings, and Kubernetes' own small types.

pub(crate) mod device_count;
pub(crate) mod facts;
pub(crate) mod finding;
pub(crate) mod image;
pub(crate) mod json;
pub(crate) mod key_pattern;
pub(crate) mod names;
pub(crate) mod objects;
pub(crate) mod problem;
pub(crate) mod quantity;
pub(crate) mod regex;
pub(crate) mod request;
pub(crate) mod selector;
pub(crate) mod size;
pub(crate) mod text;
pub(crate) mod url;
