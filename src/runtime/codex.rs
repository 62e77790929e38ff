//! Codex CLI. Every worktree that has a `.codex` folder runs the main tree's hooks. What names this machine is in the
//! user's own config.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, Item, value};

use super::{
    adapter::{Adapter, Nesting, Registration, Site, ToolHook},
    call::{Tool, ToolCall},
    common::{self, GUIDE, SERVER},
    driver::Driver,
    edits::{Edits, Hook},
    jsonc,
    launch::TOOL_HOOK,
    patch,
    settings::{self, Handler},
    toml,
};
use crate::{
    base::{
        env::Env,
        error::{Error, Result, fail},
        git::{Git, Worktree},
        store::{self, Change},
    },
    guard::verdict::Verdict,
    protocol::workspace::status::Capability,
};

const HOOKS: &str = ".codex/hooks.json";
const CONFIG: &str = ".codex/config.toml";
pub(super) const EVENT: &str = "PreToolUse";
pub(super) const GUARDED: &str = "Bash|apply_patch|mcp__.*";
pub(super) const SUBAGENT_TOOL: &str = "spawn_agent";
const WRITABLE: [&str; 2] = ["sandbox_workspace_write", "writable_roots"];
const DAEMON: [&str; 2] = ["features", "daemon_auto_start"];
const DOC_LIMIT: &str = "project_doc_max_bytes";
const USUAL_DOC_BYTES: usize = 32 << 10;
/// How much context it takes from a start-up hook.
pub const CONTEXT_LIMIT: usize = 2500;
const POST_CHECKOUT: &str = "#!/bin/sh\n# From `oacp setup codex`: Codex runs the main tree's hooks only in a worktree that has this folder.\nmkdir -p .codex\n";

#[derive(Clone, Copy)]
pub struct Codex;

fn user_config(env: &Env) -> Option<PathBuf> {
    common::user_folder(env, "CODEX_HOME", ".codex").map(|folder| folder.join("config.toml"))
}

/// The tree's config and the user's, in falling order of precedence.
fn configs(tree: &Path, env: &Env) -> Result<Vec<(PathBuf, DocumentMut)>> {
    [tree.join(CONFIG)].into_iter().chain(user_config(env)).map(|path| Ok((path.clone(), toml::read(&path)?))).collect()
}

/// Lets the task loop write in the project's folder. Terminal sessions must not share a daemon, or all would have the
/// first one's `OACP_AGENT`.
fn open_sandbox(config: &mut DocumentMut, folder: &str, removes: bool) -> Result<()> {
    let is_listed = toml::texts(config, &WRITABLE).contains(&folder);
    if is_listed == removes {
        let roots = toml::table(config, &WRITABLE[..1])?.entry(WRITABLE[1]).or_insert(value(Array::new()));
        let roots = roots.as_array_mut().ok_or_else(|| fail!("writable_roots must be a list"))?;
        if removes { roots.retain(|root| root.as_str() != Some(folder)) } else { roots.push(folder) }
    }
    if !removes {
        toml::table(config, &DAEMON[..1])?.entry(DAEMON[1]).or_insert(value(false));
    } else if is_listed && !toml::texts(config, &WRITABLE).iter().any(|root| root.contains("/projects/")) {
        if toml::get(config, &DAEMON).and_then(Item::as_bool) == Some(false) {
            toml::remove(config, &DAEMON)?;
        }
        if toml::texts(config, &WRITABLE).is_empty() {
            toml::remove(config, &WRITABLE)?;
        }
    }
    Ok(())
}

fn set_server(config: &mut DocumentMut, args: Option<Vec<String>>) -> Result<()> {
    let path = ["mcp_servers", SERVER];
    let Some(args) = args else { return toml::remove(config, &path) };
    let old_command = toml::get(config, &[path[0], SERVER, "command"]).and_then(Item::as_str).map(String::from);
    let old_args = toml::texts(config, &[path[0], SERVER, "args"]);
    let (command, args) = settings::server_command(old_command.as_deref(), old_args.clone(), args);
    let (has_args, server) = (old_args == args, toml::table(config, &path)?);
    if old_command.as_ref() != Some(&command) {
        server.insert("command", value(command));
    }
    if !has_args {
        server.insert("args", value(Array::from_iter(args)));
    }
    // A server gets no variable that is not listed.
    server.entry("env_vars").or_insert(value(Array::from_iter([
        "OACP_AGENT",
        "AGENT_NAME",
        "OACP_PROJECT",
        "OACP_HOME",
    ])));
    server.entry("default_tools_approval_mode").or_insert(value("approve"));
    Ok(())
}

/// What the user's config holds once a person has trusted a handler as it is now.
pub(super) fn trusted_hash(event: &str, handler: &Handler) -> String {
    let fields =
        json!({ "async": false, "command": handler.command, "timeout": handler.fields["timeout"], "type": "command" });
    let identity = json!({ "event_name": event, "hooks": [fields], "matcher": handler.matcher });
    format!("sha256:{}", store::sha256(identity.to_string().as_bytes()))
}

fn obstacle(tree: &Path, main: &Path, handler: &Handler, env: &Env) -> Result<Option<Error>> {
    let configs = configs(tree, env)?;
    let switch =
        configs.iter().find_map(|(path, config)| Some((path, toml::get(config, &["features", "hooks"])?.as_bool()?)));
    let user = user_config(env).map(|path| toml::read(&path)).transpose()?.unwrap_or_default();
    let text = |path: &[&str]| toml::get(&user, path).and_then(Item::as_str).map(String::from);
    let is_trusted =
        |folder: &Path| text(&["projects", &folder.to_string_lossy(), "trust_level"]).as_deref() == Some("trusted");
    let key =
        |root: &Path| format!("{}:pre_tool_use:{}:{}", root.join(HOOKS).display(), handler.place.0, handler.place.1);
    let keys = [key(main), key(tree)];
    let is_off =
        |key: &String| toml::get(&user, &["hooks", "state", key, "enabled"]).and_then(Item::as_bool) == Some(false);
    let review = "start `codex` there, run /hooks, and trust it";
    Ok(Some(match switch {
        Some((path, false)) => {
            fail!("{} has hooks disabled", path.display()).hint("take `hooks = false` out of [features]")
        }
        _ if !tree.join(".codex").is_dir() => {
            fail!("{} has no .codex folder", tree.display()).hint("run `mkdir .codex` there")
        }
        _ if !is_trusted(main) && !is_trusted(tree) => {
            fail!("the folder is untrusted in Codex").hint("start `codex` there, and trust the folder")
        }
        _ if keys.iter().any(is_off) => fail!("the hook is disabled in Codex").hint(review),
        _ if keys.iter().any(|key| {
            text(&["hooks", "state", key, "trusted_hash"]) == Some(trusted_hash("pre_tool_use", handler))
        }) =>
        {
            return Ok(None);
        }
        _ => fail!("the hook is untrusted in Codex").hint(review),
    }))
}

impl Codex {
    /// Until the hooks are committed, each worktree needs an empty folder to find them.
    fn reach_worktrees(&self, edits: &mut Edits) {
        let Some(git_dir) = edits.git_dir.clone() else { return };
        let git = Git::at(&edits.main);
        for tree in git.trees().unwrap_or_default().iter().skip(1) {
            if tree.path.is_dir() && !edits.removes {
                edits.plan.ensure(tree.path.join(".codex"), Change::Directory);
            }
        }
        let hook = git_dir.join("hooks/post-checkout");
        let is_anothers = !matches!(git.scope_of_hooks_setting(), Ok(None))
            || store::read(&hook).ok().flatten().is_some_and(|old| old.bytes != POST_CHECKOUT.as_bytes());
        match edits.removes || !edits.is_tracked(&edits.main.join(HOOKS)) {
            true if is_anothers && !edits.removes => {
                edits.warnings.push(format!("commit {HOOKS}, or a new worktree will run no hooks"))
            }
            true => edits.file(hook, Change::Script(POST_CHECKOUT)),
            false => {}
        }
    }
}

impl Adapter for Codex {
    fn markers(&self) -> &'static [&'static str] {
        &["CODEX_CI", "CODEX_SHELL", "CODEX_THREAD_ID"]
    }

    fn nesting(&self) -> Nesting {
        Nesting::Inner
    }

    fn capabilities(&self) -> &'static [Capability] {
        use Capability::*;
        &[Headless, ShellAccess, GitOps, GithubCli, Subagents, WebSearch, SessionMemory]
    }

    fn session_variable(&self) -> Option<&'static str> {
        Some("CODEX_SESSION_ID")
    }

    fn model_variable(&self) -> Option<&'static str> {
        Some("CODEX_MODEL")
    }

    fn reports_status(&self) -> bool {
        true
    }

    fn has_sent(&self, payload: &Value) -> bool {
        payload["tool_name"] == "apply_patch"
    }

    fn is_scratch(&self, real: &Path, env: &Env) -> bool {
        user_config(env).is_some_and(|config| real.starts_with(store::resolve(&config.with_file_name("memories"))))
    }

    fn is_settings(&self, path: &Path, env: &Env) -> bool {
        path.ends_with(HOOKS) || path.ends_with(CONFIG) || user_config(env).is_some_and(|config| path == config)
    }

    fn instructions(&self, tree: &Path, env: &Env) -> (PathBuf, usize) {
        let file =
            Some(tree.join("AGENTS.override.md")).filter(|file| file.is_file()).unwrap_or(tree.join("AGENTS.md"));
        let limit =
            configs(tree, env).unwrap_or_default().iter().find_map(|(_, config)| config.get(DOC_LIMIT)?.as_integer());
        (file, limit.map_or(USUAL_DOC_BYTES, |limit| limit as usize))
    }

    fn install(&self, edits: &mut Edits, site: Option<&Site>) {
        let ((file, limit), removes) = (self.instructions(&edits.repo, &edits.env), edits.removes);
        let is_shown = common::is_guide_shown(self, &edits.repo, &edits.env);
        let length = file.metadata().map_or(0, |file| file.len() as usize) + GUIDE.len() + 100;
        if length > limit && !is_shown && !removes {
            let raise = |config: &mut DocumentMut| {
                config[DOC_LIMIT] = value((length + USUAL_DOC_BYTES) as i64);
                Ok(())
            };
            edits.edit(edits.repo.join(CONFIG), |old| toml::edit(old, raise));
            edits.warnings.push(format!(
                "{} would be longer than the {limit} bytes that Codex reads, so {DOC_LIMIT} is raised in {CONFIG}; Codex heeds that once you trust the folder",
                file.display()
            ));
        }
        edits.block(file, &format!("#{GUIDE}"));
        let (path, launcher) = (edits.main.join(HOOKS), edits.shareable_launcher());
        for (event, matcher, arguments, fields) in [
            (EVENT, GUARDED, "envelope hook --runtime codex", json!({ "timeout": 15 })),
            (
                "SessionStart",
                "^startup$",
                "session-init --hook --pull-memory",
                json!({ "timeout": 60, "additionalContextLimit": CONTEXT_LIMIT }),
            ),
            (
                "SessionStart",
                "",
                "session-start --runtime codex",
                json!({ "timeout": 10, "additionalContextLimit": 2 * CONTEXT_LIMIT }),
            ),
        ] {
            edits.hook(&path, &launcher, Hook { event, matcher, arguments, fields });
        }
        self.reach_worktrees(edits);
        if let Some((site, config)) = site.zip(user_config(&edits.env)) {
            let folder = site.folder.to_string_lossy();
            edits.edit(config, |old| toml::edit(old, |config| open_sandbox(config, &folder, removes)));
            // The tree's own list takes the place of the user's.
            if !removes && toml::read(&edits.repo.join(CONFIG)).is_ok_and(|own| toml::get(&own, &WRITABLE).is_some()) {
                edits.warnings.extend(self.sandbox_fault(&edits.repo, &site.folder, &edits.env));
            }
        }
    }

    fn register_server(&self, edits: &mut Edits) {
        let arguments = common::server_arguments(edits, "codex", &[]);
        edits.edit(edits.repo.join(CONFIG), |old| toml::edit(old, |config| set_server(config, arguments)));
    }

    fn announce(&self, edits: &mut Edits) -> bool {
        let (path, launcher) = (edits.main.join(HOOKS), edits.shareable_launcher());
        for event in ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"] {
            let arguments = "announce --runtime codex";
            edits.hook(&path, &launcher, Hook { event, matcher: "", arguments, fields: json!({ "timeout": 10 }) });
        }
        true
    }

    fn next_step(&self) -> Option<&'static str> {
        Some("Start `codex` here once, trust the folder, and approve the hooks with /hooks: until then it skips them.")
    }

    fn sandbox_fault(&self, tree: &Path, project: &Path, env: &Env) -> Option<String> {
        let configs = configs(tree, env).ok()?;
        let (path, config) =
            configs.iter().find(|(_, config)| toml::get(config, &WRITABLE).is_some()).or(configs.last())?;
        let is_open = toml::texts(config, &WRITABLE)
            .iter()
            .any(|root| store::resolve(project).starts_with(store::resolve(&env.path(root))));
        (!is_open).then(|| {
            format!(
                "Codex's sandbox makes {} read-only: writable_roots in {} lacks it",
                project.display(),
                path.display()
            )
        })
    }

    fn tool_hook(&self) -> Option<&'static dyn ToolHook> {
        Some(&Self)
    }

    fn driver(&self) -> Option<&'static dyn Driver> {
        Some(&Self)
    }
}

impl ToolHook for Codex {
    fn decode(&self, payload: Value, _: &Env) -> Result<ToolCall> {
        common::tool_call(payload, |name, input| match name {
            "Bash" => Ok(Tool::Shell { command: common::command_of(&input)?, tmpdir: None }),
            "apply_patch" => patch::edits(&common::command_of(&input)?).map(Tool::Edit),
            // Some models have it in a namespace, whose name comes first.
            _ if name.ends_with(SUBAGENT_TOOL) && !name.starts_with("mcp__") => Ok(Tool::Subagent),
            _ => Ok(common::mcp_or_other(name, input)),
        })
    }

    /// It would run a call that we ask about.
    fn encode(&self, verdict: &Verdict) -> Option<Value> {
        common::permission_answer(&common::without_asking(verdict))
    }

    fn registration(&self, tree: &Path, env: &Env) -> Result<Option<Registration>> {
        let main =
            Worktree::around(tree).and_then(|tree| tree.main_root().map(Path::to_owned)).unwrap_or(tree.to_owned());
        let file = main.join(HOOKS);
        let json = jsonc::read(&file)?;
        let Some(handler) = settings::handlers(&json, EVENT).find(|handler| settings::runs(TOOL_HOOK)(handler.command))
        else {
            return Ok(None);
        };
        Ok(Some(Registration {
            command: handler.command.into(),
            obstacle: obstacle(tree, &main, &handler, env)?,
            file,
        }))
    }
}
