//! A report in words, cut to one screen, as plain text or as Markdown.

use super::{
    gather::{Entry, Summary, Totals},
    time::PlanTime,
};
use crate::{
    base::text::{self, shell_word},
    fleet::{
        lifecycle::Status,
        task::{list::Row, pending::Item},
    },
};

/// How many items of each list are shown.
const WAITING: usize = 4;
const ENDED: usize = 6;
const OPEN: usize = 4;
const PLANS: usize = 2;
const AGENTS: usize = 8;
const LONGEST_LINE: usize = 220;

#[derive(Default)]
struct Point {
    line: String,
    details: Vec<String>,
    command: Option<String>,
}

struct Section {
    title: String,
    points: Vec<Point>,
}

fn point(line: String) -> Point {
    Point { line, ..Point::default() }
}

/// `rest` is the command that shows all.
fn section(title: &str, mut points: Vec<Point>, shown: usize, rest: &str) -> Section {
    let title = format!("{title} ({})", points.len());
    if points.len() > shown {
        let more = points.drain(shown..).count();
        points.push(Point { command: Some(rest.into()), ..point(format!("and {more} more")) });
    }
    Section { title, points }
}

fn known(figure: Option<impl ToString>) -> String {
    figure.map_or("unknown".into(), |figure| figure.to_string())
}

pub fn cost(dollars: Option<f64>) -> String {
    dollars.map_or("cost unknown".into(), |dollars| {
        if dollars > 0.0 && dollars < 0.005 { "under $0.01".into() } else { format!("${dollars:.2}") }
    })
}

fn heading(row: &Row) -> String {
    format!(
        "{}: {} ({})",
        row.state,
        text::head(&row.subject, 70),
        row.agent.as_deref().or(row.pool.as_deref()).unwrap_or("nobody")
    )
}

/// What is known of a task's work, in one line.
pub fn figures(row: &Row) -> String {
    let files = row.files.as_ref().map(|files| match files.len() {
        0 => "no files".into(),
        count @ 4.. => {
            format!("{} and {} more", text::list(&files[..2]), count as u64 - 2 + row.files_unlisted.unwrap_or(0))
        }
        _ => text::list(files),
    });
    let estimate = row.estimated_minutes.map(|estimate| format!(" of {estimate}")).unwrap_or_default();
    let parts = [
        Some(row.minutes.map_or("minutes unknown".into(), |minutes| format!("{minutes}{estimate} min"))),
        files.or(Some("files unknown".into())),
        row.check_passed.map(|passed| if passed { "check passed" } else { "check failed" }.into()),
        (row.flakes > 0).then(|| text::count(row.flakes as usize, "flake")),
        (row.subagents_refused > 0)
            .then(|| format!("{} refused", text::count(row.subagents_refused as usize, "sub-agent"))),
        (row.subagents_past_cap > 0)
            .then(|| format!("{} past the cap", text::count(row.subagents_past_cap as usize, "sub-agent"))),
        row.round.map(|rounds| text::count(rounds as usize, "review round")),
        row.pull_request.as_ref().map(|pull| format!("pull request {}", pull.number)),
        if row.merged == Some(true) {
            Some("merged".into())
        } else {
            row.branch.as_ref().map(|branch| format!("on {branch}"))
        },
        Some(cost(row.cost_usd)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// The work that only waits to be merged is one point, however much there is.
fn waiting(items: &[Item], project: &str) -> Vec<Point> {
    let one = |item: &Item| {
        let agent = item.agent.as_ref().map(|agent| format!(" ({agent})")).unwrap_or_default();
        let subject = item.subject.as_ref().map_or(item.kind.to_string(), |subject| text::head(subject, 70));
        Point {
            command: Some(item.next.clone()),
            ..point(format!("{subject}{agent}: {}", item.reason.trim().replace('\n', " / ")))
        }
    };
    let (unmerged, others): (Vec<_>, Vec<_>) = items.iter().partition(|item| item.reason_codes == ["not_merged"]);
    let merges = match unmerged[..] {
        [] => None,
        [only] => Some(one(only)),
        _ => Some(Point {
            command: Some(format!("oacp merge --all {project}")),
            ..point(format!("{} tasks are done, and not merged", unmerged.len()))
        }),
    };
    let mut points: Vec<_> = others.into_iter().map(one).collect();
    points.splice(points.len().min(WAITING - 1)..points.len().min(WAITING - 1), merges);
    points
}

fn sections(report: &Summary) -> Vec<Section> {
    let project = format!("--project {}", shell_word(&report.project));
    let (mut ended, mut open): (Vec<_>, Vec<_>) = report
        .tasks
        .iter()
        .filter(|task| {
            task.row.state != Status::Paused || report.waiting.iter().all(|item| item.id.as_ref() != Some(&task.row.id))
        })
        .partition(|task| task.row.state.has_ended());
    let proposed: Vec<&Entry> = open.extract_if(.., |task| task.row.state == Status::Proposed).collect();
    // Failures first, and then the newest.
    ended.reverse();
    ended.sort_by_key(|task| task.row.state != Status::Failed);
    open.sort_by_key(|task| (task.row.state == Status::Waiting, task.row.state == Status::Queued));
    let of_ended = |Entry { row, last_lines }: &Entry| {
        let said = last_lines.iter().flat_map(|lines| lines.lines()).map(|line| format!("> {line}"));
        let has_run = row.minutes.is_some() || matches!(row.state, Status::Done | Status::Failed);
        Point {
            details: said.chain(row.kept.iter().map(|kept| format!("kept: {}", kept.in_words()))).collect(),
            ..point(if has_run { format!("{}: {}", heading(row), figures(row)) } else { heading(row) })
        }
    };
    let of_open = |Entry { row, .. }: &Entry| {
        point(heading(row) + &row.minutes.map(|minutes| format!(": {minutes} min so far")).unwrap_or_default())
    };
    let of_agent = |Totals { agent, done, failed, minutes, usage }: &Totals| {
        point(format!(
            "{agent}: {done} done, {failed} failed; minutes {}; tokens {}; {}",
            known(*minutes),
            known(usage.tokens),
            cost(usage.cost_usd)
        ))
    };
    let guard = &report.guard;
    let mut overridden: Vec<_> = guard.overridden.iter().collect();
    overridden.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let mut counts = vec![point(format!(
        "tasks: {} accepted, {} paused; calls: {} denied, {} asked about",
        guard.accepted, guard.paused, guard.calls_denied, guard.calls_asked
    ))];
    counts.extend((!overridden.is_empty()).then(|| {
        point(format!(
            "most often overridden: {}",
            text::list(overridden.iter().take(3).map(|(rule, count)| format!("{rule} ({count})")))
        ))
    }));
    let of_plan = |time: &PlanTime| {
        let name = time.plan.as_deref().map_or("no plan", |name| name.rsplit('/').next().unwrap_or(name));
        point(format!("{}, {}: {}", text::head(name, 40), text::count(time.tasks, "task"), time.phases_in_words()))
    };
    let mut sections = vec![
        section("Waits on you", waiting(&report.waiting, &project), WAITING, &format!("oacp pending {project}")),
        section("Ended", ended.into_iter().map(of_ended).collect(), ENDED, &format!("oacp task list --all {project}")),
        section(
            "Running and queued",
            open.into_iter().map(of_open).collect(),
            OPEN,
            &format!("oacp task list {project}"),
        ),
        section(
            "Agents",
            report.agents.iter().map(of_agent).collect(),
            AGENTS,
            &format!("oacp report --json {project}"),
        ),
        Section { title: "The guard".into(), points: counts },
    ];
    if !proposed.is_empty() {
        let of_proposed = |Entry { row, .. }: &Entry| Point {
            command: row.pull_request.as_ref().map(|pull| plain(&pull.url)),
            ..point(format!("{}: {}", heading(row), figures(row)))
        };
        let points = proposed.into_iter().map(of_proposed).collect();
        sections.insert(1, section("Pull requests to merge", points, OPEN, &format!("oacp task list {project}")));
    }
    if !report.time.is_empty() {
        let points = report.time.iter().map(of_plan).collect();
        sections.push(section(
            "Time, summed over each plan's tasks",
            points,
            PLANS,
            &format!("oacp report --json {project}"),
        ));
    }
    sections
}

fn plain(line: &str) -> String {
    text::head(&text::one_line(line), LONGEST_LINE)
}

pub fn text(report: &Summary) -> Vec<String> {
    let mut lines = vec![format!("{} since {}", report.project, report.since_utc)];
    for Section { title, points } in sections(report) {
        lines.extend([String::new(), title]);
        for Point { line, details, command } in points {
            lines.push(format!("  {}", plain(&line)));
            lines.extend(details.iter().map(|line| plain(line)).chain(command).map(|line| format!("    {line}")));
        }
    }
    lines
}

/// No mark has its meaning, and no name or number becomes a mention or a link.
fn escaped(line: &str) -> String {
    let escape = |c| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '@' | '#' => format!("\\{c}\u{2060}"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => format!("\\{c}"),
        c => String::from(c),
    };
    let line = plain(line)
        .trim_start()
        .chars()
        .map(escape)
        .collect::<String>()
        .replace("://", "\\://")
        .replace("www.", "www\\.")
        .replace("](", "]\\(");
    // At its start, these would open a list or a rule.
    if line.starts_with(|c: char| c.is_ascii_digit() || "-+=".contains(c)) { format!("\u{2060}{line}") } else { line }
}

pub fn markdown(report: &Summary) -> Vec<String> {
    let mut lines = vec![format!("## {} since {}", escaped(&report.project), report.since_utc)];
    for Section { title, points } in sections(report).into_iter().filter(|section| !section.points.is_empty()) {
        lines.extend([String::new(), format!("### {title}"), String::new()]);
        for Point { line, details, command } in points {
            lines.push(format!("- {}", escaped(&line)));
            let quoted = details.iter().map(|line| format!("  > {}", escaped(line.trim_start_matches("> "))));
            lines.extend(quoted.chain(command.map(|command| format!("  - `{}`", command.replace('`', "?")))));
        }
    }
    lines
}
