//! `OACP_LOG=debug` says on standard error why each choice was made. While it is unset, no line is even formatted.

use anstyle::Style;
use log::{LevelFilter, Log, Metadata, Record};

use super::ui;
use crate::env::Env;

struct Logger;

pub fn start(env: &Env) {
    if let Some(level) = env.var("OACP_LOG").and_then(|level| level.parse::<LevelFilter>().ok())
        && log::set_logger(&Logger).is_ok()
    {
        log::set_max_level(level);
    }
}

impl Log for Logger {
    /// A library's lines could quote a message.
    fn enabled(&self, line: &Metadata) -> bool {
        line.target().starts_with("oacp::")
    }

    fn log(&self, line: &Record) {
        if self.enabled(line.metadata()) {
            ui::note(Style::new().dimmed(), "DEBUG:", line.args());
        }
    }

    fn flush(&self) {}
}
