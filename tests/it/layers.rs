//! The source is arranged as `docs/develop/architecture.md` says.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path)
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// The names that follow `root`, as `a` and `b` do in `crate::{a::c, b}`.
fn imports(file: &Path, root: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for path in fs::read_to_string(file).unwrap().split(root).skip(1) {
        let mut depth = 0;
        let mut begins_a_path = true;
        for piece in path.split_inclusive(['{', '}', ',']) {
            let name =
                piece.trim_start().split(|letter: char| !letter.is_alphanumeric() && letter != '_').next();
            names.extend(name.filter(|name| begins_a_path && !name.is_empty()).map(str::to_owned));
            depth += i32::from(piece.ends_with('{')) - i32::from(piece.ends_with('}'));
            begins_a_path = depth == 1 && !piece.ends_with('}');
            if depth == 0 || !path.starts_with('{') {
                break;
            }
        }
    }
    names
}

fn is_rust(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "rs")
}

#[test]
fn a_folder_imports_only_those_below_it_on_the_architecture_page() {
    let page = include_str!("../../docs/develop/architecture.md");
    let layers: Vec<_> =
        page.lines().filter_map(|row| Some(row.strip_prefix("| `src/")?.split_once("/` |")?.0)).collect();
    let folders = fs::read_dir(source("")).unwrap().filter(|entry| entry.as_ref().unwrap().path().is_dir());
    assert_eq!(layers.len(), folders.count(), "the page lists {layers:?}");

    for (place, layer) in layers.iter().enumerate() {
        for file in files_under(&source(layer)).iter().filter(|file| is_rust(file)) {
            let upward: Vec<_> = imports(file, "crate::")
                .into_iter()
                .filter(|name| layers[..place].contains(&name.as_str()))
                .collect();
            assert!(upward.is_empty(), "{} imports {upward:?}", file.display());
        }
    }
}

#[test]
fn no_files_of_a_model_or_of_the_mcp_adapter_import_each_other_in_a_circle() {
    for folder in ["model", "data/model", "mcp"] {
        let name = |file: &Path| file.file_stem().unwrap().to_str().unwrap().to_owned();
        let mut left: BTreeMap<_, _> =
            files_under(&source(folder)).iter().map(|file| (name(file), imports(file, "super::"))).collect();
        assert!(left.values().any(|imported| imported.iter().any(|name| left.contains_key(name))));
        // Files that import none of those left are taken away. What stays is in a circle, or leads to one.
        while let Some((free, _)) =
            left.iter().find(|(_, imported)| imported.iter().all(|name| !left.contains_key(name)))
        {
            left.remove(&free.clone());
        }
        assert!(left.is_empty(), "in {folder}: {left:#?}");
    }
}

#[test]
fn the_queue_names_no_built_in_type_and_no_table_of_the_data_feature() {
    let types = ["data_analysis", "data_load", "data_quality", "data_export", "data_index"];
    let tables = ["from specs", "join specs", "update specs", "jobdock.specs", "spec_rows", "orphan_tables"];
    for file in files_under(&source("service")) {
        let text = fs::read_to_string(&file).unwrap();
        let found: Vec<_> = types.iter().chain(&tables).filter(|name| text.contains(**name)).collect();
        assert!(found.is_empty(), "{} has {found:?}", file.display());
    }
}
