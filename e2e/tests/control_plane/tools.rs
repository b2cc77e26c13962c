//! `tools.sh` on a machine that has neither the programs nor conda. The releases are served on loopback.

use std::{path::Path, process::Command};

use podusher_e2e::{Output, Server, free_port, repository, run, says};

fn fetch(home: &Path, port: u16, programs: &[&str]) -> Output {
    let bin = home.join("bin");
    let link = "mkdir -p $0; for p in bash uname tr sed mkdir mktemp curl awk sha256sum tar gzip mv chmod rm ln; do ln -sf $(command -v $p) $0; done";
    run(Command::new("sh").args(["-c", link]).arg(&bin), "").assert_ok();
    let site = format!("http://127.0.0.1:{port}");
    let mut command = Command::new(repository("e2e/tools.sh"));
    command
        .env_clear()
        .env("PATH", bin)
        .env("TOOLS_DIR", home)
        .env("K8S_RELEASES", &site)
        .env("ETCD_RELEASES", &site);
    run(command.args(programs), "")
}

#[test]
fn upstream_releases_are_used_only_with_the_right_checksum() {
    let (home, port) = (tempfile::tempdir().unwrap(), free_port());
    let folder = home.path().to_owned();
    let _site = Server::start(port, None, move |path, _| {
        let script = r#"name=etcd-v3.4.16-linux-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
            case $0 in
              *.tar.gz) mkdir -p $name; echo etcd >$name/etcd; tar -czf $name.tar.gz $name; cat $name.tar.gz ;;
              */SHA256SUMS) echo "00  other.zip"; sha256sum $name.tar.gz ;;
              *.sha256) echo genuine | sha256sum | cut -d' ' -f1 ;;
              */kubectl) echo genuine ;;
              *) echo tampered ;;
            esac"#;
        (
            200,
            Command::new("sh")
                .args(["-c", script, path])
                .current_dir(&folder)
                .output()
                .unwrap()
                .stdout,
        )
    });
    let tools = fetch(home.path(), port, &["kubectl", "etcd"]).assert_ok();
    let read = |name| std::fs::read_to_string(Path::new(tools.trim()).join(name)).ok();
    says(
        &fetch(home.path(), port, &["kube-apiserver"]).assert_failed(),
        &["checksum"],
    );
    assert_eq!(
        ["kubectl", "etcd", "kube-apiserver"].map(read),
        [Some("genuine\n".into()), Some("etcd\n".into()), None]
    );
    says(
        &fetch(home.path(), free_port(), &["kubelet"]).assert_failed(),
        &["cannot download kubelet", "KUBEBUILDER_ASSETS"],
    );
}
