//! Several commands of git that run in turn until one fails. They share one sandbox, whose start costs more than any of them.

use std::path::Path;

use crate::base::text::shell_word;

#[derive(Default)]
pub(super) struct Script {
    lines: Vec<String>,
}

/// The shell's own arguments tell git where it works, and under which settings.
fn line_of(args: &[&str]) -> String {
    args.iter().fold(r#"git "$@""#.to_owned(), |line, arg| line + " " + &shell_word(arg))
}

impl Script {
    pub fn add(&mut self, args: &[&str]) {
        self.lines.push(line_of(args));
    }

    /// For a command that has an input of its own, and whose output goes into a file.
    pub fn add_apart(&mut self, args: &[&str], input: &str, output: &Path) {
        let input = shell_word(input);
        let output = output.to_string_lossy();
        self.lines.push(format!("printf %s {input} | {} > {}", line_of(args), shell_word(&output)));
    }

    pub fn text(&self) -> String {
        self.lines.join(" && ")
    }
}
