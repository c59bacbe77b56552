//! The config in force. It is read again when a watcher sees a change, and checked before each
//! call, so that a strict rule holds from the moment that it is saved.
//!
//! A file that has just changed may be half written. Until it has been still for a second, it can
//! only make the policy stricter, and the rest of it is not acted on.

use std::{collections::VecDeque, path::Path, sync::Arc, time::Duration};

use notify::{RecursiveMode, Watcher};
use sayso_control::time::Instant;
use sayso_host::{Event, Problem};
use sayso_policy::Policy;
use serde_json::json;
use tokio::sync::mpsc;

use super::{Input, access::BROKEN_CONFIG};
use crate::config::files::{self, Stamp};
use crate::config::{Config, ConfigError, Home, Loaded, SETTLE_TIME, Sources, secrets, system};
use crate::{audit::mask, control::clock, policy};

/// How long the watcher's events are gathered before the files are looked at.
const DEBOUNCE: Duration = Duration::from_millis(50);

type Events = VecDeque<Event>;

pub(super) struct LiveConfig {
    home: Home,
    loaded: Loaded,
    /// Of `loaded`.
    pub policy: Arc<Policy>,
    /// Of the files as they were last read, with `config.toml` first.
    stamps: Vec<Option<Stamp>>,
    /// When to look at the files, after the watcher has seen something.
    look_at: Option<Instant>,
    /// When changed files will have been still for long enough.
    settles_at: Option<Instant>,
    /// The sources whose policy was last written to the audit log.
    audited: Option<Sources>,
    watcher: Option<notify::RecommendedWatcher>,
}

/// A daemon that starts has no config in force to go on with, so it waits for the files to settle.
fn read_settled(home: &Home) -> Result<(Vec<Option<Stamp>>, Loaded), ConfigError> {
    let (last_good, mut earlier) = (Sources::last_good(home)?, None);
    for _ in 0..5 {
        let (stamps, loaded) = (Sources::stamps(home), Loaded::read(home)?);
        let is_news = last_good.as_ref().is_some_and(|it| *it != loaded.sources);
        let is_still = stamps.iter().all(|it| it.is_some_and(|it| it.is_older_than(SETTLE_TIME)));
        if stamps == Sources::stamps(home)
            && (!is_news || is_still || earlier == Some(stamps.clone()))
        {
            return Ok((stamps, loaded));
        }
        earlier = Some(stamps);
        std::thread::sleep(SETTLE_TIME);
    }
    // With no stamps, the first call finds the files changed.
    let sources = last_good.ok_or(ConfigError("the config keeps changing".into()))?;
    Ok((Vec::new(), Loaded { config: sources.parse(home)?, sources, broken: None }))
}

impl LiveConfig {
    pub fn new(home: &Home, inputs: mpsc::Sender<Input>) -> Result<Self, ConfigError> {
        let (stamps, loaded) = read_settled(home)?;
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let matters = |path: &std::path::PathBuf| {
                path.extension()
                    .is_some_and(|it| ["toml", "d", "sock"].map(AsRef::as_ref).contains(&it))
            };
            if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(matters)) {
                // To block here could block `watch` for good. A busy daemon checks before each call.
                let _ = inputs.try_send(Input::FilesChanged);
            }
        });
        let watcher =
            watcher.inspect_err(|error| tracing::warn!("cannot watch the config: {error}")).ok();
        Ok(Self {
            home: home.clone(),
            policy: policy::load(home, &loaded.config.policy).into(),
            loaded,
            stamps,
            look_at: None,
            settles_at: None,
            audited: Sources::last_good(home)?,
            watcher,
        })
    }

    pub fn current(&self) -> &Config {
        &self.loaded.config
    }

    pub fn texts(&self) -> Vec<String> {
        let Sources { config, harness_d, .. } = &self.loaded.sources;
        [config].into_iter().chain(harness_d.values()).cloned().collect()
    }

    pub fn for_host(&self) -> sayso_host::Config {
        let Config { link, policy, web, .. } = self.current();
        let machine = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        sayso_host::Config {
            file: self.home.config_file().display().to_string(),
            name: link.name.clone().unwrap_or_else(machine),
            timeout: policy.timeout,
            expire_dialogs: policy.expire_dialogs,
            notify_after: policy.notify_after,
            notify_idle: policy.notify_idle,
            consent: policy.consent.clone(),
            pairing_timeout: link.pairing_timeout,
            rendezvous: link.rendezvous.clone(),
            web_enabled: web.enabled,
            web_url: web.url.clone(),
            web_app: web.app.clone(),
        }
    }

    pub fn on_files_changed(&mut self) {
        self.look_at.get_or_insert(clock::mono() + DEBOUNCE);
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        self.look_at.into_iter().chain(self.settles_at).min()
    }

    /// Whether it is time to [reload](Self::reload).
    pub fn has_settled(&mut self, now: Instant, events: &mut Events) -> bool {
        self.look_at = None;
        self.notice_files(events);
        self.settles_at.is_some_and(|due| due <= now)
    }

    pub fn is_settled(&mut self, events: &mut Events) -> bool {
        self.notice_files(events);
        self.settles_at.is_none()
    }

    /// Cheap enough for every call.
    pub fn notice_config_file(&mut self, events: &mut Events) {
        if self.stamps.first() != Some(&files::stamp(&self.home.config_file())) {
            self.notice_files(events);
        }
    }

    fn notice_files(&mut self, events: &mut Events) {
        self.watch();
        let stamps = Sources::stamps(&self.home);
        if stamps == self.stamps {
            return;
        }
        (self.stamps, self.settles_at) = (stamps, Some(clock::mono() + SETTLE_TIME));
        if let Ok(parsed) = Config::read(&self.home) {
            let tightened = self.policy.tightened_by(&parsed.policy, &policy::resolver());
            events.push_back(Event::Policy(tightened.into()));
        }
    }

    /// Loads the files as complete, and says whether another config has come into force. `note` is
    /// for the audit log.
    pub fn reload(&mut self, note: Option<String>, events: &mut Events) -> bool {
        let home = &self.home;
        let stamps = Sources::stamps(home);
        let read = Sources::read(home).and_then(|sources| Ok((sources.parse(home)?, sources)));
        if stamps != Sources::stamps(home) {
            self.stamps.clear();
            self.notice_files(events);
            return false;
        }
        (self.stamps, self.settles_at) = (stamps, None);
        let broken = read.as_ref().err().cloned();
        let has_new_fault = broken != self.loaded.broken;
        self.loaded.broken = broken;
        if has_new_fault {
            self.report_fault(events);
        }
        let Some((config, sources)) = read.ok().filter(|(_, new)| *new != self.loaded.sources)
        else {
            events.push_back(Event::Policy(self.policy.clone()));
            return false;
        };
        tracing::info!("the config has changed");
        self.policy = self.policy.replaced_by(&config.policy, &policy::resolver()).into();
        self.loaded = Loaded { config, sources, broken: None };
        self.on_new_config(note, events);
        true
    }

    pub fn report_fault(&self, events: &mut Events) {
        let describe = |error| format!("{BROKEN_CONFIG}: {error}");
        let problem = self.loaded.broken.as_ref().map(describe);
        if let Some(problem) = &problem {
            tracing::error!("{problem}");
        }
        events.push_back(Event::Problem(Problem::Config, problem));
    }

    /// At the start, and whenever another config has come into force.
    pub fn on_new_config(&mut self, note: Option<String>, events: &mut Events) {
        let sources = &self.loaded.sources;
        let policy =
            |sources: &Sources| sources.config.parse::<toml::Table>().ok()?.remove("policy");
        let before = self.audited.replace(sources.clone());
        if before.is_some_and(|before| policy(&before) != policy(sources)) {
            let mut reason = note.unwrap_or("the policy in the config file has changed".into());
            mask::prose(&mut reason);
            let details = json!({ "policy": policy(sources) });
            events.push_back(Event::PolicyChanged { reason, details });
        }
        events.extend([Event::Policy(self.policy.clone()), Event::Config(self.for_host().into())]);
        if let Err(error) = self.loaded.keep(&self.home) {
            tracing::error!("cannot keep the last good config: {error:#}");
        }
        if system::is_on()
            && let Err(error) = self.publish_policy()
        {
            tracing::error!("{error:#}");
        }
        self.watch();
    }

    /// For the user's `sayso policy check` and `policy list`.
    fn publish_policy(&self) -> anyhow::Result<()> {
        let path = Path::new(system::RUN_DIR).join("config.toml");
        let policy = secrets::only_table(&self.loaded.sources.config, "policy");
        let text =
            format!("# A copy of the policy in {}.\n{policy}", self.home.config_file().display());
        files::put(path, text.as_bytes(), 0o644)
    }

    fn watch(&mut self) {
        let (home, Some(watcher)) = (&self.home, &mut self.watcher) else { return };
        let real = files::resolve(&home.config_file()).with_file_name("");
        for folder in [&home.config_dir, &home.state_dir, &home.harness_dir(), &real] {
            // A folder that is not there yet is noticed from the one above it.
            let _ = watcher.watch(folder, RecursiveMode::NonRecursive);
        }
    }
}
