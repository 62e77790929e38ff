use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{
    Context, Outcome, one_of,
    ui::{say, table},
};
use crate::{
    claim::chief,
    error::{Result, fail},
    proposal::{Proposal, Status, event::Event, queue, route},
    store, text,
    word::Word,
    workspace::Project,
    yaml,
};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Check a JSON event and queue it for a person; prints its id
    #[command(after_help = "Example:\n  oacp event propose moment.json --project billing")]
    Propose {
        /// The event's file, or - for standard input
        file: PathBuf,
        #[command(flatten)]
        common: Common,
    },
    /// List proposals
    #[command(after_help = "Example:\n  oacp event list --status pending")]
    List {
        /// Only those in this state
        #[arg(long, value_parser = one_of(Status::ALL))]
        status: Option<Status>,
        #[command(flatten)]
        common: Common,
    },
    /// Show one proposal, with the diff of a wiki write
    #[command(after_help = "Example:\n  oacp event show evt-3f9a")]
    Show {
        /// Its id, or a part of it
        id: String,
        #[command(flatten)]
        common: Common,
    },
    /// Publish a proposal in org memory
    #[command(after_help = "Example:\n  oacp event approve evt-3f9a --actor dana")]
    Approve(Decide),
    /// Turn a proposal down
    #[command(after_help = "Example:\n  oacp event deny evt-3f9a --actor dana --reason 'Not settled yet'")]
    Deny {
        #[command(flatten)]
        decide: Decide,
        /// Why, for the proposer
        #[arg(long, allow_hyphen_values = true)]
        reason: String,
    },
    /// Check a JSON event and store nothing
    #[command(after_help = "Example:\n  oacp event validate moment.json")]
    Validate {
        /// The event's file, or - for standard input
        file: PathBuf,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print the JSON Schema of an event
    #[command(after_help = "Example:\n  oacp event schema > event.schema.json")]
    Schema,
}

#[derive(clap::Args)]
pub struct Common {
    /// The project [default: for propose, the one that the event's sources point to; else all]
    #[arg(long)]
    project: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Decide {
    /// The proposal's id, or a part of it
    id: String,
    /// Who decides [default: the login name]
    #[arg(long, value_name = "NAME")]
    actor: Option<String>,
    #[command(flatten)]
    common: Common,
}

impl Common {
    fn projects(&self, cx: &Context) -> Result<Vec<Project>> {
        cx.env.named_or_all(self.project.as_deref())
    }
}

fn read(file: &Path) -> Result<(Value, Event)> {
    let raw = serde_json::from_str(&store::read_input(file)?).map_err(|error| {
        fail!("the event is not valid JSON: {error}")
            .hint("save one JSON object, with no comment, trailing comma or Markdown fence")
    })?;
    let event = Event::parse(&raw)
        .map_err(|error| fail!("the event is invalid: {error}").hint("`oacp event schema` prints the fields"))?;
    Ok((raw, event))
}

impl Command {
    pub fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.fail_as_json(match &self {
            Self::Propose { common, .. } | Self::List { common, .. } | Self::Show { common, .. } => common.json,
            Self::Approve(decide) | Self::Deny { decide, .. } => decide.common.json,
            Self::Validate { .. } | Self::Schema => false,
        });
        match self {
            Self::Propose { file, common } => {
                let (raw, event) = read(&file)?;
                let proposal =
                    queue::propose(&route::project_for(&event, common.project.as_deref(), &cx.env)?, raw, cx.now)?;
                cx.ui.report(common.json, &proposal.row(), |_| vec![proposal.id.clone()]);
            }
            Self::List { status, common } => return list(cx, status, &common),
            Self::Show { id, common } => show(cx, &queue::find(&common.projects(cx)?, &id)?, common.json)?,
            Self::Approve(decide) => decide.run(cx, Status::Approved, None)?,
            Self::Deny { decide, reason } => decide.run(cx, Status::Denied, Some(&reason))?,
            Self::Validate { file, json } => {
                let checked = read(&file);
                let report =
                    json!({ "valid": checked.is_ok(), "error": checked.as_ref().err().map(|error| &error.message) });
                cx.ui.report(json, &report, |_| {
                    checked.iter().map(|(_, event)| format!("OK: a valid {}", event.kind)).collect()
                });
                checked?;
            }
            Self::Schema => cx.ui.json(&schemars::schema_for!(Event)),
        }
        Ok(0)
    }
}

fn list(cx: &mut Context, status: Option<Status>, common: &Common) -> Outcome {
    let mut unreadable = Vec::new();
    let mut proposals = queue::list(&common.projects(cx)?, &mut unreadable)?;
    proposals.retain(|proposal| status.is_none_or(|status| proposal.status == status));
    unreadable.iter().for_each(|error| cx.ui.error(error));
    let rows: Vec<_> = proposals.iter().map(Proposal::row).collect();
    let cells = rows.iter().map(|row| {
        [row.id.clone(), row.status.to_string(), row.project.to_string(), row.kind.clone(), row.title.clone()]
    });
    cx.ui.report(common.json, &json!({ "events": rows }), |_| {
        if rows.is_empty() {
            vec!["No proposals.".into()]
        } else {
            table(["Id", "Status", "Project", "Kind", "Title"], cells)
        }
    });
    Ok((!unreadable.is_empty()).into())
}

fn show(cx: &mut Context, proposal: &Proposal, json: bool) -> Result<()> {
    let (event, diff) = (proposal.event()?, proposal.diff(&cx.env.home()?)?);
    if json {
        let mut report = yaml::value(&proposal.row());
        (report["event"], report["diff"]) = (proposal.event.clone(), yaml::value(&diff));
        cx.ui.json(&report);
        return Ok(());
    }
    let privacy = &event.privacy;
    let marks = [
        (privacy.local_only, "local only"),
        (privacy.contains_personal_data, "personal data"),
        (privacy.contains_company_data, "company data"),
    ];
    let marks: String = marks.into_iter().filter(|(is, _)| *is).map(|(_, mark)| format!("{mark}, ")).collect();
    say!(
        cx,
        "{} ({}): {} in {}, {} urgency",
        proposal.id,
        proposal.status,
        event.kind,
        proposal.project,
        event.urgency
    );
    say!(
        cx,
        "From:    {} ({}), inference {}",
        event.actor.name,
        event.actor.kind,
        event.inference.map_or("not stated", Word::as_str)
    );
    say!(cx, "Privacy: {marks}redaction {}, consent {}", privacy.redaction, privacy.consent);
    event.source_refs.iter().for_each(|source| {
        say!(cx, "Source:  {} {} {}", source.kind, source.reference, source.label.as_deref().unwrap_or_default())
    });
    proposal.decision.iter().for_each(|made| {
        say!(cx, "Decided: by {} at {} {}", made.actor, made.decided_at_utc, made.reason.as_deref().unwrap_or_default())
    });
    let attached = event.artifacts.iter().filter_map(|artifact| {
        if artifact.kind == "proposed_write" {
            artifact.metadata.as_ref()?.justification.clone()
        } else {
            artifact.content.clone()
        }
    });
    for part in
        [event.title.clone(), event.summary.clone()].into_iter().chain(event.detail.clone()).chain(attached).chain(diff)
    {
        cx.ui.raw(&format!("\n{}\n", text::lines(part.trim_end())));
    }
    Ok(())
}

impl Decide {
    fn run(self, cx: &mut Context, status: Status, reason: Option<&str>) -> Result<()> {
        let actor = cx.env.actor(self.actor.as_deref())?;
        let (home, proposal) = (cx.env.home()?, queue::find(&self.common.projects(cx)?, &self.id)?);
        let _fence = chief::fence(&home.project(proposal.project.clone()).existing()?, &cx.env)?;
        let (proposal, untold) = proposal.decide(&home, status, &actor, reason, cx.now)?;
        untold.iter().for_each(|warning| cx.ui.warn(warning));
        let place = proposal
            .published
            .as_ref()
            .map_or_else(|| "nothing was published".into(), |path| format!("it is in {}", path.display()));
        cx.ui.report(self.common.json, &proposal.row(), |_| vec![format!("OK: {} is {status}; {place}", proposal.id)]);
        Ok(())
    }
}
