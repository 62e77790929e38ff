//! Which `project.prepare` and `project.check` fit a repository, by the files at its top. Nothing of it is run.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::{
    base::{
        error::{Result, fail},
        store, text,
    },
    protocol::{
        config::project::ProjectSettings,
        settings::{CHECK, PREPARE},
    },
};

#[derive(Serialize)]
pub struct Suggestion {
    pub key: &'static str,
    pub value: String,
    /// The files that speak for it.
    pub because_of: Vec<&'static str>,
    /// What the project has now. That is never replaced.
    pub present: Option<String>,
}

/// What one kind of project needs.
struct Recipe {
    file: &'static str,
    prepare: Option<String>,
    check: Option<String>,
}

struct Folder<'a>(&'a Path);

impl Folder<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn first_of(&self, names: &[&'static str]) -> Option<&'static str> {
        names.iter().copied().find(|name| self.has(name))
    }

    /// It is empty if there is no such file.
    fn text(&self, name: &str) -> Result<String> {
        let path = self.0.join(name);
        let bytes = store::read(&path)?.map(|file| file.bytes).unwrap_or_default();
        Ok(text::decode(&bytes).map_err(|error| error.in_file(&path))?.into())
    }

    fn cargo(&self) -> Result<Option<Recipe>> {
        let Some(file) = self.first_of(&["Cargo.toml"]) else { return Ok(None) };
        let is_workspace = self.text(file)?.lines().any(|line| line.trim_start().starts_with("[workspace"));
        let check = if is_workspace { "cargo test --workspace" } else { "cargo test" };
        Ok(Some(Recipe { file, prepare: None, check: Some(check.into()) }))
    }

    fn node(&self) -> Result<Option<Recipe>> {
        let Some(file) = self.first_of(&["package.json"]) else { return Ok(None) };
        let package: Value = serde_json::from_str(&self.text(file)?)
            .map_err(|error| fail!("it is not valid JSON: {error}").in_file(&self.0.join(file)))?;
        let locks =
            ["pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb", "package-lock.json", "npm-shrinkwrap.json"];
        let (prepare, check) = match self.first_of(&locks) {
            Some("pnpm-lock.yaml") => ("pnpm install --frozen-lockfile", "pnpm test"),
            Some("yarn.lock") if self.has(".yarnrc.yml") => ("yarn install --immutable", "yarn test"),
            Some("yarn.lock") => ("yarn install --frozen-lockfile", "yarn test"),
            Some("bun.lock" | "bun.lockb") => ("bun install --frozen-lockfile", "bun run test"),
            Some(_) => ("npm ci", "npm test"),
            None => ("npm install --no-package-lock", "npm test"),
        };
        // `npm init` writes a script that only fails.
        let has_tests = package["scripts"]["test"].as_str().is_some_and(|script| !script.contains("no test specified"));
        Ok(Some(Recipe { file, prepare: Some(prepare.into()), check: has_tests.then(|| check.into()) }))
    }

    fn python(&self) -> Result<Option<Recipe>> {
        let Some(file) = self.first_of(&["pyproject.toml", "setup.py", "requirements.txt"]) else { return Ok(None) };
        let project = self.text("pyproject.toml")?;
        let names_pytest = project.contains("pytest");
        let has_tests = names_pytest || self.first_of(&["tests", "test", "conftest.py", "pytest.ini"]).is_some();
        let is_package = self.has("setup.py") || project.contains("[project]") || project.contains("[build-system]");
        if !has_tests || !(is_package || self.first_of(&["requirements.txt", "uv.lock", "poetry.lock"]).is_some()) {
            return Ok(None);
        }
        let (prepare, check) = match self.first_of(&["uv.lock", "poetry.lock"]) {
            Some("uv.lock") if names_pytest => ("uv sync --locked".into(), "uv run pytest"),
            Some("uv.lock") => ("uv sync --locked".into(), "uv run --with pytest pytest"),
            Some(_) => ("poetry install".into(), "poetry run pytest"),
            None => {
                let mut install = String::from("python3 -m venv .venv && .venv/bin/pip install --quiet pytest");
                if is_package {
                    install += " --editable .";
                }
                for list in ["requirements.txt", "requirements-dev.txt", "requirements-test.txt"] {
                    if self.has(list) {
                        install += &format!(" --requirement {list}");
                    }
                }
                (install, ".venv/bin/python -m pytest")
            }
        };
        Ok(Some(Recipe { file, prepare: Some(prepare), check: Some(check.into()) }))
    }

    fn go(&self) -> Option<Recipe> {
        let file = self.first_of(&["go.mod"])?;
        Some(Recipe { file, prepare: Some("go mod download".into()), check: Some("go test ./...".into()) })
    }

    fn make(&self) -> Result<Option<Recipe>> {
        let Some(file) = self.first_of(&["GNUmakefile", "makefile", "Makefile"]) else { return Ok(None) };
        let text = self.text(file)?;
        let rules = text.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
        let rules = rules.filter(|(names, rest)| !names.contains('=') && !rest.starts_with('='));
        let targets: Vec<&str> = rules.flat_map(|(names, _)| names.split_whitespace()).collect();
        let target = ["test", "check"].into_iter().find(|name| targets.contains(name));
        Ok(target.map(|target| Recipe { file, prepare: None, check: Some(format!("make {target}")) }))
    }
}

/// A repository of several languages gets the commands of each. Make serves where none of them has a check.
pub fn for_folder(folder: &Path, settings: &ProjectSettings) -> Result<Vec<Suggestion>> {
    let folder = Folder(folder);
    let mut recipes: Vec<Recipe> =
        [folder.cargo()?, folder.node()?, folder.python()?, folder.go()].into_iter().flatten().collect();
    if recipes.iter().all(|recipe| recipe.check.is_none()) {
        recipes.extend(folder.make()?);
    }
    let prepares = recipes.iter().filter_map(|recipe| Some((recipe.file, recipe.prepare.as_deref()?)));
    let checks = recipes.iter().filter_map(|recipe| Some((recipe.file, recipe.check.as_deref()?)));
    let mut suggestions = Vec::new();
    for (setting, found) in [(&PREPARE, prepares.collect::<Vec<_>>()), (&CHECK, checks.collect())] {
        let (because_of, commands): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        if !commands.is_empty() {
            let value = commands.join(" && ");
            suggestions.push(Suggestion { key: setting.key, value, because_of, present: settings.get(setting) });
        }
    }
    Ok(suggestions)
}
