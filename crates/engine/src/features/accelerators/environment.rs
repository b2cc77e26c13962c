//! The variables by which a container asks a runtime for devices.
//!
//! Its `env` is read for every runtime before anything is reported. Two runtimes can refuse the same entry, and the
//! positions of entries shift after a removal, so a single edit must take them all.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{
    env_from,
    guard::{DeviceRequest, Guard, Guarded, refuser},
    lost_devices,
    scheme_entries::{DRIVER_ONLY, Entry},
    schemes::{self, Writes},
    variables::{MainVariable, literal_value},
    vendors::Delivery,
};
use crate::{
    model::{json::text, request::Request, text::printable},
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

pub(super) fn guard(
    container: Container<'_>,
    all_guarded: &[Guarded<'_>],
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
    for guarded in all_guarded {
        readings.push(environment.read_main_variable(guarded));
        environment.read_other_variables(guarded);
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
    for (guarded, reading) in all_guarded.iter().zip(&readings) {
        if reading.hid_device {
            note_hidden_device(container, guarded, report);
        }
        if reading.main == MainVariable::Unset && !guarded.has_device {
            ask_for_no_devices(container, guarded, report);
            lost_devices::warn_of_fraction(container, guarded, attributes, report);
        }
    }
    let main_variables = readings.iter().map(|reading| reading.main);
    env_from::guard(container, all_guarded.iter().zip(main_variables), request, report);
}

impl<'a> Environment<'a> {
    fn entry(&self, position: usize) -> Entry<'a> {
        Entry {
            json: &self.container.items("env")[position],
            container: self.container,
            request: self.request,
        }
    }

    fn read_main_variable(&mut self, guarded: &Guarded<'a>) -> Reading {
        let mut is_allocated = false;
        let mut without_devices = Vec::new();
        for position in 0..self.names.len() {
            if self.names[position] != guarded.runtime.variable {
                continue;
            }
            let entry = self.entry(position);
            if let Some(guard) = refuser(&guarded.guards, |guard| !admits_main_variable(guard, entry)) {
                let hint = hint_at_scheme(guarded, entry);
                self.refuse(position, guard, None, hint);
            } else if literal_value(entry.json).is_some() {
                without_devices.push(position);
            } else {
                is_allocated = true;
            }
        }

        let has_device = guarded.has_device || is_allocated;
        let main = match without_devices.last() {
            _ if is_allocated => MainVariable::Allocated,
            Some(&last) if !has_device => {
                if literal_value(self.entry(last).json) == Some(&guarded.strictest.row.no_devices) {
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

    fn read_other_variables(&mut self, guarded: &Guarded<'a>) {
        for variable in guarded
            .runtime
            .refused
            .iter()
            .copied()
            .chain(guarded.limits_of_shares())
        {
            for position in 0..self.names.len() {
                let name = self.names[position];
                if !variable.name.matches(name) || name == guarded.runtime.variable {
                    continue;
                }
                let entry = self.entry(position);
                if let Some(guard) = refuser(&guarded.guards, |guard| refuses_other_variable(guarded, guard, entry)) {
                    self.refuse(position, guard, variable.instead, None);
                }
            }
        }
    }

    fn refuse(&mut self, position: usize, guard: Guard<'a>, instead: Option<&str>, hint: Option<String>) {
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

fn refuses_other_variable<'a>(guarded: &Guarded<'a>, guard: Guard<'a>, entry: Entry<'_>) -> bool {
    if guard.by.allows(text(&entry.json["name"]))
        || !guarded.refused_by(guard).any(|refused| refused.is_set_by(entry.json))
    {
        return false;
    }
    // KAI can have HAMi's library hold a fraction to its memory, by a variable from the same ConfigMap.
    let fractions = guard.by.sharing_that_writes(Writes::VariableFromConfigMap);
    fractions.is_none_or(|sharing| entry.check_config_map_key(sharing).is_err())
}

/// For a refused entry that looks like a scheme's: the setting that a guard lacks, or else what is wrong with it.
fn hint_at_scheme(guarded: &Guarded<'_>, entry: Entry<'_>) -> Option<String> {
    let scheme = schemes::serving(guarded.runtime.vendor).find(|scheme| entry.resembles(scheme))?;
    let refusing = guarded
        .guards
        .iter()
        .find(|guard| !admits_main_variable(**guard, entry))?;
    let Some(sharing) = refusing.row.sharing_by(scheme) else {
        return Some(scheme.hint());
    };
    let flaw = entry.check(sharing).err()?;
    Some(format!("The scheme {} admits such an entry, but {flaw}", scheme.key))
}

fn note_hidden_device(container: Container<'_>, guarded: &Guarded<'_>, report: &mut Report) {
    let (device, variable) = (guarded.runtime.vendor.device, guarded.runtime.variable);
    let issue = Issue::in_container("hidden", container, format!("hides its own {device} with {variable}"));
    report.note_override(guarded.strictest.by, issue.about(variable).remedy("remove it"));
}

fn ask_for_no_devices(container: Container<'_>, guarded: &Guarded<'_>, report: &mut Report) {
    let Guard { by, row } = guarded.strictest;
    let variable = guarded.runtime.variable;
    // Only custom rows can differ. Either value would be a request to the other's guard.
    if let Some(other) = guarded
        .guards
        .iter()
        .find(|other| other.row.no_devices != row.no_devices)
    {
        let problem = format!(
            "needs {variable} to be both {} and {}",
            row.no_devices, other.row.no_devices
        );
        let issue = Issue::in_container("two values", container, problem).about(variable);
        return report.deny(other.by, issue.remedy("the policies must agree on its noDevices"));
    }
    let problem = match row.vendor.delivery {
        Delivery::Variable => format!("has no {} limit", row.vendor.device),
        Delivery::DeviceNodes => format!("could get any {} by its image", row.vendor.device),
    };
    let issue = Issue::in_container("no devices", container, problem)
        .about(variable)
        .remedy(format!("set {variable}={}", row.no_devices));
    let entry = json!({"name": variable, "value": row.no_devices});
    report.fill(by, issue, Edit::Push(container.path(&["env"]), entry));
}
