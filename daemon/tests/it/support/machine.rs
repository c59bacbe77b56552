//! A machine of a test's own, with real accounts: a private mount and process namespace, in which
//! the system's folders are overlaid. It takes root.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Output, Running, World, program};

const BOOT: &str = r#"
set -e
mount -t tmpfs tmpfs "$0/layers"
for folder in /etc /usr/local/bin /var/lib /var/log; do
    mkdir -p "$0/layers/upper$folder" "$0/layers/work$folder"
    mount -t overlay overlay -o "lowerdir=$folder,upperdir=$0/layers/upper$folder,workdir=$0/layers/work$folder" "$folder"
done
mount -t tmpfs -o mode=755 tmpfs /run
mount --bind "$1" "$0/bin/sayso"
[ -z "$2" ] || mount --bind "$2" "$0/tools"
for name in agent other; do useradd --create-home --no-log-init --home-dir "$0/$name" "$name"; done
echo booted
read -r
"#;

/// Where CI has installed the outside programs. No account but root may be able to get there.
fn tools() -> Option<PathBuf> {
    Some(Path::new(&std::env::var_os("NODE_PATH")?).ancestors().nth(2)?.into())
}

pub struct Machine {
    /// All of its processes end with this one.
    init: Running,
    /// Its folder holds the accounts' homes. Its own sayso is not used.
    pub world: World,
}

impl Machine {
    /// It has the accounts `agent` and `other`, and this build of sayso on every `PATH`.
    pub fn boot() -> Self {
        let world = World::new();
        let root = &world.root;
        fs::set_permissions(root, Permissions::from_mode(0o755)).unwrap();
        for folder in ["layers", "bin", "tools"] {
            fs::create_dir(root.join(folder)).unwrap();
        }
        fs::write(root.join("bin/sayso"), "").unwrap();
        let mut init = Command::new(program("unshare"));
        init.args([
            "--mount",
            "--pid",
            "--fork",
            "--mount-proc",
            "--kill-child",
            "bash",
            "-c",
            BOOT,
        ]);
        init.env_clear().env("PATH", "/usr/sbin:/usr/bin:/sbin:/bin");
        init.arg(root).arg(&world.program).arg(tools().unwrap_or_default());
        let init = Running::spawn(&mut init);
        init.wait_for_line("booted");
        Self { init, world }
    }

    pub fn home(&self) -> PathBuf {
        self.world.root.join("agent")
    }

    /// Where every account finds an outside program.
    pub fn program(&self, name: &str) -> PathBuf {
        let path = program(name);
        let inside = tools().and_then(|tools| Some(path.strip_prefix(tools).ok()?.to_owned()));
        inside.map_or(path, |inside| self.world.root.join("tools").join(inside))
    }

    /// A shell script, in the account's home and with a cleared environment.
    pub fn command(&self, account: &str, script: &str) -> Command {
        let (pid, root) = (self.init.child.id(), self.world.root.display());
        let home = self.world.root.join(if account == "root" { "home" } else { account });
        let node = self.program("node").with_file_name("");
        let mut command = Command::new(program("nsenter"));
        command
            .arg(format!("--mount=/proc/{pid}/ns/mnt"))
            .arg(format!("--pid=/proc/{pid}/ns/pid_for_children"));
        command.args(["setpriv", "--reuid", account, "--regid", account, "--init-groups"]);
        command.args(["sh", "-c", &format!("cd; {script}")]).env_clear().env("HOME", home);
        let path = format!("{root}/bin:{}:/usr/sbin:/usr/bin:/sbin:/bin", node.display());
        command.env("PATH", path);
        command
    }

    pub fn spawn(&self, account: &str, script: &str) -> Running {
        Running::spawn(&mut self.command(account, script))
    }

    #[track_caller]
    pub fn root(&self, script: &str) -> Output {
        self.spawn("root", script).finish()
    }

    #[track_caller]
    pub fn agent(&self, script: &str) -> Output {
        self.spawn("agent", script).finish()
    }

    #[track_caller]
    pub fn write(&self, account: &str, path: impl AsRef<Path>, text: &str) {
        let path = path.as_ref().display();
        self.spawn(account, &format!("mkdir -p $(dirname {path}); cat > {path}"))
            .feed(text)
            .finish()
            .ok();
    }
}
