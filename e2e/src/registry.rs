//! A real registry, and the real cosign to sign and to judge what is in it.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Api, Output, Process, free_port, run, text, tool, wait};

pub const PROVENANCE: &str = "https://slsa.dev/provenance/v1";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
/// Without these, cosign asks public services.
const OFFLINE: &str = "--yes --use-signing-config=false --tlog-upload=false";

pub struct Registry {
    _process: Process,
    /// On loopback, with its port.
    pub host: String,
    pub api: Api,
    cosign: PathBuf,
    home: TempDir,
}

pub fn digest_of(bytes: &[u8]) -> String {
    let mut digest = "sha256:".to_owned();
    for byte in ring::digest::digest(&ring::digest::SHA256, bytes).as_ref() {
        write!(digest, "{byte:02x}").unwrap();
    }
    digest
}

impl Registry {
    /// It has the key pairs `good` and `other`.
    pub fn start() -> Self {
        Self::start_on("127.0.0.1")
    }

    pub fn start_on(address: &str) -> Self {
        let (home, port) = (tempfile::tempdir().unwrap(), free_port());
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": home.path()}},
            "http": {"addr": format!("{address}:{port}"), "secret": "test"},
        });
        std::fs::write(home.path().join("config.yaml"), config.to_string()).unwrap();
        let mut command = Command::new(tool("docker-registry"));
        command.arg("serve").arg(home.path().join("config.yaml"));
        let registry = Self {
            _process: Process::spawn(&mut command, home.path().join("registry.log")),
            host: format!("127.0.0.1:{port}"),
            api: Api::at(&format!("http://127.0.0.1:{port}"), ""),
            cosign: tool("cosign"),
            home,
        };
        for name in ["good", "other"] {
            registry
                .cosign(&format!("generate-key-pair --output-key-prefix {name}"))
                .assert_ok();
        }
        std::fs::write(registry.file("predicate.json"), r#"{"builder": "test"}"#).unwrap();
        wait("the registry", || registry.api.get("/v2/").is_ok());
        registry
    }

    pub fn file(&self, name: impl AsRef<Path>) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn public_key(&self, name: &str) -> String {
        std::fs::read_to_string(self.file(format!("{name}.pub"))).unwrap()
    }

    /// How many requests Podusher has made whose line in the log holds these words.
    pub fn count_requests(&self, words: &str) -> usize {
        let log = std::fs::read_to_string(self.file("registry.log")).unwrap();
        let is_ours = |line: &&str| line.starts_with("127.0.0.1") && line.contains("\"podusher/");
        log.lines().filter(is_ours).filter(|line| line.contains(words)).count()
    }

    /// Its proxy is a closed port, so that no mistake in a flag can take it beyond loopback.
    pub fn cosign(&self, words: &str) -> Output {
        let mut command = Command::new(&self.cosign);
        command
            .env_clear()
            .current_dir(self.home.path())
            .args(words.split_whitespace());
        command.env("HOME", self.home.path()).env("COSIGN_PASSWORD", "");
        run(
            command
                .env("HTTPS_PROXY", "http://127.0.0.1:1")
                .env("HTTP_PROXY", "http://127.0.0.1:1"),
            "",
        )
    }

    /// `how` is `sign` or `attest`, with any further flags.
    pub fn vouch(&self, how: &str, key: &str, name: &str, digest: &str) {
        let predicate = if how.starts_with("attest") {
            format!("--type {PROVENANCE} --predicate predicate.json")
        } else {
            String::new()
        };
        self.cosign(&format!(
            "{how} {OFFLINE} {predicate} --key {key}.key {}/{name}@{digest}",
            self.host
        ))
        .assert_ok();
    }

    /// Puts a blob straight into the storage, and returns its descriptor.
    pub fn blob(&self, name: &str, media_type: &str, content: &[u8]) -> Value {
        let digest = digest_of(content);
        let hex = &digest["sha256:".len()..];
        let files = [
            (format!("blobs/sha256/{}/{hex}/data", &hex[..2]), content),
            (
                format!("repositories/{name}/_layers/sha256/{hex}/link"),
                digest.as_bytes(),
            ),
        ];
        for (path, content) in files {
            let file = self.file("docker/registry/v2").join(path);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            std::fs::write(file, content).unwrap();
        }
        json!({"mediaType": media_type, "digest": digest, "size": content.len()})
    }

    /// Returns its descriptor.
    pub fn manifest(&self, name: &str, reference: &str, manifest: &str) -> Value {
        let media_type = serde_json::from_str::<Value>(manifest).unwrap()["mediaType"].take();
        let path = format!("/v2/{name}/manifests/{reference}");
        let reply = self.api.send("PUT", &path, text(&media_type), manifest.into());
        assert!(reply.is_ok(), "{}", reply.text);
        json!({"mediaType": media_type, "digest": digest_of(manifest.as_bytes()), "size": manifest.len()})
    }

    /// An image of one uncompressed layer. `settings` is the text of its configuration's `config`. Returns its descriptor.
    pub fn image(&self, name: &str, tag: &str, settings: &str, layer: &[u8]) -> Value {
        let architecture = if cfg!(target_arch = "aarch64") {
            "arm64"
        } else {
            "amd64"
        };
        let files = json!({"type": "layers", "diff_ids": [digest_of(layer)]});
        let config = format!(
            r#"{{"os":"linux","architecture":"{architecture}","author":"{name}","rootfs":{files},"config":{settings}}}"#
        );
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": self.blob(name, "application/vnd.oci.image.config.v1+json", config.as_bytes()),
            "layers": [self.blob(name, "application/vnd.oci.image.layer.v1.tar", layer)],
        });
        self.manifest(name, tag, &manifest.to_string())
    }

    /// Pushes `NAME:v1`, and returns its digest.
    pub fn push(&self, name: &str, settings: &str) -> String {
        text(&self.image(name, "v1", settings, &[0; 1024])["digest"]).to_owned()
    }
}
