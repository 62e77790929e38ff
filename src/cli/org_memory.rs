use super::{Context, Outcome, one_of, send::Body, ui::say};
use crate::{
    error::fail,
    memory::org::{self, Event, EventType},
    text,
    word::Word,
};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Create what org memory lacks, and keep what it has
    #[command(after_help = "Example:\n  oacp org-memory init")]
    Init,
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let home = cx.env.home()?;
        let plan = org::plan(&home);
        plan.apply()?;
        say!(cx, "Initialized org-level memory: {}", home.org_memory().display());
        plan.actions.iter().for_each(|action| {
            say!(cx, "  + {}", action.path.strip_prefix(home.org_memory()).unwrap_or(&action.path).display())
        });
        Ok(0)
    }
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  oacp write-event --agent claude --project billing --type decision --slug rest-api \\\n    --body 'Public APIs are REST.'"
)]
pub struct WriteEvent {
    #[command(flatten)]
    author: super::Who,
    /// What kind of event it is
    #[arg(long = "type", value_name = "TYPE", value_parser = one_of(EventType::ALL))]
    kind: EventType,
    /// A few lower-case words with hyphens between, for the file's name
    #[arg(long)]
    slug: String,
    #[command(flatten)]
    body: Body,
    /// Where the event comes from
    #[arg(long, value_name = "ID")]
    source_ref: Option<String>,
    /// Cross-references, separated by commas or as a JSON array
    #[arg(long, value_name = "REFS")]
    related: Option<String>,
    /// The event that this one replaces
    #[arg(long, value_name = "EVENT")]
    supersedes: Option<String>,
    /// Print the event and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl WriteEvent {
    pub fn run(self, cx: &mut Context) -> Outcome {
        // The project need not be on this machine.
        let project = cx
            .env
            .find_project(self.author.project.as_deref())?
            .ok_or_else(|| fail!("no project was named").hint("pass --project").usage())?;
        let related = self.related.unwrap_or_default();
        let event = Event {
            at: cx.now,
            agent: cx.env.agent_name(self.author.agent.as_deref(), Some(&project))?.to_string(),
            project: project.name.to_string(),
            kind: self.kind,
            slug: self.slug,
            source_ref: self.source_ref,
            related: serde_json::from_str(&related).unwrap_or_else(|_| {
                related.split(',').map(str::trim).filter(|item| !item.is_empty()).map(Into::into).collect()
            }),
            supersedes: self.supersedes,
            body: self.body.required()?,
        };
        if self.dry_run {
            cx.ui.raw(&text::lines(&event.render()?));
        } else {
            say!(cx, "OK: {}", event.write(&project.home)?.display());
        }
        Ok(0)
    }
}
