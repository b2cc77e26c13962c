//! The variables by which a container asks a runtime for devices.
//!
//! Its `env` is read for every runtime before anything is reported. Two runtimes can refuse the same entry, and the
//! positions of entries shift after a removal, so a single edit must take them all.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{
    env_from, lost_devices,
    runtime::{DeviceRequest, Exposure, Guard, refuser},
    scheme_entries::{DRIVER_ONLY, Entry},
    schemes::{self, Writes},
    variables::{MainVariable, literal_value},
    vendors::Delivery,
};
use crate::{
    model::{json::text, review::Request, text::printable},
    review::{
        attributes::Attributes,
        report::{Issue, Report},
    },
    subject::{edit::Edit, pod::Container},
};

struct Environment<'a> {
    container: Container<'a>,
    request: Request<'a>,
    /// The name of each entry.
    names: Vec<&'a str>,
    /// By variable, the requests and the strictest guard that refuses each.
    requests: BTreeMap<&'a str, (Guard<'a>, DeviceRequest)>,
    /// The positions of the entries that must go.
    unwanted: BTreeSet<usize>,
}

/// What was read for one runtime.
struct Reading {
    main: MainVariable,
    /// Whether an entry that asks for no device stood beside a device.
    hid_device: bool,
}

pub(super) fn check(
    container: Container<'_>,
    exposures: &[Exposure<'_>],
    attributes: &Attributes<'_>,
    report: &mut Report,
) {
    let request = attributes.request;
    let mut environment = Environment {
        container,
        request,
        names: container
            .items("env")
            .iter()
            .map(|entry| text(&entry["name"]))
            .collect(),
        requests: BTreeMap::new(),
        unwanted: BTreeSet::new(),
    };
    let mut readings = Vec::new();
    for exposure in exposures {
        readings.push(environment.read_main_variable(exposure));
        environment.read_other_variables(exposure);
    }

    for (guard, request) in environment.requests.into_values() {
        guard.stop_request(request, None, report);
    }
    if !environment.unwanted.is_empty() {
        report.edit(Edit::Drop(
            container.path(&["env"]),
            Vec::from_iter(environment.unwanted),
        ));
    }
    for (exposure, reading) in exposures.iter().zip(&readings) {
        if reading.hid_device {
            note_hidden_device(container, exposure, report);
        }
        if reading.main == MainVariable::Unset && !exposure.has_device {
            ask_for_no_devices(container, exposure, report);
            lost_devices::warn_of_fraction(container, exposure, attributes, report);
        }
    }
    let main_variables = readings.iter().map(|reading| reading.main);
    env_from::check(container, exposures.iter().zip(main_variables), request, report);
}

impl<'a> Environment<'a> {
    fn entry(&self, position: usize) -> Entry<'a> {
        Entry {
            json: &self.container.items("env")[position],
            container: self.container,
            request: self.request,
        }
    }

    fn read_main_variable(&mut self, exposure: &Exposure<'a>) -> Reading {
        let mut is_allocated = false;
        let mut without_devices = Vec::new();
        for position in 0..self.names.len() {
            if self.names[position] != exposure.runtime.variable {
                continue;
            }
            let entry = self.entry(position);
            if let Some(guard) = refuser(&exposure.guards, |guard| !admits_main_variable(guard, entry)) {
                // What an exemption lets the author set must not be overridden.
                is_allocated |= guard.by.lifts("variable", self.container);
                self.refuse(position, guard, None, hint_at_scheme(exposure, entry));
            } else if literal_value(entry.json).is_some() {
                without_devices.push(position);
            } else {
                is_allocated = true;
            }
        }

        let has_device = exposure.has_device || is_allocated;
        let main = match without_devices.last() {
            _ if is_allocated => MainVariable::Allocated,
            Some(&last) if !has_device => {
                if literal_value(self.entry(last).json) == Some(&exposure.strictest.row.no_devices) {
                    MainVariable::NoDevices
                } else {
                    MainVariable::DriverOnly
                }
            }
            _ => MainVariable::Unset,
        };
        let hid_device = has_device && !without_devices.is_empty();
        if hid_device {
            self.unwanted.extend(without_devices);
        }
        Reading { main, hid_device }
    }

    fn read_other_variables(&mut self, exposure: &Exposure<'a>) {
        for variable in exposure
            .runtime
            .refused
            .iter()
            .copied()
            .chain(exposure.limits_of_shares())
        {
            for position in 0..self.names.len() {
                let name = self.names[position];
                if !variable.name.matches(name) || name == exposure.runtime.variable {
                    continue;
                }
                let entry = self.entry(position);
                if let Some(guard) = refuser(&exposure.guards, |guard| refuses_other_variable(exposure, guard, entry)) {
                    self.refuse(position, guard, variable.instead, None);
                }
            }
        }
    }

    fn refuse(&mut self, position: usize, guard: Guard<'a>, instead: Option<&str>, hint: Option<String>) {
        if guard.by.lifts("variable", self.container) {
            return;
        }
        self.unwanted.insert(position);
        let name = self.names[position];
        if let Some((earlier, _)) = self.requests.get(name)
            && earlier.denies_requests() >= guard.denies_requests()
        {
            return;
        }
        let problem = format!("sets {}", printable(name, 100));
        let request = DeviceRequest {
            issue: Issue::in_container("variable", self.container, problem).about(name),
            instead: instead.map(str::to_owned),
            hint,
        };
        self.requests.insert(name, (guard, request));
    }
}

fn admits_main_variable(guard: Guard<'_>, entry: Entry<'_>) -> bool {
    let value = literal_value(entry.json);
    if value == Some(&guard.row.no_devices) || (guard.by.allows_none && value == Some(DRIVER_ONLY)) {
        return true;
    }
    let mut sharing = guard.row.sharing.iter();
    sharing.any(|sharing| entry.resembles(sharing.scheme) && entry.check(sharing).is_ok())
}

fn refuses_other_variable<'a>(exposure: &Exposure<'a>, guard: Guard<'a>, entry: Entry<'_>) -> bool {
    if guard.by.allows(text(&entry.json["name"]))
        || !exposure.refused_by(guard).any(|refused| refused.is_set_by(entry.json))
    {
        return false;
    }
    // KAI can have HAMi's library hold a fraction to its memory, by a variable from the same ConfigMap.
    let fractions = guard.by.sharing_that_writes(Writes::VariableFromConfigMap);
    fractions.is_none_or(|sharing| entry.check_config_map_key(sharing).is_err())
}

/// For a refused entry that looks like a scheme's: the setting that a guard lacks, or else what is wrong with it.
fn hint_at_scheme(exposure: &Exposure<'_>, entry: Entry<'_>) -> Option<String> {
    let scheme = schemes::serving(exposure.runtime.vendor).find(|scheme| entry.resembles(scheme))?;
    let refusing = exposure
        .guards
        .iter()
        .find(|guard| !admits_main_variable(**guard, entry))?;
    let Some(sharing) = refusing.row.sharing_by(scheme) else {
        return Some(scheme.hint());
    };
    let flaw = entry.check(sharing).err()?;
    Some(format!("The scheme {} admits such an entry, but {flaw}", scheme.key))
}

fn note_hidden_device(container: Container<'_>, exposure: &Exposure<'_>, report: &mut Report) {
    let (device, variable) = (exposure.runtime.vendor.device, exposure.runtime.variable);
    let issue = Issue::in_container("hidden", container, format!("hides its own {device} with {variable}"));
    report.note_override(exposure.strictest.by, issue.about(variable).remedy("remove it"));
}

fn ask_for_no_devices(container: Container<'_>, exposure: &Exposure<'_>, report: &mut Report) {
    let Guard { by, row } = exposure.strictest;
    let variable = exposure.runtime.variable;
    // Only custom rows can differ. Either value would be a request to the other's guard.
    if let Some(other) = exposure
        .guards
        .iter()
        .find(|other| other.row.no_devices != row.no_devices)
    {
        let problem = format!(
            "needs {variable} to be both {} and {}",
            row.no_devices, other.row.no_devices
        );
        let issue = Issue::in_container("twoValues", container, problem).about(variable);
        return report.deny(other.by, issue.remedy("the policies must agree on its noDevices"));
    }
    let problem = match row.vendor.delivery {
        Delivery::Variable => format!("has no {} limit", row.vendor.device),
        Delivery::DeviceNodes => format!("could get any {} by its image", row.vendor.device),
    };
    let issue = Issue::in_container("noDevices", container, problem)
        .about(variable)
        .remedy(format!("set {variable}={}", row.no_devices));
    let entry = json!({"name": variable, "value": row.no_devices});
    report.fill(by, issue, Edit::Push(container.path(&["env"]), entry));
}
