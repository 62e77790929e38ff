//! A policy is the `autonomy` block of a receiver's config.

use serde::Deserialize;

use crate::{error::Problem, message::Kind, name::is_token, word::words, workspace::config::Config};

words! {
    pub enum Mode { AlwaysPause = "always_pause", AutoReview = "auto_review" }
}

words! {
    /// What becomes of a task that declares external side effects.
    pub enum SideEffects { Pause = "pause", AllowPrArtifacts = "allow_pr_artifacts", Allow = "allow" }
}

words! {
    /// The only action that the protocol allows for the other risks.
    enum Pause { Pause = "pause" }
}

const PAUSE_ONLY: [&str; 5] =
    ["destructive_ops", "auth_config_or_secrets", "dependency_changes", "public_visibility", "git_push_or_deploy"];

/// `owner/repo`.
pub fn is_repo_slug(text: &str) -> bool {
    text.split_once('/').is_some_and(|(owner, repo)| is_token(owner, usize::MAX) && is_token(repo, usize::MAX))
}

/// Reads settings under `autonomy`, and collects what is wrong with them.
struct Reader<'a> {
    config: &'a Config,
    problems: Vec<Problem>,
}

impl Reader<'_> {
    fn fault(&mut self, key: &str, fault: impl std::fmt::Display) {
        self.problems.push(self.config.root.problem(&format!("autonomy.{key}"), fault));
    }

    fn get<T: for<'de> Deserialize<'de>>(&mut self, key: &str, required: bool) -> Option<T> {
        match self.config.get(&format!("autonomy.{key}")).filter(|value| !value.is_null()).map(serde_json::from_value) {
            Some(Ok(value)) => return Some(value),
            Some(Err(error)) => self.fault(key, format!("is invalid: {error}")),
            None if required => self.fault(key, "is required"),
            None => {}
        }
        None
    }
}

pub fn problems(config: &Config) -> Vec<Problem> {
    let mut reader = Reader { config, problems: Vec::new() };
    if config.get("autonomy").is_none() {
        return reader.problems;
    }
    let required = reader.get("default_mode", true) == Some(Mode::AutoReview);
    for key in ["max_estimated_minutes", "max_expected_files_touched"] {
        reader.get::<u64>(&format!("auto_review_thresholds.{key}"), required);
    }
    reader.get::<SideEffects>("auto_review_thresholds.external_side_effects", required);
    for key in PAUSE_ONLY {
        reader.get::<Pause>(&format!("auto_review_thresholds.{key}"), required);
    }
    reader.get::<Vec<Kind>>("allow_without_task_profile", false);
    if reader
        .get::<Vec<String>>("private_repo_allowlist", false)
        .is_some_and(|repos| !repos.iter().all(|repo| is_repo_slug(repo)))
    {
        reader.fault("private_repo_allowlist", "must list owner/repo entries");
    }
    reader.get::<bool>("continuation_grants.enabled", false);
    reader.problems
}
