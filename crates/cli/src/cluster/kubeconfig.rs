//! Finds the cluster and the credentials that kubectl would, where kube by itself reads a kubeconfig otherwise.

use std::{net::IpAddr, path::PathBuf, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use http::{HeaderValue, Uri, header::USER_AGENT};
use kube::{
    Client, Config,
    config::{AuthInfo, Cluster, KubeConfigOptions, Kubeconfig, NamedCluster, NamedContext},
};

use crate::options::Global;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const AGENT: &str = concat!("kubectl-podusher/", env!("CARGO_PKG_VERSION"));

/// Nothing is sent until the client's first request.
pub async fn client(global: &Global) -> Result<Client> {
    // kube's messages already hold their causes, so those are not chained again.
    let unusable = |cause: anyhow::Error| anyhow!("cannot use the kubeconfig: {cause}");
    let mut config = load(global).await.map_err(unusable)?;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.read_timeout = global.request_timeout.filter(|timeout| !timeout.is_zero());
    // A refused eviction is an answer, not something to retry.
    config.default_retry = false;
    config.headers.push((USER_AGENT, HeaderValue::from_static(AGENT)));
    if let Some(user) = &global.user {
        config.auth_info.impersonate = Some(user.clone());
        config.auth_info.impersonate_groups = Some(global.groups.clone());
    }
    // kube would send the file's last line break too.
    if let Some(file) = config.auth_info.token_file.take() {
        let token = std::fs::read_to_string(&file).with_context(|| format!("cannot read the tokenFile {file}"))?;
        config.auth_info.token = Some(token.trim().into());
    }
    podusher_client::connect(config).map_err(|error| match error.downcast_ref() {
        Some(kube::Error::RustlsTls(cause @ kube::client::RustlsTlsError::InvalidPrivateKey(_))) => anyhow!(
            "cannot use the kubeconfig's client certificate: {cause}. It must be X.509 version 3, with an RSA key of \
             2,048 bits or more, a P-256 or P-384 key, or an Ed25519 key. Or run `kubectl proxy`, and give its address \
             in --server"
        ),
        _ => anyhow!(error),
    })
}

async fn load(global: &Global) -> Result<Config> {
    let files = files(global);
    let mut kubeconfig = Kubeconfig::default();
    for file in &files {
        kubeconfig = kubeconfig.merge(Kubeconfig::read_from(file)?)?;
    }
    if global.context.is_some() {
        kubeconfig.current_context.clone_from(&global.context);
    }
    if kubeconfig.current_context.as_deref().unwrap_or_default().is_empty() {
        if global.server.is_some() {
            add_bare_context(&mut kubeconfig);
        } else if let Ok(in_pod) = Config::incluster() {
            return Ok(in_pod);
        } else if files.is_empty() {
            bail!("there is none. Give one in --kubeconfig or KUBECONFIG, or save it as ~/.kube/config");
        }
    }

    let mut own_proxy = None;
    let mut written_server = None;
    if let Some(cluster) = current_cluster(&mut kubeconfig) {
        written_server = cluster.server.take();
        let server = global.server.as_ref().or(written_server.as_ref());
        cluster.server = server.map(|server| with_scheme(server, uses_tls(cluster)));
        own_proxy = cluster.proxy_url.take().filter(|url| !url.is_empty());
    }
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    // Credentials go unencrypted only where their own kubeconfig spells that out.
    let is_plain = config.cluster_url.scheme_str() == Some("http");
    if is_plain && !written_server.is_some_and(|server| server.starts_with("http://")) {
        config.auth_info = AuthInfo::default();
    }
    // NO_PROXY limits only the proxy of the environment, which is all that kube has now seen.
    let of_environment = config.proxy_url.take().filter(|_| may_be_proxied(&config.cluster_url));
    if let Some(proxy) = own_proxy.or(of_environment.as_ref().map(Uri::to_string)) {
        let proxy = with_scheme(&proxy, false).parse();
        config.proxy_url = Some(proxy.map_err(|error| anyhow!("its proxy is no URL: {error}"))?);
    }
    Ok(config)
}

/// A file that `--kubeconfig` names must exist. One in `KUBECONFIG` need not.
fn files(global: &Global) -> Vec<PathBuf> {
    if let Some(file) = &global.kubeconfig {
        return vec![file.clone()];
    }
    let mut files: Vec<_> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    };
    // One that cannot be looked at stays, so that reading it says why.
    files.retain(|file| file.try_exists().unwrap_or(true));
    files
}

/// For `--server` alone.
fn add_bare_context(kubeconfig: &mut Kubeconfig) {
    const NAME: &str = "--server";
    kubeconfig.current_context = Some(NAME.into());
    kubeconfig.clusters.push(NamedCluster {
        name: NAME.into(),
        cluster: Some(Cluster::default()),
        ..NamedCluster::default()
    });
    let context = kube::config::Context {
        cluster: NAME.into(),
        ..kube::config::Context::default()
    };
    kubeconfig.contexts.push(NamedContext {
        name: NAME.into(),
        context: Some(context),
        ..NamedContext::default()
    });
}

fn current_cluster(kubeconfig: &mut Kubeconfig) -> Option<&mut Cluster> {
    let current = kubeconfig.current_context.as_ref()?;
    let context = kubeconfig.contexts.iter().find(|named| named.name == *current)?;
    let name = &context.context.as_ref()?.cluster;
    let named = kubeconfig.clusters.iter_mut().find(|named| named.name == *name)?;
    named.cluster.as_mut()
}

fn uses_tls(cluster: &Cluster) -> bool {
    cluster.certificate_authority.is_some()
        || cluster.certificate_authority_data.is_some()
        || cluster.insecure_skip_tls_verify == Some(true)
}

fn with_scheme(address: &str, uses_tls: bool) -> String {
    match (address.contains("://"), uses_tls) {
        (true, _) => address.to_owned(),
        (false, true) => format!("https://{address}"),
        (false, false) => format!("http://{address}"),
    }
}

/// `HTTPS_PROXY` is for HTTPS, and never for this machine.
fn may_be_proxied(server: &Uri) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    server.scheme_str() == Some("https") && !is_loopback
}
