//! The view's screen. Every text passes through `line`, so none can steer the terminal.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Color, Style},
    text::{Line, Span},
    widgets::{Block, Clear, HighlightSpacing, List, ListState, Paragraph},
};

use super::model::{Choice, Model, Tab};
use crate::{
    base::{text, word::Word},
    fleet::{lifecycle::Status, task::status::Member},
};

const KEYS: &str = "a approve  d decline  r retry  m merge  n new  tab page  ? help  q quit";
const HELP: &str = "\
↑ ↓ j k g G  Select a line
tab ← →      Text, thread, diff or log
PgUp PgDn    Scroll the page
a            Approve the task as it is shown
w            Approve it with a wider scope
d            Decline it
c            Cancel it
r            Retry it, or send it back
m            Merge it
e            Edit its subject
t            Tell its agent something
v            Take its merged changes back
n            Add a task
/  esc       Filter the lists; show all again
h            Halt the project, or lift the halt
q            Leave";

fn line(words: &str, colour: Color) -> Line<'static> {
    Line::styled(text::one_line(&words.replace('\t', "    ")).into_owned(), colour)
}

fn colour_of(state: Option<Status>) -> Color {
    match state {
        None | Some(Status::Paused | Status::Stalled) => Color::Yellow,
        Some(Status::Running | Status::InReview) => Color::Cyan,
        Some(Status::Proposed) => Color::Magenta,
        Some(Status::Done) => Color::Green,
        Some(Status::Failed | Status::Declined) => Color::Red,
        Some(Status::Waiting | Status::Queued | Status::Cancelled) => Color::Reset,
    }
}

fn list(frame: &mut Frame, area: Rect, title: &str, choices: &[&Choice], selected: Option<usize>) {
    // A name that was cut could read as another's.
    let width = choices.iter().filter_map(|choice| Some(choice.agent.as_ref()?.len())).max().unwrap_or(0).clamp(6, 16);
    let item = |Choice { state, agent, title, .. }: &&Choice| match state {
        Some(status) => {
            line(&format!("{status:9} {:width$} {title}", agent.as_deref().unwrap_or("-")), colour_of(*state))
        }
        None => line(title, colour_of(None)),
    };
    let list =
        List::new(choices.iter().map(item)).block(Block::bordered().title(format!(" {title} ({}) ", choices.len())));
    frame.render_stateful_widget(
        list.highlight_symbol(">").highlight_spacing(HighlightSpacing::Always).highlight_style(Style::new().reversed()),
        area,
        &mut ListState::default().with_selected(selected),
    );
}

/// Lines no wider than `width`, broken at spaces where there are any.
fn wrapped(whole: &str, width: usize) -> Vec<String> {
    let (mut rows, mut used) = (vec![String::new()], 0);
    for word in whole.replace('\t', "    ").split_inclusive(' ') {
        let needs = Span::raw(word.trim_end()).width();
        for (at, c) in word.char_indices() {
            let wide = Span::raw(&word[at..at + c.len_utf8()]).width();
            if c != ' ' && used > 0 && used + if at == 0 && needs <= width { needs } else { wide } > width {
                rows.push(String::new());
                used = 0;
            }
            rows.last_mut().into_iter().for_each(|row| row.push(c));
            used += wide;
        }
    }
    rows
}

fn page(frame: &mut Frame, area: Rect, model: &mut Model) {
    let tabs: String =
        Tab::ALL.iter().map(|tab| if *tab == model.tab { format!("[{tab}]") } else { format!(" {tab} ") }).collect();
    let (block, height) = (Block::bordered().title(format!(" {tabs} ")), area.height.saturating_sub(2).into());
    let rows = |whole: &String| {
        let colour = match (model.tab, whole.chars().next()) {
            (Tab::Diff, Some('+')) => Color::Green,
            (Tab::Diff, Some('-')) => Color::Red,
            (Tab::Text, _) if whole.starts_with("Why:") => Color::Yellow,
            _ => Color::Reset,
        };
        wrapped(&text::one_line(&whole.replace('\t', "    ")), area.width.saturating_sub(2).into())
            .into_iter()
            .map(move |row| (row, colour))
    };
    let rows: Vec<_> = model.page.lines.iter().flat_map(rows).collect();
    let hidden = rows.len().saturating_sub(height);
    model.scroll = model.scroll.min(hidden);
    let above = if model.tab == Tab::Log { hidden - model.scroll } else { model.scroll };
    let block =
        if above < hidden { block.title_bottom(format!(" {} more lines: PgDn ", hidden - above)) } else { block };
    frame.render_widget(
        Paragraph::new(
            rows.iter().skip(above).take(height).map(|(row, colour)| line(row, *colour)).collect::<Vec<_>>(),
        )
        .block(block),
        area,
    );
}

pub fn draw(frame: &mut Frame, model: &mut Model, has_colour: bool) {
    let [top, middle, bottom] =
        Layout::vertical([Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
    let [left, right] = Layout::horizontal([Constraint::Percentage(46), Constraint::Fill(1)]).areas(middle);
    let choices = model.choices();
    let (waiting, tasks) = choices.split_at(choices.partition_point(|choice| choice.state.is_none()));
    let tall = |count: usize| Constraint::Length(2 + count.clamp(1, (left.height / 4).max(1).into()) as u16);
    let [first, second, third] =
        Layout::vertical([tall(waiting.len()), tall(model.agents.len()), Constraint::Min(4)]).areas(left);
    list(frame, first, "Waits on you", waiting, Some(model.selected).filter(|at| *at < waiting.len()));
    list(frame, third, "Tasks", tasks, model.selected.checked_sub(waiting.len()));
    let member = |Member { agent, state, current_task, .. }: &Member| {
        line(&format!("{agent:8} {state:7} {}", current_task.as_deref().unwrap_or_default()), Color::Reset)
    };
    frame.render_widget(
        List::new(model.agents.iter().map(member))
            .block(Block::bordered().title(format!(" Agents ({}) ", model.agents.len()))),
        second,
    );
    page(frame, right, model);

    let filter = if model.filter.is_empty() { String::new() } else { format!("  filter: {}", model.filter) };
    let (halt, colour) = if model.is_halted { ("  HALTED", Color::Red) } else { ("", Color::Reset) };
    frame.render_widget(
        line(&format!("oacp: {}{halt}{filter}", model.project), colour).style(Style::new().bold().fg(colour)),
        top,
    );
    let told = model.asking.as_ref().map(|order| order.question()).unwrap_or(model.notice.clone());
    if told.is_empty() {
        frame.render_widget(line(KEYS, Color::Reset), bottom);
    } else {
        let rows: Vec<_> =
            wrapped(&told, bottom.width.into()).iter().take(4).map(|row| line(row, Color::Yellow)).collect();
        let area = Rect { y: bottom.bottom().saturating_sub(rows.len() as u16), height: rows.len() as u16, ..bottom }
            .intersection(frame.area());
        frame.render_widget(Clear, area);
        frame.render_widget(Paragraph::new(rows), area);
    }
    if model.shows_help {
        let area = middle.centered(Constraint::Length(52), Constraint::Length(2 + HELP.lines().count() as u16));
        frame.render_widget(Clear, area);
        frame.render_widget(Paragraph::new(HELP).block(Block::bordered().title(" Keys ")), area);
    }
    frame.buffer_mut().content.iter_mut().filter(|_| !has_colour).for_each(|cell| cell.fg = Color::Reset);
}
