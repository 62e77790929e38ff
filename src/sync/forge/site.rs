//! Where the project's repository is on a forge.

use crate::{
    base::{
        error::{Result, fail},
        git::Git,
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{FORGE_URL, ForgeKind},
    },
};

#[derive(Debug, Clone, PartialEq)]
pub struct Site {
    /// With no login, and no slash at its end.
    pub url: String,
    /// `owner/name`.
    pub repository: String,
}

fn without_login(authority: &str) -> &str {
    authority.rsplit('@').next().unwrap_or(authority)
}

/// A remote's address as the root of a site, where it can have one, and a path.
fn split(remote: &str) -> (Option<String>, &str) {
    match remote.split_once("://") {
        Some((scheme, rest)) => {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            let host = without_login(authority);
            let root = match scheme {
                "http" | "https" => Some(format!("{scheme}://{host}")),
                "file" => None,
                _ => host.split(':').next().map(|name| format!("https://{name}")),
            };
            (root, path)
        }
        None => match remote.split_once(':') {
            Some((authority, path)) if !authority.contains('/') => {
                (Some(format!("https://{}", without_login(authority))), path)
            }
            _ => (None, remote),
        },
    }
}

/// The site that a remote's address suggests, and the repository's name.
fn parse(remote: &str) -> Option<(Option<String>, String)> {
    let (root, path) = split(remote);
    let mut parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    let name = parts.pop()?;
    let repository = format!("{}/{}", parts.pop()?, name.strip_suffix(".git").unwrap_or(name));
    if !repository.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c)) {
        return None;
    }
    // Only a web address has the folder under which its site lies.
    let folder: String =
        if remote.starts_with("http") { parts.iter().map(|it| format!("/{it}")).collect() } else { String::new() };
    Some((root.map(|root| root.replace("://ssh.github.com", "://github.com") + &folder), repository))
}

impl Site {
    pub fn of(git: &Git, settings: &ProjectSettings) -> Result<Self> {
        if !git.has_origin()? {
            return Err(fail!("the repository has no remote `origin`").hint("add it with `git remote add origin URL`"));
        }
        let (suggested, repository) = parse(&git.url_of("origin")?)
            .ok_or_else(|| fail!("the address of `origin` does not end in an owner and a repository's name"))?;
        let is_same = |url: &String| parse(url).is_some_and(|(_, pushed_to)| pushed_to == repository);
        if !matches!(&git.push_urls_of("origin")?[..], [only] if is_same(only)) {
            return Err(fail!("`origin` pushes to another repository than {repository}, or to several")
                .hint("a pull request's branch lies in the repository itself; see `git remote -v`"));
        }
        let url = settings.get(&FORGE_URL).or(suggested).ok_or_else(|| {
            fail!("the address of `origin` names no site")
                .hint("run `oacp config set project.forge.url URL`, and `oacp config set project.forge.kind KIND`")
        })?;
        Ok(Self { url: url.trim_end_matches('/').replace("://api.github.com", "://github.com"), repository })
    }

    pub fn host(&self) -> &str {
        self.url.split('/').nth(2).unwrap_or_default()
    }

    /// GitHub itself runs it, and not a company.
    pub fn is_githubs_own(&self) -> bool {
        self.host() == "github.com" || self.host().ends_with(".ghe.com")
    }

    pub fn api_root(&self, kind: ForgeKind) -> String {
        match kind {
            ForgeKind::GitHub if self.is_githubs_own() => format!("https://api.{}", self.host()),
            ForgeKind::GitHub => format!("{}/api/v3", self.url),
            ForgeKind::Gitea => format!("{}/api/v1", self.url),
        }
    }

    pub fn repository_url(&self) -> String {
        format!("{}/{}", self.url, self.repository)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_of_a_remote_gives_its_site_without_a_login() {
        for (remote, site) in [
            ("git@github.com:o/r.git", Some("https://github.com")),
            ("ssh://git@ssh.github.com:443/o/r", Some("https://github.com")),
            ("https://me:made-up@example.com:3000/code/o/r.git/", Some("https://example.com:3000/code")),
            ("/srv/git/o/r.git", None),
        ] {
            assert_eq!(parse(remote), Some((site.map(String::from), "o/r".into())), "{remote}");
        }
        assert_eq!(parse("example.com:r.git"), None);
    }

    #[test]
    fn the_api_lies_elsewhere_on_a_companys_own_server() {
        let root = |url: &str| Site { url: url.into(), repository: "o/r".into() }.api_root(ForgeKind::GitHub);
        assert_eq!(root("https://github.com"), "https://api.github.com");
        assert_eq!(root("https://acme.ghe.com"), "https://api.acme.ghe.com");
        assert_eq!(root("https://code.example.com"), "https://code.example.com/api/v3");
    }
}
