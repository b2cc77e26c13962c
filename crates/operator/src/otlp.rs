//! Exports spans by OTLP over HTTP, as OpenTelemetry's standard variables say.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use hyper_rustls::HttpsConnectorBuilder;
use opentelemetry::KeyValue;
use opentelemetry_http::hyper::HyperClient;
use opentelemetry_otlp::{ExporterBuildError, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    resource::TelemetryResourceDetector,
    trace::{BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider, SpanData, SpanExporter},
};
use percent_encoding::percent_decode_str;
use podusher_webhook::Installation;
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem, pem::PemObject},
};
use tokio::runtime::Handle;

/// These two are OTLP's defaults.
const DEFAULT_ENDPOINT: &str = "http://localhost:4318";
const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
/// The queue is allocated at once, so a size that was meant for a larger program must not apply.
const MAX_QUEUED_SPANS: usize = 2048;
/// How long the last spans may delay a shutdown.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("OTEL_EXPORTER_OTLP_PROTOCOL is {0:?}; set it to http/protobuf, and use the collector's port 4318")]
    Protocol(String),
    #[error("OTEL_EXPORTER_OTLP_ENDPOINT must start with http:// or https://")]
    Scheme,
    #[error("an https:// collector needs OTEL_EXPORTER_OTLP_CERTIFICATE, the path of a file with its CA")]
    NoCertificate,
    #[error("cannot read OTEL_EXPORTER_OTLP_CERTIFICATE, _CLIENT_CERTIFICATE or _CLIENT_KEY: {0}")]
    Certificate(#[from] pem::Error),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
    #[error(transparent)]
    Exporter(#[from] ExporterBuildError),
}

/// `None` unless traces are asked for. A mistake in these settings does not stop the start: tools inject them into
/// Pods unasked, and no trace is worth an outage of admission.
pub fn start(installation: &Installation) -> Option<SdkTracerProvider> {
    let endpoint = endpoint()?;
    let exporter = match Exporter::new(&endpoint) {
        Ok(exporter) => exporter,
        Err(error) => {
            tracing::error!(%error, "traces are off");
            return None;
        }
    };
    let asked = variable("OTEL_BSP_MAX_QUEUE_SIZE").and_then(|size| size.parse().ok());
    let queue = asked.unwrap_or(MAX_QUEUED_SPANS).clamp(1, MAX_QUEUED_SPANS);
    let batches = BatchConfigBuilder::default().with_max_queue_size(queue).build();
    let processor = BatchSpanProcessor::builder(exporter).with_batch_config(batches).build();
    let provider = SdkTracerProvider::builder().with_resource(resource(installation));
    Some(provider.with_span_processor(processor).build())
}

/// `None` if no traces are asked for.
fn endpoint() -> Option<String> {
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return None;
    }
    let Some(exporters) = variable("OTEL_TRACES_EXPORTER") else {
        return exporter_setting("ENDPOINT");
    };
    let has_otlp = exporters
        .split(',')
        .any(|name| name.trim().eq_ignore_ascii_case("otlp"));
    has_otlp.then(|| exporter_setting("ENDPOINT").unwrap_or(DEFAULT_ENDPOINT.into()))
}

/// Later attributes win. The SDK's own detectors neither keep the specification's order nor decode values.
fn resource(installation: &Installation) -> Resource {
    let mut attributes = vec![
        KeyValue::new("service.name", installation.name.clone()),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("service.instance.id", installation.replica.clone()),
    ];
    let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let listed = variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
    for (key, value) in listed.split(',').filter_map(|pair| pair.split_once('=')) {
        attributes.push(KeyValue::new(decoded(key), decoded(value)));
    }
    attributes.extend(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)));
    let of_sdk = Resource::builder_empty().with_detector(Box::new(TelemetryResourceDetector));
    of_sdk.with_attributes(attributes).build()
}

/// Sends the spans that are still queued.
pub async fn flush(provider: SdkTracerProvider) {
    // The exporter logs its own failures.
    let _ = tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(FLUSH_TIMEOUT)).await;
}

/// An empty variable counts as unset.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn exporter_setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// The SDK exports from a thread of its own, and the HTTP client needs our runtime.
#[derive(Debug)]
struct Exporter {
    otlp: opentelemetry_otlp::SpanExporter,
    runtime: Handle,
    is_failing: AtomicBool,
}

impl Exporter {
    fn new(endpoint: &str) -> Result<Self, Error> {
        if let Some(protocol) = exporter_setting("PROTOCOL")
            && !protocol.eq_ignore_ascii_case("http/protobuf")
        {
            return Err(Error::Protocol(protocol));
        }
        let tls = ClientConfig::builder_with_provider(podusher_client::crypto_provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(authorities_for(endpoint)?);
        let tls = match exporter_setting("CLIENT_CERTIFICATE").zip(exporter_setting("CLIENT_KEY")) {
            Some((chain, key)) => {
                let chain = CertificateDer::pem_file_iter(chain)?.collect::<Result<_, _>>()?;
                tls.with_client_auth_cert(chain, PrivateKeyDer::from_pem_file(key)?)?
            }
            None => tls.with_no_client_auth(),
        };
        let timeout = match exporter_setting("TIMEOUT").and_then(|milliseconds| milliseconds.parse().ok()) {
            None | Some(0) => EXPORT_TIMEOUT,
            Some(milliseconds) => Duration::from_millis(milliseconds),
        };
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .build();
        let otlp = opentelemetry_otlp::SpanExporter::builder()
            .with_http()
            .with_http_client(HyperClient::new(connector, timeout, None))
            .build()?;
        Ok(Self {
            otlp,
            runtime: Handle::current(),
            is_failing: AtomicBool::new(false),
        })
    }
}

/// The image holds no CAs of its own.
fn authorities_for(endpoint: &str) -> Result<RootCertStore, Error> {
    let mut roots = RootCertStore::empty();
    if endpoint.starts_with("http://") {
        return Ok(roots);
    }
    if !endpoint.starts_with("https://") {
        return Err(Error::Scheme);
    }
    let path = exporter_setting("CERTIFICATE").ok_or(Error::NoCertificate)?;
    for certificate in CertificateDer::pem_file_iter(path)? {
        roots.add(certificate?)?;
    }
    Ok(roots)
}

impl SpanExporter for Exporter {
    fn export(&self, batch: Vec<SpanData>) -> impl Future<Output = OTelSdkResult> + Send {
        let outcome = self.runtime.block_on(self.otlp.export(batch));
        let was_failing = self.is_failing.swap(outcome.is_err(), Ordering::Relaxed);
        if let Err(error) = &outcome
            && !was_failing
        {
            tracing::warn!(%error, "cannot export traces; spans are dropped until the collector answers");
        }
        std::future::ready(outcome)
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
