//! The command line: one file for each command, each with its flags and a short `run`.

mod agent;
mod announce;
mod archive;
mod autonomy;
mod backup;
mod chief;
mod claim;
mod config;
mod doctor;
mod done;
mod envelope;
mod event;
mod help;
mod inbox;
mod init;
mod key;
mod mail;
mod memory;
mod org_memory;
mod pending;
mod read;
mod release;
mod reply;
mod retention;
mod ruling;
mod search;
mod send;
mod session_init;
mod setup;
mod status;
mod take;
mod thread;
mod trust;
mod ui;
mod validate;
mod verify;
mod wait;
mod watch;

use std::process::ExitCode;

use clap::{
    Parser, Subcommand,
    builder::{PossibleValuesParser, TypedValueParser},
};

use self::ui::{Outcome, Ui};
use crate::{time::Time, word::Word, workspace::Env};

/// Lets AI coding agents coordinate through plain files.
#[derive(Parser)]
#[command(name = "oacp", version, infer_long_args = true, args_override_self = true, max_term_width = 110)]
#[command(
    after_help = "Exit status: 0 done, 1 failed, 2 wrong usage, 3 refused, 4 nothing there.\n\nExample:\n  oacp init billing\n  oacp send billing --from claude --to codex --type question --subject Port --body Which?\n  oacp inbox billing --agent codex"
)]
struct Cli {
    /// The home folder [default: $OACP_HOME, the .oacp marker's, or ~/oacp]
    #[arg(long, global = true, value_name = "DIR", display_order = 900)]
    oacp_dir: Option<String>,

    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Create a project
    Init(init::Args),
    /// Add agents to projects, and manage their global profiles
    #[command(subcommand, after_help = "Example:\n  oacp agent add billing alice --runtime claude")]
    Agent(agent::Command),
    /// Add an agent to a project (the same as `agent add`)
    AddAgent(agent::Add),
    /// Send a message
    Send(Box<send::Args>),
    /// List the messages that are waiting
    Inbox(inbox::Args),
    /// Print what has arrived since the last run
    Watch(watch::Args),
    /// Print one message
    Read(read::Args),
    /// Answer a message, in its thread
    Reply(reply::Args),
    /// Move messages that need nothing more to the archive
    Archive(archive::Args),
    /// Show a message's conversation, and where each message stands
    Thread(thread::Args),
    /// Find text in mail and memory
    Search(search::Args),
    /// Wait for a message, and print it
    Wait(wait::Args),
    /// Take the next message, and start its task if the gate admits it
    Take(take::Args),
    /// Reply to a message that was taken, close its task and archive it
    Done(done::Args),
    /// Hand back a message that was taken
    Release(release::Args),
    /// List all that waits for a person
    Pending(pending::Args),
    /// Admit a paused task
    Approve(ruling::Approve),
    /// Refuse a paused task, and tell its sender
    Decline(ruling::Decline),
    /// Show each agent's state and backlog, and the latest mail
    Status(status::Args),
    /// Claim files, so that no two agents work on one
    #[command(subcommand, after_help = "Example:\n  oacp claim add src/parser/ --intent 'Split the lexer'")]
    Claim(claim::Command),
    /// Let one session at a time govern a project
    #[command(subcommand, after_help = "Example:\n  oacp chief acquire --session-id morning")]
    Chief(chief::Command),
    /// Check message files against the protocol
    Validate(validate::Args),
    /// Make and list signing keys
    #[command(subcommand, after_help = "Example:\n  oacp key gen --agent claude")]
    Key(key::Command),
    /// Decide whose signatures a receiver believes
    #[command(subcommand, after_help = "Example:\n  oacp trust bootstrap --project billing --mode enforce")]
    Trust(trust::Command),
    /// Check a message's signature against a receiver's pins
    Verify(verify::Args),
    /// Run the admission gate, and keep its audit records
    #[command(subcommand, after_help = "Example:\n  oacp autonomy gate task.yaml --explain")]
    Autonomy(autonomy::Command),
    /// The same as `autonomy outcome`
    #[command(hide = true)]
    AutonomyOutcome(autonomy::outcome::Args),
    /// The same as `autonomy finalize`
    #[command(hide = true)]
    AutonomyFinalize(Box<autonomy::finalize::Args>),
    /// Bound a task at run time, with the tool-call hook
    #[command(subcommand, after_help = "Example:\n  oacp envelope show --project billing")]
    Envelope(envelope::Command),
    /// Read or change one setting of a receiver
    #[command(subcommand, after_help = "Example:\n  oacp config set autonomy.default_mode auto_review --agent codex")]
    Config(config::Command),
    /// Connect a repository's agent runtime to a project
    Setup(setup::Args),
    /// Serve an agent's mail and tasks as MCP tools, on standard input and output
    #[command(after_help = "Example:\n  oacp mcp --project billing --agent codex")]
    Mcp(Who),
    /// Tell a runtime session of new mail; its hook payload is on standard input
    Announce(announce::Args),
    /// Print all that an agent needs to know
    #[command(after_help = "Example:\n  oacp guide")]
    Guide,
    /// Check a Codex session's start-up files, and report it as available
    SessionInit(session_init::Args),
    /// Archive memory files, and sync memory between machines with git
    #[command(subcommand, after_help = "Example:\n  oacp memory sync")]
    Memory(memory::Command),
    /// Create the memory that all projects share
    #[command(subcommand, after_help = "Example:\n  oacp org-memory init")]
    OrgMemory(org_memory::Command),
    /// Write an event into org memory
    WriteEvent(org_memory::WriteEvent),
    /// Propose what should become shared memory, and decide on proposals
    #[command(subcommand, after_help = "Example:\n  oacp event list --status pending")]
    Event(event::Command),
    /// Remove old sent, archived and dead mail
    Retention(retention::Args),
    /// Write, check and restore backups
    #[command(subcommand, after_help = "Example:\n  oacp backup create home.tar")]
    Backup(backup::Command),
    /// Check the home and a project, and repair what is safe to
    Doctor(doctor::Args),
    /// Print a shell's completion script
    Completions(help::Completions),
    /// Write the man pages into a folder
    ManPages(help::ManPages),
}

/// What every command runs with.
struct Context {
    env: Env,
    now: Time,
    ui: Ui,
}

/// Runs the command that the process's arguments name, and returns its exit status.
pub fn run() -> ExitCode {
    // The hook runs before every tool call, so under its own name it skips even parsing flags.
    let is_hook = std::env::args_os()
        .next()
        .is_some_and(|name| std::path::Path::new(&name).ends_with(crate::envelope::adapter::HOOK_PROGRAM));
    let cli = if is_hook {
        Cli { oacp_dir: None, command: Command::Envelope(envelope::Command::Hook) }
    } else {
        // Help and usage errors come from a second parse, so that only they pay for the grouped help.
        Cli::try_parse().unwrap_or_else(|error| match error.kind() {
            clap::error::ErrorKind::DisplayVersion => error.exit(),
            _ => help::command().try_get_matches().err().unwrap_or(error).exit(),
        })
    };
    let cx = &mut Context { env: Env::capture(cli.oacp_dir), now: Time::now(), ui: Ui::new() };
    let outcome = match cli.command {
        Command::Init(args) => args.run(cx),
        Command::Agent(command) => command.run(cx),
        Command::AddAgent(args) => args.run(cx),
        Command::Send(args) => args.run(cx),
        Command::Inbox(args) => args.run(cx),
        Command::Watch(args) => args.run(cx),
        Command::Read(args) => args.run(cx),
        Command::Reply(args) => args.run(cx),
        Command::Archive(args) => args.run(cx),
        Command::Thread(args) => args.run(cx),
        Command::Search(args) => args.run(cx),
        Command::Wait(args) => args.run(cx),
        Command::Take(args) => args.run(cx),
        Command::Done(args) => args.run(cx),
        Command::Release(args) => args.run(cx),
        Command::Pending(args) => args.run(cx),
        Command::Approve(args) => args.run(cx),
        Command::Decline(args) => args.run(cx),
        Command::Status(args) => args.run(cx),
        Command::Claim(command) => command.run(cx),
        Command::Chief(command) => command.run(cx),
        Command::Backup(command) => command.run(cx),
        Command::Validate(args) => args.run(cx),
        Command::Key(command) => command.run(cx),
        Command::Trust(command) => command.run(cx),
        Command::Verify(args) => args.run(cx),
        Command::Autonomy(command) => command.run(cx),
        Command::AutonomyOutcome(args) => args.run(cx),
        Command::AutonomyFinalize(args) => args.run(cx),
        Command::Envelope(command) => command.run(cx),
        Command::Setup(args) => args.run(cx),
        Command::Mcp(who) => who
            .resolve(&cx.env)
            .map_err(Into::into)
            .and_then(|agent| crate::mcp::serve(agent, cx.env.clone()))
            .map(|()| 0),
        Command::Announce(args) => args.run(cx),
        Command::Guide => {
            cx.ui.raw(crate::setup::GUIDE);
            Ok(0)
        }
        Command::SessionInit(args) => args.run(cx),
        Command::Memory(command) => command.run(cx),
        Command::OrgMemory(command) => command.run(cx),
        Command::WriteEvent(args) => args.run(cx),
        Command::Event(command) => command.run(cx),
        Command::Retention(args) => args.run(cx),
        Command::Config(command) => command.run(cx),
        Command::Doctor(args) => args.run(cx),
        Command::Completions(args) => args.run(cx),
        Command::ManPages(args) => args.run(cx),
    };
    cx.ui.finish(outcome)
}

/// Parses a flag's value as one of `choices`, which the help then lists.
fn one_of<W: Word + Send + Sync>(choices: &'static [W]) -> impl TypedValueParser<Value = W> {
    PossibleValuesParser::new(choices.iter().map(|word| word.as_str())).try_map(|text| W::require(&text))
}

// The flags that name one agent of one project. (A doc comment here would become help text.)
#[derive(clap::Args)]
struct Who {
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    project: Option<String>,
    /// The agent [default: $OACP_AGENT, $AGENT_NAME, or the one whose card names this runtime]
    #[arg(long)]
    agent: Option<String>,
}

impl Who {
    fn resolve(&self, env: &Env) -> crate::error::Result<crate::workspace::Agent> {
        env.agent(self.project.as_deref(), self.agent.as_deref())
    }
}

// oacp-cli takes the project as the first argument here. The flag of the other commands works too.
#[derive(clap::Args)]
struct LeadingProject {
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    project: Option<String>,
    #[arg(long = "project", conflicts_with = "project", hide = true)]
    flag: Option<String>,
}

impl LeadingProject {
    fn named(&self) -> Option<&str> {
        self.project.as_deref().or(self.flag.as_deref())
    }
}

#[derive(clap::Args)]
struct InProject {
    /// The project [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long)]
    project: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl InProject {
    fn resolve(&self, env: &Env) -> crate::error::Result<crate::workspace::Project> {
        env.project(self.project.as_deref())
    }
}
