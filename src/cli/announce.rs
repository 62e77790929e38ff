use std::io::Write;

use super::{
    command::{Context, Present},
    ui::Outcome,
};
use crate::{
    ops::announce::Announce,
    runtime::{self, Moment},
    store,
};

/// The exit status with which an `asyncRewake` hook wakes its agent.
const WAKE: u8 = 2;

impl Present for Announce {
    type Flags = ();

    fn present(self, (): (), cx: &mut Context) -> Outcome {
        Ok(tell(self, cx).unwrap_or(0))
    }
}

fn tell(request: Announce, cx: &mut Context) -> Outcome {
    let (event, waits) = (runtime::session_event(&store::read_payload()?)?, request.wait);
    let moment = event.moment.clone();
    let Some(news) = cx.run_while_heard(Announce { event, ..request })? else { return Ok(0) };
    match moment {
        _ if waits => writeln!(std::io::stderr(), "{}", news.digest)?,
        Moment::Context(event) => cx.ui.json_line(&runtime::context_answer(&event, &news.digest, None)),
        _ => {
            // Saved first: mail that cannot be marked as told would block every Stop.
            let answer = runtime::stop_answer(&news.digest);
            news.finish()?;
            cx.ui.json_line(&answer);
            return Ok(0);
        }
    }
    cx.ui.flush()?;
    news.finish()?;
    Ok(if waits { WAKE } else { 0 })
}
