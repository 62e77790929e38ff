//! The doctor examines a home and a project. Each finding says what mends it, and some repairs
//! it makes itself: those that add what is missing and lose nothing.

mod enforcement;
mod home;
mod mail;
mod memory;
mod policy;
mod project;
mod trust;

use std::path::Path;

use serde::Serialize;

use crate::{
    error::{Error, Result},
    text::shell_word,
    time::Time,
    word::words,
    workspace::{Env, Home, Project},
};

words! {
    pub enum Severity { Ok = "ok", Skip = "skip", Warn = "warn", Error = "error" }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub name: String,
    pub severity: Severity,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix_hint: Option<String>,
    /// The finding is a repair that was just made.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub fixed: bool,
}

#[derive(Debug, Serialize)]
pub struct Category {
    pub name: &'static str,
    pub worst_severity: Severity,
    pub results: Vec<Finding>,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub has_errors: bool,
    pub fixed: Vec<String>,
    pub categories: Vec<Category>,
}

impl Report {
    pub fn count(&self, severity: Severity) -> usize {
        self.categories
            .iter()
            .flat_map(|category| &category.results)
            .filter(|finding| finding.severity == severity)
            .count()
    }
}

pub struct Options<'a> {
    pub project: Option<Project>,
    pub fix: bool,
    pub memory: bool,
    pub audit_dir: Option<&'a Path>,
}

pub fn examine(env: &Env, home: &Home, options: &Options, now: Time) -> Report {
    let scope =
        options.project.as_ref().map(|project| format!(" --project {}", shell_word(&project.name))).unwrap_or_default();
    let mut exam = Exam {
        report: Report::default(),
        findings: Vec::new(),
        fix: options.fix,
        fix_command: format!("run `oacp doctor{scope} --fix`"),
        now,
    };
    exam.category("Environment", |exam| home::environment(exam, env, home, options.project.is_none()));
    exam.category("Agent Registry", |exam| home::registry(exam, home));
    if let Some(folder) = options.audit_dir {
        exam.category("Audit", |exam| policy::audit_dir_name(exam, folder));
    }
    if let Some(project) = &options.project {
        exam.category("Workspace", |exam| project::structure(exam, project));
    }
    if let Some(project) = options.project.as_ref().filter(|project| project.root.is_dir()) {
        let agents = project.agents().unwrap_or_default();
        exam.category("Inbox Health", |exam| {
            agents.iter().try_for_each(|agent| mail::boxes(exam, agent)).and_then(|()| mail::cursors(exam, project))
        });
        exam.category("Schemas", |exam| project::schemas(exam, project, &agents));
        exam.category("Autonomy", |exam| agents.iter().try_for_each(|agent| policy::receiver(exam, agent)));
        exam.category("Enforcement", |exam| agents.iter().try_for_each(|agent| enforcement::chain(exam, agent, env)));
        exam.category("Claims", |exam| project::ownership(exam, project));
        exam.category("Agent Status", |exam| agents.iter().try_for_each(|agent| project::status(exam, agent)));
        exam.category("Trust Root", |exam| trust::roots(exam, project, &agents));
    }
    if options.memory {
        exam.category("Memory Sync", |exam| memory::sync(exam, home));
    }
    exam.report
}

/// An examination under way.
struct Exam {
    report: Report,
    findings: Vec<Finding>,
    fix: bool,
    fix_command: String,
    now: Time,
}

impl Exam {
    /// A check that cannot finish is itself an error, and the other categories still run.
    fn category(&mut self, name: &'static str, checks: impl FnOnce(&mut Self) -> Result<()>) {
        if let Err(error) = checks(self) {
            self.failed("unchecked", error, "mend that path, then run the doctor again");
        }
        let results = std::mem::take(&mut self.findings);
        let Some(worst_severity) = results.iter().map(|finding| finding.severity).max() else { return };
        self.report.has_errors |= worst_severity == Severity::Error;
        self.report.fixed.extend(results.iter().filter(|finding| finding.fixed).map(|finding| finding.message.clone()));
        self.report.categories.push(Category { name, worst_severity, results });
    }

    fn ok(&mut self, name: impl Into<String>, message: String) {
        self.findings.push(Finding {
            name: name.into(),
            severity: Severity::Ok,
            message,
            fix_hint: None,
            fixed: false,
        });
    }

    fn flag(&mut self, severity: Severity, name: impl Into<String>, message: String, hint: impl Into<String>) {
        self.findings.push(Finding { name: name.into(), severity, message, fix_hint: Some(hint.into()), fixed: false });
    }

    /// An error finding, with the error's own hint if it has one.
    fn failed(&mut self, name: impl Into<String>, error: Error, hint: impl Into<String>) {
        self.flag(Severity::Error, name, error.message, error.hint.unwrap_or_else(|| hint.into()));
    }

    /// A problem that `--fix` mends by calling `repair`, which returns what it did.
    fn repairable(
        &mut self,
        severity: Severity,
        name: impl Into<String>,
        problem: String,
        repair: impl FnOnce() -> Result<String>,
    ) {
        match self.fix.then(repair) {
            None => self.flag(severity, name, problem, self.fix_command.clone()),
            Some(Ok(message)) => self.findings.push(Finding {
                name: name.into(),
                severity: Severity::Ok,
                message,
                fix_hint: None,
                fixed: true,
            }),
            Some(Err(error)) => self.flag(
                Severity::Error,
                name,
                format!("{problem}, and the repair failed: {error}"),
                "mend that path, then run the doctor again",
            ),
        }
    }

    fn folder(&mut self, severity: Severity, name: &str, path: &Path) -> bool {
        let exists = path.is_dir();
        if !exists {
            self.repairable(severity, name, format!("{name} is missing"), || {
                crate::store::create_dirs(path).map(|()| format!("Created {name}"))
            });
        }
        exists
    }
}
