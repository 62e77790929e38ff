//! Which commands of a package manager change what is installed or required.

use super::args::{Args, among};

/// Each row is a family of programs, the subcommands that install, and those that otherwise
/// change dependencies.
const MANAGERS: &[(&str, &str, &str)] = &[
    (
        "npm pnpm bun yarn",
        "install i in add ci isntall clean-install install-test it",
        "uninstall un remove rm r update up upgrade link dedupe prune",
    ),
    ("deno", "add install", "remove uninstall"),
    ("pip pipx", "install inject", "uninstall upgrade sync"),
    ("uv poetry pdm pipenv rye pixi", "add install sync", "remove uninstall update upgrade lock"),
    ("conda mamba micromamba", "install create", "remove uninstall update upgrade"),
    ("cargo", "add install binstall", "remove rm uninstall update"),
    ("go", "get install", ""),
    ("gem bundle bundler", "install add", "uninstall remove update"),
    ("composer", "require install", "remove update"),
    (
        "apt apt-get aptitude dnf yum zypper snap flatpak port",
        "install",
        "remove purge upgrade dist-upgrade autoremove",
    ),
    ("apk", "add", "del upgrade"),
    ("brew choco winget scoop nuget vcpkg conan cabal opam luarocks", "install reinstall", "uninstall remove upgrade"),
];

const VALUED: &str = "C cwd prefix filter F dir directory project workspace manifest-path python";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PackageChange {
    Install,
    Other,
}

/// `pip3.12` is `pip`.
fn family(program: &str) -> &str {
    program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

pub fn knows(program: &str) -> bool {
    among(program, "dotnet pacman") || MANAGERS.iter().any(|(programs, ..)| among(family(program), programs))
}

pub fn change(program: &str, words: &[&str]) -> Option<PackageChange> {
    // rustup's `cargo +nightly add`.
    let words = if words.first().is_some_and(|word| word.starts_with('+')) { &words[1..] } else { words };
    let args = Args::parse(words, VALUED);
    let verb = match (family(program), args.operands.as_slice()) {
        ("pacman", _) => {
            return (args.has("S sync U") && !args.has("s search i info")).then_some(PackageChange::Install);
        }
        ("dotnet", ["add", rest @ ..]) => return rest.contains(&"package").then_some(PackageChange::Install),
        ("go", ["mod", verb, ..]) => return among(verb, "tidy edit vendor").then_some(PackageChange::Other),
        ("yarn", ["workspace", _, verb, ..]) => verb,
        ("uv" | "yarn" | "composer" | "poetry" | "pixi", ["pip" | "tool" | "global" | "self", verb, ..]) => verb,
        _ => args.first(),
    };
    let (_, installs, others) = MANAGERS.iter().find(|(programs, ..)| among(family(program), programs))?;
    among(verb, installs).then_some(PackageChange::Install).or(among(verb, others).then_some(PackageChange::Other))
}
