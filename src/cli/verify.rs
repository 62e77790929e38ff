use std::io::BufRead;

use anyhow::Context as _;

use super::{
    command::{Context, Json, Present},
    ui::{self, Outcome},
};
use crate::{
    ops::verify::{Verdict, Verified, Verify},
    trust::verify::AuthStatus,
};

fn lines(Verdict { auth, quarantine_copy, .. }: &Verdict) -> Vec<String> {
    let signer = auth.verified_signer.as_ref().zip(auth.kid.as_ref());
    let signer = signer.map(|(signer, kid)| format!(" signer={signer} kid={}…", &kid[..12]));
    let detail = signer.or_else(|| Some(format!(" reason: {}", auth.reason.as_ref()?))).unwrap_or_default();
    let copy = quarantine_copy.iter().map(|copy| format!("  evidence copy: {copy}"));
    std::iter::once(format!("[oacp-auth] {}{detail}", auth.status.label())).chain(copy).collect()
}

impl Present for Verify {
    type Flags = Json;

    fn present(self, flags: Json, cx: &mut Context) -> Outcome {
        match cx.run(self)? {
            Verified::One(verdict) => {
                cx.ui.report(flags.json, &verdict, lines);
                Ok(ui::refused_if(!matches!(verdict.auth.status, AuthStatus::Verified | AuthStatus::Unsigned)))
            }
            Verified::Batch(batch) => {
                for line in std::io::stdin().lock().lines() {
                    cx.ui.json_line(&batch.verify(line.context("cannot read a path from standard input")?));
                    cx.ui.flush()?;
                }
                Ok(0)
            }
        }
    }
}
