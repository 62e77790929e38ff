//! A task's log: what its runs said and did, as text that is safe for a terminal.

use crate::{error::Result, store, text, workspace::Project};

const MAX_BYTES: u64 = 8 << 20;

/// Once the log is full, text is dropped.
pub fn append(project: &Project, id: &str, lines: &str) -> Result<()> {
    let path = project.run_log(id);
    let room = MAX_BYTES.saturating_sub(path.metadata().map_or(0, |file| file.len())) as usize;
    if room == 0 || lines.is_empty() {
        return Ok(());
    }
    match text::lines(lines.strip_suffix('\n').unwrap_or(lines)) {
        lines if lines.len() + 1 < room => store::append_line(&path, &lines),
        lines => store::append_line(
            &path,
            &format!("{}\n== The log has reached its limit of 8 MiB", &lines[..lines.floor_char_boundary(room)]),
        ),
    }
}

pub fn read(project: &Project, id: &str) -> Result<String> {
    let file = store::read_up_to(&project.run_log(id), 2 * MAX_BYTES)?;
    Ok(file.map(|file| text::lines(&String::from_utf8_lossy(&file.bytes))).unwrap_or_default())
}
