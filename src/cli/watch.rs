use std::borrow::Cow;

use serde::Serialize;

use super::{Context, Outcome, ui::say};
use crate::{
    error::{Error, Result, fail},
    mailbox::{
        cursor::Seen,
        wait::FolderWatcher,
        watch::{self, Change, Options},
    },
    name::{AgentName, Label, is_token},
    store::Stamp,
    time::Time,
    workspace::Project,
};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  while sleep 60; do oacp watch --agent codex --all-projects; done")]
pub struct Args {
    /// The agent [default: $OACP_AGENT, $AGENT_NAME, or the one whose card names this runtime]
    #[arg(long)]
    agent: Option<String>,
    /// A project to look in; repeatable [default: $OACP_PROJECT, or the .oacp marker's]
    #[arg(long, conflicts_with = "all_projects")]
    project: Vec<String>,
    /// Look in every project where the agent has an inbox
    #[arg(long)]
    all_projects: bool,
    /// Use a cursor of this name, so that several watchers each get every event
    #[arg(long, value_name = "ID")]
    state_id: Option<Label>,
    /// On a cursor's first run, report mail newer than this: now, epoch, a span such as 2h, or a time
    #[arg(long, default_value = "now", value_name = "WHEN")]
    since: String,
    /// Also report messages that have left the inbox
    #[arg(long)]
    show_archived: bool,
    /// Keep running, and print each event as it happens
    #[arg(long)]
    follow: bool,
    /// Print one JSON object for each event
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Event<'a> {
    project: Option<&'a str>,
    agent: &'a AgentName,
    #[serde(flatten)]
    change: &'a Change,
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        let since = Time::cutoff(&self.since, cx.now)?;
        let (name, projects) = self.watched(cx)?;
        if !self.follow || projects.is_empty() {
            return self.poll(cx, &name, &projects, since);
        }
        let agents =
            projects.iter().map(|project| project.agent(name.clone()).existing()).collect::<Result<Vec<_>>>()?;
        let watcher = FolderWatcher::on(agents.iter().map(|agent| agent.inbox()));
        loop {
            cx.now = Time::now();
            self.poll(cx, &name, &self.watched(cx)?.1, since)?;
            cx.ui.flush()?;
            watcher.wait();
        }
    }

    fn watched(&self, cx: &Context) -> Result<(AgentName, Vec<Project>)> {
        let mut projects = self.projects(cx)?;
        let marked = if self.all_projects && self.agent.is_none() { cx.env.find_project(None)? } else { None };
        let name = cx.env.agent_name(self.agent.as_deref(), marked.as_ref().or(projects.first()))?;
        projects.retain(|project| !self.all_projects || project.agent(name.clone()).inbox().is_dir());

        Ok((name, projects))
    }

    fn poll(&self, cx: &mut Context, name: &AgentName, projects: &[Project], since: Time) -> Outcome {
        let mut options = Options { state_id: self.state_id.clone(), since, show_archived: self.show_archived };
        if self.all_projects {
            // A project made since the last poll has no cursor, yet its first mail is news.
            let saved = |project: &Project| Stamp::of(&project.agent(name.clone()).cursor_file(self.state_id.as_ref()));
            let last_poll = projects.iter().filter_map(saved).map(Stamp::modified).max();
            options.since = last_poll.map_or(options.since, |time| time.min(options.since));
        }

        let mut failed = projects.is_empty();
        if failed {
            let error = format!("no project in the home {} has an inbox for '{name}'", cx.env.home()?.root.display());
            self.print(
                cx,
                &Event { project: None, agent: name, change: &Change::Error { file: None, path: None, error } },
            );
        }
        for project in projects {
            let print = |cx: &mut Context, change: &Change| {
                self.print(cx, &Event { project: Some(&project.name), agent: name, change });
                matches!(change, Change::Error { .. })
            };
            let finished =
                match project.agent(name.clone()).existing().and_then(|agent| watch::poll(&agent, &options, cx.now)) {
                    Ok(poll) => {
                        poll.warning.iter().for_each(|warning| cx.ui.warn(warning));
                        poll.changes.iter().for_each(|change| failed |= print(cx, change));
                        cx.ui.flush()?;
                        poll.finish()
                    }
                    Err(error) => Err(error),
                };
            if let Err(Error { message: error, .. }) = finished {
                failed |=
                    print(cx, &Change::Error { file: None, path: Some(project.root.display().to_string()), error });
            }
        }
        Ok(failed.into())
    }

    fn projects(&self, cx: &Context) -> Result<Vec<Project>> {
        let home = cx.env.home()?;
        if self.all_projects {
            return home.projects();
        }
        let mut projects = Vec::new();
        for name in &self.project {
            let project = home.project(name.parse().map_err(Error::usage)?);
            if !projects.contains(&project) {
                projects.push(project);
            }
        }
        if projects.is_empty() {
            let none =
                || fail!("no project was named").hint("pass --project or --all-projects, or set OACP_PROJECT").usage();
            projects.push(cx.env.find_project(None)?.ok_or_else(none)?);
        }
        Ok(projects)
    }

    fn print(&self, cx: &mut Context, event: &Event) {
        let (label, Seen { file, summary }) = match event.change {
            _ if self.json => return cx.ui.json_line(event),
            Change::Error { file: Some(_), path: Some(path), error } => return cx.ui.error(format!("{path}: {error}")),
            Change::Error { error, .. } => return cx.ui.error(error),
            Change::NewMessage(seen) => ("NEW_MESSAGE", seen),
            Change::MessageArchived(seen) => ("MESSAGE_ARCHIVED", seen),
        };
        let [project, file, kind, priority] =
            [event.project.unwrap_or_default(), file, &summary.kind, &summary.priority].map(word);
        let why =
            summary.held.as_ref().map(|held| format!(" because {}; {}", held.reason, held.remedy)).unwrap_or_default();
        say!(
            cx,
            "{label} project={project} agent={} file={file} type={kind} priority={priority} {}{why}",
            event.agent,
            summary.subject.trim()
        );
    }
}

/// A value that cannot be taken for two fields of the line.
fn word(text: &str) -> Cow<'_, str> {
    if is_token(text, usize::MAX) { text.into() } else { serde_json::Value::from(text).to_string().into() }
}
