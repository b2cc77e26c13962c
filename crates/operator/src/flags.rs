//! The command line.

use std::time::Duration;

use clap::{ArgAction, builder::BoolishValueParser};
use podusher_engine::Protected;
use podusher_webhook::{Address, parse_duration};

use crate::state::routes::{POLICY_PATH, VALIDATE_PATH};

/// A Kubernetes operator that fixes or refuses Pods by AdmissionPolicy objects
#[derive(Debug, clap::Parser)]
#[command(version, max_term_width = 120)]
pub struct Flags {
    #[command(subcommand)]
    pub command: Option<Command>,

    #[command(flatten)]
    pub serving: podusher_webhook::Options,

    /// Path of the mutating webhook
    #[arg(long, env = "PODUSHER_MUTATOR_PATH", value_name = "PATH", default_value = "/mutate", value_parser = parse_mutator_path)]
    pub mutator_path: String,

    /// Names and globs of namespaces that no policy touches, besides the operator's own
    /// [default: kube-system,kube-node-lease, and on OpenShift openshift-*]
    #[arg(long, env = "PODUSHER_PROTECTED_NAMESPACES", value_name = "LIST", value_parser = parse_protected)]
    pub protected_namespaces: Option<String>,

    /// Loopback address of the inspection API; port 0 picks a free one, and an empty value turns it off
    #[arg(long, env = "PODUSHER_INSPECT_ADDR", value_name = "IP:PORT", default_value = "127.0.0.1:8082", value_parser = parse_loopback)]
    pub inspect_addr: Inspection,

    /// How often existing Pods are audited while no policy changes; 0s turns the audit off
    #[arg(long, env = "PODUSHER_AUDIT_INTERVAL", value_name = "DURATION", default_value = "5m", value_parser = parse_duration)]
    pub audit_interval: Duration,

    /// Write no record of decisions, to the log or to the API server's audit log
    #[arg(long, env = "PODUSHER_DISABLE_RECORD", value_name = "BOOL", default_value_t = false)]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    pub disable_record: bool,

    #[command(flatten)]
    pub registries: podusher_registry::Options,
}

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Print the CustomResourceDefinitions
    Crd {
        /// Only this one
        #[arg(value_parser = ["admissionpolicies", "exemptions", "exemptionrequests"])]
        resource: Option<String>,
    },
    /// Print the GraphQL schema of the inspection API
    Schema,
    /// After an uninstall, have every policy say that nothing enforces it
    MarkUninstalled,
}

#[derive(Clone, Copy, Debug)]
pub struct Inspection(pub Option<Address>);

fn parse_loopback(text: &str) -> Result<Inspection, &'static str> {
    if text.is_empty() {
        return Ok(Inspection(None));
    }
    let address: Address = text.parse()?;
    if !address.ip.is_some_and(|ip| ip.is_loopback()) {
        return Err("must be a loopback address, because the API has no authentication");
    }
    Ok(Inspection(Some(address)))
}

fn parse_mutator_path(text: &str) -> Result<String, String> {
    if [VALIDATE_PATH, POLICY_PATH].contains(&text) {
        return Err("a validating webhook has that path".into());
    }
    podusher_webhook::parse_path(text)
}

fn parse_protected(text: &str) -> Result<String, podusher_engine::InvalidPattern> {
    Protected::new(text.split(',')).map(|_| text.to_owned())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn inspection_is_on_loopback_or_off() {
        assert_eq!(
            ["", "[::1]:0", ":8082", "0.0.0.0:8082"].map(|text| parse_loopback(text).is_ok()),
            [true, true, false, false]
        );
    }

    #[test]
    fn every_flag_reads_the_environment_and_is_documented() {
        let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference.md")).unwrap();
        for flag in Flags::command().get_arguments() {
            let name = flag.get_long().unwrap();
            let variable = format!("PODUSHER_{}", name.to_uppercase().replace('-', "_"));
            assert_eq!(flag.get_env(), Some(variable.as_ref()));
            assert!(
                manual.contains(&format!("`--{name}`")),
                "docs/reference.md lacks --{name}"
            );
        }
    }

    #[test]
    fn the_chart_takes_the_variable_of_each_flag_and_no_other() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../config/helm/values.schema.json");
        let schema: serde_json::Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        let mut variables = Vec::new();
        for flag in Flags::command().get_arguments() {
            variables.push(flag.get_env().unwrap().to_str().unwrap().to_owned());
        }
        variables.sort();
        assert_eq!(
            schema["definitions"]["flag"]["enum"],
            serde_json::json!(variables),
            "edit {path}"
        );
    }
}
