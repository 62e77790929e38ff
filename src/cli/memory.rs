use super::{Context, Outcome, ui::say};
use crate::{
    error::{Result, fail},
    memory::{
        archive::{self, Moved},
        sync::{self, Author, Synced},
    },
    store,
    text::count,
};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Move a file from a project's memory into its archive
    #[command(after_help = "Example:\n  oacp memory archive billing research_notes.md")]
    Archive(Move),
    /// Move an archived file back
    #[command(after_help = "Example:\n  oacp memory restore billing 20260320T143000Z_research_notes.md")]
    Restore(Move),
    /// Make the home a git repository of its memory
    #[command(after_help = "Example:\n  oacp memory init --remote git@github.com:acme/memory.git")]
    Init {
        /// Sync with this repository; without one, history stays local
        #[arg(long, value_name = "URL")]
        remote: Option<String>,
    },
    /// Make a home from a memory repository
    #[command(after_help = "Example:\n  oacp memory clone git@github.com:acme/memory.git")]
    Clone {
        /// The repository
        url: String,
        /// Move a home that is not empty aside first
        #[arg(long)]
        force: bool,
    },
    /// Commit, rebase on the remote, and push; exits 3 on a conflict
    #[command(after_help = "Example:\n  oacp memory sync")]
    Sync {
        /// Fetch and report, but change no file or commit
        #[arg(long)]
        dry_run: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Fast-forward to the remote, or warn; made for a start-up hook
    #[command(after_help = "Example:\n  oacp memory pull")]
    Pull(Hooked),
    /// Commit and push, or warn; made for a wrap-up hook
    #[command(after_help = "Example:\n  oacp memory push --strict")]
    Push(Hooked),
    /// Turn sync off on this machine, and keep its history
    #[command(after_help = "Example:\n  oacp memory disable")]
    Disable,
}

#[derive(clap::Args)]
#[command(allow_missing_positional = true)]
pub struct Move {
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    project: Option<String>,
    /// The file's name
    file: String,
    /// Say what would happen, and move nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Hooked {
    /// Fail where a warning would be given
    #[arg(long)]
    strict: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let home = cx.env.home()?;
        let agent = cx
            .env
            .find_project(None)
            .and_then(|project| cx.env.agent_name(None, project.as_ref()))
            .map_or_else(|_| cx.env.var("USER").unwrap_or("unknown").into(), |name| name.to_string());
        let author = Author { agent: &agent, now: cx.now };
        // Git runs in another folder, where a relative path would mean something else.
        let located = |url: &str| {
            Some(cx.env.path(url))
                .filter(|path| path.exists())
                .map_or_else(|| url.to_owned(), |path| path.display().to_string())
        };
        match self {
            Self::Archive(args) => args.print(
                cx,
                archive::archive(&cx.env.project(args.project.as_deref())?, &args.file, args.dry_run, cx.now)?,
            ),
            Self::Restore(args) => {
                args.print(cx, archive::restore(&cx.env.project(args.project.as_deref())?, &args.file, args.dry_run)?)
            }
            Self::Init { remote } => {
                let report = sync::init(&home, remote.as_deref().map(located).as_deref(), author)?;
                say!(
                    cx,
                    "Initialized memory repo at {} ({})",
                    home.root.display(),
                    if remote.is_some() { "synced" } else { "no remote was set" }
                );
                print(cx, &report, false, false)?;
            }
            Self::Clone { url, force } => {
                let aside = sync::clone(&home, &located(&url), force, cx.now)?;
                aside.iter().for_each(|path| {
                    cx.ui.warn(format!("the old home, with its keys and mail, is now {}", path.display()))
                });
                say!(
                    cx,
                    "Cloned memory into {}. Complete a project with `oacp agent add PROJECT AGENT`.",
                    home.root.display()
                );
            }
            Self::Sync { dry_run, json } => print(cx, &sync::sync(&home, author, dry_run)?, json, true)?,
            Self::Pull(args) => print(cx, &sync::pull(&home)?, args.json, args.strict)?,
            Self::Push(args) => print(cx, &sync::push(&home, author)?, args.json, args.strict)?,
            Self::Disable => say!(
                cx,
                "Memory sync {} off in {}",
                if store::remove(&home.sync_marker())? { "is now" } else { "was already" },
                home.root.display()
            ),
        }
        Ok(0)
    }
}

impl Move {
    fn print(&self, cx: &mut Context, moved: Moved) {
        cx.ui.report(self.json, &moved, |moved| {
            vec![format!("{}: {} -> {}", moved.status, moved.source.display(), moved.destination.display())]
        });
    }
}

/// Silent while sync is off, since hooks run on machines that never turned it on.
fn print(cx: &mut Context, report: &Synced, json: bool, strict: bool) -> Result<()> {
    cx.ui.report(json, report, |Synced { committed, pulled, pushed, dry_run, .. }| {
        let line = format!(
            "memory{}: {} committed, {} pulled, {} pushed",
            if *dry_run { " (dry run)" } else { "" },
            count(committed.len(), "file"),
            count(*pulled as usize, "commit"),
            count(*pushed as usize, "commit")
        );
        report
            .enabled
            .then_some(line)
            .into_iter()
            .chain(committed.iter().filter(|_| *dry_run).map(|path| format!("  {path}")))
            .collect()
    });
    match &report.snag {
        Some(snag) if strict => return Err(fail!("{snag}")),
        Some(snag) => cx.ui.warn(snag),
        None => {}
    }
    Ok(())
}
