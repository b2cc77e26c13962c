//! Kyverno's own CLI, beside the import of the same policies.

use std::{collections::BTreeMap, fs, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Output, binary, documents, items, run, text, tool};

/// The policies that deny each Pod, for the Pods that some policy denies.
pub type Denials = BTreeMap<String, Vec<String>>;

pub struct Report {
    pub denials: Denials,
    /// The policies that the CLI refused to run.
    pub invalid: Vec<String>,
}

/// Policies of Kyverno's and Pods with distinct names, in files.
pub struct Trial {
    folder: TempDir,
}

impl Trial {
    pub fn new(policies: &[Value], pods: &[Value]) -> Self {
        let trial = Self {
            folder: tempfile::tempdir().unwrap(),
        };
        let (exceptions, policies): (Vec<_>, Vec<_>) =
            policies.iter().partition(|object| object["kind"] == "PolicyException");
        trial.write("source.yaml", policies);
        trial.write("exceptions.yaml", exceptions);
        trial.write("pods.yaml", pods);
        fs::create_dir(trial.folder.path().join("mutated")).unwrap();
        trial
    }

    fn write<'a>(&self, file: &str, objects: impl IntoIterator<Item = &'a Value>) {
        let documents: Vec<_> = objects.into_iter().map(podusher_yaml::to_string).collect();
        if !documents.is_empty() {
            fs::write(self.folder.path().join(file), documents.join("---\n")).unwrap();
        }
    }

    fn with_exceptions(&self, words: &str, flag: &str) -> String {
        if self.folder.path().join("exceptions.yaml").exists() {
            format!("{words} {flag} exceptions.yaml")
        } else {
            words.to_owned()
        }
    }

    fn plugin(&self, words: &str) -> Output {
        let mut command = Command::new(binary("kubectl-podusher"));
        command
            .args(words.split(' '))
            .current_dir(&self.folder)
            .env("KUBECONFIG", "/dev/null");
        run(&mut command, "")
    }

    fn kyverno(&self, flags: &str) -> Output {
        let words = self.with_exceptions(
            &format!("apply source.yaml --resource pods.yaml {flags}"),
            "--exception",
        );
        let mut command = Command::new(tool("kyverno"));
        command.args(words.split(' ')).current_dir(&self.folder).env_clear();
        // Nothing listens there, so it can call no service.
        command
            .env("HOME", self.folder.path())
            .env("HTTPS_PROXY", "http://127.0.0.1:1");
        run(&mut command, "")
    }

    /// Imports the policies for the `our_` methods.
    pub fn import(&self) -> Output {
        let output = self.plugin(&self.with_exceptions("import --mode Enforce -f source.yaml", "-f"));
        fs::write(self.folder.path().join("imported.yaml"), &output.stdout).unwrap();
        output
    }

    pub fn kyvernos_report(&self) -> Report {
        let output = self.kyverno("--policy-report --output-format json");
        let listed = output
            .stdout
            .lines()
            .skip_while(|line| !line.starts_with("Policies Skipped"))
            .skip(1);
        let invalid = listed
            .map_while(|line| Some(line.split_once(". ")?.1.to_owned()))
            .collect();
        let report = output.stdout.lines().find(|line| line.starts_with('{'));
        let report = report.unwrap_or_else(|| panic!("no report: {}{}", output.stdout, output.stderr));
        let report: Value = serde_json::from_str(report).unwrap();
        let results = items(&report["results"]).iter();
        let denials = results.filter(|result| result["result"] == "fail" || result["result"] == "error");
        let denials = by_pod(denials.map(|result| (text(&result["resources"][0]["name"]), text(&result["policy"]))));
        Report { denials, invalid }
    }

    pub fn our_denials(&self) -> Denials {
        let results = self.our_results();
        let mut denials = Vec::new();
        for result in &results {
            for detail in items(&result["details"]) {
                if !result["denial"].is_null() && ["deny", "fail"].contains(&text(&detail["effect"])) {
                    denials.push((name_in(result), text(&detail["policy"])));
                }
            }
        }
        by_pod(denials)
    }

    /// The Pods that the policies change, by name.
    pub fn kyvernos_pods(&self) -> BTreeMap<String, Value> {
        self.kyverno("--output mutated/").assert_ok();
        let mut pods = BTreeMap::new();
        for file in fs::read_dir(self.folder.path().join("mutated")).unwrap() {
            for pod in documents(&fs::read_to_string(file.unwrap().path()).unwrap()) {
                pods.insert(text(&pod["metadata"]["name"]).to_owned(), pod);
            }
        }
        pods
    }

    /// Each Pod that is admitted, with the API server's defaults.
    pub fn our_pods(&self) -> BTreeMap<String, Value> {
        let mut pods = BTreeMap::new();
        for mut result in self
            .our_results()
            .into_iter()
            .filter(|result| result["denial"].is_null())
        {
            json_patch::merge(
                &mut result["pod"],
                &json!({"metadata": {"annotations": {"podusher.dev/applied": null}}}),
            );
            pods.insert(name_in(&result).to_owned(), result["pod"].take());
        }
        pods
    }

    fn our_results(&self) -> Vec<Value> {
        let output = self.plugin("test -p imported.yaml pods.yaml -o json");
        assert!(matches!(output.code, Some(0 | 1)), "{}", output.stderr);
        items(&serde_json::from_str::<Value>(&output.stdout).unwrap()["results"]).to_vec()
    }
}

fn name_in(result: &Value) -> &str {
    text(&result["object"]).rsplit('/').next().unwrap()
}

fn by_pod<'a>(denials: impl IntoIterator<Item = (&'a str, &'a str)>) -> Denials {
    let mut grouped = BTreeMap::<_, Vec<_>>::new();
    for (pod, policy) in denials {
        grouped.entry(pod.to_owned()).or_default().push(policy.to_owned());
    }
    for policies in grouped.values_mut() {
        policies.sort();
        policies.dedup();
    }
    grouped
}

/// A ClusterPolicy with one rule for Pods. `rule` may have a `match` of its own.
pub fn classic(name: &str, rule: &Value) -> Value {
    let mut whole = json!({"name": name, "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}});
    json_patch::merge(&mut whole, rule);
    let metadata = json!({"name": name, "annotations": {"pod-policies.kyverno.io/autogen-controllers": "none"}});
    let spec = json!({"validationFailureAction": "Enforce", "background": false, "rules": [whole]});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": metadata, "spec": spec})
}

/// A ValidatingPolicy or a MutatingPolicy for new Pods.
pub fn in_cel(name: &str, fields: &Value) -> Value {
    let kind = if fields["mutations"].is_null() {
        "ValidatingPolicy"
    } else {
        "MutatingPolicy"
    };
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let mut spec = json!({"matchConstraints": {"resourceRules": [rule]}});
    json_patch::merge(&mut spec, fields);
    json!({"apiVersion": "policies.kyverno.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}
