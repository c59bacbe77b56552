//! The accounts of system mode, acting as one of them, and root's own files.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use nix::unistd::{self, Gid, Uid, User};

use crate::config::system::Account;

pub fn find(name: &str) -> anyhow::Result<Option<Account>> {
    let account = |it: User| Account {
        name: it.name,
        uid: it.uid.as_raw(),
        gid: it.gid.as_raw(),
        home: it.dir,
    };
    Ok(User::from_name(name)?.map(account))
}

/// One that nobody can log in to, with a group of its own.
pub fn find_or_add(name: &str, home: &str) -> anyhow::Result<Account> {
    if find(name)?.is_none() {
        let mut useradd = Command::new("useradd");
        useradd.env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
        useradd.args(["--system", "--user-group", "--no-create-home", "--no-log-init"]);
        output_of(useradd.args(["--home-dir", home, "--shell", "/usr/sbin/nologin", name]))?;
    }
    let account = find(name)?.with_context(|| format!("useradd has not made the user {name}"))?;
    ensure!(
        account.home == Path::new(home) && account.uid != 0,
        "there is already a user {name}, who is not sayso's: its home is not {home}"
    );
    Ok(account)
}

/// Of a command that must succeed.
pub fn output_of(command: &mut Command) -> anyhow::Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {name}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{name} failed: {}", complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Does `work` with the account's rights to files and no more. The account cannot signal or trace
/// this process meanwhile, which stays root's. It must have one thread.
pub fn acting_as<T>(
    account: &Account,
    work: impl FnOnce() -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    leave_groups()?;
    unistd::setegid(Gid::from_raw(account.gid))?;
    unistd::seteuid(Uid::from_raw(account.uid))?;
    let done = work();
    unistd::seteuid(Uid::from_raw(0))?;
    unistd::setegid(Gid::from_raw(0))?;
    done
}

/// For good.
pub fn become_account(account: &Account) -> anyhow::Result<()> {
    leave_groups()?;
    unistd::setgid(Gid::from_raw(account.gid))?;
    Ok(unistd::setuid(Uid::from_raw(account.uid))?)
}

fn leave_groups() -> nix::Result<()> {
    #[cfg(target_os = "linux")]
    unistd::setgroups(&[])?;
    Ok(())
}

pub fn make_folder(path: &str, (uid, gid): (u32, u32), mode: u32) -> anyhow::Result<()> {
    let make = || {
        fs::create_dir_all(path)?;
        // Root's first, since a service may change the mode of no other file.
        std::os::unix::fs::chown(path, Some(0), Some(0))?;
        fs::set_permissions(path, Permissions::from_mode(mode))?;
        std::os::unix::fs::chown(path, Some(uid), Some(gid))
    };
    make().with_context(|| format!("cannot make the folder {path}"))
}

/// One that is not there is no error.
pub fn remove(path: impl AsRef<Path>) -> anyhow::Result<()> {
    let path = path.as_ref();
    let removed = match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    removed.with_context(|| format!("cannot remove {}", path.display()))
}
