//! `podSecurity` and `verifyImages`, which become features.

use anyhow::{Context, Result, bail, ensure};
use podusher_engine::{Namespace, items, quoted, text};
use serde_json::{Value, json};

use crate::import::cel::draft::Draft;

/// The standards' own names for the controls of the Pod's fields alone, and their checks.
const POD_CONTROLS: [(&str, &[&str]); 4] = [
    ("Host Namespaces", &["hostNamespaces"]),
    ("HostPath Volumes", &["hostPathVolumes"]),
    ("Sysctls", &["sysctls"]),
    ("Volume Types", &["restrictedVolumes"]),
];
const CONTAINER_CONTROLS: [(&str, &[&str]); 11] = [
    ("AppArmor", &["appArmorProfile"]),
    ("Capabilities", &["capabilities_baseline", "capabilities_restricted"]),
    ("Host Ports", &["hostPorts"]),
    ("HostProcess", &["windowsHostProcess"]),
    ("Privilege Escalation", &["allowPrivilegeEscalation"]),
    ("Privileged Containers", &["privileged"]),
    ("Running as Non-root", &["runAsNonRoot"]),
    ("Running as Non-root user", &["runAsUser"]),
    ("SELinux", &["seLinuxOptions"]),
    ("Seccomp", &["seccompProfile_baseline", "seccompProfile_restricted"]),
    ("/proc Mount Type", &["procMount", "procMount_restricted"]),
];
const OLDEST_STANDARDS: u32 = 34;
const NEWEST_STANDARDS: u32 = 37;

pub fn pod_security(draft: &mut Draft, source: &Value) -> Result<()> {
    let level = match text(&source["level"]) {
        "baseline" => "Baseline",
        "restricted" => "Restricted",
        other => bail!("the level {} forbids nothing", quoted(other)),
    };
    let minor = text(&source["version"])
        .strip_prefix("v1.")
        .and_then(|minor| minor.parse().ok());
    let minor = minor.unwrap_or(NEWEST_STANDARDS);
    let version = format!("v1.{}", minor.clamp(OLDEST_STANDARDS, NEWEST_STANDARDS));
    if source["version"] != version {
        draft.notes.push(format!("it now has the standards of {version}"));
    }
    draft.features["podSecurity"] = json!({"level": level, "version": version, "fix": false});

    let mut skipped: Vec<&str> = Vec::new();
    for exclusion in items(&source["exclude"]) {
        let control = text(&exclusion["controlName"]);
        let checks_in = |table: &[(&str, &'static [&'static str])]| {
            let row = table.iter().find(|(name, _)| *name == control);
            row.map(|(_, checks)| *checks)
                .filter(|_| exclusion["restrictedField"].is_null())
        };
        let images = items(&exclusion["images"]);
        if let Some(checks) = checks_in(&POD_CONTROLS).filter(|_| images.is_empty()) {
            skipped.extend(checks);
        } else if let Some(checks) = checks_in(&CONTAINER_CONTROLS).filter(|_| !images.is_empty()) {
            let from: Vec<_> = checks.iter().map(|check| format!("podSecurity/{check}")).collect();
            draft.exempt(
                control,
                json!({"from": from, "images": images, "namespaceSelector": every_namespace()}),
            );
            draft.notes.push(format!(
                "the exclusion of {control} also covers the Pod's own field, if every container has such an image"
            ));
        } else {
            draft.notes.push(format!(
                "the exclusion {exclusion} was not carried over; see podSecurity.allow"
            ));
        }
    }
    if !skipped.is_empty() {
        draft.features["podSecurity"]["allow"]["checks"] = skipped.into();
    }
    Ok(())
}

pub fn images(draft: &mut Draft, verifications: &[Value]) -> Result<()> {
    let mut allow: Vec<Value> = Vec::new();
    for verification in verifications {
        for field in ["skipImageReferences", "repository", "annotations", "roots"] {
            ensure!(
                verification[field].is_null(),
                "the feature images has nothing like {field}"
            );
        }
        ensure!(
            verification["type"] != "Notary",
            "Podusher verifies only Sigstore's signatures"
        );
        let signers = signers(&verification["attestors"])?;
        let mut predicates = Vec::new();
        for attestation in items(&verification["attestations"]) {
            ensure!(
                items(&attestation["conditions"]).is_empty(),
                "it has conditions on an attestation"
            );
            ensure!(
                attestation["attestors"] == verification["attestors"],
                "an attestation has signers of its own"
            );
            predicates.push(attestation.get("type").unwrap_or(&attestation["predicateType"]));
        }
        for glob in items(&verification["imageReferences"]).iter().map(text) {
            let prefix = prefix_of(glob).with_context(|| format!("{} is no registry or repository", quoted(glob)))?;
            if !glob.ends_with("/*") {
                draft
                    .notes
                    .push(format!("{} now stands for {prefix} and all under it", quoted(glob)));
            }
            ensure!(
                allow.iter().all(|other| other["prefix"] != prefix),
                "it verifies {prefix} twice"
            );
            allow.push(json!({"prefix": prefix, "signers": signers, "attestations": predicates}));
        }
    }
    draft.features["images"] = json!({"allow": allow, "config": "Ignore"});
    draft.exempt(
        "other-images",
        json!({"from": ["images/prefix"], "namespaceSelector": every_namespace()}),
    );
    draft.notes.push(
        "a verified image is always pinned, a key's signature needs no transparency log, and the exemption other-images \
         admits the images that it does not name"
            .into(),
    );
    Ok(())
}

/// An exemption must name its namespaces, and an empty selector is refused.
fn every_namespace() -> Value {
    json!({"matchExpressions": [{"key": Namespace::NAME_LABEL, "operator": "Exists"}]})
}

fn prefix_of(glob: &str) -> Option<&str> {
    let prefix = glob.strip_suffix('*')?.trim_end_matches(['/', ':', '@']);
    (!prefix.is_empty() && !prefix.contains(['*', '?'])).then_some(prefix)
}

fn signers(attestors: &Value) -> Result<Vec<Value>> {
    let [set] = items(attestors) else {
        bail!("it has no set of attestors, or several");
    };
    let mut signers = Vec::new();
    for entry in items(&set["entries"]) {
        let (keyless, keys) = (&entry["keyless"], text(&entry["keys"]["publicKeys"]));
        ensure!(entry["annotations"].is_null(), "it asks for annotations in a signature");
        if keys.contains("-----BEGIN") {
            let pems = keys.split_inclusive("-----END PUBLIC KEY-----").map(str::trim);
            signers.extend(pems.filter(|pem| !pem.is_empty()).map(|pem| json!({"key": pem})));
        } else if keyless["subject"].is_string() && keyless["issuer"].is_string() {
            let asks_more = !keyless["roots"].is_null() || !keyless["additionalExtensions"].is_null();
            ensure!(!asks_more, "an attestor has its own roots or extensions");
            signers.push(json!({"issuer": keyless["issuer"], "subject": keyless["subject"]}));
        } else {
            bail!("an attestor is neither a public key in the policy, nor an issuer and a subject");
        }
    }
    ensure!(
        signers.len() == 1 || (set["count"] == 1 && !signers.is_empty()),
        "it needs several signatures at once"
    );
    Ok(signers)
}
