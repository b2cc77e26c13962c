//! One policy's settings, from either spelling of the feature.

use podusher_api::{self as api, EnvFromAction, NvidiaGpuEnv, RequestAction};

use super::{
    schemes::{self, Scheme, Writes},
    variables::Variable,
    vendors::{self, CUSTOM, NVIDIA, Vendor},
};
use crate::model::{
    problem::Problems,
    regex::{Regex, Syntax},
    text::quoted,
};

const PATH: &str = "spec.features.accelerators";

#[derive(Debug)]
pub(crate) struct Accelerators {
    pub(super) rows: Vec<Row>,
    pub(super) requests: RequestAction,
    pub(super) env_from: EnvFromAction,
    pub(super) allowed_variables: Vec<String>,
    /// `nvidiaGpuEnv`'s `allowNone`.
    pub(super) allows_none: bool,
    /// A privileged container sees every device. This is false where another of the policy's features decides that.
    pub(super) refuses_privileged: bool,
    /// Whether the namespace's ConfigMaps and Secrets are kept free of its variables.
    pub(super) guards_sources: bool,
    /// `None` under `nvidiaGpuEnv`, which guards no claim.
    pub(super) claims: Option<api::Claims>,
}

/// One vendor, as the policy has it.
#[derive(Debug)]
pub(super) struct Row {
    pub(super) vendor: &'static Vendor,
    pub(super) variable: String,
    pub(super) no_devices: String,
    /// The resources that carry a device.
    pub(super) patterns: Vec<Regex>,
    pub(super) sharing: Vec<Sharing>,
}

/// One scheme, as the policy has it.
#[derive(Debug)]
pub(super) struct Sharing {
    pub(super) scheme: &'static Scheme,
    pub(super) scheduler: String,
    pub(super) writers: Vec<String>,
}

impl Sharing {
    fn new(scheme: &'static Scheme, spec: &api::Sharing) -> Self {
        let default_writers = scheme
            .writers
            .iter()
            .map(|account| format!("system:serviceaccount:{account}"));
        let scheduler = spec.scheduler_name.as_deref().or(scheme.scheduler);
        Self {
            scheme,
            scheduler: scheduler.unwrap_or_default().to_owned(),
            writers: spec.writers.clone().unwrap_or_else(|| default_writers.collect()),
        }
    }
}

impl Row {
    fn new(vendor: &'static Vendor, patterns: Vec<Regex>) -> Self {
        Self {
            vendor,
            variable: vendor.variable.to_owned(),
            no_devices: vendor.no_devices.to_owned(),
            patterns,
            sharing: Vec::new(),
        }
    }

    /// The variables that it refuses in every container: the vendor's, and those of schemes that limit them all.
    pub(super) fn refused(&self) -> impl Iterator<Item = &'static Variable> {
        let schemes = self.sharing.iter().map(|sharing| sharing.scheme);
        let of_schemes = schemes
            .filter(|scheme| scheme.limits_all)
            .flat_map(|scheme| scheme.limits);
        self.vendor.refused.iter().chain(of_schemes)
    }

    pub(super) fn sharing_by(&self, scheme: &Scheme) -> Option<&Sharing> {
        self.sharing.iter().find(|sharing| sharing.scheme.key == scheme.key)
    }
}

impl Accelerators {
    pub(super) fn all_sharing(&self) -> impl Iterator<Item = &Sharing> {
        self.rows.iter().flat_map(|row| &row.sharing)
    }

    pub(super) fn sharing_that_writes(&self, writes: Writes) -> Option<&Sharing> {
        self.all_sharing().find(|sharing| sharing.scheme.writes == writes)
    }

    pub(super) fn has_vendor(&self, key: &str) -> bool {
        self.rows.iter().any(|row| row.vendor.key == key)
    }

    pub(super) fn allows(&self, variable: &str) -> bool {
        self.allowed_variables.iter().any(|name| name == variable)
    }

    pub(super) fn from_nvidia_gpu_env(spec: &NvidiaGpuEnv, selects_pods: bool, problems: &mut Problems) -> Self {
        let field = "spec.features.nvidiaGpuEnv.resourceRegex";
        Self {
            rows: vec![Row::new(
                &NVIDIA,
                compile_patterns(&spec.resource_regex, field, problems),
            )],
            requests: if spec.prevent_pod_creation {
                RequestAction::Deny
            } else {
                RequestAction::Remove
            },
            env_from: spec.gpu_container_env_from,
            allowed_variables: Vec::new(),
            allows_none: spec.allow_none,
            refuses_privileged: false,
            guards_sources: spec.gpu_container_env_from != EnvFromAction::Ignore && !selects_pods,
            claims: None,
        }
    }

    pub(super) fn from_spec(
        spec: &api::Accelerators,
        refuses_privileged: bool,
        selects_pods: bool,
        problems: &mut Problems,
    ) -> Self {
        let mut settings = Self {
            rows: Vec::new(),
            requests: spec.requests,
            env_from: spec.env_from,
            allowed_variables: spec.allow_env.clone(),
            allows_none: false,
            refuses_privileged,
            guards_sources: spec.env_from != EnvFromAction::Ignore && !selects_pods,
            claims: Some(spec.claims.clone().unwrap_or_default()),
        };
        if spec.claims.is_some() && selects_pods {
            let message = "cannot stand beside a podSelector or matchConditions, as claims are matched by their namespace alone; give it a policy of its own";
            problems.add(&format!("{PATH}.claims"), message);
        }
        for vendor in spec.vendors.iter().copied().filter_map(vendors::find) {
            let patterns = compile_patterns(vendor.resources, PATH, problems);
            settings.rows.push(Row::new(vendor, patterns));
        }
        for (vendor, patterns) in &spec.resource_regex {
            settings.add_patterns(vendor, patterns, problems);
        }
        for (index, sharing) in spec.sharing.iter().enumerate() {
            settings.add_sharing(sharing, &format!("{PATH}.sharing[{index}]"), problems);
        }
        for (index, custom) in spec.custom.iter().enumerate() {
            settings.add_custom(custom, &format!("{PATH}.custom[{index}]"), problems);
        }
        for (index, name) in spec.allow_env.iter().enumerate() {
            settings.check_allowed(name, &format!("{PATH}.allowEnv[{index}]"), problems);
        }
        if settings.rows.is_empty() && spec.claims.is_none() {
            problems.warn(PATH, "has neither vendors nor custom ones, so it guards nothing");
        }
        settings
    }

    fn row_mut(&mut self, vendor: &str) -> Option<&mut Row> {
        self.rows.iter_mut().find(|row| row.vendor.key == vendor)
    }

    fn add_patterns(&mut self, vendor: &str, patterns: &[String], problems: &mut Problems) {
        let field = format!("{PATH}.resourceRegex.{vendor}");
        match self.row_mut(vendor) {
            Some(row) => row.patterns.extend(compile_patterns(patterns, &field, problems)),
            None => problems.add(&field, format!("{} is not among vendors", quoted(vendor))),
        }
    }

    fn add_sharing(&mut self, spec: &api::Sharing, path: &str, problems: &mut Problems) {
        let schemes = schemes::rows_of(spec.scheme);
        let Some(first) = schemes.first() else { return };
        if !schemes.iter().any(|scheme| self.has_vendor(scheme.vendor)) {
            let vendors: Vec<_> = schemes.iter().map(|scheme| scheme.vendor).collect();
            let message = format!("{} needs {} among vendors", first.key, vendors.join(" or "));
            return problems.add(&format!("{path}.scheme"), message);
        }
        if spec.scheduler_name.is_some() && first.scheduler.is_none() {
            let message = format!("has no effect, as {} is guarded under every scheduler", first.key);
            problems.warn(&format!("{path}.schedulerName"), message);
        }
        for scheme in schemes {
            if let Some(row) = self.row_mut(scheme.vendor) {
                row.sharing.push(Sharing::new(scheme, spec));
            }
        }
    }

    fn add_custom(&mut self, spec: &api::CustomVendor, path: &str, problems: &mut Problems) {
        // One row would otherwise write what another refuses, in this policy or beside another.
        let variable = &spec.variable;
        if is_known_variable(variable) || self.rows.iter().any(|row| row.variable == *variable) {
            let message = format!("{} already belongs to another vendor or a scheme", quoted(variable));
            problems.add(&format!("{path}.variable"), message);
        }
        let patterns = compile_patterns(&spec.resource_regex, &format!("{path}.resourceRegex"), problems);
        self.rows.push(Row {
            variable: variable.clone(),
            no_devices: spec.no_devices.clone(),
            ..Row::new(&CUSTOM, patterns)
        });
    }

    fn check_allowed(&self, name: &str, field: &str, problems: &mut Problems) {
        let built_in = vendors::ALL.iter().map(|vendor| vendor.variable);
        let mut main_variables = built_in.chain(self.rows.iter().map(|row| row.variable.as_str()));
        let is_refused = self.rows.iter().any(|row| is_ever_refused(row.vendor, name));
        // To Gaudi's runtime, a longer name is as good as its own.
        if main_variables.any(|main| name.starts_with(main)) {
            let message = format!(
                "{} is a vendor's main variable; exempt those Pods instead",
                quoted(name)
            );
            problems.add(field, message);
        } else if !is_refused {
            problems.warn(field, format!("{} is not refused in any case", quoted(name)));
        }
    }
}

/// Whether a vendor's row refuses a variable in any container.
fn is_ever_refused(vendor: &Vendor, name: &str) -> bool {
    let of_schemes = schemes::serving(vendor).flat_map(|scheme| scheme.limits);
    vendor
        .refused
        .iter()
        .chain(of_schemes)
        .any(|refused| refused.name.matches(name))
}

fn is_known_variable(name: &str) -> bool {
    vendors::ALL
        .iter()
        .any(|vendor| vendor.variable == name || is_ever_refused(vendor, name))
}

pub(super) fn compile_patterns(patterns: &[impl AsRef<str>], field: &str, problems: &mut Problems) -> Vec<Regex> {
    let mut compiled = Vec::new();
    for (index, pattern) in patterns.iter().map(AsRef::as_ref).enumerate() {
        match Regex::new(pattern, Syntax::Ascii) {
            Ok(regex) => compiled.push(regex),
            Err(error) => problems.add(&format!("{field}[{index}]"), error.describe(pattern)),
        }
    }
    compiled
}
