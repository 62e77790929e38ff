use super::{Context, Outcome, Who, mail, ui::say};
use crate::{
    autonomy::explain::scope_in_words,
    error::ErrorKind,
    task::take::{self, Decision, Wish},
    time::Span,
};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 to go ahead, 3 if it is paused for a person, 4 if nothing can be taken.\n\nExample:\n  oacp take --json"
)]
pub struct Args {
    /// The message: its id, a part of that, or its path [default: the next in processing order]
    #[arg(conflicts_with_all = ["from", "kind"])]
    id: Option<String>,
    #[command(flatten)]
    sort: mail::Sort,
    /// When it comes back if it is not done [default: twice its declared minutes, plus an hour]
    #[arg(long, value_name = "SPAN")]
    ttl: Option<Span>,
    #[command(flatten)]
    who: Who,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        cx.ui.fail_as_json(self.json);
        let wish = Wish { typed: self.id.as_deref(), filter: self.sort.filter(), ttl: self.ttl };
        let mut warnings = Vec::new();
        let taken = self.who.resolve(&cx.env).and_then(|agent| take::take(&agent, &wish, &cx.env, &mut warnings));
        warnings.iter().for_each(|warning| cx.ui.warn(warning));
        let taken = taken?;
        if self.json {
            cx.ui.json(&taken);
        } else {
            mail::print(cx, &taken.message);
            cx.ui.line("");
            say!(cx, "Decision: {}", taken.decision);
            taken.scope.iter().for_each(|scope| say!(cx, "Scope: {}", scope_in_words(scope)));
            match &taken.reason {
                Some(reason) => {
                    say!(cx, "Do not start it: {reason}");
                    say!(cx, "Next, for a person: {}", taken.next);
                }
                None => say!(cx, "Next: {}", taken.next),
            }
        }
        Ok(if taken.decision == Decision::Paused { ErrorKind::Refused as u8 } else { 0 })
    }
}
