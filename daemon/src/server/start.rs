//! From a new process to a daemon that serves.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::time::{Duration, Instant};

use anyhow::bail;
use rustix::process::{Resource, getrlimit, setrlimit};
use sayso_control::Status;
use sayso_host::{Event, Host, Problem, Start};
use sayso_proto::Signer;
use tokio::sync::mpsc;
use tracing_subscriber::fmt::writer::{BoxMakeWriter, MakeWriterExt};

use super::{
    Clients, Desktop, Disk, Driver, Input, LiveConfig, Metrics, Network, Recorder, Signals,
    Supervision, clients,
};
use crate::config::{Home, expand_home, files, system};
use crate::control::socket::{self, Bound, Socket};
use crate::control::{clock, this_program};
use crate::devices::{link::LinkEvent, registry};

/// A log that has grown past this is set aside at the next start.
const LOG_SIZE: u64 = 4 << 20;
/// Each waiting hook holds a connection.
const OPEN_FILES: u64 = 32_768;

/// Runs until stopped. `detached`, it leaves its starter's session and lets go of stderr once it
/// listens.
pub fn run(home: Home, detached: bool) -> anyhow::Result<()> {
    if detached {
        rustix::process::setsid()?;
        close_inherited_files();
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Before the sockets, because whoever can connect can also signal.
    let signals = runtime.block_on(async { Signals::new() })?;
    let Bound { agents, admins, lock } = bind(&home)?;
    let log = open_log(&home);
    let writer = match log.as_ref().map(File::try_clone) {
        // In system mode, stderr is a journal that the user may be able to read.
        Ok(Ok(file)) if detached || system::is_on() => BoxMakeWriter::new(file),
        Ok(Ok(file)) => BoxMakeWriter::new(file.and(std::io::stderr)),
        _ => BoxMakeWriter::new(std::io::stderr),
    };
    tracing_subscriber::fmt()
        .with_writer(writer)
        .with_target(false)
        .log_internal_errors(false)
        .init();
    // Where nobody has chosen yet, the first caller that finds a config does.
    if (!detached || (!home.is_recorded() && home.config_file().exists()))
        && let Err(error) = home.record()
    {
        tracing::warn!("{error:#}");
    }
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.current.max(Some(files.maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES)));
    let _ = setrlimit(Resource::Nofile, files);

    let served = runtime.block_on(async {
        let (sender, mut inputs) = mpsc::channel(256);
        let (link_sender, links) = mpsc::channel(256);
        let mut driver = Driver::new(&home, sender.clone(), link_sender)
            .inspect_err(|_| socket::unbind(&home))?;
        let adopt = |listener: std::os::unix::net::UnixListener| {
            listener
                .set_nonblocking(true)
                .and_then(|()| tokio::net::UnixListener::from_std(listener))
        };
        if system::is_on() {
            let listener = adopt(socket::listen(&home, Socket::Gateway)?)?;
            tokio::spawn(super::gateways::accept(home.clone(), listener));
        }
        let accepting = tokio::spawn(clients::accept(adopt(agents)?, adopt(admins)?, sender));
        tracing::info!("sayso {} started, pid {}", env!("CARGO_PKG_VERSION"), std::process::id());
        if detached {
            rustix::stdio::dup2_stderr(log.or_else(|_| File::create("/dev/null"))?)?;
        }
        let exit = driver.serve(&mut inputs, links, signals).await;
        accepting.abort();
        driver.stop(exit, inputs).await;
        Ok(())
    });
    runtime.shutdown_background();
    drop(lock);
    served
}

/// A lock or a pipe that the starter had open would otherwise be held for as long as the daemon
/// runs. The daemon must have opened nothing of its own yet.
fn close_inherited_files() {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = entries.filter_map(|it| it.file_name().to_str()?.parse().ok()).collect();
    for file in open.into_iter().filter(|file| *file > 2) {
        // One of them was the listing itself, which is closed by now.
        let _ = nix::unistd::close(file);
    }
}

/// Waits for a daemon that is on its way out.
fn bind(home: &Home) -> anyhow::Result<Bound> {
    let give_up = Instant::now() + Duration::from_secs(20);
    loop {
        match (socket::bind(home)?, socket::daemon_pid(home)) {
            (Some(bound), _) => return Ok(bound),
            (None, Some(pid)) => bail!(
                "a daemon already runs in this home, with pid {}: see `sayso daemon status`",
                pid.as_raw_nonzero()
            ),
            (None, None) if Instant::now() > give_up => {
                bail!(
                    "another daemon holds {} and does not answer: end it",
                    home.state_dir.display()
                )
            }
            (None, None) => std::thread::sleep(Duration::from_millis(20)),
        }
    }
}

fn open_log(home: &Home) -> std::io::Result<File> {
    let path = home.log();
    if fs::metadata(&path).is_ok_and(|log| log.len() > LOG_SIZE) {
        fs::rename(&path, path.with_extension("log.old"))?;
    }
    home.open_log()
}

impl Driver {
    fn new(
        home: &Home,
        inputs: mpsc::Sender<Input>,
        links: mpsc::Sender<LinkEvent>,
    ) -> anyhow::Result<Self> {
        let mut config = LiveConfig::new(home, inputs.clone())?;
        let (key_file, mut desktop) = (registry::host_key_file(home), Desktop::find());
        let had_key = key_file.exists();
        let (key, registry) = (registry::host_key(home)?, registry::read(home)?);
        let pin = key.public_key().pin();
        let network = Network::new(home, key, registry.ports(), links)?;
        let (log, allowed) = crate::audit::Writer::open(home, clock::now().wall);

        let mut events =
            VecDeque::from([Event::Problem(Problem::AuditLog, log.failure().map(Into::into))]);
        if !had_key && registry.is_cut_off_from(pin) {
            events.push_back(Event::KeyLost);
            desktop.notify(
                "the host key is lost",
                || "No paired device can connect.".into(),
                "sayso doctor",
            );
        }
        let (recorder, sessions) =
            Recorder::start(home, config.current().activity.keep, inputs.clone())?;
        let sessions = sessions.unwrap_or_else(|error| {
            let why = format!("the sessions are not saved, which blocks no call: {error:#}");
            events.push_back(Event::Problem(Problem::Sessions, Some(why)));
            Default::default()
        });
        config.report_fault(&mut events);
        config.on_new_config(None, &mut events);
        let about = Status {
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            config_file: home.config_file().display().to_string(),
            state_dir: home.state_dir.display().to_string(),
            user_home: expand_home("~").display().to_string(),
            ..Status::default()
        };
        let start = Start {
            pin,
            registry,
            config: config.for_host(),
            policy: config.policy.clone(),
            about,
            key_file: key_file.display().to_string(),
            has_desktop: desktop.is_present(),
            allowed,
            sessions,
            mask: crate::audit::mask::prose,
            random: rand::make_rng(),
        };
        let mut driver = Self {
            home: home.clone(),
            host: Host::new(start, clock::now()),
            events,
            socket_inode: socket::inode(home, Socket::Agent),
            program: this_program().ok().map(|path| (path.clone(), files::version(&path))),
            config,
            deferred: Vec::new(),
            clients: Clients::new(inputs.clone()),
            network,
            disk: Disk::start(home.clone(), log, recorder.clone(), inputs.clone())?,
            recorder,
            check_agents_at: None,
            supervision: Supervision::new(home),
            metrics: Metrics::new(),
            desktop,
            inputs,
        };
        driver.follow_harnesses();
        driver.check_agents(true);
        Ok(driver)
    }
}
