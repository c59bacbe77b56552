//! What a shell line runs and writes, worked out without running it.
//!
//! `syntax` parses the line, `walk` visits every command in it, and `wrappers`, `shells` and
//! `scripts` follow the commands that run others. What is known about particular programs is data,
//! in `data/`.
//!
//! The parts of the result give different promises. `understood` is strict, because rules and grants
//! allow on it. `destructive` and `writes` are best effort: they only ever add a question. An
//! [`Effect`] says itself whether it is sure, because a question can be spared on it.

mod arg;
mod builtins;
mod code;
mod command;
mod context;
mod danger;
mod destructive;
pub(crate) mod effects;
mod family;
mod find;
mod flow;
pub(crate) mod git;
mod hidden;
mod options;
mod patch;
mod phrases;
mod powershell;
mod programs;
mod scripts;
mod shells;
mod stage;
mod state;
mod syntax;
#[cfg(test)]
mod tests;
mod transfers;
pub(crate) mod values;
mod walk;
mod wrappers;
mod writes;

use std::{ops::Range, path::PathBuf, sync::Arc};

use serde::Deserialize;

pub(crate) use self::command::is_spelling;
use self::effects::Effect;
pub use self::patch::patched_files;
pub(crate) use self::patch::{deletion, patch_acts};
pub use self::state::Site;
use self::walk::Walker;
use crate::lookup::Lookup;

/// The longest line that is parsed, in bytes.
const MAX_LINE: usize = 4 << 20;
/// How deep brackets, substitutions, wrappers and nested shells may go, all counted together.
const MAX_DEPTH: usize = 48;
const MAX_COMMANDS: usize = 2_000;
const MAX_WORDS: usize = 100_000;
const MAX_WRITES: usize = 4_000;

/// Analyses one bash command line. Pure, and linear in the length of the line.
pub fn analyse(line: &str) -> Analysis {
    let (folder, home, disk) = (None, None, None);
    let guards = &Guards::default();
    analyse_with(line, &Surroundings { guards, folder, home, project: "/", disk, is_bash: true })
}

pub(crate) fn analyse_with(line: &str, around: &Surroundings<'_>) -> Analysis {
    Walker::analyse(line, around, |it, line| it.text(line, 0..line.len(), &Default::default()))
}

/// As [`analyse`], but nothing that it finds is sure enough to allow.
pub(crate) fn analyse_powershell(line: &str, around: &Surroundings<'_>) -> Analysis {
    Walker::analyse(line, around, |it, line| it.powershell(line, &Default::default()))
}

/// Where a line is run.
pub(crate) struct Surroundings<'a> {
    pub guards: &'a Guards,
    pub folder: Option<&'a str>,
    pub home: Option<&'a str>,
    pub project: &'a str,
    /// Set if its files may be looked at.
    pub disk: Option<&'a Lookup<'a>>,
    pub is_bash: bool,
}

/// The names by which a line can reach the agents' settings with no path that a rule could see.
#[derive(Default)]
pub(crate) struct Guards {
    variables: Vec<&'static str>,
    /// In inline code.
    phrases: phrases::Phrases,
}

impl Guards {
    pub fn new<'a>(
        variables: impl Iterator<Item = &'static str>,
        paths: impl Iterator<Item = &'a str>,
    ) -> Self {
        let phrases = paths.flat_map(|path| {
            let stem = match path.rsplit_once('.') {
                Some((stem, _)) if stem.contains('/') && !stem.ends_with('/') => stem,
                _ => path,
            };
            ["/", "\"/\"", "\",\""]
                .map(|between| stem.trim_start_matches('.').replace('/', between))
        });
        Self { variables: variables.collect(), phrases: Vec::from_iter(phrases).into() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Analysis {
    /// Every command the line can run, in order. A substitution comes before the command that uses
    /// it. A wrapper appears itself, followed by what it wraps.
    pub commands: Vec<Command>,
    /// Why the line counts as destructive as a whole, worded to follow "the line": it does not
    /// parse, is past a limit, has a program name that is not literal or feeds unknown text to a
    /// shell. `commands` then holds what could still be found.
    pub opaque: Option<String>,
    /// Nothing in the line escapes analysis: all words are literal, and there is no assignment,
    /// function, arithmetic, builtin that changes what later words run, or redirect that writes a
    /// file. Only such a line may be allowed, and only if every entry of `commands` is covered.
    /// Never true together with `opaque`.
    pub understood: bool,
    /// As `understood`, but a word may have a glob, braces or `$HOME`.
    pub understood_but_for_globs: bool,
    /// Some word is not literal.
    expands: bool,
    /// The line has `cd`, `pushd`, `popd`, `env -C` or the like.
    pub changes_directory: bool,
    /// Files that the line writes, moves, deletes or changes the mode of. After a `cd`, a relative
    /// path is given both plain and joined, because the `cd` may fail or be skipped.
    pub writes: Vec<Write>,
    pub(crate) effects: Vec<Effect>,
    /// The files that it prints.
    pub(crate) reads: Vec<PathBuf>,
}

/// What kind of damage a destructive command does.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Harm {
    /// A look at the files or the repository can tell what it loses.
    Files,
    /// It may lose local files, and no look can tell which.
    #[default]
    Local,
    /// It surely loses local data.
    Disk,
    /// To a database, a remote service or the machine.
    Service,
    /// To what is usually made again, such as a container or a process.
    Minor,
    /// To sayso or an agent's settings.
    Guard,
}

impl Harm {
    /// Whether it counts inside a script with no look.
    pub fn is_definite(self) -> bool {
        matches!(self, Self::Disk | Self::Service | Self::Guard)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Write {
    /// Not resolved. The home folder is `~`, however it was spelt.
    pub path: String,
    /// Everything below the path is affected too (`rm -r`, `mv`, `chmod -R`, a glob).
    pub tree: bool,
    /// Set when `path` is only the folder in front of a glob: the names in it that the glob can
    /// match, with one `*`. See [`Write::may_reach`].
    pub pattern: Option<String>,
    pub span: Range<usize>,
}

impl Write {
    /// Whether the write can affect the entry `name` directly inside `path`, or anything below it.
    /// `sed -i s/a/b/ *.py` is a tree write to `.`, yet it cannot reach `.claude`.
    pub fn may_reach(&self, name: &str) -> bool {
        self.tree
            && self.pattern.as_deref().is_none_or(|pattern| {
                let hidden = name.starts_with('.') && pattern.starts_with('*');
                !hidden && options::glob(pattern, name)
            })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Command {
    /// Never empty. The first is the program as written, after quote removal.
    pub words: Vec<Word>,
    /// Another command in the line runs this one.
    pub wrapped: bool,
    /// The own words of each wrapper that stands directly in front of it, the outermost first.
    pub front: Vec<Arc<[Word]>>,
    /// What it seems to start: `pip ...` in `python -m pip ...`, or the destructive command in its
    /// script. It is held against prompt and deny rules, and needs no rule to be allowed.
    pub launched: Vec<Command>,
    /// The line gives it its code or its targets as input, so its words do not say what it does.
    pub fed: bool,
    /// Bytes of the line, on character boundaries. The enclosing word, where nested text does not
    /// appear in the line as it is.
    pub span: Range<usize>,
    /// The table's short reason, such as "deletes files recursively".
    pub destructive: Option<String>,
    pub harm: Harm,
    /// What it does is in a file, which can change.
    pub runs_script: bool,
    pub site: Site,
    /// It runs arbitrary code given in its arguments, so a grant for it must be exact.
    pub interpreter: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Word {
    /// After quote removal. A leading `~` is kept.
    Literal(String),
    /// The source text of a word with a glob, a brace expansion, a variable or a substitution.
    Unknown(String),
}
