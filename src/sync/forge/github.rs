//! GitHub, and a company's own server of it.

use std::collections::BTreeMap;

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    dialect::{Dialect, Endpoints, in_query},
    site::Site,
    types::{Account, Edited, Failure, Issue, Label, Labelling, Pull, any_time, or_default},
};
use crate::base::{
    error::{ErrorKind, Result, fail},
    git::CommitId,
    text,
    time::Time,
};

pub struct GitHub;

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
    output: Output,
    app: Option<App>,
}

#[derive(Deserialize)]
struct Output {
    title: Option<String>,
    summary: Option<String>,
    text: Option<String>,
}

#[derive(Deserialize)]
struct App {
    slug: Option<String>,
}

impl CheckRun {
    fn failure(self) -> Option<Failure> {
        if !has_failed(self.conclusion.as_deref()) {
            return None;
        }
        let Output { title, summary, text } = self.output;
        let words: Vec<String> = [title, summary, text].into_iter().flatten().collect();
        // A job of Actions has the id of its check run.
        let is_job = self.app.and_then(|app| app.slug).is_some_and(|slug| slug == "github-actions");
        Some(Failure {
            key: format!("check {}", self.id),
            name: self.name,
            words: words.join("\n"),
            job: is_job.then_some(self.id),
        })
    }
}

/// A check that has run again, in another suite, is listed both times.
fn newest_of_each(mut runs: Vec<CheckRun>) -> impl Iterator<Item = CheckRun> {
    runs.sort_by_key(|run| run.id);
    let key = |run: &CheckRun| (run.app.as_ref().and_then(|app| app.slug.clone()), run.name.clone());
    runs.into_iter().map(|run| (key(&run), run)).collect::<BTreeMap<_, _>>().into_values()
}

#[derive(Deserialize)]
struct WorkflowRun {
    id: u64,
    workflow_id: u64,
    conclusion: Option<String>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: String,
    conclusion: Option<String>,
}

fn has_failed(conclusion: Option<&str>) -> bool {
    matches!(conclusion, Some("failure" | "timed_out"))
}

/// Of the newest run of each workflow of Actions.
fn failed_jobs(api: &Endpoints, commit: &CommitId) -> Result<Vec<Failure>> {
    let mut runs: Vec<WorkflowRun> =
        api.list_until(&format!("/actions/runs?head_sha={commit}"), Some("workflow_runs"), |_| false)?;
    runs.sort_by_key(|run| run.id);
    let newest: BTreeMap<u64, WorkflowRun> = runs.into_iter().map(|run| (run.workflow_id, run)).collect();
    let mut failures = Vec::new();
    for run in newest.values().filter(|run| has_failed(run.conclusion.as_deref())) {
        let jobs: Vec<Job> = api.list_until(&format!("/actions/runs/{}/jobs", run.id), Some("jobs"), |_| false)?;
        for Job { id, name, .. } in jobs.into_iter().filter(|job| has_failed(job.conclusion.as_deref())) {
            failures.push(Failure { key: format!("check {id}"), name, words: String::new(), job: Some(id) });
        }
    }
    Ok(failures)
}

#[derive(Deserialize)]
struct Event {
    id: u64,
    event: String,
    #[serde(default, deserialize_with = "or_default")]
    actor: Account,
    #[serde(deserialize_with = "any_time")]
    created_at: Time,
    label: Option<Label>,
}

/// For what REST lacks. A failure comes with the status 200.
fn graphql(api: &Endpoints, query: &str, variables: Value) -> Result<Value> {
    let url = format!("{}/graphql", api.root.trim_end_matches("/v3"));
    let body = json!({ "query": query, "variables": variables });
    let mut answer: Value = api.client.send(Method::POST, &url, &body)?.parse()?;
    match answer["errors"].as_array().filter(|errors| !errors.is_empty()) {
        Some(errors) => {
            let said = text::list(errors.iter().filter_map(|error| error["message"].as_str()));
            Err(fail!("the forge refuses a request to {url}: {}", text::head(&text::one_line(&said), 300)))
        }
        None => Ok(answer.get_mut("data").map(Value::take).unwrap_or_default()),
    }
}

impl Dialect for GitHub {
    fn headers(&self) -> &'static [(&'static str, &'static str)] {
        &[("accept", "application/vnd.github+json"), ("x-github-api-version", "2022-11-28")]
    }

    fn paging(&self) -> (&'static str, usize) {
        ("per_page", 100)
    }

    fn changes_requested(&self) -> &'static str {
        "CHANGES_REQUESTED"
    }

    fn only_of_branch(&self, site: &Site, branch: &str) -> String {
        let owner = site.repository.split('/').next().unwrap_or_default();
        format!("&head={}", in_query(&format!("{owner}:{branch}")))
    }

    fn only_issues(&self) -> &'static str {
        ""
    }

    fn branch_of<'a>(&self, pull: &'a Pull) -> &'a str {
        &pull.head.name
    }

    fn set_draft(&self, api: &Endpoints, pull: &Pull, is_draft: bool) -> Result<()> {
        if pull.draft == is_draft {
            return Ok(());
        }
        let name = if is_draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query = format!("mutation($id: ID!) {{ {name}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}");
        graphql(api, &query, json!({ "id": pull.node_id })).map(drop)
    }

    fn failures(&self, api: &Endpoints, commit: &CommitId) -> Result<Vec<Failure>> {
        let mut failures = api.failed_statuses(commit)?;
        let checks = format!("/commits/{commit}/check-runs");
        match api.list_until::<CheckRun>(&checks, Some("check_runs"), |_| false) {
            Ok(runs) => failures.extend(newest_of_each(runs).filter_map(CheckRun::failure)),
            // A fine-grained token cannot be given the right to read checks.
            Err(error) if error.kind == ErrorKind::Refused => failures.extend(failed_jobs(api, commit)?),
            Err(error) => return Err(error),
        }
        Ok(failures)
    }

    fn labelling(&self, api: &Endpoints, issue: &Issue, label: &str) -> Result<Option<Labelling>> {
        let mut events: Vec<Event> = api.list(&format!("/issues/{}/events", issue.number))?;
        events.sort_by_key(|event| (event.created_at, event.id));
        let is_it = |event: &Event| event.event == "labeled" && event.label.as_ref().is_some_and(|it| it.is(label));
        let Some(at) = events.iter().rposition(is_it) else { return Ok(None) };
        let is_renamed_since = events[at..].iter().any(|event| event.event == "renamed");
        let event = events.swap_remove(at);
        Ok(Some(Labelling { id: event.id, by: event.actor, at: event.created_at, is_renamed_since }))
    }

    fn edited(&self, api: &Endpoints, issue: &Issue, labelling: &Labelling) -> Result<Edited> {
        let (owner, name) = api.site.repository.split_once('/').unwrap_or_default();
        let query = "query($owner: String!, $name: String!, $number: Int!) \
            { repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt } } }";
        let data = graphql(api, query, json!({ "owner": owner, "name": name, "number": issue.number }))?;
        match data["repository"]["issue"].get("lastEditedAt") {
            Some(Value::Null) => Ok(Edited::No),
            Some(Value::String(time)) if let Some(time) = Time::lenient(time) => Ok(Edited::at(Some(time), labelling)),
            _ => Err(fail!("the forge does not say when #{} was last edited", issue.number)),
        }
    }
}
