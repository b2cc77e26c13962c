//! Programs: where they are, and running them.

use std::{
    fs::File,
    io::{Seek, Write},
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU32, Ordering},
    },
    time::Duration,
};

use nix::{time::ClockId, unistd::Pid};

use crate::repository;

/// A pinned Kubernetes program, which is fetched if need be.
pub fn tool(name: &str) -> PathBuf {
    static FETCHING: Mutex<()> = Mutex::new(());
    let _turn = FETCHING.lock().unwrap_or_else(PoisonError::into_inner);
    Path::new(
        run(Command::new(repository("e2e/tools.sh")).arg(name), "")
            .assert_ok()
            .trim(),
    )
    .join(name)
}

/// One of our own programs, built with the same profile as this one. The folder `PODUSHER_PROGRAMS` can hold other
/// builds.
pub fn binary(name: &str) -> PathBuf {
    let other_build = std::env::var_os("PODUSHER_PROGRAMS").map(|folder| Path::new(&folder).join(name));
    if let Some(program) = other_build.filter(|program| program.is_file()) {
        return program;
    }
    let here = std::env::current_exe().unwrap();
    let found = here
        .ancestors()
        .skip(1)
        .take(2)
        .map(|folder| folder.join(name))
        .find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built; run: cargo build --workspace"))
}

/// A free port below the ephemeral range, so that no outgoing connection takes it in the meantime.
pub fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let candidate = || {
        12_000 + u16::try_from((std::process::id() % 40 * 500 + NEXT.fetch_add(1, Ordering::Relaxed)) % 20_000).unwrap()
    };
    std::iter::repeat_with(candidate)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The standard output of a program that must have succeeded.
    #[track_caller]
    pub fn assert_ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    /// The standard error of a program that must have failed.
    #[track_caller]
    pub fn assert_failed(self) -> String {
        assert_ne!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stderr
    }
}

/// Runs a program to its end.
pub fn run(command: &mut Command, input: &str) -> Output {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let output = command
        .stdin(stdin)
        .output()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Output {
        code: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

/// A running program. It is killed when dropped, and its log is shown if a test is failing.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command, log: PathBuf) -> Self {
        let file = File::options().create(true).append(true).open(&log).unwrap();
        for (name, _) in std::env::vars().filter(|(name, _)| name.to_lowercase().ends_with("_proxy")) {
            command.env_remove(name);
        }
        // The playground outlives the command that starts it, and so must not share its terminal's signals.
        if std::env::args().any(|argument| argument == "up") {
            command.process_group(0);
        }
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone().unwrap())
            .stderr(file)
            .spawn();
        Self {
            child: child.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}")),
            log,
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn signal(&self, name: &str) {
        run(
            Command::new("sh").args(["-c", "kill -s $0 $1", name, &self.id().to_string()]),
            "",
        )
        .assert_ok();
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for the program to end, and returns its exit code.
    pub fn finish(&mut self) -> Option<i32> {
        crate::wait("a program to end", || self.has_ended());
        self.child.wait().unwrap().code()
    }

    /// The text of `/proc/PID/task/*/FILE`, for each thread that is still there.
    fn of_each_thread(&self, file: &str) -> impl Iterator<Item = String> {
        let threads = std::fs::read_dir(format!("/proc/{}/task", self.id()))
            .unwrap()
            .flatten();
        threads.filter_map(move |thread| std::fs::read_to_string(thread.path().join(file)).ok())
    }

    /// The CPU time of all its threads so far, those that have ended too.
    pub fn cpu_microseconds(&self) -> f64 {
        let clock = ClockId::pid_cpu_clock_id(Pid::from_raw(self.id().cast_signed())).unwrap();
        Duration::from(clock.now().unwrap()).as_secs_f64() * 1e6
    }

    /// A line of `/proc/PID/status`, such as `VmRSS`, in MiB.
    pub fn memory(&self, field: &str) -> f64 {
        memory_of(&self.id().to_string(), field)
    }

    /// In MiB. `None` once it has ended.
    pub fn peak_memory_while_running(&self) -> Option<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.id())).ok()?;
        let kilobytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(kilobytes.trim().trim_end_matches(" kB").parse::<f64>().ok()? / 1024.0)
    }

    /// One figure of memory for each of its child processes.
    pub fn memory_of_children(&self, field: &str) -> Vec<f64> {
        let children: String = self.of_each_thread("children").collect();
        children
            .split_whitespace()
            .map(|child| memory_of(child, field))
            .collect()
    }
}

fn memory_of(process: &str, field: &str) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let (log, ours) = (
                self.log(),
                self.log
                    .file_name()
                    .is_some_and(|name| name.to_string_lossy().starts_with("podusher")),
            );
            let lines: Vec<_> = log.lines().map(|line| line.get(..400).unwrap_or(line)).collect();
            let last = &lines[lines.len().saturating_sub(if ours { 25 } else { 3 })..];
            eprintln!("--- {}\n{}", self.log.display(), last.join("\n"));
        }
    }
}
