//! Finds the fields of `object` and `oldObject` on which an expression's result can depend.
//!
//! It follows each value back to the places in the object that it can come from. Selecting, indexing by a constant and
//! looping only move to another place. Anything else uses the value, and so reads its places whole. The answer may hold
//! a field too many, but never one too few.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    ast::{Bindings, Comprehension, Expr, Global, Kind, Literal, Macro, Operator, Presence, Program},
    library,
    schema::{Schema, Type},
};

/// A value with more possible origins is taken to be used whole.
const MAX_ORIGINS: usize = 256;

/// One step into an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// To a field of an object, or one key of a map.
    Key(Box<str>),
    /// To each item of a list.
    Each,
}

/// How much of a place is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// All that it holds.
    Whole,
    /// Only whether it is there. After [`Step::Each`], that is the length of the list.
    Presence,
}

/// Something that an expression reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    /// From the object's root.
    pub path: Vec<Step>,
    /// How much of it.
    pub extent: Extent,
}

impl Field {
    /// Whether reading this can show a change at or under a path of keys.
    pub fn reaches(&self, keys: &[&str]) -> bool {
        let mut steps = self.path.iter().zip(keys);
        let is_on_the_way = steps.all(|(step, key)| matches!(step, Step::Key(own) if **own == **key));
        is_on_the_way && (self.extent == Extent::Whole || self.path.len() >= keys.len())
    }
}

/// Where a value can come from.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Place(Vec<Step>),
    /// A list that was made of such values. What decides its length has been noted.
    ListOf(Box<Self>),
    Text(Box<str>),
    /// A part of the policy's parameters, by its JSON pointer.
    Parameter(String),
    /// Anything else. What it was computed from has been noted.
    Computed,
}

type Origins = BTreeSet<Origin>;

fn computed() -> Origins {
    [Origin::Computed].into()
}

fn list_of(items: Origins) -> Origins {
    items.into_iter().map(|item| Origin::ListOf(item.into())).collect()
}

fn join(path: &[Step], step: Step) -> Vec<Step> {
    [path, &[step]].concat()
}

/// Reads the expressions of one rule, or a policy's conditions.
pub struct ObjectReader<'a> {
    schema: Schema,
    params: &'a Value,
    /// For each of the rule's variables, what it gives, and what it has read on the way.
    variables: Vec<(Origins, BTreeSet<Field>)>,
    locals: Vec<Origins>,
    read: BTreeSet<Field>,
}

impl<'a> ObjectReader<'a> {
    /// `schema` is that of the object.
    pub fn new(schema: Schema, variables: &[Program], params: &'a Value) -> Self {
        let mut reader = Self {
            schema,
            params,
            variables: Vec::new(),
            locals: Vec::new(),
            read: BTreeSet::new(),
        };
        for variable in variables {
            let origins = reader.follow(&variable.root);
            reader.variables.push((origins, std::mem::take(&mut reader.read)));
        }
        reader
    }

    /// What a program reads, itself or through variables.
    pub fn fields(&mut self, program: &Program) -> BTreeSet<Field> {
        self.consume(&program.root);
        std::mem::take(&mut self.read)
    }

    /// A step that the schema does not foresee, such as a loop over a map, makes the place before it count whole.
    fn note(&mut self, path: &[Step], extent: Extent) {
        let mut place = self.schema;
        for (depth, step) in path.iter().enumerate() {
            place = match (step, place.kind()) {
                (Step::Key(key), Type::Object | Type::Map) => place.field(key),
                (Step::Each, Type::List) => place.item(),
                _ => return self.note(&path[..depth], Extent::Whole),
            };
        }
        self.read.insert(Field {
            path: path.to_vec(),
            extent,
        });
    }

    fn use_whole(&mut self, origins: &Origins) {
        for mut origin in origins {
            while let Origin::ListOf(item) = origin {
                origin = item;
            }
            if let Origin::Place(path) = origin {
                self.note(path, Extent::Whole);
            }
        }
    }

    fn use_presence(&mut self, origins: &Origins) {
        for origin in origins {
            if let Origin::Place(path) = origin {
                self.note(path, Extent::Presence);
            }
        }
    }

    fn consume(&mut self, expr: &Expr) {
        let origins = self.follow(expr);
        self.use_whole(&origins);
    }

    fn consume_all<'e>(&mut self, operands: impl IntoIterator<Item = &'e Expr>) -> Origins {
        for operand in operands {
            self.consume(operand);
        }
        computed()
    }

    fn follow(&mut self, expr: &Expr) -> Origins {
        let origins = self.origins_of(expr);
        if origins.len() <= MAX_ORIGINS {
            return origins;
        }
        self.use_whole(&origins);
        computed()
    }

    fn origins_of(&mut self, expr: &Expr) -> Origins {
        match &expr.kind {
            Kind::Literal(Literal::String(text)) => [Origin::Text(text.clone())].into(),
            Kind::Global(Global::Object | Global::OldObject) => [Origin::Place(Vec::new())].into(),
            Kind::Global(Global::Params) => [Origin::Parameter(String::new())].into(),
            Kind::Literal(_) | Kind::Global(_) => computed(),
            Kind::Local(position) => self.locals.get(*position).cloned().unwrap_or_else(computed),
            Kind::Variable(index) => {
                let (origins, read) = self.variables.get(*index).cloned().unwrap_or_default();
                self.read.extend(read);
                origins
            }
            Kind::List(items) => {
                let mut all = Origins::new();
                for item in items {
                    let origins = self.follow(&item.value);
                    if item.presence == Presence::Optional {
                        self.use_presence(&origins);
                    }
                    all.extend(origins);
                }
                list_of(all)
            }
            Kind::Map(map) | Kind::Patch(map) => {
                self.consume_all(map.iter().flat_map(|entry| [&entry.key, &entry.value]))
            }
            Kind::Select {
                operand,
                field,
                presence,
            } => {
                let owners = self.owners(operand, *presence);
                self.select(&owners, &[Origin::Text(field.clone())].into(), *presence)
            }
            Kind::Index { operand, key, presence } => {
                let (owners, keys) = (self.owners(operand, *presence), self.follow(key));
                self.select(&owners, &keys, *presence)
            }
            Kind::Has { operand, field } => {
                let owners = self.follow(operand);
                self.select(&owners, &[Origin::Text(field.clone())].into(), Presence::Required);
                computed()
            }
            Kind::Unary { operand, .. } => self.consume_all([&**operand]),
            Kind::Binary { operator, left, right } => self.binary(*operator, left, right),
            Kind::Logical { left, right, .. } => self.consume_all([&**left, &**right]),
            Kind::Conditional {
                condition,
                if_true,
                if_false,
            } => {
                self.consume(condition);
                &self.follow(if_true) | &self.follow(if_false)
            }
            Kind::Fallback { optional, fallback, .. } => {
                let own = self.follow(optional);
                // Nothing can tell an empty list or map from an absent one that falls back to it.
                match &fallback.kind {
                    Kind::List(items) if items.is_empty() => {}
                    Kind::Map(entries) if entries.is_empty() => {}
                    _ => self.use_presence(&own),
                }
                &own | &self.follow(fallback)
            }
            Kind::Comprehension(comprehension) => self.comprehension(comprehension),
            Kind::Call { function, arguments } => self.call(library::name(*function), arguments),
            Kind::Search { arguments, .. } => self.consume_all(arguments),
        }
    }

    /// Follows what a field is selected from. `labels.team` fails alike without the key and without any labels, so
    /// whether there are labels is not read.
    fn owners(&mut self, operand: &Expr, presence_of_field: Presence) -> Origins {
        if presence_of_field == Presence::Required
            && let Kind::Select {
                operand,
                field,
                presence,
            } = &operand.kind
        {
            let owners = self.owners(operand, *presence);
            return self.select(&owners, &[Origin::Text(field.clone())].into(), Presence::Optional);
        }
        self.follow(operand)
    }

    /// The texts that a value can be. `None` if it can be anything else.
    fn texts(&self, origins: &Origins) -> Option<Vec<Box<str>>> {
        let mut texts = Vec::new();
        for origin in origins {
            texts.push(match origin {
                Origin::Text(text) => text.clone(),
                Origin::Parameter(pointer) => self.params.pointer(pointer)?.as_str()?.into(),
                _ => return None,
            });
        }
        Some(texts)
    }

    fn select(&mut self, owners: &Origins, keys: &Origins, presence: Presence) -> Origins {
        let Some(keys) = self.texts(keys) else {
            self.use_whole(keys);
            // By a computed key, a map of the parameters gives any of its values.
            let known = owners.iter().filter(|owner| !matches!(owner, Origin::Parameter(_)));
            let mut any = self.items(&known.cloned().collect());
            any.insert(Origin::Computed);
            return any;
        };
        let mut selected = Origins::new();
        for owner in owners {
            for key in &keys {
                selected.insert(match owner {
                    Origin::Place(path) => Origin::Place(join(path, Step::Key(key.clone()))),
                    Origin::Parameter(pointer) => {
                        Origin::Parameter(format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")))
                    }
                    // As in `'a' in list`.
                    Origin::ListOf(_) => {
                        self.use_whole(&[owner.clone()].into());
                        Origin::Computed
                    }
                    Origin::Text(_) | Origin::Computed => Origin::Computed,
                });
            }
        }
        // Its absence is an error, and so is that of its owner.
        if presence == Presence::Required {
            self.use_presence(&selected);
        }
        selected
    }

    /// What a loop over these lists sees.
    fn items(&mut self, lists: &Origins) -> Origins {
        let mut items = Origins::new();
        for list in lists {
            match list {
                Origin::Place(path) => {
                    let each = join(path, Step::Each);
                    self.note(&each, Extent::Presence);
                    items.insert(Origin::Place(each));
                }
                Origin::ListOf(item) => {
                    items.insert((**item).clone());
                }
                Origin::Parameter(pointer) if let Some(Value::Array(values)) = self.params.pointer(pointer) => {
                    items.extend((0..values.len()).map(|index| Origin::Parameter(format!("{pointer}/{index}"))));
                }
                Origin::Parameter(_) | Origin::Text(_) | Origin::Computed => {
                    items.insert(Origin::Computed);
                }
            }
        }
        items
    }

    fn binary(&mut self, operator: Operator, left: &Expr, right: &Expr) -> Origins {
        let (left, right) = (self.follow(left), self.follow(right));
        match operator {
            Operator::In if self.texts(&left).is_some() => {
                self.select(&right, &left, Presence::Required);
            }
            // Strings and numbers are added too. Taking their items reads them whole.
            Operator::Add => return list_of(self.items(&(&left | &right))),
            _ => self.use_whole(&(&left | &right)),
        }
        computed()
    }

    fn comprehension(&mut self, comprehension: &Comprehension) -> Origins {
        let Comprehension {
            kind,
            bindings,
            range,
            filter,
            body,
        } = comprehension;
        let range = self.follow(range);
        let elements = if matches!(kind, Macro::OptMap | Macro::OptFlatMap) {
            self.use_presence(&range);
            range
        } else {
            self.items(&range)
        };
        let outer = self.locals.len();
        if *bindings == Bindings::KeyAndValue {
            self.locals.push(computed());
        }
        self.locals.push(elements.clone());
        self.consume_all(filter.as_deref());
        let result = match kind {
            Macro::OptMap | Macro::OptFlatMap => self.follow(body),
            Macro::TransformList => list_of(self.follow(body)),
            Macro::Filter | Macro::SortBy => {
                self.consume(body);
                list_of(elements)
            }
            Macro::All | Macro::Exists | Macro::ExistsOne | Macro::TransformMap | Macro::TransformMapEntry => {
                self.consume_all([&**body])
            }
        };
        self.locals.truncate(outer);
        result
    }

    fn call(&mut self, function: &str, arguments: &[Expr]) -> Origins {
        let [argument] = arguments else {
            return self.consume_all(arguments);
        };
        let origins = self.follow(argument);
        let key = |name: &str| Origins::from([Origin::Text(name.into())]);
        match function {
            "dyn" | "optional.of" => return origins,
            "value" => {
                self.use_presence(&origins);
                return origins;
            }
            "hasValue" => self.use_presence(&origins),
            // Taking the items notes the length.
            "size" => {
                self.items(&origins);
            }
            "containers" => {
                let spec = self.select(&origins, &key("spec"), Presence::Required);
                let names = library::pods::CONTAINER_LISTS.map(|name| Origin::Text(name.into()));
                let lists = self.select(&spec, &names.into(), Presence::Optional);
                return list_of(self.items(&lists));
            }
            "accelerators" => {
                let resources = self.select(&origins, &key("resources"), Presence::Optional);
                let limits = self.select(&resources, &key("limits"), Presence::Optional);
                self.use_whole(&limits);
            }
            _ => self.use_whole(&origins),
        }
        computed()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{PatternSizes, schema::example::OBJECTS};

    /// The fields that are read whole.
    fn read(source: &str) -> String {
        let compile = |source, names: &[&str]| Program::compile(source, names, &mut PatternSizes::default()).unwrap();
        let variables = [
            compile("object.metadata.labels", &[]),
            compile("object.spec.priority > 0", &[]),
        ];
        let params = json!({"keys": ["a", "b"], "key": "c"});
        let mut reader = ObjectReader::new(Schema::new(&OBJECTS, "Pod"), &variables, &params);
        let mut names = Vec::new();
        for field in reader.fields(&compile(source, &["labels", "urgent"])) {
            let steps = field.path.iter().map(|step| match step {
                Step::Key(key) => key,
                Step::Each => "*",
            });
            if field.extent == Extent::Whole {
                names.push(steps.collect::<Vec<_>>().join("."));
            }
        }
        names.join(" ")
    }

    #[test]
    fn it_follows_a_value_down_to_one_key() {
        let cases = [
            ("has(object.metadata.labels) && 'a' in object.metadata.labels", ""),
            ("variables.labels[?params.key].orValue('') == ''", "metadata.labels.c"),
            (
                "params.keys.all(k, object.metadata.labels[k] != '')",
                "metadata.labels.a metadata.labels.b",
            ),
            (
                "(object.spec.containers + []).filter(c, c.name != '').all(c, c.image != '')",
                "spec.containers.*.image spec.containers.*.name",
            ),
            ("size(object.spec.containers) > 0 && variables.urgent", "spec.priority"),
            (
                "object.spec.containers.exists(c, accelerators(c) > 0)",
                "spec.containers.*.resources.limits",
            ),
        ];
        for (source, fields) in cases {
            assert_eq!(read(source), fields, "{source}");
        }
    }

    #[test]
    fn where_it_cannot_tell_the_whole_field_counts() {
        for source in [
            "variables.labels.exists(k, k == 'a')",
            "variables.labels[request.namespace] == ''",
            "size(variables.labels) > 0",
            "variables.labels == {}",
        ] {
            assert_eq!(read(source), "metadata.labels", "{source}");
        }
    }
}
