//! Checks of a receiver's policy files and audit folder.

use std::path::Path;

use super::{Exam, Severity};
use crate::{
    error::Result,
    setup::settings,
    signing::jws::PolicyKind,
    trust::policy::{Loaded, PolicyFile},
    workspace::{Agent, config::Config},
};

pub fn audit_dir_name(exam: &mut Exam, folder: &Path) -> Result<()> {
    const NAME: &str = "audit-directory-basename";
    if folder.ends_with("autonomy_decisions") {
        exam.ok(NAME, "the audit folder has the usual name".into());
    } else {
        exam.flag(
            Severity::Warn,
            NAME,
            format!("no tool will look for records in {}", folder.display()),
            "use the receiver's audit/autonomy_decisions folder",
        );
    }
    Ok(())
}

pub fn receiver(exam: &mut Exam, agent: &Agent) -> Result<()> {
    let audit = format!("{}/audit/autonomy_decisions", agent.name);
    if exam.folder(Severity::Warn, &audit, &agent.audit_dir()) {
        exam.ok(&audit, format!("{audit} exists"));
    }
    let config = PolicyFile::of(agent, PolicyKind::Config).load();
    contents(exam, agent, &config);
    authorization(exam, &format!("{}/config.yaml", agent.name), &config);
    authorization(
        exam,
        &format!("{}/trust/allowed_signers.yaml", agent.name),
        &PolicyFile::of(agent, PolicyKind::Pins).load(),
    );
    Ok(())
}

fn contents(exam: &mut Exam, agent: &Agent, config: &Loaded) {
    let name = format!("{}/config.yaml", agent.name);
    if !config.exists() {
        let hint = format!(
            "write the default with `oacp agent add {} {}`",
            crate::text::shell_word(&agent.project.name),
            agent.name
        );
        return exam.flag(Severity::Skip, &name, format!("{name} is absent, so every task pauses"), hint);
    }
    let problems =
        Config::parse(config.unchecked()).map_or_else(|problem| vec![problem], |config| settings::problems(&config));
    if problems.is_empty() {
        exam.ok(&name, format!("{name} is valid"));
    }
    for problem in problems {
        let hint = format!("edit {}, or use `oacp config set KEY VALUE {}`", config.file.path.display(), agent.flags());
        exam.flag(Severity::Error, &name, format!("{name}: {problem}"), hint);
    }
}

fn authorization(exam: &mut Exam, file: &str, loaded: &Loaded) {
    let name = format!("{file}:policy-auth");
    match loaded.content() {
        Err(error) => exam.failed(name, error, ""),
        Ok(_) if loaded.auth.signer_kid.is_some() => exam.ok(name, format!("{file} is signed by its receiver")),
        Ok(_) if loaded.exists() => exam.ok(name, format!("{file} is unsigned, and need not be signed")),
        Ok(_) => {}
    }
}
