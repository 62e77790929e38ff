//! Checks of a receiver's policy files and audit folder.

use std::{collections::BTreeMap, path::Path};

use super::checkup::{Checkup, Severity};
use crate::{
    base::{
        error::Result,
        text::{count, did_you_mean, shell_word},
    },
    guard::autonomy::audit::{
        sweep::Sweep,
        validate::{COMMON_ADVISORY, Finding},
    },
    protocol::{
        config::{self, project::ProjectSettings},
        settings::Config,
        signing::jws::PolicyKind,
        trust::policy::{Loaded, PolicyFile},
        workspace::{Agent, Project},
    },
};

pub fn audit_dir_name(checkup: &mut Checkup, folder: &Path) -> Result<()> {
    const NAME: &str = "audit-directory-basename";
    if folder.ends_with("autonomy_decisions") {
        checkup.ok(NAME, "the audit folder has the usual name".into());
    } else {
        checkup.flag(
            Severity::Warn,
            NAME,
            format!("no tool will look for records in {}", folder.display()),
            "use the receiver's audit/autonomy_decisions folder",
        );
    }
    Ok(())
}

pub fn settings(checkup: &mut Checkup, project: &Project, agents: &[Agent]) {
    let checked =
        ProjectSettings::of(project).and_then(|settings| Ok((settings, config::project::unknown_names(project)?)));
    let (settings, unknown) = match checked {
        Ok(checked) => checked,
        Err(error) => return checkup.failed("settings.yaml", error, "mend that file"),
    };
    let pools = settings.pool_names();
    for (key, name) in unknown {
        let known = agents.iter().map(|agent| &*agent.name).chain(pools.iter().map(String::as_str));
        let message = format!("{key} names {name}, which the project does not have{}", did_you_mean(&name, known));
        let hint = format!("run `oacp config set {key} NAME --project {}`", shell_word(&project.name));
        checkup.flag(Severity::Error, "settings.yaml", message, hint);
    }
}

pub fn receiver(checkup: &mut Checkup, agent: &Agent) -> Result<()> {
    let audit = format!("{}/audit/autonomy_decisions", agent.name);
    if checkup.folder(Severity::Warn, &audit, &agent.audit_dir()) {
        checkup.ok(&audit, format!("{audit} exists"));
        records(checkup, agent)?;
    }
    let config = PolicyFile::of(agent, PolicyKind::Config).load();
    contents(checkup, agent, &config);
    authorization(checkup, &format!("{}/config.yaml", agent.name), &config);
    authorization(
        checkup,
        &format!("{}/trust/allowed_signers.yaml", agent.name),
        &PolicyFile::of(agent, PolicyKind::Pins).load(),
    );
    Ok(())
}

fn records(checkup: &mut Checkup, agent: &Agent) -> Result<()> {
    let sweep = Sweep::of_folder(&agent.audit_dir())?;
    let name = |check: &str| format!("{}/autonomy-{check}", agent.name);
    let hint = format!(
        "see them all with `oacp autonomy finalize --validate --sweep {}`",
        shell_word(&agent.audit_dir().to_string_lossy())
    );
    let group = |finding: &Finding| match finding.code {
        "duplicate_logical_id" => (Severity::Error, "audit-duplicates"),
        COMMON_ADVISORY => (Severity::Warn, "audit-legacy-advisories"),
        _ if finding.is_error() => (Severity::Error, "audit-integrity"),
        _ => (Severity::Warn, "audit-advisories"),
    };
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    sweep.findings().for_each(|found| groups.entry(group(found.1)).or_default().push(found));
    if !sweep.findings().any(|(_, finding)| finding.is_error()) {
        checkup.ok(
            name("audit-integrity"),
            format!("{} has {}, with no errors", agent.name, count(sweep.records.len(), "audit record")),
        );
    }
    for ((severity, check), found) in groups {
        let (file, first) = found[0];
        checkup.flag(
            severity,
            name(check),
            format!(
                "{} has {} in its audit records; in {file}, {}",
                agent.name,
                count(found.len(), "finding"),
                first.detail
            ),
            &hint,
        );
    }
    match sweep.missing_policies.first() {
        None => checkup.ok(name("policy-refs"), format!("every policy that the records of {} name exists", agent.name)),
        Some(path) => checkup.flag(
            Severity::Warn,
            name("policy-refs"),
            format!("records of {} name the policy {}, which is gone", agent.name, path.display()),
            "restore that file, or pass --config when finalizing them",
        ),
    }
    Ok(())
}

fn contents(checkup: &mut Checkup, agent: &Agent, config: &Loaded) {
    let name = format!("{}/config.yaml", agent.name);
    let is_lost = config.is_emptied() || config.config().is_ok_and(|config| config.signing().verify_mode.is_ok());
    if let Some(error) = config.verify_mode().err().filter(|_| is_lost) {
        return checkup.failed(name, error, "");
    } else if !config.exists() {
        let hint =
            format!("write the default with `oacp agent add {} {}`", shell_word(&agent.project.name), agent.name);
        return checkup.flag(Severity::Skip, &name, format!("{name} is absent, so every task pauses"), hint);
    }
    let problems = Config::parse(config.unchecked())
        .map_or_else(|problem| vec![problem], |config| config::agent::problems(&config));
    let misspelt = Config::parse(config.unchecked()).map(|config| config::agent::misspelt(&config)).unwrap_or_default();
    for (typed, meant) in &misspelt {
        let message = format!("{name}: {typed} is not a setting, and has no effect; did you mean '{meant}'?");
        checkup.flag(Severity::Warn, &name, message, format!("correct it in {}", config.file.path.display()));
    }
    if problems.is_empty() && misspelt.is_empty() {
        checkup.ok(&name, format!("{name} is valid"));
    }
    for problem in problems {
        let hint = format!("edit {}, or use `oacp config set KEY VALUE {}`", config.file.path.display(), agent.flags());
        checkup.flag(Severity::Error, &name, format!("{name}: {problem}"), hint);
    }
}

fn authorization(checkup: &mut Checkup, file: &str, loaded: &Loaded) {
    let name = format!("{file}:policy-auth");
    match loaded.content() {
        Err(error) => checkup.failed(name, error, ""),
        Ok(_) if loaded.auth.signer_kid.is_some() => checkup.ok(name, format!("{file} is signed by its receiver")),
        Ok(_) if loaded.exists() => checkup.ok(name, format!("{file} is unsigned, and need not be signed")),
        Ok(_) => {}
    }
}
