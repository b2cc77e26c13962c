//! Warns of gaps: requests that a hook asks for, and that the API server will never send it.
//!
//! The API server accepts such an entry without a word, and the hook then seems to allow everything. A gap does not
//! stop the start, since that would take the file's other hooks down with it.

mod find;
mod gap;

use std::{sync::Arc, time::Duration};

use kube::Client;

use self::gap::Gap;
use crate::{discovery::Discovery, hook::Hook};

/// How long to wait before looking again for a kind that is not installed.
const RETRY: Duration = Duration::from_secs(5);

/// Logs at once the gaps that the file alone shows.
pub fn warn_from_file(hooks: &[Hook]) {
    for hook in hooks {
        warn(hook, &find::in_file(hook));
    }
}

/// Logs the other gaps of each hook when its kind is first served, and ends once all have been.
pub async fn warn_from_discovery(client: Client, hooks: Arc<Vec<Hook>>) {
    let mut unchecked: Vec<&Hook> = hooks.iter().collect();
    while !unchecked.is_empty() {
        for hook in std::mem::take(&mut unchecked) {
            // Registration logs a kind that is missing or cannot be looked up.
            let discovery = Discovery::fetch(&client, hook).await.unwrap_or_default();
            match find::in_discovery(hook, &discovery) {
                Some(gaps) => warn(hook, &gaps),
                None => unchecked.push(hook),
            }
        }
        tokio::time::sleep(RETRY).await;
    }
}

fn warn(hook: &Hook, gaps: &[Gap]) {
    for gap in gaps {
        tracing::warn!(
            path = hook.settings.path,
            kind = hook.kind,
            cause = gap.cause(),
            fix = gap.fix(),
            "a hook asks for requests that it will never get"
        );
    }
}
