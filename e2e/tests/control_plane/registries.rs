//! Registries that want tokens, and those that are slow or hostile. Each is a front of the test's, before a real one.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    time::Duration,
};

use podusher_e2e::{ControlPlane, Registry, says, wait};
use serde_json::json;

use crate::images::pod_of;

/// The head of a request.
#[derive(Clone)]
struct Head(Vec<String>);

impl Head {
    fn path(&self) -> &str {
        self.0[0].split(' ').nth(1).unwrap()
    }

    fn has(&self, words: &str) -> bool {
        self.0.iter().any(|line| line.contains(words))
    }

    /// Has the real registry answer for another path.
    fn pass_on(&self, path: &str, host: &str, client: &mut TcpStream) {
        let mut upstream = TcpStream::connect(host).unwrap();
        let head = self.0.join("\r\n").replacen(self.path(), path, 1);
        write!(upstream, "{head}\r\nConnection: close\r\n\r\n").unwrap();
        let _ = std::io::copy(&mut upstream, client);
    }
}

struct Front {
    host: String,
    requests: Arc<Mutex<Vec<Head>>>,
}

impl Front {
    /// `answer` also gets the front's own address.
    fn start(answer: impl Fn(&Head, &str, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let front = Self {
            host: listener.local_addr().unwrap().to_string(),
            requests: Arc::default(),
        };
        let shared = Arc::new((answer, front.host.clone(), front.requests.clone()));
        std::thread::spawn(move || {
            for mut client in listener.incoming().map_while(Result::ok) {
                let shared = shared.clone();
                std::thread::spawn(move || {
                    let (answer, host, requests) = &*shared;
                    // A connection counts, even if it never becomes a request.
                    requests.lock().unwrap().push(Head(Vec::new()));
                    let lines = BufReader::new(&client).lines().map_while(Result::ok);
                    let head = Head(lines.take_while(|line| !line.is_empty()).collect());
                    requests.lock().unwrap().push(head.clone());
                    answer(&head, host, &mut client);
                });
            }
        });
        front
    }

    fn count(&self, words: &str) -> usize {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|head| head.has(words))
            .count()
    }
}

/// `head` is the status, and then any headers.
fn reply(client: &mut TcpStream, head: &str, body: &str) {
    let _ = write!(
        client,
        "HTTP/1.1 {head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    );
}

fn guard(cluster: &ControlPlane, registry: &Registry, hosts: &[&str]) {
    let source = |host: &&str| json!({"prefix": host, "signers": [{"key": registry.public_key("good")}]});
    let images = json!({"allow": hosts.iter().map(source).collect::<Vec<_>>()});
    cluster.apply_policy(
        "p",
        &json!({"features": {"accelerators": {}, "images": images}}).to_string(),
    );
}

#[test]
fn tokens_referrers_redirects_and_mirrors_are_followed_and_a_changed_password_is_noticed() {
    let (registry, cluster) = (Registry::start(), ControlPlane::start());
    registry.vouch("sign", "good", "app", &registry.push("app", "{}"));
    let upstream = registry.host.clone();
    let store = Front::start(move |head, _, client| head.pass_on(head.path(), &upstream, client));
    let (upstream, blobs) = (registry.host.clone(), store.host.clone());
    let front = Front::start(move |head, own, client| match head.path() {
        // That is a:b.
        path if path.starts_with("/token") && head.has("Basic YTpi") => {
            reply(client, "200 OK", r#"{"access_token":"open"}"#)
        }
        _ if !head.has("Bearer open") => {
            reply(
                client,
                &format!("401 No\r\nWWW-Authenticate: Bearer realm=\"http://{own}/token\",service=\"test\""),
                "",
            );
        }
        path if path.contains("/blobs/") => reply(client, &format!("307 There\r\nLocation: http://{blobs}{path}"), ""),
        path if path.ends_with("?page=2") => {
            head.pass_on(
                &path
                    .replace("referrers/sha256:", "manifests/sha256-")
                    .replace("?page=2", ""),
                &upstream,
                client,
            );
        }
        path if path.contains("/referrers/") => reply(
            client,
            &format!("200 OK\r\nLink: <{path}?page=2>; rel=\"next\""),
            r#"{"manifests":[]}"#,
        ),
        path if path.contains("/manifests/sha256-") => reply(client, "404 No", ""),
        path => head.pass_on(path, &upstream, client),
    });
    let file = cluster.file("config.json");
    let set_logins = |logins| std::fs::write(&file, json!({"auths": logins}).to_string()).unwrap();
    set_logins(json!({}));
    let _operator = cluster.operator(&[
        &format!("--registry-plain-http={},{}", front.host, store.host),
        &format!("--registry-auth-file={}", file.display()),
        &format!("--registry-mirror=registry.example={}", front.host),
    ]);
    guard(&cluster, &registry, &["registry.example"]);

    let pod = pod_of("registry.example/app:v1");
    says(
        &cluster.try_pod("default", &pod).denial(),
        &["could not be evaluated", "has none for it"],
    );
    set_logins(json!({&front.host: {"username": "a", "password": "wrong"}}));
    let refused = format!("refused the credentials for {}", front.host);
    wait("the wrong password", || {
        cluster.try_pod("default", &pod).denial().contains(&refused)
    });
    set_logins(json!({format!("https://{}/v2/", front.host): {"auth": "YTpi"}}));
    wait("the right one", || cluster.try_pod("default", &pod).is_ok());
    assert!(store.count("/blobs/") > 0);
    assert_eq!(store.count("Bearer"), 0);
}

#[test]
fn a_hostile_registry_gets_no_pod_admitted_and_delays_no_others() {
    let (registry, cluster) = (Registry::start(), ControlPlane::start());
    let digest = registry.push("app", "{}");
    registry.vouch("sign", "good", "app", &digest);
    let bystander = Front::start(|_, _, client| reply(client, "500 No", ""));
    let (upstream, aim) = (registry.host.clone(), bystander.host.clone());
    let hostile = Front::start(move |head, _, client| {
        let trick = head.path().split('/').nth(2).unwrap();
        let is_content = head.has("GET") && head.path().contains("/blobs/");
        match trick.split_once('-').unwrap_or((trick, "")) {
            ("swapped", _) if is_content => reply(client, "200 OK", r#"{"config":{}}"#),
            ("endless", _) if is_content => {
                let _ = client.write_all(b"HTTP/1.1 200 OK\r\n\r\n");
                while client.write_all(&[b' '; 8192]).is_ok() {}
            }
            ("redirect", scheme) => reply(client, &format!("302 There\r\nLocation: {scheme}://{aim}/"), ""),
            ("realm", scheme) => reply(
                client,
                &format!("401 No\r\nWWW-Authenticate: Bearer realm=\"{scheme}://{aim}/\""),
                "",
            ),
            ("broken", _) if head.path().contains("sha256-") => reply(client, "500 hush", "hush"),
            ("limited", _) => reply(client, "429 No\r\nRetry-After: 60", ""),
            _ => head.pass_on(&head.path().replacen(trick, "app", 1), &upstream, client),
        }
    });
    let slow = Front::start(|_, _, _| std::thread::sleep(Duration::from_mins(1)));
    let hosts = [&*registry.host, &hostile.host, &slow.host];
    let operator = cluster.operator(&[&format!("--registry-plain-http={}", hosts.join(","))]);
    guard(&cluster, &registry, &hosts);
    let try_image = |host: &str, name: &str| cluster.try_pod("default", &pod_of(&format!("{host}/{name}:v1")));
    wait("an honest answer", || try_image(&hostile.host, "honest").is_ok());

    let before = operator.memory("VmHWM");
    std::thread::scope(|scope| {
        // On a busy machine the API server may give up first, which admits nothing either.
        for number in 0..40 {
            scope.spawn(move || assert!(!try_image(hosts[2], &format!("app{number}")).is_ok()));
            scope.spawn(move || assert!(!try_image(hosts[1], &format!("endless-{number}")).is_ok()));
        }
        wait("the slow registry's turns to be taken", || slow.count("HEAD") >= 6);
        try_image(&registry.host, "app").assert_ok();
    });
    assert!(operator.memory("VmHWM") - before < 64.0);
    wait("a denial before the API server's timeout", || {
        try_image(&slow.host, "app").is_denied()
    });
    for (name, words) in [
        ("endless", "over the limit of 4 MiB"),
        ("swapped", "does not match its digest"),
        ("redirect-http", "has no TLS"),
        ("redirect-https", "loopback or link-local"),
        ("realm-http", "has no TLS"),
        ("realm-https", "loopback or link-local"),
        ("broken", "the status 500"),
        ("limited", "limits the rate"),
    ] {
        wait(name, || {
            let denial = try_image(&hostile.host, name).denial();
            says(&denial, &["could not be evaluated"]);
            assert!(!denial.contains("hush") && !denial.contains("no signature"), "{denial}");
            denial.contains(words)
        });
    }
    let asked = hostile.count("/v2/");
    says(&try_image(&hostile.host, "another").denial(), &["limits the rate"]);
    says(&try_image(&bystander.host, "app").denial(), &["no allowed registry"]);
    assert_eq!(hostile.count("/v2/"), asked);
    assert_eq!(bystander.requests.lock().unwrap().len(), 0);
}
