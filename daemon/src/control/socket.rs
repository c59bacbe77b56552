//! The sockets in a home, and the lock that makes its daemon the only one.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use anyhow::Context;
use rustix::process::{Pid, test_kill_process};

use crate::config::Home;
use crate::config::system::{self, System};

/// What fits in a socket address on both Linux and macOS.
const LONGEST_PATH: usize = 100;
const DAEMON_LOCK: &str = "daemon.lock";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Socket {
    Agent,
    Admin,
    Supervisor,
    /// This and the next are of system mode alone.
    Gateway,
    Launcher,
}

impl Socket {
    pub fn path(self, home: &Home) -> PathBuf {
        let name = match self {
            // It has the name of the first release's only socket, which older gateways look for.
            Self::Agent => "control.sock",
            Self::Admin => "admin.sock",
            Self::Supervisor => "supervisor.sock",
            Self::Gateway => "mcp.sock",
            Self::Launcher => "launcher.sock",
        };
        if self.is_shared() { Path::new(system::RUN_DIR).join(name) } else { home.state(name) }
    }

    /// Its two ends are of different accounts, and each checks the other's.
    fn is_shared(self) -> bool {
        system::is_on() && self != Self::Supervisor
    }
}

pub fn connect(home: &Home, socket: Socket) -> io::Result<UnixStream> {
    let stream = by_short_path(home, socket, |path| UnixStream::connect(path))?;
    if let Some(system) = System::current().filter(|_| socket.is_shared()) {
        // Root opens the launcher's, before it hands that over.
        let owner = if socket == Socket::Launcher { 0 } else { system.daemon.uid };
        if peer_uid(&stream)? != owner {
            let path = socket.path(home);
            return Err(io::Error::other(format!("{} is not sayso's own", path.display())));
        }
    }
    Ok(stream)
}

#[cfg(target_os = "linux")]
pub fn peer_uid(stream: &UnixStream) -> io::Result<u32> {
    Ok(rustix::net::sockopt::socket_peercred(stream)?.uid.as_raw())
}

#[cfg(not(target_os = "linux"))]
pub fn peer_uid(_: &UnixStream) -> io::Result<u32> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Keeps a daemon from starting in this home, for as long as it is held.
pub fn take_lock(home: &Home) -> anyhow::Result<File> {
    let lock = open_lock(home, DAEMON_LOCK)?;
    lock.try_lock().context("an agent has started the daemon again: stop the agents first")?;
    Ok(lock)
}

/// The daemon's ends. The lock is held for as long as this lives.
pub struct Bound {
    pub agents: UnixListener,
    pub admins: UnixListener,
    pub lock: File,
}

/// `None` if another daemon has this home.
pub fn bind(home: &Home) -> anyhow::Result<Option<Bound>> {
    let lock = open_lock(home, DAEMON_LOCK)?;
    // A daemon that holds the lock is not to blame if this process has no way to its socket.
    by_short_path(home, Socket::Agent, |_| Ok(()))?;
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Ok(None),
        locked => locked.context("cannot lock the home")?,
    }

    let admins = listen(home, Socket::Admin)?;
    Ok(Some(Bound { agents: listen(home, Socket::Agent)?, admins, lock }))
}

/// Only for the daemon that holds the lock.
pub fn listen(home: &Home, socket: Socket) -> anyhow::Result<UnixListener> {
    let path = socket.path(home);
    let bind = || {
        let _ = fs::remove_file(&path);
        let listener = by_short_path(home, socket, |path| UnixListener::bind(path))?;
        let mode = if socket.is_shared() { 0o666 } else { 0o600 };
        fs::set_permissions(&path, fs::Permissions::from_mode(mode))?;
        io::Result::Ok(listener)
    };
    bind().with_context(|| format!("cannot listen on {}", path.display()))
}

pub fn unbind(home: &Home) {
    for socket in [Socket::Agent, Socket::Admin, Socket::Gateway] {
        let _ = fs::remove_file(socket.path(home));
    }
}

pub fn inode(home: &Home, socket: Socket) -> Option<u64> {
    Some(fs::metadata(socket.path(home)).ok()?.ino())
}

/// Of many clients at once, one starts a process and the others find it running.
pub fn wait_for_turn(home: &Home) -> anyhow::Result<File> {
    let turn = open_lock(home, "start.lock")?;
    turn.lock()?;
    Ok(turn)
}

fn open_lock(home: &Home, name: &str) -> anyhow::Result<File> {
    home.create()?;
    let path = home.state(name);
    let file = File::options().create(true).append(true).mode(0o600).open(&path);
    file.with_context(|| format!("cannot write {}", path.display()))
}

/// The process id of the daemon that answers on the socket, whichever version it is.
pub fn daemon_pid(home: &Home) -> Option<Pid> {
    let stream = connect(home, Socket::Agent).ok()?;
    stream.set_nonblocking(true).ok()?;
    // tokio knows how each system gives a peer's pid.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().ok()?;
    let _inside = runtime.enter();
    Pid::from_raw(tokio::net::UnixStream::from_std(stream).ok()?.peer_cred().ok()?.pid()?)
}

/// Whether the daemon `pid` let go of the home within half a minute.
pub fn wait_until_gone(home: &Home, pid: Pid) -> bool {
    let free =
        || File::open(home.state(DAEMON_LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_ok());
    (0..3000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        // Another may have taken its place at once.
        free() || test_kill_process(pid).is_err() || daemon_pid(home).is_some_and(|now| now != pid)
    })
}

/// A deep home is reached through a descriptor of it, or else through a short-lived link.
fn by_short_path<T>(
    home: &Home,
    socket: Socket,
    act: impl Fn(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let fits = |folder: &Path| socket.path(&Home::at(folder)).as_os_str().len() <= LONGEST_PATH;
    if fits(&home.state_dir) {
        return act(&socket.path(home));
    }
    let folder = File::open(&home.state_dir)?;
    let by_descriptor = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
    if by_descriptor.is_dir() {
        return act(&socket.path(&Home::at(&by_descriptor)));
    }
    for base in ["/tmp".into(), std::env::temp_dir()] {
        let Ok(scratch) = tempfile::tempdir_in(base) else { continue };
        let link = scratch.path().join("home");
        if fits(&link) && symlink(&home.state_dir, &link).is_ok() {
            return act(&socket.path(&Home::at(&link)));
        }
    }
    Err(io::Error::other(format!(
        "{} is too long for a socket's address, and no link to it can be made in /tmp or TMPDIR: \
         make one of them writable, or use a shorter SAYSO_HOME",
        socket.path(home).display()
    )))
}
