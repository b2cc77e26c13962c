//! Every public item of release 0.1.0, as its callers wrote it. The test is that this file compiles.
//!
//! If it stops compiling, so do they: mend the crate, and leave this file as it is.

#![allow(dead_code, reason = "nothing here runs")]
#![allow(
    clippy::pedantic,
    clippy::type_complexity,
    reason = "signatures and variants are spelt out in full"
)]

use std::{
    borrow::Cow,
    collections::BTreeMap,
    fmt::{self, Debug, Display},
    io,
    net::IpAddr,
    path::PathBuf,
    str::FromStr,
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use futures::Stream;
use http::{StatusCode, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use jiff::Timestamp;
use k8s_openapi::{
    api::admissionregistration::v1::RuleWithOperations, apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::{
    Api, Client, Resource,
    runtime::watcher::{self, Config, Event},
};
use podusher_webhook::{
    Address, Crew, Entries, Entry, Error, Gauges, Handler, Host, Listeners, Options, Refusal, Registered, Reply,
    listen, parse_duration, parse_path, read_body, reply,
    review::{API_VERSION, KIND, Kind, Request, Response, open, parse_object, seal},
    runtime, serve_plain,
    watch::{Failure, Watchable, events, mirror, named},
};
use prometheus_client::registry::Registry;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};
use tokio::{net::TcpListener, sync::watch::Receiver};

/// Compiles only if the type has these traits.
macro_rules! implements {
    ($type:ty: $($traits:tt)+) => {
        const _: () = {
            const fn check<T: $($traits)+>() {}
            check::<$type>();
        };
    };
}

/// Stands for a value of exactly this type.
fn any<T>() -> T {
    unreachable!("this file is compiled, not run")
}

/// Compiles only if the value has this type.
fn is<T>(_: T) {}

implements!(Error: std::error::Error + Send + Sync);
implements!(Host: Send + Sync);

fn host_fields(value: Host) {
    is::<Client>(value.client);
    is::<String>(value.name);
    is::<String>(value.namespace);
    is::<String>(value.replica);
    is::<Options>(value.options);
}

implements!(Listeners: Send + Sync);
const _: fn() -> std::io::Result<tokio::runtime::Runtime> = runtime;
const _: fn(&Host, Option<u64>) = Host::set_loaded;
const _: fn(&Host, Option<Entries>) = Host::set_entries;
const _: fn(&Host) -> Option<Arc<Entries>> = Host::entries;
const _: fn(&Host) -> Receiver<Crew> = Host::crew;
const _: fn(&Host) -> Receiver<Registered> = Host::registered;
const _: fn(&Host) -> bool = Host::leads;
const _: fn(&Host) -> Option<Timestamp> = Host::certificate_expiry;
const _: fn(&Host) -> Option<String> = Host::ca_bundle;
const _: fn(&Host) -> String = Host::service;
const _: fn(&Host) -> String = Host::secret;
const _: fn(&Host, &str) -> Value = Host::client_config;
const _: fn(&Host) -> Result<(), Refusal> = Host::freshness;
const _: fn(&Host) -> Result<(), Refusal> = Host::readiness;

implements!(Crew: Clone + Debug + Default + Eq + Send + Sync);

fn crew_literal() -> Crew {
    Crew {
        leader: any::<Option<String>>(),
        serving: any::<BTreeMap<String, u64>>(),
    }
}

implements!(Options: Clone + Debug + clap::Args + Send + Sync);

fn options_fields(value: Options) {
    is::<u16>(value.port);
    is::<Option<IpAddr>>(value.bind_address);
    is::<Address>(value.metrics_addr);
    is::<bool>(value.enable_leader_election);
    is::<bool>(value.disable_cert_rotation);
    is::<PathBuf>(value.webhook_cert_dir);
    is::<Option<String>>(value.namespace);
    is::<Option<Uri>>(value.webhook_url);
    is::<Duration>(value.webhook_timeout);
    is::<Duration>(value.cert_lifetime);
    is::<Duration>(value.ca_lifetime);
    is::<Option<String>>(value.owner_cluster_role);
}

implements!(Address: Copy + Debug + Eq + Display + Send + Sync);

fn address_literal() -> Address {
    Address {
        ip: any::<Option<IpAddr>>(),
        port: any::<u16>(),
    }
}

const _: fn(&str) -> Result<Duration, String> = parse_duration;
const _: fn(&str) -> Result<String, String> = parse_path;

implements!(Entries: Clone + Debug + Default + PartialEq + Send + Sync);

fn entries_literal() -> Entries {
    Entries {
        version: any::<u64>(),
        urgent: any::<bool>(),
        mutating: any::<Vec<Entry>>(),
        validating: any::<Vec<Entry>>(),
    }
}

implements!(Entry: Clone + Debug + Default + PartialEq + Send + Sync);

fn entry_literal() -> Entry {
    Entry {
        name: any::<String>(),
        path: any::<String>(),
        rules: any::<Vec<RuleWithOperations>>(),
        namespace_selector: any::<LabelSelector>(),
        object_selector: any::<LabelSelector>(),
        conditions: any::<Vec<(&'static str, String)>>(),
        fails_closed: any::<bool>(),
        timeout_seconds: any::<Option<u64>>(),
    }
}

const _: fn(&str, &str, &str, &[&str]) -> RuleWithOperations = Entry::rule;

implements!(Registered: Clone + Debug + Default + Eq + Send + Sync);

fn registered_literal() -> Registered {
    Registered {
        version: any::<Option<u64>>(),
        failure: any::<Option<String>>(),
    }
}

implements!(Kind<'static>: Debug + Deserialize<'static> + Send + Sync);

fn kind_literal() -> Kind<'static> {
    Kind {
        group: any::<Cow<'static, str>>(),
        kind: any::<Cow<'static, str>>(),
    }
}

implements!(Request<'static>: Debug + Deserialize<'static> + Send + Sync);

fn request_literal() -> Request<'static> {
    Request {
        uid: any::<Cow<'static, str>>(),
        kind: any::<Kind<'static>>(),
        sub_resource: any::<Cow<'static, str>>(),
        name: any::<Cow<'static, str>>(),
        namespace: any::<Cow<'static, str>>(),
        operation: any::<Cow<'static, str>>(),
        user_info: any::<Option<&'static RawValue>>(),
        object: any::<Option<&'static RawValue>>(),
        old_object: any::<Option<&'static RawValue>>(),
        dry_run: any::<Option<bool>>(),
    }
}

implements!(Response<'static>: Debug + Serialize + Send + Sync);

fn response_fields(value: Response<'static>) {
    is::<Vec<String>>(value.warnings);
    is::<BTreeMap<&'static str, String>>(value.audit_annotations);
}

const _: &str = API_VERSION;
const _: &str = KIND;

const _: fn(&RawValue, &str, &[&str]) -> Result<Value, Refusal> = parse_object;

implements!(Refusal: Debug + Send + Sync);

fn refusal_literal() -> Refusal {
    Refusal {
        status: any::<StatusCode>(),
        message: any::<String>(),
    }
}

const _: fn() -> Refusal = Refusal::not_found;
const _: fn(Refusal) -> Reply = Refusal::into_reply;

implements!(Failure: Clone + Debug + Eq + Send + Sync);

fn failure_literal() -> Failure {
    Failure {
        code: any::<Option<u16>>(),
        message: any::<String>(),
    }
}

const _: fn(&str) -> Config = named;

implements!(Address: FromStr<Err = &'static str>);
implements!(Failure: From<watcher::Error>);
const _: fn(Reply) -> http::Response<Full<Bytes>> = std::convert::identity;

const _: fn(&'static [u8]) -> Result<Request<'static>, Refusal> = Request::parse;
const _: fn(&Request<'static>, &str, &str) -> Result<(), Refusal> = Request::expect_kind;
const _: fn(&Request<'static>, &[&str]) -> Result<Value, Refusal> = Request::object;
const _: fn(&Request<'static>, &[&str]) -> Result<Value, Refusal> = Request::old_object;
const _: fn(&'static Request<'static>, Option<String>) -> Response<'static> = Response::new;
const _: fn(&Response<'static>) -> Result<Vec<u8>, Refusal> = Response::encode;

/// A caller's handler, which has only the released method.
struct Echo;

impl Handler for Echo {
    async fn handle(&self, _path: &str, body: Bytes) -> Result<Vec<u8>, Refusal> {
        Ok(body.to_vec())
    }
}

// A function that is generic or async has no pointer type, so it is called.

fn handler_handle(
    handler: &impl Handler,
    path: &str,
    body: Bytes,
) -> impl Future<Output = Result<Vec<u8>, Refusal>> + Send {
    handler.handle(path, body)
}

fn listen_at(address: Address, flag: &str) -> impl Future<Output = Result<(TcpListener, u16), Error>> + Send {
    listen(address, flag)
}

fn host_start(name: &str, options: Options) -> impl Future<Output = Result<(Arc<Host>, Listeners), Error>> + Send {
    Host::start(name, options)
}

fn host_run(
    host: Arc<Host>,
    listeners: Listeners,
    handler: impl Handler,
    registry: Registry,
    work: impl Future<Output = String>,
) -> impl Future<Output = Result<(), Error>> {
    host.run(listeners, handler, registry, work)
}

fn address_bind(address: Address) -> impl Future<Output = io::Result<TcpListener>> + Send {
    address.bind()
}

fn gauges_register(registry: &mut Registry, collect: impl Fn(&mut Gauges<'_>) -> fmt::Result + Send + Sync + 'static) {
    Gauges::register(registry, collect);
}

fn gauges_one(gauges: &mut Gauges<'_>, name: &str, help: &str, value: impl Into<i64>) -> fmt::Result {
    gauges.one(name, help, value)
}

fn gauges_many<'a, const N: usize>(
    gauges: &mut Gauges<'_>,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = ([(&'a str, &'a str); N], i64)>,
) -> fmt::Result {
    gauges.many(name, help, series)
}

fn gauges_counters<'a, const N: usize>(
    gauges: &mut Gauges<'_>,
    name: &str,
    help: &str,
    series: impl IntoIterator<Item = ([(&'a str, &'a str); N], u64)>,
) -> fmt::Result {
    gauges.counters(name, help, series)
}

fn serve<F, R>(listener: TcpListener, respond: F) -> impl Future<Output = ()> + Send
where
    F: Fn(http::Request<Incoming>) -> R + Clone + Send + Sync + 'static,
    R: Future<Output = Reply> + Send,
{
    serve_plain(listener, respond)
}

fn read(body: Incoming, limit: usize) -> impl Future<Output = Result<Bytes, Refusal>> + Send {
    read_body(body, limit)
}

fn reply_with(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Reply {
    reply(status, content_type, body)
}

fn refusals(status: StatusCode, message: impl Into<String> + Copy) -> [Refusal; 3] {
    [
        Refusal::new(status, message),
        Refusal::bad_request(message),
        Refusal::unavailable(message),
    ]
}

fn review_open<'a, R: Deserialize<'a>>(body: &'a [u8], api_version: &str, kind: &str) -> Result<R, Refusal> {
    open::<R>(body, api_version, kind)
}

fn review_seal(response: &impl Serialize, api_version: &str, kind: &str) -> Result<Vec<u8>, Refusal> {
    seal(response, api_version, kind)
}

fn response_patch(response: &mut Response<'_>, operations: &[impl Serialize]) -> Result<(), Refusal> {
    response.patch(operations)
}

fn watch_events<K: Watchable>(
    api: Api<K>,
    config: Config,
) -> impl Stream<Item = Result<Event<K>, Failure>> + Send + Unpin {
    events::<K>(api, config)
}

/// Its bounds are those that make a type `Watchable`.
fn watch_mirror<K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static>(
    api: Api<K>,
    config: Config,
) -> Receiver<Option<Vec<K>>> {
    mirror::<K>(api, config)
}
