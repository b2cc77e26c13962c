//! Words errors for people.

/// An error and its causes on one line, without the client's debugging detail.
pub fn explain(error: &anyhow::Error) -> String {
    let mut parts = Vec::new();
    for cause in error.chain() {
        let Some(client_error) = cause.downcast_ref::<kube::Error>() else {
            parts.push(cause.to_string());
            continue;
        };
        let description = podusher_client::describe(client_error);
        match client_error {
            kube::Error::Api(_) => parts.push(description),
            _ => parts.push(format!("cannot reach the cluster: {description}")),
        }
        // The description has covered the causes that remain.
        break;
    }
    parts.join(": ")
}

/// Whether the API server's authorizer said no. A webhook, a quota and Pod Security Admission use the same status code.
pub fn is_lack_of_rights(message: &str) -> bool {
    message.contains("is forbidden: User \"") && message.contains("\" cannot ")
}
