//! GitHub, and a company's own server of it.

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    dialect::{Dialect, Endpoints, in_query},
    site::Site,
    types::{Account, Edited, Failure, Issue, Label, Labelling, Pull, any_time, or_default},
};
use crate::base::{
    error::{Result, fail},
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
        if !matches!(self.conclusion.as_deref(), Some("failure" | "timed_out")) {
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
        let runs: Vec<CheckRun> =
            api.list_until(&format!("/commits/{commit}/check-runs"), Some("check_runs"), |_| false)?;
        failures.extend(runs.into_iter().filter_map(CheckRun::failure));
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
