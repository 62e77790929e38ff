//! Claude Code in a sandbox.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::{Value, json};

use super::client::{Client, Login, only, pass_on};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        process::{self, BriefLimits, ChildEnv, Confinement, ProcessSpec},
        secrets, store,
        time::Time,
    },
    guard::sandbox::Provisions,
    runtime::jsonc,
};

const VARIABLES: &str =
    "ANTHROPIC_ CLAUDE_CODE_ DISABLE_ MAX_THINKING_TOKENS API_TIMEOUT_MS BASH_DEFAULT_TIMEOUT_MS BASH_MAX_";
/// With any of these, it does not use a subscription's file.
const KEYS: [&str; 3] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];
/// The owner's hooks, servers and plug-ins are left out: they run programs that the sandbox lacks, with secrets of their own.
const SETTINGS: &str =
    "model effortLevel alwaysThinkingEnabled permissions attribution includeCoAuthoredBy outputStyle language";
const STATE: &str = "hasCompletedOnboarding customApiKeyResponses primaryApiKey oauthAccount userID";
const INSTRUCTIONS: [&str; 6] = ["CLAUDE.md", "rules", "agents", "skills", "commands", "output-styles"];
const SMALL_CALL: &str = r#"echo 'Reply with OK.' | claude -p --model haiku --max-turns 1 --no-session-persistence \
    --strict-mcp-config --settings '{"disableAllHooks":true}' --tools ''"#;

pub struct ClaudeClient;

fn folder(env: &Env) -> PathBuf {
    env.path(env.var("CLAUDE_CONFIG_DIR").unwrap_or("~/.claude"))
}

fn settings(env: &Env) -> Result<Value> {
    jsonc::read(&folder(env).join("settings.json"))
}

/// Those of the worker, and those that the owner's settings give it.
fn variables(settings: &Value, env: &Env) -> Provisions {
    let mut provisions = Provisions::default();
    let of_settings = settings["env"].as_object().into_iter().flatten();
    let of_settings = of_settings.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
    pass_on(env.variables().chain(of_settings), VARIABLES, &mut provisions);
    provisions.variables.retain(|(name, _)| name != "CLAUDE_CODE_TMPDIR");
    provisions
}

/// The owner's command for a key needs their credentials, so it runs outside.
fn key_from(helper: &str) -> Result<String> {
    let shell = ProcessSpec::shell(helper, Path::new("/"), ChildEnv::of_this_process(), Confinement::Trusted);
    let output = process::run(shell, BriefLimits::of_time(Duration::from_secs(60)))?;
    if output.code() != Some(0) {
        return Err(fail!("Claude Code's apiKeyHelper fails with {}", output.complaint()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// It holds the history of every project, and so can be large.
fn state(env: &Env) -> Result<Value> {
    let path = env.path(env.var("CLAUDE_CONFIG_DIR").unwrap_or("~")).join(".claude.json");
    let Some(file) = store::read_up_to(&path, 256 << 20)? else { return Ok(json!({})) };
    let state: Value = serde_json::from_slice(&file.bytes).map_err(|error| fail!("{error}").in_file(&path))?;
    Ok(only(&state, STATE))
}

impl Client for ClaudeClient {
    fn provisions(&self, env: &Env) -> Result<Provisions> {
        let settings = settings(env)?;
        let mut provisions = variables(&settings, env);
        if let Some(helper) = settings["apiKeyHelper"].as_str() {
            let key = key_from(helper)?;
            provisions.set("ANTHROPIC_API_KEY", &key);
            provisions.set("ANTHROPIC_AUTH_TOKEN", &key);
        }
        provisions.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        provisions.add_file(".claude/settings.json", only(&settings, SETTINGS));
        let state = state(env)?;
        secrets::add(state["primaryApiKey"].as_str().unwrap_or_default());
        provisions.add_file(".claude.json", state);
        for name in INSTRUCTIONS {
            provisions.show_in_home(folder(env).join(name), Path::new(".claude").join(name));
        }
        provisions.kept.push(".claude/projects");
        provisions.allow_usual("api.anthropic.com");
        provisions.pass_over("platform.claude.com claude.ai mcp-proxy.anthropic.com");
        Ok(provisions)
    }

    fn login(&self, env: &Env) -> Result<Option<Login>> {
        let settings = settings(env)?;
        let variables = variables(&settings, env);
        if settings["apiKeyHelper"].is_string() || KEYS.iter().any(|name| variables.variable(name).is_some()) {
            return Ok(None);
        }
        let stored = jsonc::read(&folder(env).join(".credentials.json"))?;
        let login = only(&stored["claudeAiOauth"], "accessToken expiresAt scopes subscriptionType rateLimitTier");
        // It empties the token of a login that has been revoked.
        let token = login["accessToken"].as_str().filter(|token| !token.is_empty());
        Ok(token.map(|token| Login {
            folder: folder(env),
            name: ".claude/.credentials.json",
            copy: json!({ "claudeAiOauth": login }),
            access_token: token.into(),
            ends_at: login["expiresAt"].as_i64().and_then(|millis| Time::of_unix_seconds(millis / 1000)),
        }))
    }

    fn missing_login(&self, env: &Env) -> Result<Option<&'static str>> {
        let provisions = self.provisions(env)?;
        let is_of_a_cloud = |name: &str| name.starts_with("CLAUDE_CODE_USE_");
        let has_key = provisions.variables.iter().any(|(name, _)| KEYS.contains(&&**name) || is_of_a_cloud(name));
        let is_logged_in = has_key || state(env)?["primaryApiKey"].is_string() || self.login(env)?.is_some();
        Ok((!is_logged_in).then_some("run `claude auth login`, or give the worker ANTHROPIC_API_KEY"))
    }

    fn renewals(&self) -> Vec<String> {
        vec![SMALL_CALL.into()]
    }
}
