//! A hazard is a command that is a hard stop, in whichever way it is spelt.

use super::{
    args::{Args, among},
    git::{self, Push},
    packages::{self, PackageChange},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hazard {
    /// With the name by which records and messages call it.
    Destructive(&'static str),
    PushToMain,
    Install,
}

/// Flags that the protocol counts as destructive, whichever program gets them.
pub const FLAGS: [&str; 3] = ["--force", "--no-verify", "--dangerously-skip-permissions"];

/// The protocol's destructive token in `text`, if it holds one.
pub fn token_in(text: &str) -> Option<&'static str> {
    let lower = text.to_ascii_lowercase();
    let tokens: Vec<_> =
        lower.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c)).filter(|token| !token.is_empty()).collect();
    FLAGS
        .into_iter()
        .find(|flag| tokens.contains(flag))
        .or(tokens.windows(2).any(|pair| pair == ["rm", "-rf"]).then_some("rm -rf"))
}

/// Whether [`of`] has anything to say about this program.
pub fn knows(program: &str) -> bool {
    among(program, "rm git terraform tofu terragrunt pulumi kubectl") || packages::knows(program)
}

pub fn of(program: &str, words: &[&str]) -> Option<Hazard> {
    let destructive = |is: bool, name| is.then_some(Hazard::Destructive(name));
    match program {
        "rm" => {
            let args = Args::parse(words, "");
            destructive(args.has_prefix_of("r R recursive") && args.has_prefix_of("f F force"), "rm -rf")
        }
        "git" => of_git(&git::split(words)),
        "terraform" | "tofu" | "terragrunt" | "pulumi" => {
            let verb =
                words.iter().copied().find(|word| !word.starts_with('-') && *word != "run-all").unwrap_or_default();
            destructive(
                verb == "destroy"
                    || (verb == "apply" && words.iter().any(|word| word.trim_start_matches('-') == "destroy")),
                "terraform destroy",
            )
        }
        "kubectl" => destructive(
            Args::leading(words, "n namespace context kubeconfig cluster user s server as").first() == "delete",
            "kubectl delete",
        ),
        _ => (packages::change(program, words) == Some(PackageChange::Install)).then_some(Hazard::Install),
    }
}

fn of_git(command: &Args) -> Option<Hazard> {
    let args = Args::parse(command.rest(), "e exclude");
    match command.first() {
        "reset" if args.has_prefix_of("hard") => Some(Hazard::Destructive("git reset --hard")),
        "clean" if args.has_prefix_of("f force") && !args.has("n dry-run") => Some(Hazard::Destructive("git clean -f")),
        "push" => {
            let push = Push::parse(command.rest());
            let to_main = push.destinations().any(git::is_protected);
            push.is_forced()
                .then_some(Hazard::Destructive("git push --force"))
                .or(to_main.then_some(Hazard::PushToMain))
        }
        _ => None,
    }
}

/// Where `text` holds SQL that drops or empties a table, database or schema. In lower case it
/// must also look like a statement, since "drop table rows here" is English.
pub fn sql_drops(text: &str) -> Vec<std::ops::Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let starts = ["drop", "truncate"].into_iter().flat_map(|verb| lower.match_indices(verb));
    let statement = |(start, verb): (usize, &str)| {
        let after_verb = lower[start + verb.len()..].strip_prefix(char::is_whitespace)?.trim_start();
        let rest = ["table", "database", "schema"].into_iter().find_map(|noun| after_verb.strip_prefix(noun))?;
        let (before, end) = (lower[..start].chars().next_back(), lower.len() - rest.len());
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        let name_and_end = rest.split_whitespace().next().is_some_and(|name| name.ends_with(';'));
        let is_sql = text[start..].starts_with(&verb.to_ascii_uppercase())
            || name_and_end
            || rest.starts_with(" if exists")
            || before.is_some_and(|c| "`\"'".contains(c));
        (is_sql && !before.is_some_and(is_word) && !rest.starts_with(is_word)).then_some(start..end)
    };
    starts.filter_map(statement).collect()
}
