//! Holds the source to its architecture: imports go downwards, and each table has one owner.

use crate::support::repository;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};
use syn::{UseTree, visit::Visit};

/// Each file under a folder, with the path of its module.
fn modules(folder: &Path, above: &[String]) -> Vec<(Vec<String>, String)> {
    let of_entry = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let module = Vec::from_iter(above.iter().cloned().chain((name != "mod").then_some(name)));
        match path.extension() {
            None => modules(&path, &module),
            Some(kind) if kind == "rs" => vec![(module, fs::read_to_string(path).unwrap())],
            Some(_) => Vec::new(),
        }
    };
    fs::read_dir(folder).unwrap().flat_map(of_entry).collect()
}

/// What a module names in its own crate, as paths from the root.
struct Imports {
    module: Vec<String>,
    found: Vec<Vec<String>>,
}

impl Imports {
    fn of(module: &[String], source: &str) -> Vec<Vec<String>> {
        let mut imports = Self { module: module.into(), found: Vec::new() };
        imports.visit_file(&syn::parse_file(source).unwrap());
        imports.found
    }

    fn note(&mut self, path: &[String]) {
        let ups = path.iter().take_while(|name| *name == "super").count();
        match path {
            [root, rest @ ..] if root == "crate" => self.found.push(rest.into()),
            _ if ups > 0 => self.found.push([&self.module[..self.module.len() - ups], &path[ups..]].concat()),
            _ => {}
        }
    }

    fn walk(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.walk(&with(&path.ident), &path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|item| self.walk(prefix, item)),
            UseTree::Name(name) => self.note(&with(&name.ident)),
            UseTree::Rename(name) => self.note(&with(&name.ident)),
            UseTree::Glob(_) => self.note(prefix),
        }
    }
}

impl Visit<'_> for Imports {
    fn visit_item_mod(&mut self, inner: &syn::ItemMod) {
        self.module.push(inner.ident.to_string());
        syn::visit::visit_item_mod(self, inner);
        self.module.pop();
    }

    fn visit_use_tree(&mut self, tree: &UseTree) {
        self.walk(&[], tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.note(&Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())));
        syn::visit::visit_path(self, path);
    }
}

/// By feature, as the comments of `control/mod.rs` give them.
fn floors() -> BTreeMap<String, u32> {
    let (mut floors, mut floor) = (BTreeMap::new(), None);
    for line in fs::read_to_string(repository("server/src/control/mod.rs")).unwrap().lines() {
        if let Some(title) = line.strip_prefix("// Floor ") {
            floor = title.split(':').next().unwrap().parse().ok();
        } else if let Some(name) = line.trim_start_matches("pub ").strip_prefix("mod ") {
            floors.insert(name.trim_end_matches(';').to_owned(), floor.unwrap());
        }
    }
    floors
}

#[test]
fn features_import_only_from_the_floors_below() {
    let floors = floors();
    let (wiring, mut downwards, mut wrong) = (*floors.values().max().unwrap(), 0, BTreeSet::new());
    let floor_of = |path: &[String]| match path {
        [root, feature, ..] if root == "control" => Some(floors.get(feature).copied().unwrap_or(wiring)),
        _ => None,
    };
    for (module, source) in modules(&repository("server/src"), &[]) {
        for import in
            Imports::of(&module, &source).iter().filter(|import| import.first().is_some_and(|root| root == "control"))
        {
            let is_allowed = match (floor_of(&module), floor_of(import)) {
                (Some(_), Some(_)) if module[1] == import[1] => continue,
                (Some(own), Some(other)) => other < own || own == wiring && !floors.contains_key(&import[1]),
                _ => module[0] == "cli" || module[0] == "control",
            };
            downwards += u32::from(is_allowed);
            wrong.extend((!is_allowed).then(|| format!("{} imports {}", module.join("::"), import.join("::"))));
        }
    }
    assert_eq!(wrong, BTreeSet::new());
    assert!(downwards > 100, "only {downwards} imports were found");
}

#[test]
fn each_table_is_written_by_one_module() {
    let mut writers: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (module, source) in modules(&repository("crates/db/src/tables"), &[]) {
        let words =
            Vec::from_iter(source.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()));
        for window in words.windows(3) {
            if let ["INSERT", "INTO", table] | ["DELETE", "FROM", table] | [_, "UPDATE", table] = window
                && table.starts_with(char::is_lowercase)
                && !matches!(window[0], "FOR" | "KEY")
            {
                writers.entry(table.to_string()).or_default().insert(module[0].clone());
            }
        }
    }
    assert!(writers.len() > 30, "{writers:?}");
    writers.retain(|_, modules| modules.len() > 1);
    assert_eq!(writers, BTreeMap::new());
}
