//! The namespaces, and the emergency stop, which is an annotation on our own.

use podusher_engine::Namespace;

use super::cache::Cache;

pub type NamespaceCache = Cache<String, Namespace>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EmergencyStop {
    /// Our namespace has not been read yet.
    #[default]
    Unknown,
    Off,
    On,
}
