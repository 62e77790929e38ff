//! Codex in a sandbox.

use std::path::{Path, PathBuf};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item};

use super::client::{Client, Login, only, pass_on};
use crate::{
    base::{env::Env, error::Result, secrets, text::among, time::Time},
    guard::sandbox::Provisions,
    runtime::{jsonc, toml},
};

const VARIABLES: &str = "OPENAI_ CODEX_API_KEY CODEX_CA_CERTIFICATE";
/// Besides those that start with `model`. The owner's hooks and servers are left out, as they may hold secrets.
const SETTINGS: &str = "chatgpt_base_url openai_base_url service_tier personality instructions developer_instructions \
    project_doc_max_bytes project_doc_fallback_filenames features tools web_search analytics forced_login_method \
    forced_chatgpt_workspace_id";
const INSTRUCTIONS: [&str; 4] = ["AGENTS.md", "AGENTS.override.md", "rules", "prompts"];
/// Its server ends with its input, even in the middle of a renewal that it has begun on the side, and the new tokens are
/// then lost. So the input stays open until the answer has come and the login's file has stopped changing.
const READ_ACCOUNT: &str = r#"mkfifo answered && {
    echo '{"id":1,"method":"initialize","params":{"clientInfo":{"name":"oacp","version":"1"}}}'
    echo '{"method":"initialized"}'
    echo '{"id":2,"method":"account/read","params":{"refreshToken":MUST_RENEW}}'
    cat answered
    stored() { cksum < "${CODEX_HOME:-$HOME/.codex}/auth.json"; }
    while before=$(stored); sleep 8; [ "$before" != "$(stored)" ]; do :; done
} | codex app-server | { grep -q '"id":2[,}]'; : > answered; cat; }"#;

pub struct CodexClient;

fn folder(env: &Env) -> PathBuf {
    env.path(env.var("CODEX_HOME").unwrap_or("~/.codex"))
}

/// The owner's settings that hold inside, with only the provider that is in use.
fn config(env: &Env) -> Result<DocumentMut> {
    let mut config = toml::read(&folder(env).join("config.toml"))?;
    config.retain(|key, _| key.starts_with("model") || among(key, SETTINGS));
    let chosen = config.get("model_provider").and_then(Item::as_str).unwrap_or("openai").to_owned();
    if let Some(providers) = config.get_mut("model_providers").and_then(Item::as_table_like_mut) {
        let others: Vec<String> =
            providers.iter().map(|(name, _)| name.into()).filter(|name| *name != chosen).collect();
        for name in others {
            providers.remove(&name);
        }
    }
    Ok(config)
}

fn provider(config: &DocumentMut) -> Option<&Item> {
    config.get("model_providers")?.as_table_like()?.iter().next().map(|(_, provider)| provider)
}

fn provide_for(provider: &Item, env: &Env, provisions: &mut Provisions) {
    let text = |key| provider.get(key).and_then(Item::as_str);
    provisions.allow_named(text("base_url").unwrap_or_default());
    secrets::add(text("experimental_bearer_token").unwrap_or_default());
    let headers = provider.get("env_http_headers").and_then(Item::as_table_like);
    let of_headers = headers.into_iter().flat_map(|headers| headers.iter()).filter_map(|(_, name)| name.as_str());
    for name in text("env_key").into_iter().chain(of_headers) {
        if let Some(value) = env.var(name) {
            secrets::add(value);
            provisions.set(name, value);
        }
    }
}

fn needs_no_login(env: &Env) -> Result<bool> {
    let has_own_key = |provider: &Item| provider.get("requires_openai_auth").and_then(Item::as_bool) != Some(true);
    Ok(env.var("CODEX_API_KEY").is_some() || provider(&config(env)?).is_some_and(has_own_key))
}

/// The token is a JWT.
fn end_of(token: &str) -> Option<Time> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    Time::of_unix_seconds(serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_i64()?)
}

impl Client for CodexClient {
    fn provisions(&self, env: &Env) -> Result<Provisions> {
        let mut provisions = Provisions::default();
        pass_on(env.variables(), VARIABLES, &mut provisions);
        let config = config(env)?;
        if let Some(provider) = provider(&config) {
            provide_for(provider, env, &mut provisions);
        }
        for key in ["chatgpt_base_url", "openai_base_url"] {
            provisions.allow_named(config.get(key).and_then(Item::as_str).unwrap_or_default());
        }
        // A comment may hold an old key.
        let text = config.to_string();
        let settings: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
        provisions.add_file(".codex/config.toml", settings.join("\n"));
        let stored = jsonc::read(&folder(env).join("auth.json"))?;
        if let Some(key) = stored["OPENAI_API_KEY"].as_str()
            && stored["tokens"].is_null()
        {
            secrets::add(key);
            provisions.add_file(".codex/auth.json", only(&stored, "auth_mode OPENAI_API_KEY"));
        }
        for name in INSTRUCTIONS {
            provisions.show_in_home(folder(env).join(name), Path::new(".codex").join(name));
        }
        provisions.kept.push(".codex/sessions");
        provisions.allow_usual("api.openai.com chatgpt.com");
        provisions.pass_over("auth.openai.com ab.chatgpt.com");
        Ok(provisions)
    }

    fn login(&self, env: &Env) -> Result<Option<Login>> {
        if needs_no_login(env)? {
            return Ok(None);
        }
        let stored = jsonc::read(&folder(env).join("auth.json"))?;
        let Some(token) = stored["tokens"]["access_token"].as_str() else { return Ok(None) };
        secrets::add(stored["tokens"]["id_token"].as_str().unwrap_or_default());
        let mut copy = only(&stored, "auth_mode last_refresh");
        copy["tokens"] = only(&stored["tokens"], "id_token access_token account_id");
        // It does not read a file that lacks this key.
        copy["tokens"]["refresh_token"] = json!("");
        Ok(Some(Login {
            folder: folder(env),
            name: ".codex/auth.json",
            copy,
            access_token: token.into(),
            ends_at: end_of(token),
        }))
    }

    fn missing_login(&self, env: &Env) -> Result<Option<&'static str>> {
        let has_stored_key = jsonc::read(&folder(env).join("auth.json"))?["OPENAI_API_KEY"].is_string();
        let is_logged_in = has_stored_key || needs_no_login(env)? || self.login(env)?.is_some();
        Ok((!is_logged_in).then_some("run `codex login`, or give the worker CODEX_API_KEY"))
    }

    /// It renews a token that is ending or refused without being told to, and would do so twice if it were told.
    fn renewals(&self) -> Vec<String> {
        vec![READ_ACCOUNT.replace("MUST_RENEW", "false"), READ_ACCOUNT.replace("MUST_RENEW", "true")]
    }
}
