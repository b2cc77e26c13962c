//! The variables of an image, which reach the runtime unless the Pod has its own entry of that name.

use serde_json::json;

use super::{
    runtime::{Exposure, Guard, Runtime},
    settings::Accelerators,
};
use crate::{review::scope::Setting, subject::pod::Container};

/// The names among `env` that one policy would refuse in a container's own entries.
///
/// A vendor's main variable is not among them. Stock images set it, and the guard or the device plugin overrides it.
pub(crate) fn refused_in_image<'e>(
    setting: Setting<'_, Accelerators>,
    container: Container<'_>,
    env: &'e [(String, String)],
) -> Vec<&'e str> {
    let mut refused = Vec::new();
    for runtime in Runtime::of(&[setting], &[]) {
        let Some(exposure) = Exposure::new(&runtime, container) else {
            continue;
        };
        let variables: Vec<_> = exposure
            .guards
            .iter()
            .flat_map(|guard: &Guard<'_>| exposure.refused_by(*guard))
            .collect();
        for (name, value) in env {
            let mut named = variables.iter().filter(|variable| variable.name.matches(name));
            if named.any(|variable| variable.is_set_by(&json!({"name": name, "value": value})))
                && name != runtime.variable
                && !setting.allows(name)
                && !container.has_variable(name)
            {
                refused.push(name.as_str());
            }
        }
    }
    refused
}
