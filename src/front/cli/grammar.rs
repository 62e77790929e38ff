//! The commands, and how the hook reads a line of them.

use std::path::PathBuf;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, error::ErrorKind};

use super::{
    agent, autonomy, backup, chief, claim,
    command::{Call, Command, Context, commands},
    config, envelope, event, key, memory, org_memory, task, trust,
    ui::Outcome,
};
use crate::{
    base::{error::IoContext, store},
    front::broker::Broker,
    guard::access::{Access, Invocation},
    ops::{self, flags::Who},
};

/// Lets AI coding agents coordinate through plain files.
#[derive(Parser)]
#[command(name = "oacp", version, infer_long_args = true, args_override_self = true, max_term_width = 110)]
#[command(
    after_help = "Exit status: 0 done, 1 failed, 2 wrong usage, 3 refused, 4 nothing there.\n\nExample:\n  oacp init billing\n  oacp send billing --from claude --to codex --type question --subject Port --body Which?\n  oacp inbox billing --agent codex"
)]
pub struct Cli<C: clap::Subcommand = Commands> {
    /// The home folder [default: $OACP_HOME, the .oacp marker's, or ~/oacp]
    #[arg(long, global = true, value_name = "DIR", display_order = 900)]
    pub oacp_dir: Option<String>,

    #[command(subcommand)]
    pub command: C,
}

commands! {
    pub enum Commands {
        /// Create a project
        Init(Call<ops::init::Init>),
        /// Add agents to projects, and manage their global profiles
        #[command(subcommand, after_help = "Example:\n  oacp agent add billing alice --runtime claude")]
        Agent(agent::Commands),
        /// Add an agent to a project (the same as `agent add`)
        AddAgent(Call<ops::agent::Add>),
        /// Send a message
        Send(Call<ops::send::Send>),
        /// List the messages that are waiting
        Inbox(Call<ops::mail::Inbox>),
        /// Print what has arrived since the last run
        Watch(Call<ops::watch::Watch>),
        /// Print one message
        Read(Call<ops::mail::Read>),
        /// Answer a message, in its thread
        Reply(Call<ops::send::Reply>),
        /// Move messages that need nothing more to the archive
        Archive(Call<ops::task::Archive>),
        /// Show a message's conversation, and where each message stands
        Thread(Call<ops::mail::Thread>),
        /// Find text in mail and memory
        Search(Call<ops::mail::Search>),
        /// Wait for a message, and print it
        Wait(Call<ops::wait::Wait>),
        /// Take the next message, and start its task if the gate admits it
        Take(Call<ops::task::Take>),
        /// Reply to a message that was taken, close its task and archive it
        Done(Call<ops::task::Done>),
        /// Hand back a message that was taken
        Release(Call<ops::task::Release>),
        /// Run the project's check in this working tree, and keep the result
        Check(Call<ops::review::Check>),
        /// Ask for a review, or give its verdict
        #[command(subcommand, after_help = "Example:\n  oacp review approve 3f9a")]
        Review(super::review::Commands),
        /// Merge work that is done into the base branch
        Merge(Call<ops::review::Merge>),
        /// Run agents on their tasks, each in a worktree, until stopped
        Work(super::work::Work),
        /// Tell what waits on you, what happened, and what it cost
        Report(Call<ops::report::Report>),
        /// Watch the fleet, and answer it, in the terminal
        Ui(super::report::View),
        /// Turn issues into tasks, and work into pull requests
        #[command(subcommand, after_help = "Example:\n  oacp forge sync")]
        Forge(super::forge::Commands),
        /// Exchange mail with other machines, through a git repository
        #[command(subcommand, after_help = "Example:\n  oacp remote sync")]
        Remote(super::remote::Commands),
        /// End every run of a project, and refuse new takes
        Halt(Call<ops::work::Halt>),
        /// Add, plan, list, cancel and retry tasks
        #[command(subcommand, after_help = "Example:\n  oacp task list")]
        Task(task::Commands),
        /// List all that waits for a person
        Pending(Call<ops::answer::Pending>),
        /// Admit a paused task, or adopt a lesson
        Approve(Call<ops::answer::Approve>),
        /// Refuse a paused task, and tell its sender
        Decline(Call<ops::answer::Decline>),
        /// Propose, list and withdraw what every later task is told
        #[command(subcommand, after_help = "Example:\n  oacp lesson add 'Dates are in UTC everywhere.'")]
        Lesson(super::lesson::Commands),
        /// Show each agent's state and backlog, and the latest mail
        Status(Call<ops::task::Status>),
        /// Claim files, so that no two agents work on one
        #[command(subcommand, after_help = "Example:\n  oacp claim add src/parser/ --intent 'Split the lexer'")]
        Claim(claim::Commands),
        /// Let one session at a time govern a project
        #[command(subcommand, after_help = "Example:\n  oacp chief acquire --session-id morning")]
        Chief(chief::Commands),
        /// Check message files against the protocol
        Validate(Call<ops::mail::Validate>),
        /// Make and list signing keys
        #[command(subcommand, after_help = "Example:\n  oacp key gen --agent claude")]
        Key(key::Commands),
        /// Decide whose signatures a receiver believes
        #[command(subcommand, after_help = "Example:\n  oacp trust bootstrap --project billing --mode enforce")]
        Trust(trust::Commands),
        /// Check a message's signature against a receiver's pins
        Verify(Call<ops::verify::Verify>),
        /// Run the admission gate, and keep its audit records
        #[command(subcommand, after_help = "Example:\n  oacp autonomy gate task.yaml --explain")]
        Autonomy(autonomy::Commands),
        /// The same as `autonomy outcome`
        #[command(hide = true)]
        AutonomyOutcome(Call<ops::autonomy::outcome::RecordOutcome>),
        /// The same as `autonomy finalize`
        #[command(hide = true)]
        AutonomyFinalize(Call<ops::autonomy::finalize::Finalize>),
        /// Bound a task at run time, with the tool-call hook
        #[command(subcommand, after_help = "Example:\n  oacp envelope show --project billing")]
        Envelope(envelope::Commands),
        /// Read or change the settings of an agent or a project
        #[command(subcommand, after_help = "Example:\n  oacp config set autonomy.default_mode auto_review --agent codex")]
        Config(config::Commands),
        /// Connect a repository's agent runtime to a project
        Setup(Call<ops::setup::request::Setup>),
        /// Serve an agent's mail and tasks as MCP tools, on standard input and output
        Mcp(Mcp),
        /// Tell a runtime session of new mail; its hook payload is on standard input
        Announce(Call<ops::announce::Announce>),
        /// Tell a session who it is, and give it the guide; its hook payload is on standard input
        SessionStart(Call<ops::announce::SessionStart>),
        /// Print all that an agent needs to know
        Guide(Guide),
        /// Check a Codex session's start-up files, and report it as available
        SessionInit(Call<ops::setup::request::SessionInit>),
        /// Archive memory files, and sync memory between machines with git
        #[command(subcommand, after_help = "Example:\n  oacp memory sync")]
        Memory(memory::Commands),
        /// Create the memory that all projects share
        #[command(subcommand, after_help = "Example:\n  oacp org-memory init")]
        OrgMemory(org_memory::Commands),
        /// Write an event into org memory
        WriteEvent(Call<ops::org_memory::WriteEvent>),
        /// Propose what should become shared memory, and decide on proposals
        #[command(subcommand, after_help = "Example:\n  oacp event list --status pending")]
        Event(event::Commands),
        /// Remove old sent, archived and dead mail
        Retention(Call<ops::memory::Retention>),
        /// Write, check and restore backups
        #[command(subcommand, after_help = "Example:\n  oacp backup create home.tar")]
        Backup(backup::Commands),
        /// Check the home and a project, and repair what is safe to
        Doctor(Call<ops::doctor::request::Doctor>),
        /// Print a shell's completion script
        Completions(Completions),
        /// Write the man pages into a folder
        ManPages(ManPages),
    }
}

// Listing all commands for the parser is a tenth of a short one's time, so those that run most often have a list of
// their own. Help and errors always come from the whole.
commands! {
    pub enum Frequent {
        Send(Call<ops::send::Send>),
        Inbox(Call<ops::mail::Inbox>),
        Watch(Call<ops::watch::Watch>),
        Announce(Call<ops::announce::Announce>),
        #[command(subcommand)]
        Envelope(envelope::Commands),
    }
}

/// Each subcommand that was named, from the outermost, with its arguments.
pub fn levels(matches: &ArgMatches) -> impl Iterator<Item = (&str, &ArgMatches)> {
    std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand())
}

/// Reads the words after `oacp`. A line that does not parse may still do so once the shell has expanded it, so it is
/// taken to do the most that its command may.
pub fn grammar(words: &[&str]) -> Invocation {
    let parsed = <Cli>::command().try_get_matches_from(["oacp"].iter().chain(words));
    let parsed = parsed.and_then(|matches| Ok((<Cli>::from_arg_matches(&matches)?, matches)));
    let named = |words: &[&str]| ["oacp"].iter().chain(words).copied().collect::<Vec<_>>().join(" ");
    match parsed {
        Ok((cli, matches)) => {
            let (names, arguments): (Vec<_>, Vec<_>) = levels(&matches).unzip();
            let value = |id| arguments.last()?.try_get_one::<String>(id).ok()?.cloned();
            Invocation {
                name: named(&names),
                access: cli.command.access(),
                project: value("project"),
                agent: value("receiver").or_else(|| value("agent")),
                home: cli.oacp_dir.map(Into::into),
            }
        }
        Err(error) => {
            let is_operand =
                |at: &usize| !words[*at].starts_with('-') && (*at == 0 || !words[at - 1].starts_with("--o"));
            let operands: Vec<_> = (0..words.len()).filter(is_operand).map(|at| words[at]).collect();
            let is_help = matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion);
            let access = Commands::declared(&operands).unless(is_help);
            Invocation {
                name: named(&operands[..operands.len().min(2)]),
                access,
                project: None,
                agent: None,
                home: None,
            }
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp mcp --project billing --agent codex")]
pub struct Mcp {
    #[command(flatten)]
    who: Who,
    #[command(flatten)]
    called: ops::flags::CalledBy,
    /// Find the project and the agent from this folder [default: the working folder]
    #[arg(long, value_name = "DIR")]
    repo_dir: Option<PathBuf>,
}

impl Command for Mcp {
    fn declared(_: &[&str]) -> Access {
        Access::CHANGE
    }

    fn run(self, cx: &mut Context) -> Outcome {
        let env = self.called.env(&cx.env.in_folder(self.repo_dir.as_deref()));
        let agent = match Broker::of(&env) {
            // Its folder cannot be seen from a sandbox.
            Some(_) => env.named_project(None)?.agent(env.agent_name(None, None)?),
            None => self.who.resolve(&env)?,
        };
        crate::front::mcp::serve(agent, env).map(|()| 0)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp guide")]
pub struct Guide {}

impl Command for Guide {
    fn declared(_: &[&str]) -> Access {
        Access::Read
    }

    fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.raw(crate::runtime::GUIDE);
        Ok(0)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp completions bash > ~/.local/share/bash-completion/completions/oacp")]
pub struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

impl Command for Completions {
    fn declared(_: &[&str]) -> Access {
        Access::Read
    }

    fn run(self, cx: &mut Context) -> Outcome {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut <Cli>::command(), "oacp", &mut script);
        cx.ui.raw(&String::from_utf8_lossy(&script));
        Ok(0)
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp man-pages ~/.local/share/man/man1")]
pub struct ManPages {
    /// Where to write them
    folder: PathBuf,
}

impl Command for ManPages {
    fn declared(_: &[&str]) -> Access {
        Access::CHANGE
    }

    fn run(self, cx: &mut Context) -> Outcome {
        let folder = cx.env.path(self.folder);
        store::create_dirs(&folder)?;
        clap_mangen::generate_to(<Cli>::command(), &folder).cannot("write in", &folder)?;
        Ok(0)
    }
}
