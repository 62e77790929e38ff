//! The token for the forge. It is only ever in memory, and in a request's header.

use std::{path::Path, time::Duration};

use super::site::Site;
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        process::{self, BriefLimits, ChildEnv, Confinement, ProcessSpec},
        secrets, store, yaml,
    },
    protocol::settings::ForgeKind,
};

const LONGEST_WAIT: Duration = Duration::from_secs(20);

fn of_gh(site: &Site, env: &Env) -> Result<Option<String>> {
    let names = if site.is_githubs_own() { secrets::GITHUB_TOKENS } else { secrets::ENTERPRISE_TOKENS };
    if let Some(token) = names.into_iter().find_map(|name| env.var(name)) {
        return Ok(Some(token.into()));
    }
    let Some(gh) = env.which("gh") else { return Ok(None) };
    let mut spec = ProcessSpec::new(gh, Path::new("/"), ChildEnv::of_this_process(), Confinement::Trusted);
    spec.args(["auth", "token", "--hostname", site.host()]);
    let output = process::run(spec, BriefLimits::of_time(LONGEST_WAIT))?;
    Ok((output.code() == Some(0)).then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned()))
}

/// A token that is meant for another site is never taken.
fn of_tea(site: &Site, env: &Env) -> Result<Option<String>> {
    let is_ours = |url: &str| url.trim_end_matches('/') == site.url;
    if let Some(token) = env.var(secrets::GITEA_TOKEN)
        && env.var("GITEA_INSTANCE_URL").is_none_or(is_ours)
    {
        return Ok(Some(token.into()));
    }
    let usual = if cfg!(target_os = "macos") { "~/Library/Application Support" } else { "~/.config" };
    let path = env.path(env.var("XDG_CONFIG_HOME").unwrap_or(usual)).join("tea/config.yml");
    let Some(file) = store::read(&path)? else { return Ok(None) };
    // A parser's complaint could quote the token.
    let settings = yaml::parse(&file.bytes).map_err(|_| fail!("it is not YAML").in_file(&path))?.to_value();
    let mut logins = settings["logins"].as_array().into_iter().flatten();
    let login = logins.find(|login| login["url"].as_str().is_some_and(is_ours));
    Ok(login.and_then(|login| login["token"].as_str()).map(String::from))
}

pub fn find(site: &Site, kind: ForgeKind, env: &Env) -> Result<String> {
    let (token, tool) = match (env.var(secrets::FORGE_TOKEN), kind) {
        (Some(token), _) => (Some(token.into()), ""),
        (None, ForgeKind::GitHub) => (of_gh(site, env)?, "gh auth login"),
        (None, ForgeKind::Gitea) => (of_tea(site, env)?, "tea login add"),
    };
    let token: String = token.filter(|token| !token.is_empty()).ok_or_else(|| {
        fail!("there is no token for {}", site.url).hint(format!("set {}, or run `{tool}`", secrets::FORGE_TOKEN))
    })?;
    secrets::add(&token);
    if !token.chars().all(|c| c.is_ascii_graphic()) {
        return Err(fail!("the forge's token has a space, or a character that no token has").hint("copy it again"));
    }
    Ok(token)
}
