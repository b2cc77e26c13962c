//! The Helm chart's RBAC. The manifests are rewritten as text, which keeps their comments and layout.

use std::collections::BTreeMap;

use crate::{error::Error, sources};

const NAMESPACE: &str = "podusher-system";
const RELEASE_NAMESPACE: &str = "{{ .Release.Namespace | quote }}";

/// Each file, and the chart's value that turns it on if it is optional.
const FILES: [(&str, Option<&str>); 3] = [
    ("rbac.yaml", None),
    ("networks-rbac.yaml", Some("networks")),
    ("standby-rbac.yaml", Some("standby")),
];

/// The text of each generated template, by its name in `config/helm/templates`.
pub fn rbac_templates() -> Result<BTreeMap<String, String>, Error> {
    let mut templates = BTreeMap::new();
    for (name, switch) in FILES {
        let path = format!("{}/{name}", sources::DEFAULT);
        let manifest = sources::text(&path)?;
        templates.insert(name.to_owned(), template(&path, &manifest, switch)?);
    }
    Ok(templates)
}

fn template(path: &str, manifest: &str, switch: Option<&str>) -> Result<String, Error> {
    let mut lines = vec![format!("{{{{- /* Generated from {path} by `make generate`. */ -}}}}")];
    if let Some(switch) = switch {
        lines.push(format!("{{{{- if .Values.{switch} }}}}"));
    }
    // A comment at the top speaks of the file's place in kustomize.
    for line in manifest.lines().skip_while(|line| line.starts_with('#')) {
        let line = with_common_labels(&in_release_namespace(line));
        if line.contains(NAMESPACE) {
            return Err(Error::FixedNamespace { path: path.to_owned() });
        }
        lines.push(line);
    }
    if switch.is_some() {
        lines.push("{{- end }}".to_owned());
    }
    Ok(lines.join("\n") + "\n")
}

fn with_common_labels(line: &str) -> String {
    match line.strip_prefix("  labels: ") {
        Some(own) => format!(r#"  labels: {{{{ include "podusher.labelsWith" (list $ (fromYaml `{own}`)) }}}}"#),
        None => line.to_owned(),
    }
}

fn in_release_namespace(line: &str) -> String {
    let Some((before, after)) = line.split_once(&format!("namespace: {NAMESPACE}")) else {
        return line.to_owned();
    };
    // Keeps the brace that ends a mapping apart from those of the template.
    let space = if after.starts_with('}') { " " } else { "" };
    format!("{before}namespace: {RELEASE_NAMESPACE}{space}{after}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_optional_manifest_moves_to_the_release_namespace_behind_its_switch() {
        let manifest = "# For kustomize.\nsubjects: [{namespace: podusher-system}]\n# A reason.\n";
        let expected = "{{- /* Generated from a.yaml by `make generate`. */ -}}
{{- if .Values.extra }}
subjects: [{namespace: {{ .Release.Namespace | quote }} }]
# A reason.
{{- end }}
";
        assert_eq!(template("a.yaml", manifest, Some("extra")).unwrap(), expected);
    }

    #[test]
    fn a_namespace_that_would_stay_is_an_error() {
        let result = template("a.yaml", "namespace: 'podusher-system'", None);
        assert!(matches!(result, Err(Error::FixedNamespace { .. })));
    }
}
