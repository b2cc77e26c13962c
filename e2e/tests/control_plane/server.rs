//! The webhook's server, called directly and badly.

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::Arc,
    time::Duration,
};

use podusher_e2e::{ControlPlane, pod, privileged_pod, review, says};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use crate::GUARD;

#[test]
fn a_bad_request_gets_a_clear_answer_and_the_server_carries_on() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", GUARD);
    let (direct, sound) = (cluster.direct(&operator), review(&pod("{}")).to_string());
    let bad = [
        (sound[..sound.len() / 2].to_owned(), 400, "EOF while parsing"),
        (
            sound.replace("AdmissionReview", "Pod"),
            400,
            "expected kind AdmissionReview",
        ),
        (sound.replace("\"Pod\"", "\"Node\""), 400, "only the kind Pod"),
        (review(&Value::Null).to_string(), 400, "request.object is missing"),
        (review(&json!([])).to_string(), 400, "request.object is not an object"),
        (sound.replace("CREATE", "UPDATE"), 400, "request.oldObject is missing"),
        (
            sound.replace("\"main\"", &format!("{}{}", "[".repeat(9999), "]".repeat(9999))),
            400,
            "recursion limit",
        ),
        (
            review(&json!({"a": vec![json!({}); 100_000]})).to_string(),
            413,
            "too many values",
        ),
        (" ".repeat(9 << 20), 413, "larger than the limit"),
    ];
    for (body, status, words) in bad {
        let reply = direct.send("POST", "/mutate?timeout=5s", "application/json", body.into());
        says(&reply.text, &[words]);
        assert_eq!(reply.status, status);
        cluster.try_pod("default", &privileged_pod()).denial();
    }
    assert_eq!(
        [direct.get("/mutate").status, direct.post("/other", &Value::Null).status],
        [405, 404]
    );
    assert_eq!(
        direct
            .post("/mutate", &review(&pod(&format!("args: [{}]", "a".repeat(7 << 20)))))
            .assert_ok()["response"]["allowed"],
        true
    );
}

#[test]
fn slow_idle_and_aborted_connections_are_closed_and_keep_nobody_out() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", GUARD);
    let connect = || {
        let stream = TcpStream::connect(("127.0.0.1", operator.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_mins(1))).unwrap();
        stream
    };
    let mut roots = rustls::RootCertStore::empty();
    roots
        .add(CertificateDer::from_pem_slice(cluster.certificate_file("ca.crt").as_bytes()).unwrap())
        .unwrap();
    let builder = rustls::ClientConfig::builder_with_provider(podusher_client::crypto_provider());
    let config = Arc::new(
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth(),
    );
    let stall = |start: &str| {
        let session = rustls::ClientConnection::new(config.clone(), "127.0.0.1".try_into().unwrap()).unwrap();
        let mut stream = rustls::StreamOwned::new(session, connect());
        stream.write_all(start.as_bytes()).unwrap();
        stream
    };
    let until_closed = |stream: &mut dyn Read| {
        let mut answer = Vec::new();
        let ended = stream.read_to_end(&mut answer);
        assert!(
            !ended.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock),
            "it stayed open"
        );
        String::from_utf8_lossy(&answer).into_owned()
    };

    let token = cluster.token_of("podusher");
    let with_length = |length: usize| format!("POST /mutate/{token} HTTP/1.1\r\nContent-Length: {length}\r\n\r\n{{");
    // Each would keep a quarter of the room for large bodies, if going away did not free it.
    (0..8).for_each(|_| drop(stall(&with_length(8_000_000))));
    cluster
        .direct(&operator)
        .post("/mutate", &review(&json!({"a": "a".repeat(1 << 20)})))
        .assert_ok();

    let mut silent: Vec<_> = (0..600).map(|_| connect()).collect();
    let mut in_headers = stall("POST /mutate HTTP/1.1\r\nHost");
    let mut in_body = stall(&with_length(100));
    cluster.try_pod("default", &privileged_pod()).denial();
    assert!(silent.iter_mut().all(|stream| until_closed(stream).is_empty()));
    assert_eq!(until_closed(&mut in_headers), "");
    says(&until_closed(&mut in_body), &["408", "too slowly"]);
}

#[test]
fn many_of_the_largest_bodies_stay_within_the_memory_limit() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", GUARD);
    let (direct, body) = (
        cluster.direct(&operator),
        review(&json!({"a": "a".repeat(7 << 20), "b": vec![json!({"": 0}); 19_000]})).to_string(),
    );
    let replies: Vec<_> = std::thread::scope(|scope| {
        let send = || direct.send("POST", "/mutate", "application/json", body.clone().into());
        let senders: Vec<_> = (0..40).map(|_| scope.spawn(send)).collect();
        for _ in 0..20 {
            cluster.try_pod("default", &privileged_pod()).denial();
        }
        senders.into_iter().map(|sender| sender.join().unwrap()).collect()
    });
    // Each is reviewed, or is turned away for want of room. A server that refused them all would prove nothing.
    for reply in &replies {
        if reply.is_ok() {
            assert_eq!(reply.json()["response"]["allowed"], true);
        } else {
            assert_eq!(reply.status, 503, "{}", reply.text);
        }
    }
    assert!(replies.iter().any(podusher_e2e::Reply::is_ok));
    assert!(operator.memory("VmHWM") < 256.0, "{} MiB", operator.memory("VmHWM"));
}

#[test]
fn memory_stays_flat_under_load() {
    let cluster = ControlPlane::start();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", GUARD);
    let (direct, reviews) = (
        cluster.direct(&operator),
        [podusher_e2e::pod("{}"), privileged_pod()].map(|pod| review(&pod)),
    );
    let after = |count| {
        reviews
            .iter()
            .cycle()
            .take(count)
            .for_each(|review| drop(direct.post("/mutate", review).assert_ok()));
        operator.memory("RssAnon")
    };
    // The first round fills the list of recent decisions.
    let (first, second) = (after(1000), after(4000));
    assert!(second < first + 1.0, "{first} MiB, then {second}");
}
