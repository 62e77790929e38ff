//! The calls that we make on a forge.

use std::path::PathBuf;

use http::Method;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    client::Client,
    dialect::{Dialect, Endpoints, in_query},
    gitea::Gitea,
    github::GitHub,
    site::Site,
    token,
    types::{Comment, Edited, Failure, Issue, Labelling, LineComment, Pull, Review},
};
use crate::{
    base::{
        env::Env,
        error::{Result, fail},
        git::{Branch, CommitId},
        time::{Span, Time},
    },
    fleet::lifecycle::Proposal,
    protocol::settings::ForgeKind,
};

/// How far the forge's clock may be behind ours.
const CLOCK_SLACK_SECONDS: i64 = 86_400;
const LOG_BYTES: usize = 4000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rights {
    Write,
    None,
    /// The forge does not tell this token.
    Unknown,
}

pub struct Forge {
    pub api: Endpoints,
    pub kind: ForgeKind,
    pub token: String,
    dialect: &'static dyn Dialect,
}

/// It asks without a token, since the site may be neither.
fn kind_of(site: &Site) -> Result<ForgeKind> {
    if site.is_githubs_own() {
        return Ok(ForgeKind::GitHub);
    }
    let client = Client::new(None, &[], None);
    let version = client.get(&format!("{}/version", site.api_root(ForgeKind::Gitea)))?;
    if version.parse::<Value>().is_ok_and(|it| it["version"].is_string()) {
        return Ok(ForgeKind::Gitea);
    }
    let meta = client.get(&format!("{}/meta", site.api_root(ForgeKind::GitHub)))?;
    // A private site answers only those who have signed in, and only where it has such a path.
    match (version.status, meta.status) {
        (_, 200) if meta.parse::<Value>().is_ok_and(|it| it["installed_version"].is_string()) => Ok(ForgeKind::GitHub),
        (403, 404) => Ok(ForgeKind::Gitea),
        (500.., _) => version.parse::<Value>().map(|_| ForgeKind::Gitea),
        _ => Err(fail!("{} does not say which kind of forge it is", site.url)
            .hint("run `oacp config set project.forge.kind KIND`, with github or gitea")),
    }
}

impl Forge {
    pub fn new(site: Site, kind: Option<ForgeKind>, cache_dir: Option<PathBuf>, env: &Env) -> Result<Self> {
        let kind = kind.map_or_else(|| kind_of(&site), Ok)?;
        let dialect: &dyn Dialect = match kind {
            ForgeKind::GitHub => &GitHub,
            ForgeKind::Gitea => &Gitea,
        };
        let token = token::find(&site, kind, env)?;
        let client = Client::new(Some(token.clone()), dialect.headers(), cache_dir);
        let api = Endpoints { client, root: site.api_root(kind), site, paging: dialect.paging() };
        Ok(Self { api, kind, token, dialect })
    }

    fn write(&self, method: Method, path: &str, body: Value) -> Result<Pull> {
        self.api.client.send(method, &self.api.url(path), &body)?.parse()
    }

    /// Whether the token's account may push. `None` if the forge does not say.
    pub fn may_push(&self) -> Result<Option<bool>> {
        Ok(self.api.get::<Value>("")?["permissions"]["push"].as_bool())
    }

    /// The open ones, newest first, as far down as the oldest that is wanted.
    pub fn open_pulls(&self, oldest: u64) -> Result<Vec<Pull>> {
        let has_enough = |pulls: &[Pull]| pulls.last().is_some_and(|pull| pull.number <= oldest);
        self.api.list_until("/pulls?state=open", None, has_enough)
    }

    pub fn pull(&self, number: u64) -> Result<Pull> {
        self.api.get(&format!("/pulls/{number}"))
    }

    /// One that was opened for this proposal, though we never heard so.
    pub fn lost_pull(&self, proposal: &Proposal) -> Result<Option<Pull>> {
        let earliest = proposal.begun_at_utc - Span::of_seconds(CLOCK_SLACK_SECONDS);
        let is_its = |pull: &Pull| {
            self.dialect.branch_of(pull) == &*proposal.branch
                && pull.head.repo == pull.base.repo
                && !proposal.replaces.contains(&pull.number)
        };
        let is_too_old = |time: Time| time < earliest;
        let has_enough = |pulls: &[Pull]| pulls.iter().any(|pull| is_its(pull) || is_too_old(pull.created_at));
        let path = format!("/pulls?state=all{}", self.dialect.only_of_branch(&self.api.site, &proposal.branch));
        Ok(self.api.list_until(&path, None, has_enough)?.into_iter().find(is_its))
    }

    pub fn open_pull(&self, head: &Branch, base: &Branch, title: &str, body: &str) -> Result<Pull> {
        self.write(Method::POST, "/pulls", json!({ "head": head, "base": base, "title": title, "body": body }))
    }

    pub fn retarget(&self, pull: &Pull, base: &Branch) -> Result<Pull> {
        self.write(Method::PATCH, &format!("/pulls/{}", pull.number), json!({ "base": base }))
    }

    pub fn close(&self, pull: &Pull) -> Result<Pull> {
        self.write(Method::PATCH, &format!("/pulls/{}", pull.number), json!({ "state": "closed" }))
    }

    pub fn set_draft(&self, pull: &Pull, is_draft: bool) -> Result<()> {
        self.dialect.set_draft(&self.api, pull, is_draft)
    }

    pub fn failures(&self, commit: &CommitId) -> Result<Vec<Failure>> {
        self.dialect.failures(&self.api, commit)
    }

    pub fn end_of_log(&self, job: u64) -> Result<Option<String>> {
        self.api.client.tail(&self.api.url(&format!("/actions/jobs/{job}/logs")), LOG_BYTES)
    }

    /// Those that their reviewers have not taken back by an approval since, and that nobody has dismissed.
    pub fn requests_for_changes(&self, number: u64) -> Result<Vec<Review>> {
        let mut requests: Vec<Review> = Vec::new();
        for review in self.api.list::<Review>(&format!("/pulls/{number}/reviews"))? {
            if review.state == "APPROVED" {
                requests.retain(|earlier| earlier.user.login != review.user.login);
            } else if review.state == self.dialect.changes_requested() && !review.dismissed {
                requests.push(review);
            }
        }
        Ok(requests)
    }

    pub fn line_comments(&self, number: u64, review: &Review) -> Result<Vec<LineComment>> {
        self.api.list(&format!("/pulls/{number}/reviews/{}/comments", review.id))
    }

    /// Of an issue or a pull request, oldest first.
    pub fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        self.api.list(&format!("/issues/{number}/comments"))
    }

    pub fn comment(&self, number: u64, body: &str) -> Result<()> {
        let url = self.api.url(&format!("/issues/{number}/comments"));
        self.api.client.send(Method::POST, &url, &json!({ "body": body }))?.parse::<IgnoredAny>().map(drop)
    }

    pub fn issues_with(&self, label: &str) -> Result<Vec<Issue>> {
        let path = format!("/issues?state=open&labels={}{}", in_query(label), self.dialect.only_issues());
        let mut issues: Vec<Issue> = self.api.list(&path)?;
        issues.retain(|issue| issue.is_open_with(label));
        issues.sort_by_key(|issue| issue.number);
        issues.dedup_by_key(|issue| issue.number);
        Ok(issues)
    }

    /// `None` if it has been deleted or moved.
    pub fn issue(&self, number: u64) -> Result<Option<Issue>> {
        let answer = self.api.client.get(&self.api.url(&format!("/issues/{number}")))?;
        if matches!(answer.status, 404 | 410) {
            return Ok(None);
        }
        // One that was moved to another repository redirects there, and has another number.
        Ok(Some(answer.parse::<Issue>()?).filter(|issue| issue.number == number))
    }

    pub fn labelling(&self, issue: &Issue, label: &str) -> Result<Option<Labelling>> {
        self.dialect.labelling(&self.api, issue, label)
    }

    pub fn edited(&self, issue: &Issue, labelling: &Labelling) -> Result<Edited> {
        if labelling.is_renamed_since { Ok(Edited::Yes) } else { self.dialect.edited(&self.api, issue, labelling) }
    }

    pub fn rights_of(&self, login: &str) -> Result<Rights> {
        #[derive(Deserialize)]
        struct Permission {
            permission: String,
        }
        let answer = self.api.client.get(&self.api.url(&format!("/collaborators/{}/permission", in_query(login))))?;
        Ok(match answer.status {
            403 => Rights::Unknown,
            404 => Rights::None,
            _ => match &*answer.parse::<Permission>()?.permission {
                "owner" | "admin" | "write" => Rights::Write,
                _ => Rights::None,
            },
        })
    }
}
