//! The certificate Secret, as release 0.1.0 left it in the middle of a rotation. Later releases have the same layout.

use k8s_openapi::ByteString;
use podusher_e2e::{Api, ControlPlane, MUTATING, NAMESPACE, pod, privileged_pod, release, review, text};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use time::{Duration, OffsetDateTime};

use crate::GUARD;

// These three make keys and certificates as the release did.

fn new_key() -> KeyPair {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap()
}

fn params(common_name: &str, names: &[String], days_left: i64) -> CertificateParams {
    let mut params = CertificateParams::new(names).unwrap();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = OffsetDateTime::now_utc() - Duration::hours(1);
    params.not_after = OffsetDateTime::now_utc() + Duration::days(days_left);
    params
}

fn new_ca(number: u32, days_left: i64) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = params(&format!("Podusher CA {number}"), &[], days_left);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    CertifiedIssuer::self_signed(params, new_key()).unwrap()
}

#[test]
fn a_stored_secret_is_served_and_nothing_in_it_is_replaced() {
    let (previous, ca, next) = (new_ca(1, 30), new_ca(2, 600), new_ca(3, 1800));
    let names = [format!("podusher-webhook.{NAMESPACE}.svc"), "127.0.0.1".to_owned()];
    let mut leaf = params("Podusher webhook", &names, 80);
    leaf.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    leaf.use_authority_key_identifier_extension = true;
    let leaf_key = new_key();
    let parts = [
        ("<CA>", ca.pem()),
        ("<CA key>", ca.key().serialize_pem()),
        ("<next CA>", next.pem()),
        ("<next CA key>", next.key().serialize_pem()),
        ("<previous CA>", previous.pem()),
        ("<leaf>", leaf.signed_by(&leaf_key, &ca).unwrap().pem()),
        ("<leaf key>", leaf_key.serialize_pem()),
    ];
    let mut secret = release::V0_1.value("secret.yaml");
    for file in secret["stringData"].as_object_mut().unwrap().values_mut() {
        for (placeholder, pem) in &parts {
            *file = text(file).replace(placeholder, pem).into();
        }
    }

    let cluster = ControlPlane::start();
    cluster
        .post(&format!("/api/v1/namespaces/{NAMESPACE}/secrets"), &secret)
        .assert_ok();
    let operator = cluster.operator(&[]);
    cluster.apply_policy("p", GUARD);
    cluster.try_pod("default", &privileged_pod()).denial();

    let trusts_only_the_ca =
        Api::at(&format!("https://127.0.0.1:{}", operator.port), &ca.pem()).with_token_of("podusher", &cluster);
    trusts_only_the_ca.post("/mutate", &review(&pod("{}"))).assert_ok();
    for (key, stored) in secret["stringData"].as_object().unwrap() {
        assert!(cluster.certificate_file(key) == text(stored), "{key} has changed");
    }
    let mut configuration = cluster.get(&format!("{MUTATING}/podusher")).assert_ok();
    let published: ByteString =
        serde_json::from_value(configuration["webhooks"][0]["clientConfig"]["caBundle"].take()).unwrap();
    assert_eq!(
        String::from_utf8(published.0).unwrap(),
        text(&secret["stringData"]["ca.crt"])
    );
}
