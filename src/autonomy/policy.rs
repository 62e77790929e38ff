//! A policy is the `autonomy` block of a receiver's config.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    error::{Problem, Result},
    message::Kind,
    name::is_token,
    store, text,
    word::{Word, words},
    workspace::config::Config,
};

words! {
    #[derive(Default)]
    pub enum Mode { #[default] AlwaysPause = "always_pause", AutoReview = "auto_review" }
}

words! {
    /// How far a sender's declaration is taken on trust.
    #[derive(Default)]
    pub enum Strictness { #[default] Standard = "standard", Tight = "tight" }
}

words! {
    /// What becomes of a task that declares external side effects.
    #[derive(Default)]
    pub enum SideEffects { #[default] Pause = "pause", AllowPrArtifacts = "allow_pr_artifacts", Allow = "allow" }
}

words! {
    /// The only action that the protocol allows for the other risks.
    enum Pause { Pause = "pause" }
}

const PAUSE_ONLY: [&str; 5] =
    ["destructive_ops", "auth_config_or_secrets", "dependency_changes", "public_visibility", "git_push_or_deploy"];

const KEYS: [(&str, &str); 3] = [
    (
        "",
        "default_mode auto_review_profile auto_review_thresholds allow_without_task_profile private_repo_allowlist continuation_grants admit_local_commits admit_project_reviews pause_on_orders",
    ),
    (
        "auto_review_thresholds.",
        "max_estimated_minutes max_expected_files_touched external_side_effects destructive_ops auth_config_or_secrets dependency_changes public_visibility git_push_or_deploy",
    ),
    ("continuation_grants.", "enabled"),
];

pub const LOCAL_WORK: &str = "envelope.local_work";

pub fn allows_local_work(config: &Config) -> bool {
    config.get(LOCAL_WORK).is_some_and(|value| value == "allow")
}

/// The default is the policy of a receiver that has none: pause everything.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub mode: Mode,
    pub strictness: Strictness,
    pub max_minutes: Option<u64>,
    pub max_files: Option<u64>,
    pub side_effects: SideEffects,
    pub profile_optional: Vec<String>,
    pub private_repos: Vec<String>,
    pub grants_enabled: bool,
    /// A task whose only side effect is its commits needs no person.
    pub admits_commits: bool,
    /// Nor does a review that another agent of the project asks for.
    pub admits_reviews: bool,
    pub allows_local_work: bool,
    /// An order in the text pauses a task even where a complete profile rules it out.
    pub reads_orders: bool,
}

/// `owner/repo`.
pub fn is_repo_slug(text: &str) -> bool {
    text.split_once('/').is_some_and(|(owner, repo)| is_token(owner, usize::MAX) && is_token(repo, usize::MAX))
}

/// Reads settings under `autonomy`, and collects what is wrong with them.
struct Reader<'a> {
    config: &'a Config,
    block: Value,
    problems: Vec<Problem>,
}

impl Reader<'_> {
    fn fault(&mut self, key: &str, fault: impl std::fmt::Display) {
        self.problems.push(self.config.root.problem(&format!("autonomy.{key}"), fault));
    }

    fn get<T: DeserializeOwned>(&mut self, key: &str, required: bool) -> Option<T> {
        match key
            .split('.')
            .try_fold(&self.block, |value, part| value.get(part))
            .filter(|value| !value.is_null())
            .map(T::deserialize)
        {
            Some(Ok(value)) => return Some(value),
            Some(Err(error)) => self.fault(key, format!("is invalid: {error}")),
            None if required => self.fault(key, "is required"),
            None => {}
        }
        None
    }

    /// A key that was meant for one of ours would otherwise be passed over.
    fn find_near_misses(&mut self) {
        for (path, known) in KEYS {
            let block = if path.is_empty() { &self.block } else { &self.block[path.trim_end_matches('.')] };
            let keys = block.as_object().into_iter().flatten().map(|(key, _)| key);
            let misses: Vec<_> =
                keys.filter_map(|key| Some((key.clone(), text::near_miss(key, known.split(' '))?))).collect();
            misses.into_iter().for_each(|(key, meant)| {
                self.fault(&format!("{path}{key}"), format!("is not a setting; did you mean {meant}?"))
            });
        }
    }

    fn has_block(&mut self, key: &str) -> bool {
        self.get::<serde_json::Map<_, _>>(key, false).is_some()
    }
}

impl Policy {
    pub fn of(config: &Config) -> Result<Self, Vec<Problem>> {
        let Some(block) = config.get("autonomy") else { return Ok(Self::default()) };
        let mut reader = Reader { config, block, problems: Vec::new() };
        let mode = reader.get("default_mode", true).unwrap_or_default();
        let limited = reader.has_block("auto_review_thresholds") || mode == Mode::AutoReview;
        let limit = |key: &str| format!("auto_review_thresholds.{key}");
        let has_grants_flag =
            reader.has_block("continuation_grants") && reader.block["continuation_grants"].get("enabled").is_some();
        let policy = Self {
            mode,
            strictness: reader.get("auto_review_profile", false).unwrap_or_default(),
            max_minutes: reader.get(&limit("max_estimated_minutes"), limited),
            max_files: reader.get(&limit("max_expected_files_touched"), limited),
            side_effects: reader.get(&limit("external_side_effects"), limited).unwrap_or_default(),
            profile_optional: reader.get("allow_without_task_profile", false).unwrap_or_default(),
            private_repos: reader.get("private_repo_allowlist", false).unwrap_or_default(),
            grants_enabled: reader.get("continuation_grants.enabled", has_grants_flag).unwrap_or_default(),
            admits_commits: reader.get("admit_local_commits", false).unwrap_or_default(),
            admits_reviews: reader.get("admit_project_reviews", false).unwrap_or_default(),
            allows_local_work: allows_local_work(config),
            reads_orders: reader.get("pause_on_orders", false).unwrap_or(true),
        };
        reader.find_near_misses();
        for key in PAUSE_ONLY {
            reader.get::<Pause>(&limit(key), limited);
        }
        if !policy.private_repos.iter().all(|repo| is_repo_slug(repo)) {
            reader.fault("private_repo_allowlist", "must list owner/repo entries");
        }
        if reader.problems.is_empty() { Ok(policy) } else { Err(reader.problems) }
    }
}

/// What stops the gate, and also the mistakes that it passes over because they grant nothing.
pub fn problems(config: &Config) -> Vec<Problem> {
    let policy = match Policy::of(config) {
        Ok(policy) => policy,
        Err(problems) => return problems,
    };
    let unknown = policy.profile_optional.iter().filter_map(|kind| Kind::require(kind).err());
    let unknown =
        unknown.map(|error| config.root.problem("autonomy.allow_without_task_profile", format!("is invalid: {error}")));
    let senders = config
        .get("autonomy.trusted_senders")
        .map(|_| config.root.problem("autonomy.trusted_senders", "has no effect; use signing to trust a sender"));
    unknown.chain(senders).collect()
}

/// A digest of what the config says, which comments, layout and its signature do not change.
pub fn digest(config: &Config) -> String {
    let mut value = config.root.to_value();
    value.as_object_mut().map(|map| map.remove("auth"));
    value.sort_all_objects();
    store::sha256(text::ascii_json(&value).as_bytes())
}
