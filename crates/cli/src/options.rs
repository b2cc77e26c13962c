//! The command line. `commands::completion` adds what completes paths and names, since that needs a cluster.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use jiff::Timestamp;

/// Test, preview and explain Podusher's policies
#[derive(clap::Parser)]
#[command(
    name = "kubectl-podusher",
    bin_name = "kubectl podusher",
    version,
    max_term_width = 120
)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The kubeconfig file to use
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// The API server's address, in place of the kubeconfig's
    #[arg(short, long, global = true, value_name = "URL")]
    pub server: Option<String>,
    /// How long to wait for the API server to answer, such as 30s. With 0 there is no limit
    #[arg(long, global = true, value_name = "DURATION", value_parser = duration)]
    pub request_timeout: Option<Duration>,
    /// The user to act as. For test, the one who creates the Pods, who is otherwise a workload's controller
    #[arg(long = "as", global = true, value_name = "USER")]
    pub user: Option<String>,
    /// A group of that user; may be repeated
    #[arg(long = "as-group", global = true, value_name = "GROUP")]
    pub groups: Vec<String>,
    /// Cover every namespace, whatever --namespace says. That is the default where a command allows it
    #[arg(short = 'A', long, global = true)]
    pub all_namespaces: bool,
    /// The namespace of the Pods
    #[arg(short, long, global = true, value_name = "NAME", value_parser = object_name)]
    pub namespace: Option<String>,
    /// Print data in place of text
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub output: Option<Format>,
    /// Ask an operator that runs outside the cluster, at these inspection addresses
    #[arg(
        long,
        global = true,
        value_name = "IP:PORT",
        env = "KUBECTL_PODUSHER_INSPECT",
        value_delimiter = ','
    )]
    pub inspect: Vec<std::net::SocketAddr>,
    #[command(flatten)]
    pub registries: podusher_registry::Options,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    /// Only for report
    Csv,
    /// Only for report
    Html,
    /// Only for verify
    Junit,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what policies do to Pods and workloads in files. Exits 0 if all are admitted, 1 if not, 2 on bad input or if it cannot tell
    Test(Test),
    /// Run the cases in PolicyTest files. Exits 0 if all pass, 1 if not, 2 on bad input or if it cannot tell
    Verify {
        /// Files or folders with PolicyTests
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
    },
    /// Try the Pods of the workloads in files on the cluster, as a dry run. Exits 1 if one is refused
    Check {
        /// Files or folders with Pods and workloads, or - for standard input
        #[arg(short, long, required = true, value_name = "FILE")]
        filename: Vec<PathBuf>,
    },
    /// Explain why a workload has no Pods. Exits 1 if they are refused
    Why {
        /// Such as deployment/train or rayjob/tune
        #[arg(value_name = "KIND/NAME")]
        workload: String,
    },
    /// Say in plain words what the policies of a namespace ask, and what can be granted
    Explain,
    /// Ask for an exemption from just what denies the Pods in files. Exits 1 if nothing can be granted
    Request(Request),
    /// List the pending requests for exemptions, or grant one
    Approve(Approve),
    /// Show what a policy would do to the Pods and workloads that exist, or to those in an audit log, before it is applied
    Preview(Preview),
    /// Count the Pods that pass, would be changed, would be denied or are exempt
    Report {
        /// Count what was decided in this audit log or log of Podusher's, or - for standard input
        #[arg(long, value_name = "FILE")]
        from: Option<PathBuf>,
        /// Only since a time, or for the last while, such as 7d
        #[arg(long, value_name = "WHEN", value_parser = since, requires = "from")]
        since: Option<Timestamp>,
    },
    /// Show what was decided, for whom and why
    History(History),
    /// Explain what happened to a Pod, or what a policy does
    #[command(subcommand)]
    Debug(Subject),
    /// Check the installation. Exits 1 if something is wrong
    Doctor,
    /// Print what a path names, such as /policy:tenants/violation@all/pod/name
    Query { path: String },
    /// Evict the Pods, or delete the policies, that a path names
    Delete(Delete),
    /// Print the logs of all replicas
    Logs(Logs),
    /// Turn Kyverno's, Gatekeeper's and Kubernetes' CEL policies, or T9k's or the network injector's settings, into policies
    Import(Import),
    /// Print a script that sets up completion
    Completion { shell: Shell },
    #[command(name = "__bash", hide = true)]
    Complete { line: String },
}

impl Args {
    /// Checks the global options against the command and each other, which clap cannot do across its levels.
    pub fn settle(&mut self) -> Result<()> {
        let global = &mut self.global;
        ensure!(
            global.user.is_some() || global.groups.is_empty(),
            "--as-group needs --as"
        );
        ensure!(
            global.user.is_none() || !matches!(self.command, Command::Verify { .. }),
            "verify takes no --as; give each case its own `as`"
        );
        if global.all_namespaces {
            ensure!(
                !self.command.works_in_one_namespace(),
                "this command works in one namespace; name it with -n"
            );
            global.namespace = None;
        }
        self.check_format()
    }

    fn check_format(&self) -> Result<()> {
        let is_offered = match self.global.output {
            None | Some(Format::Json | Format::Yaml) => true,
            Some(Format::Csv | Format::Html) => matches!(self.command, Command::Report { .. }),
            Some(Format::Junit) => matches!(self.command, Command::Verify { .. }),
        };
        ensure!(is_offered, "this command prints text, or data with -o json or -o yaml");
        Ok(())
    }
}

/// As kubectl reads it: a number alone counts seconds.
fn duration(text: &str) -> Result<Duration> {
    if let Ok(seconds) = text.parse() {
        return Ok(Duration::from_secs(seconds));
    }
    let span = text
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let parsed = span.ok().and_then(|signed| signed.try_into().ok());
    parsed.context("it must be a time such as 30s, 2m or 7d")
}

/// For where a number alone would more likely mean days, or a year.
fn duration_with_unit(text: &str) -> Result<Duration> {
    ensure!(text.parse::<u64>().is_err(), "it needs a unit, as in 12h or 14d");
    duration(text)
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("it must be NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn since(text: &str) -> Result<Timestamp> {
    if let Ok(time) = text.parse() {
        return Ok(time);
    }
    let ago = duration_with_unit(text).ok();
    let ago = ago.context("it must be a while such as 2h or 7d, or a time such as 2027-01-14T00:00:00Z")?;
    Ok(Timestamp::now().checked_sub(ago)?)
}

impl Command {
    fn works_in_one_namespace(&self) -> bool {
        matches!(
            self,
            Self::Test(_)
                | Self::Verify { .. }
                | Self::Check { .. }
                | Self::Why { .. }
                | Self::Explain
                | Self::Request(_)
                | Self::Approve(Approve { name: Some(_), .. })
                | Self::Debug(Subject::Pod { .. })
        )
    }

    /// The rights that it needs, as the manual lists them.
    pub fn rights(&self) -> &'static str {
        match self {
            Self::Check { .. } => "create on pods in the namespace, which the role edit has",
            Self::Why { .. } => {
                "get on the workload, list on events and pods, and create on pods, as the role edit has"
            }
            Self::Explain | Self::Request(_) => "create on exemptionrequests and pods, which the role edit has",
            Self::Approve(_) => {
                "create on exemptions, get and list on exemptionrequests, patch on their status, and what preview needs"
            }
            Self::Preview(_) | Self::Report { .. } | Self::Debug(Subject::Pod { .. }) => {
                "list on admissionpolicies and exemptions, and the right to read Pods, Namespaces, Nodes and networks"
            }
            Self::Debug(Subject::Policy { .. }) => "get on admissionpolicies",
            Self::Delete(_) => {
                "the right to reach Podusher's Pods, and for Pods also list on admissionpolicies and exemptions, and \
                 get on Pods, Namespaces, Nodes and networks"
            }
            Self::Import(_) => "list on configmaps, deployments, daemonsets and mutatingwebhookconfigurations",
            _ => "get on Podusher's webhook configurations, and the right to reach its Pods",
        }
    }
}

#[derive(clap::Args)]
pub struct Test {
    /// A file or folder with policies; may be repeated
    #[arg(short, long, required = true)]
    pub policy: Vec<PathBuf>,
    /// Files or folders with Pods and workloads, or - for standard input. Namespaces, LimitRanges and the like stand for the cluster's
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Names and globs of the namespaces that no policy touches
    #[arg(
        long,
        value_name = "LIST",
        default_value = "kube-system,kube-node-lease,podusher-system"
    )]
    pub protected_namespaces: String,
    /// Test a change: this file or folder holds the objects as they are stored
    #[arg(long, value_name = "FILE")]
    pub old: Option<PathBuf>,
    /// The request that makes the change. Without this, the difference tells
    #[arg(long, ignore_case = true, requires = "old")]
    pub operation: Option<Change>,
    /// Test every policy in this mode, whatever its own
    #[arg(long, ignore_case = true)]
    pub mode: Option<Mode>,
    /// Ask registries for the digests, signatures and configurations of images
    #[arg(long)]
    pub online: bool,
    /// Exit 2 on a skipped workload, an assumption, or a warning about the input or a policy
    #[arg(long)]
    pub strict: bool,
    /// Show only denials, and what was unknown, skipped or assumed
    #[arg(short, long)]
    pub quiet: bool,
}

#[derive(clap::Args)]
pub struct Request {
    /// Names the request
    #[arg(value_parser = object_name)]
    pub name: String,
    /// Files or folders with the Pods and workloads that are denied, or - for standard input
    #[arg(short, long, required_unless_present = "param", value_name = "FILE")]
    pub filename: Vec<PathBuf>,
    /// For how long from now, such as 14d
    #[arg(long = "for", value_name = "DURATION", value_parser = duration_with_unit)]
    pub duration: Option<Duration>,
    /// Why it is needed, such as a ticket's number
    #[arg(long, value_name = "TEXT")]
    pub reason: String,
    /// Ask for another value of a parameter; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub param: Vec<(String, String)>,
}

#[derive(clap::Args)]
pub struct Approve {
    /// The request to grant
    #[arg(value_parser = object_name)]
    pub name: Option<String>,
    /// Do not ask
    #[arg(short, long, requires = "name")]
    pub yes: bool,
    /// Turn the request down
    #[arg(long, requires = "name")]
    pub refuse: bool,
}

#[derive(clap::Args)]
pub struct Preview {
    /// Files or folders with policies, and with Exemptions and Namespaces in place of the cluster's, or - for standard input
    #[arg(short, long, required = true, value_name = "POLICY")]
    pub filename: Vec<PathBuf>,
    /// List only the Pods with this verdict
    #[arg(long, value_name = "VERDICT", ignore_case = true)]
    pub only: Option<Only>,
    /// Fold the Pods that share this, and have the same verdict
    #[arg(long, value_name = "KEY", ignore_case = true)]
    pub group_by: Option<GroupBy>,
    /// List only what differs from today, in both directions
    #[arg(long)]
    pub changes: bool,
    /// Exit 1 if anything would be denied
    #[arg(long, value_name = "VERDICT", ignore_case = true)]
    pub fail_on: Option<FailOn>,
    /// Replay the creations of Pods in an API server's audit log, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub audit_log: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FailOn {
    Denied,
}

#[derive(clap::Args)]
pub struct History {
    /// A Pod or a workload, such as train-7k2xq, train or job/train
    pub name: Option<String>,
    /// An audit log or a log of Podusher's, or - for standard input, in place of the replicas' logs
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// Only since a time, or for the last while, such as 7d
    #[arg(long, value_name = "WHEN", value_parser = since)]
    pub since: Option<Timestamp>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Only {
    Denied,
    Changed,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum GroupBy {
    Owner,
    Namespace,
}

#[derive(clap::Subcommand)]
pub enum Subject {
    /// Which policies match a Pod, which do not and why, its exemptions, and each change
    Pod {
        #[arg(value_parser = object_name)]
        name: String,
    },
    /// A policy's state, its namespaces, its violations and its recent decisions
    Policy {
        #[arg(value_parser = object_name)]
        name: String,
    },
}

#[derive(clap::Args)]
pub struct Delete {
    pub path: String,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
    /// Only list
    #[arg(long)]
    pub dry_run: bool,
    /// Also evict the Pods whose verdict depends on who created them, as under an exemption by user
    #[arg(long)]
    pub include_uncertain: bool,
}

#[derive(clap::Args)]
pub struct Logs {
    /// Only the replicas on this node
    #[arg(long)]
    pub node: Option<String>,
    /// Only this many of each replica's latest lines
    #[arg(long, value_name = "LINES")]
    pub tail: Option<u32>,
    /// Keep printing
    #[arg(short, long)]
    pub follow: bool,
}

#[derive(clap::Args)]
pub struct Import {
    /// Read these files or folders, or - for standard input, in place of the cluster
    #[arg(short, long, value_name = "FILE")]
    pub filename: Vec<PathBuf>,
    /// The mode of every policy. Without this, one whose source has a mode keeps that [default: Enforce]
    #[arg(long, ignore_case = true)]
    pub mode: Option<Mode>,
    /// Try the result on the Pods in these files, or on the cluster's, and exit 1 if it would fail or deny one
    #[arg(long, value_name = "FILE", num_args = 0..)]
    pub check: Option<Vec<PathBuf>>,
    /// The injector's flags, if its Deployment or DaemonSet is not in the input
    #[arg(last = true, value_name = "INJECTOR FLAG")]
    pub flags: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Mode {
    Enforce,
    Warn,
    Audit,
}

/// A request about a Pod that exists.
#[derive(Clone, Copy, ValueEnum, serde::Deserialize)]
#[value(rename_all = "verbatim")]
pub enum Change {
    Update,
    Resize,
    Debug,
}

impl From<Change> for podusher_engine::Operation {
    fn from(change: Change) -> Self {
        match change {
            Change::Update => Self::Update,
            Change::Resize => Self::Resize,
            Change::Debug => Self::Debug,
        }
    }
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

/// A name goes into URLs, so it may hold only what Kubernetes allows.
fn object_name(text: &str) -> Result<String> {
    ensure!(
        podusher_engine::is_dns_subdomain(text),
        "expected lower-case letters, digits, - and ."
    );
    Ok(text.to_owned())
}
