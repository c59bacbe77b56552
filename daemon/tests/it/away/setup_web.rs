//! `sayso setup web`, with a stand-in for Tailscale.

use std::os::unix::fs::symlink;
use std::{fs, net::TcpStream, path::Path};

use sayso::config::{Config, web::WebConfig};
use sayso::devices::registry;
use sayso_host::{Browser, Device, Registry};
use sayso_proto::{PublicKey, web::AppUrl};
use serde_json::{Value, json};

use crate::support::{Output, Pty, Running, World, program};

const NAME: &str = "box.tail1234.ts.net";
const LISTENER: &str = "http://127.0.0.1:7299";

/// A host on a tailnet, where sayso has already picked the port of [`LISTENER`].
struct Host(World);

impl Host {
    fn serving(config: &Value) -> Self {
        let host = Self(World::with_config("# mine\n"));
        let (bin, home) = (host.0.root.join("bin"), host.0.paths());
        fs::create_dir(&bin).unwrap();
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/away/tailscale.sh");
        symlink(script, bin.join("tailscale")).unwrap();
        for name in ["cat", "mv"] {
            symlink(program(name), bin.join(name)).unwrap();
        }
        registry::save(&home, &Registry { web_port: Some(7299), ..Registry::default() }).unwrap();
        host.status("Running", json!([NAME]));
        host.write("serve.json", config);
        host
    }

    fn write(&self, file: &str, text: impl ToString) {
        fs::write(self.0.home.join(file), text.to_string()).unwrap();
    }

    fn status(&self, state: &str, certificates: Value) {
        let node = json!({ "DNSName": format!("{NAME}.") });
        let status = json!({ "BackendState": state, "Self": node, "CertDomains": certificates });
        self.write("status.json", status);
    }

    /// With no other `tailscale` on its PATH.
    fn setup(&self, flags: &[&str]) -> Output {
        let mut command = self.0.sayso(&[&["setup", "web"], flags].concat());
        Running::spawn(command.env("PATH", self.0.root.join("bin"))).finish()
    }

    /// The changes that Tailscale has been asked for since the last look.
    fn calls(&self) -> String {
        let calls = fs::read_to_string(self.0.home.join("calls")).unwrap_or_default();
        self.write("calls", "");
        calls
    }
}

/// A serve config of ports, paths and their targets, with Funnel on the `public` ports.
fn serve_config(handlers: &[(u16, &str, &str)], public: &[u16]) -> Value {
    let mut config = json!({});
    for (port, path, target) in handlers {
        config["TCP"][port.to_string()] = json!({ "HTTPS": true });
        config["Web"][format!("{NAME}:{port}")]["Handlers"][path] = json!({ "Proxy": target });
    }
    for port in public {
        config["AllowFunnel"][format!("{NAME}:{port}")] = true.into();
    }
    config
}

fn text(world: &World) -> String {
    fs::read_to_string(world.paths().config_file()).unwrap()
}

fn web(world: &World) -> WebConfig {
    Config::read(&world.paths()).unwrap().web
}

#[test]
fn a_url_is_written_once_reaches_the_daemon_and_is_undone() {
    let world = World::with_config("# mine\r\n[web]\r\napp = 'https://app.example' # static\r\n");
    let before = text(&world).replace("\r\n", "\n").replace('\n', "\r\n");
    fs::write(world.paths().config_file(), &before).unwrap();
    let setup = |flags: &[&str]| world.run(&[&["setup", "web"], flags].concat());
    assert!(setup(&[]).failed(2).contains("--tailscale"));
    assert!(setup(&["--url", "https://a.example", "--funnel"]).failed(2).contains("--funnel"));
    assert!(setup(&["--url", "http://a.example"]).failed(2).contains("can have no passkey"));
    let shown = setup(&["--url", "https://a.example", "--dry-run"]).ok();
    assert!(shown.contains("url = \"https://a.example/\"") && text(&world) == before, "{shown}");

    world.client();
    let shown = setup(&["--url", "https://a.example"]).ok();
    let (listen, written) = (web(&world).listen.unwrap(), text(&world));
    assert!(shown.contains(&format!("at http://{listen}.")) && shown.contains("pair --web"));
    assert!(listen.ip().is_loopback() && TcpStream::connect(listen).is_ok());
    assert!(setup(&["--url", "HTTPS://a.example:443/"]).ok().contains("already"));
    assert_eq!(text(&world), written);

    setup(&["--url", "https://b.example"]).ok();
    assert_eq!(text(&world), written.replace("a.example", "b.example"));
    setup(&["--undo"]).ok();
    assert_eq!(text(&world), before);
}

#[test]
fn leaving_an_origin_names_the_browsers_that_were_paired_on_it() {
    let world = World::new();
    let browser = |key, name: &str, app: &str| {
        let (key, app) = (PublicKey::from_bytes(key).unwrap(), app.parse::<AppUrl>().unwrap());
        let browser = Some(Browser { party: app.relying_party(), app });
        let (name, paired_at) = (name.into(), String::new());
        let (link_key, approval_key, hardware, revoked_at) = (key, key, false, None);
        Device {
            name,
            link_key,
            approval_key,
            hardware,
            paired_at,
            revoked_at,
            browser,
            signs_messages: false,
        }
    };
    let devices = vec![
        browser(&[4; 65], "phone\u{1b}[2J", "https://a.example"),
        browser(&[4; 65], "desk", "http://localhost:7299"),
    ];
    registry::save(&world.paths(), &Registry { devices, ..Registry::default() }).unwrap();
    assert_eq!(world.run(&["setup", "web", "--url", "https://a.example"]).stderr, "");
    for flags in [&["--undo", "--dry-run"][..], &["--url", "https://a.example:8443"]] {
        let warning = world.run(&[&["setup", "web"], flags].concat()).stderr;
        assert!(warning.contains("\"phone") && warning.contains("devices revoke"), "{warning}");
        assert!(!warning.contains("desk") && !warning.contains('\u{1b}'), "{warning}");
    }
}

#[test]
fn tailscale_serves_then_funnels_one_origin_and_undo_takes_it_away() {
    let host = Host::serving(&json!({}));
    let (before, own) = (text(&host.0), [(443, "/", LISTENER)]);
    assert!(host.setup(&["--tailscale", "--dry-run"]).ok().contains("Would run: tailscale serve"));
    assert_eq!((host.calls(), text(&host.0)), (String::new(), before.clone()));

    host.write("next.json", serve_config(&own, &[]));
    host.setup(&["--tailscale"]).ok();
    assert_eq!(host.calls(), format!("serve --bg --https=443 {LISTENER}\n"));
    let written = text(&host.0);
    let table = format!("\n[web]\nlisten = \"127.0.0.1:7299\"\nurl = \"https://{NAME}/\"\n");
    assert_eq!(written, before.clone() + &table);
    assert!(host.setup(&["--tailscale"]).ok().contains("already") && host.calls().is_empty());

    host.write("next.json", serve_config(&own, &[443]));
    assert!(host.setup(&["--tailscale", "--funnel"]).ok().contains("Anybody on the internet"));
    assert_eq!(host.calls(), format!("funnel --bg --https=443 {LISTENER}\n"));
    assert_eq!(text(&host.0), written);

    host.setup(&["--undo"]).ok();
    assert_eq!(
        (host.calls(), text(&host.0)),
        ("serve --https=443 --set-path=/ off\n".into(), before)
    );
}

#[test]
fn what_tailscale_serves_for_others_is_never_touched() {
    let other = "http://127.0.0.1:3000";
    let mut taken = serve_config(&[(443, "/", other), (8443, "/docs", other)], &[]);
    taken["Foreground"]["session"] = serve_config(&[(10000, "/", other)], &[]);
    let host = Host::serving(&taken);
    assert!(host.setup(&["--tailscale"]).failed(1).contains("already serves something else"));

    host.write("serve.json", serve_config(&[(443, "/", other)], &[443]));
    host.write("next.json", serve_config(&[(443, "/", other), (8443, "/", LISTENER)], &[443]));
    host.setup(&["--tailscale"]).ok();
    assert_eq!(host.calls(), format!("serve --bg --https=8443 {LISTENER}\n"));
    assert_eq!(web(&host.0).url.unwrap().origin(), format!("https://{NAME}:8443"));

    // The origin stays, although 443 has come free.
    host.write("serve.json", "null");
    assert!(host.setup(&["--tailscale", "--dry-run"]).ok().contains("--https=8443"));

    host.write("serve.json", serve_config(&[(8443, "/", LISTENER), (8443, "/docs", other)], &[]));
    assert!(host.setup(&["--tailscale", "--funnel"]).failed(1).contains("the other paths"));
    host.write("serve.json", serve_config(&[(8443, "/", other)], &[]));
    host.setup(&["--undo"]).ok();
    assert_eq!((host.calls(), web(&host.0)), (String::new(), WebConfig::default()));
}

#[test]
fn each_way_that_tailscale_fails_is_explained_and_writes_nothing() {
    let host = Host::serving(&json!({}));
    let before = text(&host.0);
    let fails_with = |remedy: &str| {
        let complaint = host.setup(&["--tailscale", "--funnel"]).failed(1);
        assert!(complaint.contains(remedy), "{complaint}");
        assert_eq!(text(&host.0), before);
    };
    fails_with("tailscale: Funnel is not enabled on your tailnet.\nsayso: Tailscale did not start");
    host.write("refusal", "sending serve config: Access denied: serve config denied");
    fails_with("sudo tailscale set --operator=");
    host.status("Running", Value::Null);
    fails_with("turn on MagicDNS and HTTPS");
    host.status("NeedsLogin", Value::Null);
    fails_with("logged out: run `tailscale up`");
    host.write("status.json", "Usage: tailscale");
    fails_with("update Tailscale");
    // A Mac may have the real one where sayso looks next.
    if cfg!(target_os = "linux") {
        fs::remove_file(host.0.root.join("bin/tailscale")).unwrap();
        fails_with("Tailscale is not installed");
    }
}

#[test]
fn undo_goes_on_when_tailscale_refuses() {
    let host = Host::serving(&serve_config(&[(443, "/", LISTENER)], &[]));
    host.setup(&["--tailscale"]).ok();
    host.write("refusal", "no tailscaled");
    let output = host.setup(&["--undo"]);
    assert!(output.code == 0 && output.stderr.contains("may still serve"), "{output:?}");
    assert_eq!(web(&host.0), WebConfig::default());
}

#[test]
fn up_offers_it_at_a_terminal_and_changes_nothing_without_a_yes() {
    for (typed, link) in [("y\r", format!("https://{NAME}/#")), ("\r", "http://localhost:".into())]
    {
        let host = Host::serving(&json!({}));
        // A port of its own, since this daemon listens.
        registry::save(&host.0.paths(), &Registry::default()).unwrap();
        let mut command = host.0.sayso(&["up"]);
        let mut terminal = Pty::spawn(command.env("PATH", host.0.root.join("bin")), 300, 70);
        terminal.wait_for("[y/N]");
        let port = registry::read(&host.0.paths()).unwrap().web_port.unwrap();
        let listener = format!("http://127.0.0.1:{port}");
        host.write("next.json", serve_config(&[(443, "/", &listener)], &[]));
        terminal.send(typed);
        assert!(terminal.wait_for("Waiting for").contains(&link), "{}", terminal.screen());
        assert_eq!(host.calls().contains(&listener), typed == "y\r");
    }
}
