//! A call, cut into the items that are judged one by one.

use std::{
    cell::OnceCell,
    mem::take,
    ops::Range,
    path::{Path, PathBuf},
};

use sayso_control::{Call, EntryPoint, ToolClass};
use sayso_proto::{Digest, Json, Kind, preview::shorten};

use crate::inspect::{Damage, Harmless, Inspection, Inspector, Touch};
use crate::paths::{Guarded, MAX_PATH, Target, Worktree, check_length, tidy};
use crate::shell::effects::{Act, Effect, Paths};
use crate::shell::{self, Analysis, Command, Guards, Surroundings, Write};
use crate::{Context, ToolUse, lookup::Lookup, tools};

/// The arguments in which tools name a file or a folder.
const PATH_KEYS: [&str; 7] =
    ["file_path", "notebook_path", "absolute_path", "dir_path", "path", "source", "destination"];
const MAX_FILES: usize = 10_000;

pub(super) struct Subject<'a> {
    pub call: &'a Call,
    pub name: String,
    pub args: Json,
    pub tool: ToolUse,
    pub context: &'a Context,
    pub lookup: &'a Lookup<'a>,
    fingerprint: OnceCell<Digest>,
    place: OnceCell<Place>,
    /// Never empty.
    pub items: Vec<Item>,
    /// Nothing in the call escapes analysis, so a rule or a grant may allow it.
    pub understood: bool,
    /// As `understood`, but its words may have globs.
    pub understood_but_for_globs: bool,
    /// Set if it has a command line.
    pub shell: Option<Shell>,
    /// Its commands run where the call is made.
    pub stays: bool,
    /// They also run as they are written, behind no wrapper.
    pub direct: bool,
    /// Each belongs to the item that its `owner` counts to.
    pub effects: Vec<Effect>,
    /// Its files are looked at.
    pub inspects: bool,
    pub loses: Vec<String>,
    pub touches: Vec<(String, Touch)>,
}

/// Where the call is made, resolved.
pub(super) struct Place {
    cwd: PathBuf,
    pub worktree: Option<Worktree>,
    /// What a rule's relative path starts from: the project, and for a strict rule also a working
    /// folder outside it.
    pub roots: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shell {
    Bash,
    /// Its line may mean more than was read, so no shell rule or grant allows it.
    Other,
}

pub(super) struct Item {
    pub what: What,
    /// Why it is destructive.
    pub danger: Option<String>,
    pub ground: Ground,
    pub span: Option<Range<usize>>,
}

/// What an item's `danger` rests on.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
pub(super) enum Ground {
    Words,
    /// Its words, but a look has shown that it loses nothing.
    Harmless,
    /// A look alone.
    Found,
    /// The way in which the whole call has come.
    Call,
}

pub(super) enum What {
    Tool,
    Command(Command),
    /// The file that one of the agent's own tools works on.
    File(Target),
    /// A file that a command or an MCP tool touches. It can only make the call stricter.
    Touched(Target),
}

impl<'a> Subject<'a> {
    /// It fails, with the reason, for a call that is past a limit.
    pub fn of(
        call: &'a Call,
        context: &'a Context,
        guards: &Guards,
        lookup: &'a Lookup<'a>,
        inspects: bool,
    ) -> Result<Self, String> {
        let args = call.args.json();
        let mut subject = Self {
            call,
            name: call.name(),
            tool: context.describe(call, &args),
            args,
            context,
            lookup,
            fingerprint: OnceCell::new(),
            place: OnceCell::new(),
            items: Vec::new(),
            understood: !call.lossy,
            understood_but_for_globs: !call.lossy,
            shell: None,
            stays: true,
            direct: true,
            effects: Vec::new(),
            inspects: inspects && !call.lossy,
            loses: Vec::new(),
            touches: Vec::new(),
        };
        let named = subject.args.text("dir_path").filter(|_| call.kind == Kind::Shell);
        check_length(&named.map(str::to_owned))?;
        let folder = call.cwd.as_ref().map(|cwd| Path::new(cwd).join(named.unwrap_or_default()));
        let folder = folder.map(|it| tidy(&it)).filter(|it| it.is_absolute());
        let around = Surroundings {
            guards,
            folder: folder.as_deref().and_then(Path::to_str),
            home: context.home_of(call),
            project: call.project.as_deref().or(call.cwd.as_deref()).unwrap_or("/"),
            disk: subject.inspects.then_some(lookup),
            is_bash: true,
        };
        let line = tools::command_line(call, &subject.args, &subject.tool, around);
        // What the line does is not settled while its scripts are unread.
        let is_settled = !lookup.lacks_any();
        let (mut files, mut reads, mut commands) = (Vec::new(), Vec::new(), Vec::new());
        let mut shell_rest = None;
        if let Some((mut analysis, bash)) = line {
            subject.shell = Some(if bash { Shell::Bash } else { Shell::Other });
            (commands, reads) = (take(&mut analysis.commands), take(&mut analysis.reads));
            subject.effects = take(&mut analysis.effects);
            shell_rest = Some(analysis);
        }
        if subject.shell != Some(Shell::Bash) {
            files = subject.files_of_tool(&mut commands, &mut reads)?;
        }
        let has_work =
            !(subject.effects.is_empty() && (reads.is_empty() || call.session.is_none()));
        let inspection = match subject.inspects && has_work && is_settled {
            true => {
                Inspector::new(call, context, lookup, &subject.effects).inspect(&commands, &reads)
            }
            false => Inspection::default(),
        };
        let unowned = subject.add_commands(commands, inspection);
        if let Some(analysis) = shell_rest {
            subject.add_shell_line(analysis)?;
        }
        let mcp = call.class.is_mcp();
        let is_all = subject.shell.is_none() && !files.iter().any(|(_, own)| *own);
        if mcp || is_all || subject.tool.danger.is_some() {
            let danger = if mcp { None } else { tools::danger(call, &subject.tool) };
            subject.understood &= danger.is_none() || call.kind != Kind::Shell;
            subject.add(What::Tool, danger.map(str::to_owned), None);
        }
        subject.add_files(files, None);
        subject.add_unowned(unowned);

        let whole = match (call.lossy, call.entry_point, call.class) {
            (true, ..) => "the agent shortened or redacted this call",
            (_, EntryPoint::Ask, _) => "a script asks for approval",
            (.., ToolClass::McpDestructive) => {
                "the tool does not say that it is read-only or harmless"
            }
            _ => return Ok(subject),
        };
        let is_open = |item: &&mut Item| item.danger.is_none() || item.ground == Ground::Harmless;
        for item in subject.items.iter_mut().filter(is_open) {
            if !matches!(item.what, What::Touched(_)) {
                (item.danger, item.ground, item.span) =
                    (Some(whole.to_owned()), Ground::Call, None);
            }
        }
        Ok(subject)
    }

    /// They are the first items. Returns the damage that belongs to none of them.
    fn add_commands(&mut self, commands: Vec<Command>, inspection: Inspection) -> Vec<Damage> {
        let Inspection { harmless, damage, loses, touches } = inspection;
        (self.loses, self.touches) = (loses, touches);
        let others = take(&mut self.items);
        for (index, command) in commands.into_iter().enumerate() {
            let (danger, ground) = match harmless.get(&index) {
                Some(Harmless::Always) => (None, Ground::Words),
                Some(Harmless::Now) => (command.destructive.clone(), Ground::Harmless),
                None => (command.destructive.clone(), Ground::Words),
            };
            let span = self.shell.map(|_| command.span.clone());
            self.items.push(Item { what: What::Command(command), danger, ground, span });
        }
        let (owned, unowned): (Vec<_>, _) = damage.into_iter().partition(|it| it.owner.is_some());
        for Damage { owner, reason, hidden, .. } in owned {
            let Some(item) = owner.and_then(|at| self.items.get_mut(at)) else { continue };
            if item.danger.is_none() {
                (item.danger, item.ground) = (Some(reason), Ground::Found);
            }
            if let What::Command(command) = &mut item.what {
                command.launched.extend(hidden);
            }
        }
        self.items.extend(others);
        unowned
    }

    /// That of a bare redirect, or of a file tool.
    fn add_unowned(&mut self, damage: Vec<Damage>) {
        for Damage { reason, span, .. } in damage {
            let is_file = |item: &&mut Item| matches!(item.what, What::File(_));
            let mut files = self.items.iter_mut().filter(is_file);
            match (files.next(), files.next()) {
                (Some(only), None) if only.danger.is_some() => {}
                (Some(only), None) => (only.danger, only.ground) = (Some(reason), Ground::Found),
                _ => {
                    let span = Some(span).filter(|span| !span.is_empty());
                    self.items.push(Item {
                        what: What::Tool,
                        danger: Some(reason),
                        ground: Ground::Found,
                        span,
                    });
                }
            }
        }
    }

    fn add_shell_line(&mut self, analysis: Analysis) -> Result<(), String> {
        let folder = self.args.text("dir_path").map(str::to_owned);
        check_length(&folder)?;
        self.understood &= analysis.understood;
        self.understood_but_for_globs &= analysis.understood_but_for_globs;
        self.stays = !analysis.changes_directory && folder.is_none();
        self.direct = self.stays && self.commands().all(|command| !command.wrapped);

        if analysis.opaque.is_some() || self.commands().next().is_none() {
            self.add(What::Tool, analysis.opaque.map(|why| format!("the line {why}")), None);
        }
        let writes = analysis.writes.into_iter().map(|write| (write, false));
        self.add_files(writes.collect(), folder.as_deref());
        Ok(())
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.items
            .iter()
            .map_while(|it| if let What::Command(it) = &it.what { Some(it) } else { None })
    }

    /// The files that the arguments name, each with whether the tool works on it as its own.
    fn files_of_tool(
        &mut self,
        commands: &mut Vec<Command>,
        reads: &mut Vec<PathBuf>,
    ) -> Result<Vec<(Write, bool)>, String> {
        let (call, args) = (self.call, &self.args);
        let mut named: Vec<_> = match (call.kind, args.text("command")) {
            (Kind::Patch, Some(patch)) => shell::patched_files(patch).collect(),
            _ => PATH_KEYS.iter().filter_map(|key| Some((args.text(key)?, false))).collect(),
        };
        let own = if call.class.is_mcp() { 0 } else { named.len() };
        named.extend(self.tool.reads.iter().map(|path| (path.as_str(), false)));
        if named.len() > MAX_FILES {
            return Err(format!("the call is past the limit of {MAX_FILES} files"));
        }

        let write = |path| Write { path, tree: false, pattern: None, span: 0..0 };
        let mut files = Vec::new();
        let whole = |path: &str| self.cwd().join(self.context.expand_home(path));
        let paths = |path: &str| {
            let mut all = Paths::none();
            for path in self.tool.spellings_of(path) {
                all.extend(Paths::of(&whole(&path).to_string_lossy()));
            }
            all
        };
        let mut acts = match (call.kind, args.text("file_path"), args.text("command")) {
            _ if call.class.is_mcp() => Vec::new(),
            (Kind::Patch, _, Some(patch)) => shell::patch_acts(patch, paths),
            (Kind::Write, Some(file), _) => vec![Act::Replace(paths(file))],
            (Kind::Edit, Some(file), _) => vec![Act::Edit { paths: paths(file), creates: true }],
            _ => Vec::new(),
        }
        .into_iter();
        if call.class == ToolClass::ReadOnly {
            let file = args.text("file_path").or(args.text("absolute_path"));
            reads.extend(file.map(whole).filter(|it| it.as_os_str().len() <= MAX_PATH));
        }
        let mut effects = Vec::new();
        for (index, (path, deleted)) in named.into_iter().enumerate() {
            files.extend(
                self.tool.spellings_of(path).into_iter().map(|it| (write(it), index < own)),
            );
            effects.extend(
                acts.next().map(|act| Effect::of_tool(act, deleted.then_some(commands.len()))),
            );
            commands.extend(deleted.then(|| shell::deletion(path)));
        }
        self.effects.extend(effects);
        let searched =
            args.text("file_path").filter(|it| self.tool.searches && !it.starts_with('/'));
        let Some(searched) = searched else { return Ok(files) };
        match self.lookup.search(&self.cwd(), self.tool.spellings_of(searched)) {
            Some([]) => {}
            Some(found) => files = found.iter().map(|it| (write(it.clone()), true)).collect(),
            None => {
                let why = "edits a file that the agent searches for, and sayso cannot tell which";
                self.add(What::Tool, Some(why.into()), None);
            }
        }
        Ok(files)
    }

    fn cwd(&self) -> PathBuf {
        Path::new("/").join(self.call.cwd.as_deref().unwrap_or_default())
    }

    pub fn place(&self) -> &Place {
        self.place.get_or_init(|| {
            let (cwd, project) = (self.lookup.resolve(&self.cwd()), self.call.project.as_deref());
            let project = project.map_or(cwd.clone(), |it| self.lookup.resolve(&cwd.join(it)));
            let worktree = Worktree::of(&cwd, &project, self.lookup);
            let elsewhere = worktree.is_none() && !cwd.starts_with(&project);
            let roots = if elsewhere { vec![project, cwd.clone()] } else { vec![project] };
            Place { cwd, worktree, roots }
        })
    }

    pub fn has_files(&self) -> bool {
        self.items.iter().any(|item| matches!(item.what, What::File(_) | What::Touched(_)))
    }

    fn add_files(&mut self, files: Vec<(Write, bool)>, folder: Option<&str>) {
        if files.is_empty() {
            return;
        }
        let (call, context, lookup) = (self.call, self.context, self.lookup);
        let Place { cwd, worktree, .. } = self.place();
        let folder = folder.map_or(cwd.clone(), |it| lookup.resolve(&cwd.join(it)));
        let worktree = worktree.clone();
        // Seen from a hook, an MCP tool that reads looks like one that writes.
        let changes = matches!(call.class, ToolClass::Builtin | ToolClass::McpDestructive);
        let guarded = changes.then(|| Guarded::new(context, &call.settings, lookup));
        for (write, own) in files {
            let span = Some(write.span.clone()).filter(|span| !span.is_empty());
            let target = Target::new(write, &folder, worktree.as_ref(), context, lookup);
            let danger = guarded.as_ref().and_then(|guarded| guarded.danger(&target));
            let danger = danger.or(target.too_long.then_some("has a path too long to follow"));
            let what = if own { What::File(target) } else { What::Touched(target) };
            self.add(what, danger.map(str::to_owned), span);
        }
    }

    /// Whether a path's links were not followed, so that a rule may have been missed.
    pub fn has_unfollowed_path(&self) -> bool {
        self.items.iter().any(|item| {
            matches!(&item.what, What::File(target) | What::Touched(target) if target.too_long)
        })
    }

    fn add(&mut self, what: What, danger: Option<String>, span: Option<Range<usize>>) {
        self.items.push(Item { what, danger, ground: Ground::Words, span });
    }

    pub fn fingerprint(&self) -> &Digest {
        self.fingerprint.get_or_init(|| self.call.args.fingerprint())
    }

    /// How an explanation names `item`.
    pub fn describe(&self, item: &Item) -> String {
        match &item.what {
            What::Tool => self.name.clone(),
            What::Command(command) => {
                let words: Vec<_> = command.words.iter().take(40).map(shell::Word::text).collect();
                shorten(&words.join(" "), 100)
            }
            What::File(target) | What::Touched(target) => target.resolved.display().to_string(),
        }
    }
}
