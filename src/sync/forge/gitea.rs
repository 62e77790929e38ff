//! Gitea, and Forgejo.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    client::Client,
    dialect::{Dialect, Endpoints},
    site::Site,
    types::{Account, Edited, Failure, Issue, Label, Labelling, Pull, any_time, or_default},
};
use crate::base::{error::Result, git::CommitId, time::Time};

/// A title that starts with it makes a draft.
const DRAFT: &str = "WIP: ";

pub struct Gitea;

#[derive(Deserialize)]
struct Event {
    id: u64,
    #[serde(rename = "type")]
    kind: String,
    #[serde(default, deserialize_with = "or_default")]
    user: Account,
    /// For a label, `1` where it was added.
    body: String,
    #[serde(deserialize_with = "any_time")]
    created_at: Time,
    label: Option<Label>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    head_sha: String,
}

/// The times of the versions of an issue's text, of which one that was never edited has none. The API lacks them, so this
/// asks what the site's own page does, which answers only for a public repository.
fn times_of_versions(api: &Endpoints, issue: &Issue) -> Option<Vec<Time>> {
    let url = format!("{}/issues/{}/content-history/list?comment_id=0", api.site.repository_url(), issue.number);
    let answer: Value = Client::new(None, &[], None).get(&url).ok()?.parse().ok()?;
    let time = |version: &Value| {
        let (_, rest) = version["name"].as_str()?.rsplit_once(" datetime=\"")?;
        Time::lenient(rest.split('"').next()?)
    };
    match answer.get("results")? {
        Value::Null => Some(Vec::new()),
        versions => versions.as_array()?.iter().map(time).collect(),
    }
}

impl Dialect for Gitea {
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("accept", "application/json")]
    }

    fn paging(&self) -> (&'static str, usize) {
        ("limit", 50)
    }

    fn changes_requested(&self) -> &'static str {
        "REQUEST_CHANGES"
    }

    fn only_of_branch(&self, _: &Site, _: &str) -> String {
        String::new()
    }

    fn only_issues(&self) -> &'static str {
        "&type=issues"
    }

    /// Its `ref` changes once the branch is deleted.
    fn branch_of<'a>(&self, pull: &'a Pull) -> &'a str {
        &pull.head.label
    }

    fn set_draft(&self, api: &Endpoints, pull: &Pull, is_draft: bool) -> Result<()> {
        let plain = pull.title.strip_prefix(DRAFT).unwrap_or(&pull.title);
        let title = if is_draft { format!("{DRAFT}{plain}") } else { plain.into() };
        let url = api.url(&format!("/pulls/{}", pull.number));
        api.client.send(Method::PATCH, &url, &json!({ "title": title }))?.parse::<Pull>().map(drop)
    }

    fn failures(&self, api: &Endpoints, commit: &CommitId) -> Result<Vec<Failure>> {
        let mut failures = api.failed_statuses(commit)?;
        // A job's status is named `WORKFLOW / JOB (EVENT)`. A site without Actions has no such list.
        if failures.iter().any(|failure| failure.name.contains(" / ")) {
            let jobs: Vec<Job> =
                api.list_until("/actions/jobs?status=failure", Some("jobs"), |_| false).unwrap_or_default();
            for failure in &mut failures {
                let is_its =
                    |job: &&Job| job.head_sha == **commit && failure.name.contains(&format!(" / {} (", job.name));
                failure.job = jobs.iter().filter(is_its).map(|job| job.id).max();
            }
        }
        Ok(failures)
    }

    fn labelling(&self, api: &Endpoints, issue: &Issue, label: &str) -> Result<Option<Labelling>> {
        // With no page named, the timeline comes whole. Its pages do not tell whether more follow.
        let events: Option<Vec<Event>> = api.get(&format!("/issues/{}/timeline", issue.number))?;
        let mut events = events.unwrap_or_default();
        events.sort_by_key(|event| event.id);
        let is_it = |event: &Event| {
            event.kind == "label" && event.body == "1" && event.label.as_ref().is_some_and(|it| it.is(label))
        };
        let Some(at) = events.iter().rposition(is_it) else { return Ok(None) };
        let is_renamed_since = events[at..].iter().any(|event| event.kind == "change_title");
        let event = events.swap_remove(at);
        Ok(Some(Labelling { id: event.id, by: event.user, at: event.created_at, is_renamed_since }))
    }

    fn edited(&self, api: &Endpoints, issue: &Issue, labelling: &Labelling) -> Result<Edited> {
        Ok(match times_of_versions(api, issue) {
            Some(times) => Edited::at(times.into_iter().max(), labelling),
            None if issue.updated_at > labelling.at => Edited::Perhaps,
            None => Edited::No,
        })
    }
}
