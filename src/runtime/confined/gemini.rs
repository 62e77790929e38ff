//! Gemini CLI in a sandbox.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::client::{Client, Login, only, pass_on};
use crate::{
    base::{env::Env, error::Result, store, time::Time},
    guard::sandbox::Provisions,
    runtime::jsonc,
};

const VARIABLES: &str = "GEMINI_API_KEY GEMINI_MODEL GOOGLE_API_KEY GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION GOOGLE_GENAI_ \
    GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL CODE_ASSIST_ENDPOINT";
/// The owner's hooks and servers are left out, as they may hold secrets.
const SETTINGS: &str = "general model modelConfigs privacy security context tools experimental";
const INSTRUCTIONS: [&str; 4] = ["GEMINI.md", "skills", "agents", "policies"];
const SMALL_CALL: &str = "echo 'Reply with OK.' | GEMINI_CLI_TRUST_WORKSPACE=true NO_BROWSER=true gemini \
    --extensions none --allowed-mcp-server-names none --output-format json";

pub struct GeminiClient;

fn folder(env: &Env) -> PathBuf {
    env.path(env.var("GEMINI_CLI_HOME").unwrap_or("~")).join(".gemini")
}

fn settings(env: &Env) -> Result<Value> {
    jsonc::read(&folder(env).join("settings.json"))
}

/// What stands after the `=` in a `.env` file, without its quotes and its comment.
fn value_in(text: &str) -> &str {
    let text = text.trim();
    for quote in ['"', '\'', '`'] {
        if let Some((value, _)) = text.strip_prefix(quote).and_then(|rest| rest.split_once(quote)) {
            return value;
        }
    }
    text.split_once('#').map_or(text, |(value, _)| value.trim_end())
}

/// Each `NAME=value` of a `.env` file.
fn assignments_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.lines().filter_map(|line| line.trim().trim_start_matches("export ").split_once('='));
    pairs.map(|(name, value)| (name.trim(), value_in(value)))
}

/// Those of the worker, and those of the files in which people keep their key.
fn variables(env: &Env) -> Result<Provisions> {
    let mut provisions = Provisions::default();
    for path in [env.path("~/.env"), folder(env).join(".env")].iter().filter(|path| path.is_file()) {
        let text = String::from_utf8_lossy(&store::require(path)?.bytes).into_owned();
        pass_on(assignments_in(&text), VARIABLES, &mut provisions);
    }
    pass_on(env.variables(), VARIABLES, &mut provisions);
    Ok(provisions)
}

impl Client for GeminiClient {
    fn provisions(&self, env: &Env) -> Result<Provisions> {
        let mut provisions = variables(env)?;
        let mut settings = only(&settings(env)?, SETTINGS);
        if let Some(tools) = settings.get_mut("tools").and_then(Value::as_object_mut) {
            // Its own sandbox is a container, which cannot be started inside ours.
            tools.shift_remove("sandbox");
        }
        provisions.add_file(".gemini/settings.json", settings);
        for name in INSTRUCTIONS {
            provisions.show_in_home(folder(env).join(name), Path::new(".gemini").join(name));
        }
        provisions.kept.push(".gemini/tmp");
        provisions.allow_usual("generativelanguage.googleapis.com cloudcode-pa.googleapis.com oauth2.googleapis.com");
        provisions.pass_over("play.googleapis.com www.googleapis.com");
        Ok(provisions)
    }

    fn login(&self, env: &Env) -> Result<Option<Login>> {
        let is_chosen = settings(env)?["security"]["auth"]["selectedType"] == "oauth-personal";
        if !is_chosen && variables(env)?.variable("GOOGLE_GENAI_USE_GCA") != Some("true") {
            return Ok(None);
        }
        let stored = jsonc::read(&folder(env).join("oauth_creds.json"))?;
        Ok(stored["access_token"].as_str().map(|token| Login {
            folder: folder(env),
            name: ".gemini/oauth_creds.json",
            access_token: token.into(),
            ends_at: stored["expiry_date"].as_i64().and_then(|millis| Time::of_unix_seconds(millis / 1000)),
            // If it knew when its token ends, it would give that up five minutes before.
            copy: only(&stored, "access_token scope token_type"),
        }))
    }

    fn missing_login(&self, env: &Env) -> Result<Option<&'static str>> {
        let variables = variables(env)?;
        let keys = ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"];
        let is_logged_in = keys.iter().any(|name| variables.variable(name).is_some()) || self.login(env)?.is_some();
        Ok((!is_logged_in).then_some("run `gemini` and sign in, or give the worker GEMINI_API_KEY"))
    }

    fn renewals(&self) -> Vec<String> {
        vec![SMALL_CALL.into()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_of_an_env_file_has_no_quotes_and_no_comment() {
        let text = "A=plain\nexport B = \"with # sign\" # old\nC='single'\nD=bare # old\n";
        let values: Vec<_> = assignments_in(text).collect();
        assert_eq!(values, [("A", "plain"), ("B", "with # sign"), ("C", "single"), ("D", "bare")]);
    }
}
