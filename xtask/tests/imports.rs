//! Within each crate, imports form no circle, a parent and its own children aside. Where a crate is laid out in rows,
//! none points upward.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use syn::{UseTree, visit::Visit};

/// The top-level modules of a crate, from the highest row down. Those that are not named share the lowest.
const ROWS: &[(&str, &[&str])] = &[
    (
        "engine",
        &[
            "evaluate",
            "offload",
            "policy",
            "features rules",
            "review",
            "subject",
            "schema",
        ],
    ),
    ("cel", &["check namespace_reads object_reads", "eval lower", "library"]),
    (
        "operator",
        &[
            "wiring flags",
            "admission inspect metrics otlp",
            "controllers uninstall",
            "sources",
        ],
    ),
    (
        "webhook",
        &[
            "host",
            "registration lease server probes",
            "health installation plain",
            "trust callers",
        ],
    ),
    ("cli", &["commands", "offline import", "cluster input path"]),
];

/// A module, or an item in one, from the crate's root.
type Place = Vec<String>;

/// Every path that a file names, outside its inline modules, which are its tests.
#[derive(Default)]
struct Paths {
    imported: Vec<Place>,
    inline: Vec<Place>,
}

impl Paths {
    fn add_tree(&mut self, mut prefix: Place, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                return self.add_tree(prefix, &path.tree);
            }
            UseTree::Group(group) => return group.items.iter().for_each(|item| self.add_tree(prefix.clone(), item)),
            UseTree::Name(name) => prefix.push(name.ident.to_string()),
            UseTree::Rename(rename) => prefix.push(rename.ident.to_string()),
            UseTree::Glob(_) => {}
        }
        self.imported.push(prefix);
    }
}

impl Visit<'_> for Paths {
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(Place::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.inline
            .push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

struct Crate(BTreeMap<Place, Paths>);

impl Crate {
    fn read(sources: &Path) -> Self {
        let mut modules = BTreeMap::new();
        for file in walkdir::WalkDir::new(sources) {
            let file = file.unwrap().into_path();
            if file.extension().is_none_or(|extension| extension != "rs") {
                continue;
            }
            let relative = file.strip_prefix(sources).unwrap().with_extension("");
            let mut module: Place = relative.iter().map(|part| part.to_str().unwrap().to_owned()).collect();
            module.pop_if(|last| ["mod", "lib", "main"].contains(&last.as_str()));
            let mut paths = Paths::default();
            paths.visit_file(&syn::parse_file(&std::fs::read_to_string(&file).unwrap()).unwrap());
            if module.last().is_none_or(|name| name != "tests") {
                modules.insert(module, paths);
            }
        }
        Self(modules)
    }

    /// The module that a path leads to. A name that a parent only passes on counts as its child's.
    fn resolve(&self, from: &Place, path: &Place) -> Place {
        let mut module = from.clone();
        for (position, segment) in path.iter().enumerate() {
            let child = [module.clone(), vec![segment.clone()]].concat();
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if position == 0 => break,
                _ => {
                    let passed_on = self.0[&module]
                        .imported
                        .iter()
                        .find(|path| path.last() == Some(segment));
                    return match passed_on {
                        Some(path) if module != *from => self.resolve(&module, path),
                        _ => module,
                    };
                }
            }
        }
        module
    }

    /// Each import, as an arrow between the two siblings under which its ends lie.
    fn arrows(&self) -> BTreeSet<(Place, Place)> {
        let mut arrows = BTreeSet::new();
        for (from, paths) in &self.0 {
            for path in paths.imported.iter().chain(&paths.inline) {
                let to = self.resolve(from, path);
                if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
                    arrows.insert((from[..=fork].to_vec(), to[..=fork].to_vec()));
                }
            }
        }
        arrows
    }
}

fn crates() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates")
}

/// What remains once every arrow that leads nowhere further has been taken away.
fn circles(mut arrows: BTreeSet<(Place, Place)>) -> BTreeSet<(Place, Place)> {
    loop {
        let starts: BTreeSet<_> = arrows.iter().map(|(from, _)| from.clone()).collect();
        let ends: BTreeSet<_> = arrows.iter().map(|(_, to)| to.clone()).collect();
        let before = arrows.len();
        arrows.retain(|(from, to)| starts.contains(to) && ends.contains(from));
        if arrows.len() == before {
            return arrows;
        }
    }
}

#[test]
fn no_imports_form_a_circle() {
    let mut found = BTreeMap::new();
    for folder in std::fs::read_dir(crates()).unwrap() {
        let folder = folder.unwrap();
        found.insert(
            folder.file_name(),
            circles(Crate::read(&folder.path().join("src")).arrows()),
        );
    }
    found.retain(|_, circles| !circles.is_empty());
    assert!(found.is_empty(), "{found:?}");
}

#[test]
fn no_import_points_to_a_higher_row() {
    for (name, rows) in ROWS {
        let row_of = |module: &str| {
            let named = rows.iter().position(|row| row.split(' ').any(|name| name == module));
            named.unwrap_or(rows.len())
        };
        let arrows = Crate::read(&crates().join(name).join("src")).arrows();
        assert!(arrows.len() > rows.len(), "{name}: its imports were not found");
        for (from, to) in &arrows {
            if let ([from], [to]) = (&from[..], &to[..]) {
                assert!(row_of(from) <= row_of(to), "{name}: {from} imports {to}");
                let both = [from.as_str(), to.as_str()];
                assert!(
                    !(both.contains(&"features") && both.contains(&"rules")),
                    "{from} imports {to}"
                );
            }
        }
    }
}
