//! Where a push or a `gh` command really goes, by the repository's own settings.

use super::effects::Push;
use crate::{base::git::Git, guard::shell::git::repo_in_url};

/// The settings about remotes, their addresses, branches and pushing, in git's order.
struct Settings(Vec<(String, String)>);

impl Settings {
    fn of(git: &Git) -> Option<Self> {
        git.push_settings().ok().map(Self)
    }

    fn all(&self, key: &str) -> Vec<&str> {
        self.0.iter().filter(|(name, _)| name == key).map(|(_, value)| &**value).collect()
    }

    fn last(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    /// The addresses that get a push to this remote, where they stand in the settings just as git would use them. Only git
    /// can tell the others: a `url` section rewrites addresses, and an empty one clears those before it.
    fn plain_push_urls(&self, remote: &str) -> Option<Vec<String>> {
        let mut urls = self.all(&format!("remote.{remote}.pushurl"));
        if urls.is_empty() {
            urls = self.all(&format!("remote.{remote}.url"));
        }
        let may_be_rewritten = self.0.iter().any(|(key, _)| key.starts_with("url."));
        if may_be_rewritten || urls.is_empty() || urls.contains(&"") {
            return None;
        }
        Some(urls.into_iter().map(String::from).collect())
    }
}

pub struct Plan {
    pub branches: Vec<String>,
    pub is_bulk: bool,
    /// One for each address that gets the push. `None` is no GitHub repository.
    pub repos: Vec<Option<String>>,
}

fn short(reference: &str) -> &str {
    reference.trim_start_matches('+').trim_start_matches("refs/heads/")
}

/// The current branch, or `None` if that cannot be told. A push that names each of its branches has named its remote
/// too, and so needs none. For that one, git is not asked and the name is empty.
fn current_branch_for(git: &Git, push: &Push) -> Option<String> {
    if !push.branches.iter().any(|branch| branch == "HEAD") {
        return Some(String::new());
    }
    if push.head_moved {
        return None;
    }
    git.current_branch().ok()?.map(String::from)
}

impl Plan {
    /// `None` if it pushes the current branch, and that cannot be told.
    pub fn of(git: &Git, push: &Push) -> Option<Self> {
        let settings = Settings::of(git)?;
        let head = current_branch_for(git, push)?;
        let usual = [format!("branch.{head}.pushremote"), "remote.pushdefault".into(), format!("branch.{head}.remote")];
        let remote =
            push.remote.as_deref().or_else(|| usual.iter().find_map(|key| settings.last(key))).unwrap_or("origin");
        let (mapped, mode) = (settings.all(&format!("remote.{remote}.push")), settings.last("push.default"));
        let names_nothing = push.branches == ["HEAD"] && push.unmapped.is_empty();
        let named = |name: &String| if name == "HEAD" || name == "@" { head.clone() } else { short(name).into() };
        let mut branches: Vec<_> = push.branches.iter().map(named).collect();
        for source in if names_nothing { vec![head.clone()] } else { push.unmapped.iter().map(named).collect() } {
            let destination = |refspec: &&str| {
                let (from, to) = refspec.split_once(':').unwrap_or((refspec, refspec));
                (names_nothing || short(from) == source).then(|| short(to).to_owned())
            };
            branches.extend(mapped.iter().filter_map(destination));
            let upstream = settings
                .last(&format!("branch.{source}.merge"))
                .filter(|_| matches!(mode, Some("upstream" | "tracking")));
            branches.extend(upstream.map(|name| short(name).into()));
        }
        let is_wide = |refspec: &&str| refspec.contains('*') || short(refspec) == ":";
        let is_bulk = settings.last(&format!("remote.{remote}.mirror")) == Some("true")
            || (names_nothing && if mapped.is_empty() { mode == Some("matching") } else { mapped.iter().any(is_wide) });
        let urls = settings.plain_push_urls(remote).or_else(|| git.push_urls_of(remote).ok());
        let urls = urls.unwrap_or(vec![remote.into()]);
        Some(Self { branches, is_bulk, repos: urls.iter().map(|url| repo_in_url(url)).collect() })
    }
}

/// The repository that `gh repo set-default` chose, or else the first of the remotes that gh prefers.
pub fn of_gh(git: &Git) -> Option<String> {
    let settings = Settings::of(git)?;
    let having = |ending| {
        settings
            .0
            .iter()
            .filter_map(move |(key, value)| Some((key.strip_prefix("remote.")?.strip_suffix(ending)?, value)))
    };
    let repo_of = |remote: &str| repo_in_url(&git.url_of(remote).ok()?);
    match having(".gh-resolved").next() {
        Some((remote, chosen)) if chosen == "base" => repo_of(remote),
        Some((_, chosen)) => Some(chosen.to_lowercase()),
        None => {
            let mut remotes: Vec<_> = having(".url").map(|(remote, _)| remote).collect();
            remotes.sort_by_key(|remote| {
                ["upstream", "github", "origin"].iter().position(|name| name == remote).unwrap_or(3)
            });
            remotes.into_iter().find_map(repo_of)
        }
    }
}
