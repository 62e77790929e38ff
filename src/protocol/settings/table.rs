//! The one table of settings. An entry here is all that `config get`, `config set`, `config list`, the doctor and the
//! manual need. A key that starts with `project.` is in the project's `settings.yaml`, and any other is in an agent's
//! `config.yaml`. After a change, `make docs` writes the manual's tables again.

use std::marker::PhantomData;

use super::{
    choices::{ForgeKind, LocalWork, MergeStyle, Merging, Mode, Sandboxing, SideEffects, Strictness, VerifyMode},
    form::Form,
    setting::{Definition, Setting, Unset},
};
use crate::base::{
    git::Branch,
    name::{AgentName, Kid},
};

macro_rules! settings {
    ($($name:ident: $type:ty = $key:literal { form: $form:expr, unset: $unset:expr, help: $help:literal, })+) => {
        $(
            #[doc = $help]
            pub static $name: Setting<$type> = Setting {
                definition: Definition { key: $key, form: $form, unset: $unset, help: $help },
                value: PhantomData,
            };
        )+

        pub static ALL: &[&Definition] = &[$(&$name.definition),+];

        #[test]
        fn every_default_has_its_settings_form_and_type() {
            $(
                let default = $name.default();
                assert!(default.is_null() || $name.form.check(&default).is_ok(), "{}", $key);
                assert_eq!($name.read(&serde_json::Value::Null).err(), None, "{}", $key);
            )+
        }
    };
}

settings! {
    VERIFY_MODE: VerifyMode = "signing.verify_mode" {
        form: Form::LooselyOneOf(VerifyMode::WORDS),
        unset: Unset::Text("off"),
        help: "Unverified mail is marked under `warn`, and held under `enforce`.",
    }
    SIGN_MESSAGES: bool = "signing.sign_messages" {
        form: Form::Switch,
        unset: Unset::Switch(false),
        help: "The agent signs what it sends.",
    }
    KID: Option<Kid> = "signing.kid" {
        form: Form::KeyId,
        unset: Unset::Nothing("All the agent's keys sign"),
        help: "The one key to sign with.",
    }
    DEFAULT_MODE: Mode = "autonomy.default_mode" {
        form: Form::OneOf(Mode::WORDS),
        unset: Unset::Text("always_pause"),
        help: "Whether the gate may accept a task without a person.",
    }
    STRICTNESS: Strictness = "autonomy.auto_review_profile" {
        form: Form::OneOf(Strictness::WORDS),
        unset: Unset::Text("standard"),
        help: "Under `tight`, a declared `false` excuses no request in the text.",
    }
    MAX_MINUTES: Option<u64> = "autonomy.auto_review_thresholds.max_estimated_minutes" {
        form: Form::COUNT,
        unset: Unset::Nothing("`auto_review` needs it"),
        help: "The most minutes that an accepted task may declare. A new agent has 45.",
    }
    MAX_FILES: Option<u64> = "autonomy.auto_review_thresholds.max_expected_files_touched" {
        form: Form::COUNT,
        unset: Unset::Nothing("`auto_review` needs it"),
        help: "The most files that an accepted task may declare. A new agent has 5.",
    }
    SIDE_EFFECTS: Option<SideEffects> = "autonomy.auto_review_thresholds.external_side_effects" {
        form: Form::OneOf(SideEffects::WORDS),
        unset: Unset::Nothing("`auto_review` needs it"),
        help: "What becomes of a task that declares external side effects.",
    }
    DESTRUCTIVE_OPS: Option<String> = "autonomy.auto_review_thresholds.destructive_ops" {
        form: Form::OneOf(&["pause"]),
        unset: Unset::Nothing("`auto_review` needs it"),
        help: "What becomes of a destructive task.",
    }
    AUTH_CONFIG_OR_SECRETS: Option<String> = "autonomy.auto_review_thresholds.auth_config_or_secrets" {
        form: Form::OneOf(&["pause"]),
        unset: Unset::Nothing("`auto_review` needs it"),
        help: "What becomes of a task that touches secrets.",
    }
    DEPENDENCY_CHANGES: Option<String> = "autonomy.auto_review_thresholds.dependency_changes" {
        form: Form::OneOf(&["pause"]),
        unset: Unset::Nothing("`auto_review` needs it"),
        help: "What becomes of a task that changes dependencies.",
    }
    PUBLIC_VISIBILITY: Option<String> = "autonomy.auto_review_thresholds.public_visibility" {
        form: Form::OneOf(&["pause"]),
        unset: Unset::Nothing("`auto_review` needs it"),
        help: "What becomes of a task whose result is public.",
    }
    GIT_PUSH_OR_DEPLOY: Option<String> = "autonomy.auto_review_thresholds.git_push_or_deploy" {
        form: Form::OneOf(&["pause"]),
        unset: Unset::Nothing("`auto_review` needs it"),
        help: "What becomes of a task that pushes or deploys.",
    }
    WITHOUT_PROFILE: Vec<String> = "autonomy.allow_without_task_profile" {
        form: Form::MessageTypes,
        unset: Unset::EmptyList,
        help: "The messages that may be accepted with no profile.",
    }
    PRIVATE_REPOS: Vec<String> = "autonomy.private_repo_allowlist" {
        form: Form::Repositories,
        unset: Unset::EmptyList,
        help: "The repositories to which a task may push.",
    }
    CONTINUATION_GRANTS: bool = "autonomy.continuation_grants.enabled" {
        form: Form::Switch,
        unset: Unset::Switch(false),
        help: "A standing grant may admit later tasks of its thread.",
    }
    ADMIT_COMMITS: bool = "autonomy.admit_local_commits" {
        form: Form::Switch,
        unset: Unset::Switch(false),
        help: "A task whose only side effect is `commits_changes` is accepted.",
    }
    ADMIT_REVIEWS: bool = "autonomy.admit_project_reviews" {
        form: Form::Switch,
        unset: Unset::Switch(false),
        help: "A review that another agent of the project asks for is accepted.",
    }
    PAUSE_ON_ORDERS: bool = "autonomy.pause_on_orders" {
        form: Form::Switch,
        unset: Unset::Switch(true),
        help: "An order in the text pauses a task even where its profile says `false`.",
    }
    MAY_FINISH: bool = "envelope.agent_may_finish" {
        form: Form::Switch,
        unset: Unset::Switch(false),
        help: "The agent may run `done` and `release` on its own enveloped task. Unset, it is true under the hooks and the server that `setup` registers.",
    }
    LOCAL_WORK: LocalWork = "envelope.local_work" {
        form: Form::OneOf(LocalWork::WORDS),
        unset: Unset::Text("ask"),
        help: "Whether [local work](runtimes.md#local-work) needs a person.",
    }
    WORK_COMMAND: Option<String> = "work.command" {
        form: Form::Command,
        unset: Unset::Nothing("Its runtime"),
        help: "What [the worker](worker.md#your-own-command) runs in place of the agent's runtime.",
    }
    WORK_ACP: Option<String> = "work.acp" {
        form: Form::Command,
        unset: Unset::Nothing("Its runtime"),
        help: "The command that starts an [agent of the Agent Client Protocol](models.md#other-agents).",
    }
    WORK_MODEL: Option<String> = "work.model" {
        form: Form::ModelWord,
        unset: Unset::Nothing("The runtime's own choice"),
        help: "The [model](models.md) that its runs ask for.",
    }
    WORK_EFFORT: Option<String> = "work.effort" {
        form: Form::ModelWord,
        unset: Unset::Nothing("The runtime's own choice"),
        help: "How hard that model is to think, such as `low` or `high`.",
    }
    LIGHT_TIER: Option<String> = "work.tiers.light" {
        form: Form::ModelChoice,
        unset: Unset::Nothing("As `standard`"),
        help: "What it asks for in a task of the [tier](models.md#tiers) `light`.",
    }
    STRONG_TIER: Option<String> = "work.tiers.strong" {
        form: Form::ModelChoice,
        unset: Unset::Nothing("As `standard`"),
        help: "The same for `strong`.",
    }
    WORK_PRICE: Option<String> = "work.price" {
        form: Form::Price,
        unset: Unset::Nothing("No cost is known"),
        help: "Dollars for a million tokens, where its runtime [reports no cost](models.md#money).",
    }
    PARALLEL: u64 = "work.parallel" {
        form: Form::Whole { least: 1, most: 12 },
        unset: Unset::Whole(1),
        help: "How many tasks the worker runs for it [at once](worker.md#several-tasks-at-once).",
    }
    MAX_SUBAGENTS: u64 = "work.max_subagents" {
        form: Form::Whole { least: 0, most: 12 },
        unset: Unset::Whole(4),
        help: "How many [sub-agents](models.md#sub-agents) a run may start.",
    }
    CHECK: Option<String> = "project.check" {
        form: Form::Command,
        unset: Unset::Nothing("No check"),
        help: "What work [must pass](review.md#checks).",
    }
    PREPARE: Option<String> = "project.prepare" {
        form: Form::Command,
        unset: Unset::Nothing("Nothing"),
        help: "What runs once in each new worktree, such as `npm ci`.",
    }
    TEARDOWN: Option<String> = "project.teardown" {
        form: Form::Command,
        unset: Unset::Nothing("Nothing"),
        help: "What [stops what `prepare` started](repository.md#side-by-side), before a worktree is removed or used again.",
    }
    CONTEXT: Option<String> = "project.context" {
        form: Form::Command,
        unset: Unset::Nothing("Nothing"),
        help: "What prints [more for each prompt](prompts.md#context), such as a map of the repository.",
    }
    PROTECT: Vec<String> = "project.protect" {
        form: Form::Globs,
        unset: Unset::EmptyList,
        help: "More files whose change [waits for a person](review.md#protected-files), besides hooks, CI files and those that these commands name.",
    }
    CHECK_MINUTES: u64 = "project.check_minutes" {
        form: Form::Whole { least: 1, most: 1440 },
        unset: Unset::Whole(30),
        help: "How long the check, `prepare`, `teardown` or a hook may take.",
    }
    BASE_BRANCH: Option<Branch> = "project.base_branch" {
        form: Form::Branch,
        unset: Unset::Nothing("`origin`'s default branch, `main`, `master`, `trunk`, or the one checked out"),
        help: "Where work starts and is merged.",
    }
    DEFAULT_PROFILE: String = "project.default_profile" {
        form: Form::Profile,
        unset: Unset::Text("minutes=30,files=5"),
        help: "The scope of a task that is added with no profile.",
    }
    POOLS: Option<Vec<AgentName>> = "project.pools.NAME" {
        form: Form::Agents,
        unset: Unset::Nothing("No such pool"),
        help: "Agents of whom any one may take a task.",
    }
    REVIEWER: Option<String> = "project.reviewer" {
        form: Form::AgentOrPool,
        unset: Unset::Nothing("No review"),
        help: "Who [reviews](review.md#reviews) each task.",
    }
    SILENCE_SECONDS: u64 = "project.silence_seconds" {
        form: Form::Whole { least: 5, most: 604_800 },
        unset: Unset::Whole(600),
        help: "How long another machine may be silent before a [pool's task](remote.md#pools) comes back from it.",
    }
    MAX_ROUNDS: u64 = "project.max_rounds" {
        form: Form::Whole { least: 1, most: 3 },
        unset: Unset::Whole(2),
        help: "Review rounds before a person is asked.",
    }
    MERGE: Merging = "project.merge" {
        form: Form::OneOf(Merging::WORDS),
        unset: Unset::Text("manual"),
        help: "Whether work that is done waits for a person, is merged, or gets a [pull request](forge.md).",
    }
    FORGE_KIND: Option<ForgeKind> = "project.forge.kind" {
        form: Form::OneOf(ForgeKind::WORDS),
        unset: Unset::Nothing("The site is asked"),
        help: "Which kind of [forge](forge.md) holds the repository. Forgejo is `gitea`.",
    }
    FORGE_URL: Option<String> = "project.forge.url" {
        form: Form::Site,
        unset: Unset::Nothing("That of the remote `origin`"),
        help: "The address of the forge's site.",
    }
    FORGE_LABEL: Option<String> = "project.forge.label" {
        form: Form::Label,
        unset: Unset::Nothing("No issues are read"),
        help: "Open [issues](forge.md#issues) with this label become tasks.",
    }
    FORGE_TO: Option<String> = "project.forge.to" {
        form: Form::AgentOrPool,
        unset: Unset::Nothing("No issues are read"),
        help: "Who gets those tasks.",
    }
    FORGE_TRUSTED: Vec<String> = "project.forge.trusted" {
        form: Form::Accounts,
        unset: Unset::EmptyList,
        help: "Accounts that count as having write access, besides those of which the forge says so.",
    }
    LOCAL_ONLY: Vec<String> = "project.forge.local_only" {
        form: Form::Globs,
        unset: Unset::EmptyList,
        help: "More files that [are never pushed](forge.md#what-is-pushed) without a person, under any name.",
    }
    MERGE_STYLE: MergeStyle = "project.merge_style" {
        form: Form::OneOf(MergeStyle::WORDS),
        unset: Unset::Text("merge"),
        help: "Whether a task [keeps its commits](repository.md#history), or lands as one.",
    }
    MAX_DEPTH: u64 = "project.max_depth" {
        form: Form::Whole { least: 0, most: 100 },
        unset: Unset::Whole(3),
        help: "How long a chain of tasks that runs have added may grow before a person is asked.",
    }
    ATTEMPTS: u64 = "project.attempts" {
        form: Form::Whole { least: 1, most: 100 },
        unset: Unset::Whole(3),
        help: "Runs that the worker gives a task whose check fails.",
    }
    RUNS_PER_HOUR: u64 = "project.budget.runs_per_hour" {
        form: Form::COUNT,
        unset: Unset::Whole(60),
        help: "The worker's [limit](worker.md#limits) on runs.",
    }
    USD_PER_DAY: Option<f64> = "project.budget.usd_per_day" {
        form: Form::Amount,
        unset: Unset::Nothing("No limit"),
        help: "Its limit on dollars in 24 hours.",
    }
    TOKENS_PER_DAY: Option<u64> = "project.budget.tokens_per_day" {
        form: Form::COUNT,
        unset: Unset::Nothing("No limit"),
        help: "Its limit on tokens in 24 hours.",
    }
    SANDBOX: Sandboxing = "project.sandbox" {
        form: Form::LooselyOneOf(Sandboxing::WORDS),
        unset: Unset::Text("on"),
        help: "Whether runs, `prepare` and the check are [confined](sandbox.md).",
    }
    ALLOW_READ: Vec<String> = "project.allow.read" {
        form: Form::Paths,
        unset: Unset::EmptyList,
        help: "More that a confined command may read.",
    }
    ALLOW_WRITE: Vec<String> = "project.allow.write" {
        form: Form::Paths,
        unset: Unset::EmptyList,
        help: "More that it may write.",
    }
    ALLOW_HOSTS: Vec<String> = "project.allow.hosts" {
        form: Form::Hosts,
        unset: Unset::EmptyList,
        help: "More that it may reach, such as `*.example.com` or `localhost:5432`.",
    }
    ALLOW_ENV: Vec<String> = "project.allow.env" {
        form: Form::Variables,
        unset: Unset::EmptyList,
        help: "More variables that it gets.",
    }
    WARM_WORKTREES: u64 = "project.warm.worktrees" {
        form: Form::Whole { least: 0, most: 1000 },
        unset: Unset::Whole(12),
        help: "How many [idle worktrees](worker.md#warm-worktrees) are kept for later tasks. With 0, each task and each merge gets a new one.",
    }
    WARM_DAYS: u64 = "project.warm.days" {
        form: Form::Whole { least: 1, most: 36_500 },
        unset: Unset::Whole(7),
        help: "How long an idle worktree is kept.",
    }
    KEEP_DAYS: u64 = "project.keep.days" {
        form: Form::Whole { least: 1, most: 36_500 },
        unset: Unset::Whole(30),
        help: "How long [files that no commit holds](worker.md#files-that-no-commit-holds) are kept.",
    }
    KEEP_MEGABYTES: u64 = "project.keep.megabytes" {
        form: Form::Whole { least: 1, most: u64::MAX },
        unset: Unset::Whole(2048),
        help: "How much room all of those may take.",
    }
    NOTIFY: Option<String> = "project.notify" {
        form: Form::Command,
        unset: Unset::Nothing("Nobody is told"),
        help: "What is [told what waits](worker.md#telling-a-person).",
    }
}
