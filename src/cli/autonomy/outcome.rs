use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{
    autonomy::{
        audit::{
            file::Locked,
            outcome::{self, Recorded},
            record::GrantDecision,
        },
        reauthorization::Ruling,
    },
    claim::chief,
    cli::{Context, Outcome, one_of},
    error::{Error, Result, fail},
    store,
    time::Time,
    word::Word,
    yaml,
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  oacp autonomy outcome RECORD.yaml --decision approved --actor dana")]
pub struct Args {
    /// The audit record
    audit_file: PathBuf,
    /// The person's answer
    #[arg(long, value_parser = one_of(Ruling::ALL))]
    decision: Ruling,
    /// Who decided, as one word
    #[arg(long, default_value = "human", value_name = "NAME")]
    actor: String,
    /// When they decided [default: now]
    #[arg(long, value_name = "TIME")]
    decided_at: Option<Time>,
    /// Their answer about a standing grant for the thread
    #[arg(long, default_value = "not_requested", value_name = "DECISION", value_parser = one_of(&GrantDecision::ALL[1..]))]
    grant_decision: GrantDecision,
    /// The scope to grant, in place of the one asked for
    #[arg(long, value_name = "FILE")]
    grant_scope_file: Option<PathBuf>,
    /// A YAML mapping that says what they changed; kept as evidence only
    #[arg(long, value_name = "FILE")]
    modification_file: Option<PathBuf>,
    /// Replace an outcome that is already recorded
    #[arg(long)]
    replace: bool,
    /// Print the outcome and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

fn mapping(path: &Path) -> Result<Value> {
    let parsed = yaml::parse(store::read_input(path)?.as_bytes()).map_err(Error::from).map(|node| node.to_value());
    parsed
        .and_then(|value| if value.is_object() { Ok(value) } else { Err(fail!("the file does not hold a mapping")) })
        .map_err(|error| error.in_file(path))
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let _fence = (!self.dry_run).then(|| chief::fence_around(&self.audit_file, &cx.env)).transpose()?;
        self.record(cx).map_err(Error::usage)?;
        Ok(0)
    }

    fn record(&self, cx: &mut Context) -> Result<()> {
        let answer = outcome::Outcome {
            ruling: self.decision,
            actor: self.actor.trim().into(),
            decided_at: self.decided_at.unwrap_or(cx.now.whole_seconds()),
            grant: self.grant_decision,
            grant_scope: self.grant_scope_file.as_deref().map(mapping).transpose()?,
            modification: self.modification_file.as_deref().map(mapping).transpose()?,
            replace: self.replace,
        };
        let mut file = Locked::open(&self.audit_file)?;
        let recorded = answer.record(&mut file.record)?;
        if !self.dry_run {
            file.save()?;
        }
        if answer.actor == "human" {
            cx.ui.warn("the actor 'human' names nobody; pass --actor");
        }
        if answer.ruling == Ruling::Modified && answer.modification.is_none() {
            cx.ui.warn("modification unrecorded; pass --modification-file to say what was changed");
        }
        let run = &file.record.result;
        let mut report = json!({ "audit_file": self.audit_file.to_string_lossy(), "dry_run": self.dry_run, "schema_version": file.record.schema_version, "human_outcome": run.human_outcome });
        if recorded == Recorded::AsCheckpointAnswer {
            report["threshold_checkpoint_reauthorization"] = yaml::value(&run.threshold_checkpoint.reauthorization);
        }
        let done = if self.dry_run { "DRY RUN" } else { "OK" };
        cx.ui.report(self.json, &report, |_| {
            vec![format!("{done}: {} by {} in {}", answer.ruling, answer.actor, self.audit_file.display())]
        });
        Ok(())
    }
}
