//! The command that an installed hook or plugin runs.

use std::path::PathBuf;

use anyhow::Context;

use super::{Agent, settings::Target};
use crate::config::{Home, files};

#[derive(Clone)]
pub(super) struct Installed {
    pub program: PathBuf,
    /// The first release left it out unless `SAYSO_HOME` was set.
    pub home: Option<Home>,
}

impl Installed {
    /// `target`, by the path that was `found` if that leads to the same program.
    pub fn of(target: &Target, found: Option<&Self>) -> Self {
        let is_this = |program: &&PathBuf| {
            program.is_absolute() && files::resolve(program) == files::resolve(&target.program)
        };
        let program = found.map(|it| &it.program).filter(is_this).unwrap_or(&target.program);
        Self { program: program.clone(), home: Some(target.home.clone()) }
    }

    pub fn words(&self, agent: &Agent) -> anyhow::Result<Vec<String>> {
        let program = self.program.to_str();
        let program =
            program.with_context(|| format!("{} is not UTF-8", self.program.display()))?;
        let home = self.home.as_ref().map(Home::args).transpose()?.unwrap_or_default();
        Ok([program, "hook", agent.name].map(str::to_owned).into_iter().chain(home).collect())
    }

    /// If `words` start with some program's `hook` for `agent`. It comes with the words after that.
    pub fn parse<'a>(words: &'a [&'a str], agent: &Agent) -> Option<(Self, &'a [&'a str])> {
        let [program, "hook", name, rest @ ..] = words else { return None };
        let (mut rest, mut home) = (rest, None);
        while let [flag @ ("--home" | "--config-dir" | "--timeout"), value, more @ ..] = rest {
            match (*flag, &mut home) {
                ("--home", _) => home = Some(Home::at(value.as_ref())),
                ("--config-dir", Some(home)) => home.config_dir = value.into(),
                _ => {}
            }
            rest = more;
        }
        (*name == agent.name).then(|| (Self { program: program.into(), home }, rest))
    }
}
