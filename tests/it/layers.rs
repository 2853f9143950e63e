//! Which folder may use which.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

type Graph = BTreeMap<String, BTreeSet<String>>;

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path)
}

/// The file itself, or all files under a folder.
fn files_at(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_at(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// Spells out a tree such as `a::{b, c::d}`, up to the first thing that cannot be part of it.
fn paths_in(tree: &str) -> Vec<Vec<String>> {
    let (mut paths, mut path, mut branches) = (Vec::new(), Vec::<String>::new(), Vec::new());
    for piece in tree.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_') {
        let (name, mark) = piece.split_at(piece.len() - piece.chars().last().unwrap().len_utf8());
        path.extend((!name.is_empty()).then(|| name.to_owned()));
        match mark {
            ":" => {}
            "{" if name.is_empty() => branches.push(path.len()),
            _ if branches.is_empty() => break,
            "," | "}" => {
                paths.push(path.clone());
                path.truncate(if mark == "}" { branches.pop().unwrap() } else { *branches.last().unwrap() });
            }
            _ => {}
        }
    }
    paths.into_iter().chain([path]).collect()
}

/// All that a file names by `crate::` or `super::`, as paths from the crate's root.
fn names_in(file: &Path) -> Vec<Vec<String>> {
    let relative = file.strip_prefix(source("")).unwrap().with_extension("");
    let module: Vec<_> =
        relative.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod").collect();
    let text = fs::read_to_string(file).unwrap();
    // The `super` of a file's own tests is the file.
    let text = text.split("#[cfg(test)]").next().unwrap();
    let starts = text.match_indices("crate::").chain(text.match_indices("super::"));
    let paths =
        starts.filter(|(at, _)| !text[..*at].ends_with("::")).flat_map(|(at, _)| paths_in(&text[at..]));
    let from_root = |path: Vec<String>| match path.iter().take_while(|part| *part == "super").count() {
        0 => path[1..].to_vec(),
        ups => [&module[..module.len() - ups], &path[ups..]].concat(),
    };
    paths.map(from_root).collect()
}

/// Which of the folder's modules uses which others. Whatever else it takes from the folder counts as a use of `mod`.
fn uses_within(folder: &str) -> Graph {
    let prefix: Vec<_> = folder.split_terminator('/').collect();
    let entries = fs::read_dir(source(folder)).unwrap().map(|entry| entry.unwrap().path());
    let modules: BTreeMap<_, _> =
        entries.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), path)).collect();
    let uses_of = |(name, path): (&String, &PathBuf)| {
        let files =
            files_at(path).into_iter().filter(|file| file.extension().is_some_and(|ending| ending == "rs"));
        let inside = files
            .flat_map(|file| names_in(&file))
            .filter(|used| used.len() > prefix.len() && used[..prefix.len()] == prefix);
        let owners = inside
            .map(|mut used| used.remove(prefix.len()))
            .map(|used| if modules.contains_key(&used) { used } else { "mod".into() });
        let mut used: BTreeSet<_> =
            if name == "mod" { modules.keys().cloned().collect() } else { owners.collect() };
        used.remove(name);
        (name.clone(), used)
    };
    modules.iter().map(uses_of).collect()
}

/// Takes away the modules that use none of those left. What stays is in a circle, or leads to one.
fn in_circles(mut left: Graph) -> Graph {
    while let Some((free, _)) = left.iter().find(|(_, used)| used.iter().all(|name| !left.contains_key(name)))
    {
        left.remove(&free.clone());
    }
    left
}

#[test]
fn no_folders_or_features_use_each_other_in_a_circle() {
    for folder in ["", "queue"] {
        assert_eq!(in_circles(uses_within(folder)), Graph::new(), "in src/{folder}");
    }
}

#[test]
fn no_files_of_a_model_or_of_the_mcp_adapter_use_each_other_in_a_circle() {
    for folder in ["model", "data/model", "mcp"] {
        let mut uses = uses_within(folder);
        uses.remove("mod");
        assert_eq!(in_circles(uses), Graph::new(), "in src/{folder}");
    }
}

#[test]
fn a_circle_would_be_found() {
    for (folder, upper, lower) in
        [("", "rest", "queue"), ("queue", "claims", "reports"), ("model", "worker", "workflow")]
    {
        let mut uses = uses_within(folder);
        uses.get_mut(lower).unwrap().insert(upper.into());
        assert!(in_circles(uses).contains_key(lower), "in src/{folder}");
    }
}

#[test]
fn reading_files_needs_no_queue_and_the_adapters_reach_no_database() {
    let uses = uses_within("");
    assert_eq!(uses["tabular"], BTreeSet::from(["model".to_owned()]));
    assert!(!uses["queue"].contains("data"));
    for adapter in ["rest", "mcp", "dashboard"] {
        assert!(!uses[adapter].contains("database"), "{adapter}");
    }
}

#[test]
fn every_sql_file_of_the_queue_is_installed() {
    let listed = fs::read_to_string(source("queue/sql.rs")).unwrap();
    for file in files_at(&source("queue"))
        .iter()
        .filter(|file| file.extension().is_some_and(|ending| ending == "sql"))
    {
        let name = file.strip_prefix(source("queue")).unwrap();
        assert!(listed.contains(&format!("{name:?}")), "src/queue/sql.rs lacks {name:?}");
    }
}

#[test]
fn the_queue_names_no_built_in_type_and_no_table_of_the_data_feature() {
    let types = ["data_analysis", "data_load", "data_quality", "data_export", "data_index"];
    let tables = ["from specs", "join specs", "update specs", "jobdock.specs", "spec_rows", "orphan_tables"];
    for file in files_at(&source("queue")) {
        let text = fs::read_to_string(&file).unwrap();
        let found: Vec<_> = types.iter().chain(&tables).filter(|name| text.contains(**name)).collect();
        assert!(found.is_empty(), "{} has {found:?}", file.display());
    }
}
