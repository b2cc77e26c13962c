//! Hooks in the project of an Ansible operator, and what stops the server at its start.

use std::{fs, path::Path};

use podusher_e2e::{ANSIBLE, ControlPlane, Replica, free_port, repository, says, wait};

use crate::hooks::submit;

fn spawn(cluster: &ControlPlane, watches: &Path) -> Replica {
    let elsewhere = repository("e2e/tests/control_plane/sdk-project/elsewhere");
    let mut command = cluster.hooks_command(&ANSIBLE.join("python3"), watches);
    command
        .arg("--workers=1")
        .env("TEAM", "red")
        .env("ANSIBLE_ROLES_PATH", &elsewhere)
        .env("ANSIBLE_COLLECTIONS_PATH", &elsewhere);
    let port = free_port();
    cluster.spawn(command, port, port)
}

#[test]
fn a_role_a_playbook_and_a_collections_role_are_served_with_their_entrys_variables() {
    let cluster = ControlPlane::start();
    let _hooks = spawn(
        &cluster,
        &repository("e2e/tests/control_plane/sdk-project/watches.yaml"),
    )
    .ready();
    wait("the entries", || submit(&cluster, "role", "", "").is_denied());
    for (hook, speaker) in [
        ("role", "local, of the hook"),
        ("playbook", "local, of the entry"),
        ("collection", "collected"),
        ("path", "shared"),
    ] {
        let denial = submit(&cluster, hook, "", "{{ 6 * 7 }}").denial();
        says(&denial, &[&format!("{speaker}: RED saw {{{{ 6 * 7 }}}}")]);
    }
}

#[test]
fn a_playbook_that_ansible_cannot_read_stops_the_start() {
    let cluster = ControlPlane::start();
    let watches = cluster.file("watches.yaml");
    let entry = "- {version: v1, kind: ConfigMap, webhooks: {validating: [{path: /a, playbook: a.yml}]}}";
    fs::write(&watches, entry).unwrap();
    for (playbook, cause) in [
        ("- {hosts: localhost, roles: [absent]}", "absent"),
        ("- {hosts: localhost, tasks: [{no_such_module: {}}]}", "no_such_module"),
        ("- hosts: localhost\n   tasks: [", "YAML"),
    ] {
        fs::write(cluster.file("a.yml"), playbook).unwrap();
        let mut hooks = spawn(&cluster, &watches);
        assert_eq!(hooks.process.finish(), Some(1));
        says(&hooks.log(), &["cannot read the hook \"/a\" of ConfigMap", cause]);
    }
}
