//! The reasons why a hook is not called, and what to do about each.

/// A `resource` is named as in discovery: `pods`, or `pods/status`.
#[derive(Debug, PartialEq)]
pub enum Gap {
    ExemptKind,
    BuiltInConversion,
    NothingToConnectTo,
    NeedsConnect {
        subresource: String,
    },
    SelectorOnConnect,
    KindOfSubresource {
        resource: String,
    },
    UnknownSubresource {
        resource: String,
        served: Vec<String>,
    },
    ReadOnly {
        resource: String,
    },
    NoOperationInCommon {
        resource: String,
        admitted: Vec<&'static str>,
    },
    UnusedOperation {
        operation: String,
    },
    SelectorOnOtherKind {
        resource: String,
        kind: String,
    },
}

impl Gap {
    pub fn cause(&self) -> String {
        match self {
            Self::ExemptKind => "the API server never sends this kind to webhooks".into(),
            Self::BuiltInConversion => "the API server converts built-in kinds itself".into(),
            Self::NothingToConnectTo => "CONNECT needs a subresource to connect to, and the hook lists none".into(),
            Self::NeedsConnect { subresource } => format!("every request for {subresource} is a CONNECT"),
            Self::SelectorOnConnect => {
                "the object of a CONNECT holds only its options, so no objectSelector matches it".into()
            }
            Self::KindOfSubresource { resource } => format!("this kind is only the body of a request for {resource}"),
            Self::UnknownSubresource { resource, .. } => format!("the API server does not serve {resource}"),
            Self::ReadOnly { resource } => format!("{resource} can only be read, and admission never sees a read"),
            Self::NoOperationInCommon { resource, .. } => format!("{resource} has none of the hook's operations"),
            Self::UnusedOperation { operation } => format!("nothing that the hook covers has {operation}"),
            Self::SelectorOnOtherKind { resource, kind } => {
                format!("for {resource}, objectSelector sees the {kind}, which lacks its parent's labels")
            }
        }
    }

    pub fn fix(&self) -> String {
        match self {
            Self::ExemptKind => "remove the hook, and guard the kind with RBAC".into(),
            Self::BuiltInConversion => "remove the hook, or set group to that of a custom resource".into(),
            Self::NothingToConnectTo => {
                "list exec, attach, portforward or proxy in subresources, or take CONNECT out of operations".into()
            }
            Self::NeedsConnect { .. } => "add CONNECT to operations".into(),
            Self::SelectorOnConnect | Self::SelectorOnOtherKind { .. } => {
                "remove objectSelector, and use namespaceSelector or decide in the playbook".into()
            }
            Self::KindOfSubresource { .. } => {
                "set kind to that of the parent resource, and list the subresource in subresources".into()
            }
            Self::UnknownSubresource { served, .. } if served.is_empty() => {
                "remove subresources, since the kind has none".into()
            }
            Self::UnknownSubresource { served, .. } => format!("choose subresources from {}", served.join(", ")),
            Self::ReadOnly { .. } => "take it out of the hook, and guard it with RBAC".into(),
            Self::NoOperationInCommon { admitted, .. } => format!("add {} to operations", admitted.join(" or ")),
            Self::UnusedOperation { operation } => {
                format!("take {operation} out of operations, or add what has it to subresources")
            }
        }
    }
}
