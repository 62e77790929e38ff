//! The source keeps to the layers that docs/architecture.md gives.

use std::{collections::BTreeMap, fs, path::Path};

use regex::Regex;
use walkdir::WalkDir;

/// Each file's path under `src`, and its text without its tests.
fn sources() -> BTreeMap<String, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let source = |path: &Path| {
        let name = path.strip_prefix(&root).ok()?.to_str()?.strip_suffix(".rs")?.to_owned();
        let text = fs::read_to_string(path).ok()?.split("#[cfg(test)]\nmod tests {").next()?.to_owned();
        (!name.ends_with("tests")).then_some((name, text))
    };
    WalkDir::new(&root).into_iter().filter_map(|entry| source(entry.unwrap().path())).collect()
}

/// The first name of each path that starts at `root`.
fn imports(text: &str, root: &str) -> Vec<String> {
    let (nested, word) = (Regex::new(r"::\{[^{}]*\}").unwrap(), Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap());
    let statements = Regex::new(&format!(r"(?s)\b{root}::(\w+|\{{.*?\}};)")).unwrap();
    let mut names = Vec::new();
    for found in statements.captures_iter(text) {
        let flat = (0..4).fold(found[1].to_owned(), |tree, _| nested.replace_all(&tree, "").into_owned());
        names.extend(word.captures_iter(&flat).map(|name| name[1].to_owned()));
    }
    names
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    let page = include_str!("../../docs/architecture.md");
    let rows = Regex::new(r"(?m)^\| \d+ \| (.*?) \|").unwrap();
    let order: Vec<_> = rows.captures_iter(page).flat_map(|row| row.get(1).unwrap().as_str().split(", ")).collect();
    let rank = |module: &str| order.iter().position(|name| name.trim_matches('`') == module);
    for (file, text) in sources() {
        let module = file.split('/').next().unwrap();
        assert!(
            rank(module).is_some() || ["lib", "main", "fuzzing", "testing"].contains(&module),
            "{module} has no row"
        );
        for import in imports(&text, "crate") {
            assert!(rank(module).is_none() || rank(&import) <= rank(module), "{file} imports {import}");
        }
    }
}

#[test]
fn the_files_of_a_module_form_no_circle() {
    let sources = sources();
    let siblings = |(file, text): (&String, &String)| {
        let (folder, _) = file.rsplit_once('/')?;
        let named = imports(text, "super").into_iter().map(|name| format!("{folder}/{name}"));
        Some((file.clone(), named.filter(|other| sources.contains_key(other)).collect::<Vec<_>>()))
    };
    let mut left: BTreeMap<_, _> = sources.iter().filter_map(siblings).collect();
    while let Some(leaf) = left.iter().find(|(_, used)| used.iter().all(|other| !left.contains_key(other))) {
        left.remove(&leaf.0.clone());
    }
    assert!(left.is_empty(), "{left:#?}");
}
