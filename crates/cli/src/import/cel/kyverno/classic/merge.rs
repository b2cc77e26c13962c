//! `patchStrategicMerge`, as an ApplyConfiguration. The lists that it replaces whole get a JSONPatch after that.

use anyhow::{Context, Result, bail, ensure};
use podusher_engine::{Type, quoted, text};
use serde_json::{Map, Value, json};

use super::{
    conditions,
    logic::{Quantifier, Test},
    paths::{List, Scope},
    pattern::{self, Anchor},
    place::Place,
};

/// The `foreach` that an overlay stands in.
pub struct Foreach<'a> {
    pub list: List,
    pub preconditions: &'a Value,
}

#[derive(Default)]
pub struct Patch<'a> {
    /// What its anchors ask of the Pod.
    pub conditions: Vec<Test>,
    pub notes: Vec<&'static str>,
    foreach: Option<&'a Foreach<'a>>,
    scope: Scope,
    /// The pointer and the value of each list that is replaced whole.
    replaced: Vec<(String, String)>,
    /// Expressions that give such replacements for the items of a list.
    replaced_in_items: Vec<String>,
}

/// A place, with its names in an ApplyConfiguration and in a JSONPatch.
struct Target {
    place: Place,
    type_name: String,
    pointer: String,
}

impl Target {
    fn member(&self, key: &str) -> Result<Self> {
        Ok(Self {
            place: self
                .place
                .member(key)
                .with_context(|| format!("it sets {}, which Pods lack", quoted(key)))?,
            type_name: format!("{}.{key}", self.type_name),
            pointer: format!("{}/{key}", self.pointer),
        })
    }

    fn item(&self, place: Place) -> Self {
        Self {
            place,
            type_name: self.type_name.clone(),
            pointer: String::new(),
        }
    }
}

impl<'a> Patch<'a> {
    pub fn new(foreach: Option<&'a Foreach<'a>>) -> Self {
        Self {
            foreach,
            ..Self::default()
        }
    }

    /// The ApplyConfiguration, and the JSONPatch if one is needed.
    pub fn translate(&mut self, overlay: &Value) -> Result<(String, Option<String>)> {
        let pod = Target {
            place: Place::pod(),
            type_name: "Object".into(),
            pointer: String::new(),
        };
        let configuration = self.value(&pod, overlay)?.context("its patch sets nothing")?;
        let mut lists = std::mem::take(&mut self.replaced_in_items);
        for (pointer, value) in &self.replaced {
            lists.push(format!("[{}]", replacement(&json!(pointer).to_string(), value)));
        }
        Ok((configuration, (!lists.is_empty()).then(|| lists.join(" + "))))
    }

    /// `None` if the overlay only tests.
    fn value(&mut self, target: &Target, overlay: &Value) -> Result<Option<String>> {
        match (overlay, target.place.schema.kind()) {
            (Value::Object(fields), Type::Object | Type::Map) => self.fields(target, fields),
            (Value::Array(list), Type::List) => self.list(target, list),
            (Value::Null, _) => bail!("it removes {}", target.place.path),
            (Value::String(text), Type::String | Type::Quantity | Type::IntOrString) => {
                self.scope.template(text).map(Some)
            }
            (Value::Number(number), Type::Quantity) => Ok(Some(json!(number.to_string()).to_string())),
            (Value::Bool(_), Type::Bool) | (Value::Number(_), Type::Int32 | Type::Int64 | Type::IntOrString) => {
                Ok(Some(overlay.to_string()))
            }
            _ => bail!("{overlay} does not fit {}", target.place.path),
        }
    }

    fn fields(&mut self, target: &Target, fields: &Map<String, Value>) -> Result<Option<String>> {
        let is_map = target.place.schema.kind() == Type::Map;
        let replaced_before = self.replaced.len();
        let mut entries = Vec::new();
        for (key, overlay) in fields {
            let (anchor, name) = Anchor::split(key);
            if name.contains("{{") {
                ensure!(
                    is_map && fields.len() == 1 && anchor == Anchor::None,
                    "the key {} has a variable",
                    quoted(key)
                );
                return self.entry_for_each(name, overlay).map(Some);
            }
            let value = match anchor {
                Anchor::Condition | Anchor::Global => {
                    let passes =
                        pattern::match_member(&target.place.assumed(), Anchor::Condition, name, overlay)?.passes;
                    self.conditions.push(target.place.is_present().and(passes));
                    None
                }
                Anchor::None => self.value(&target.member(name)?, overlay)?,
                Anchor::AddIfAbsent => {
                    let member = target.member(name)?;
                    ensure!(member.place.is_scalar(), "+({name}) adds more than one value");
                    self.value(&member, overlay)?.map(|default| member.place.or(&default))
                }
                _ => bail!("its patch has the anchor {}", quoted(key)),
            };
            let name = if is_map {
                json!(name).to_string()
            } else {
                name.to_owned()
            };
            entries.extend(value.map(|value| format!("{name}: {value}")));
        }
        // A replacement needs its parent to be there.
        if entries.is_empty() && !fields.is_empty() && self.replaced.len() == replaced_before {
            return Ok(None);
        }
        let type_name = if is_map { "" } else { &target.type_name };
        Ok(Some(format!("{type_name}{{{}}}", entries.join(", "))))
    }

    /// One label or annotation for each element.
    fn entry_for_each(&self, key: &str, value: &Value) -> Result<String> {
        let foreach = self
            .foreach
            .with_context(|| format!("the key {} has a variable", quoted(key)))?;
        let scope = self.scope.with_element(Place::variable("element", foreach.list.item));
        let applies = conditions::hold(foreach.preconditions, &scope)?;
        let (key, value) = (
            scope.template(key)?,
            scope.template(value.as_str().context("a value is no string")?)?,
        );
        Ok(format!(
            "{}.transformMapEntry(index, element, {applies}, {{{key}: {value}}})",
            foreach.list.cel
        ))
    }

    fn list(&mut self, target: &Target, overlays: &[Value]) -> Result<Option<String>> {
        let (mut added, mut parts) = (Vec::new(), Vec::new());
        for overlay in overlays {
            if Anchor::is_in(overlay, |anchor| anchor == Anchor::Global) {
                self.require_item(target, overlay)?;
            } else if Anchor::is_in(overlay, |anchor| anchor == Anchor::Condition) || names_element(overlay).is_some() {
                parts.push(self.change_items(target, overlay)?);
            } else {
                added.extend(self.new_item(target, overlay)?);
            }
        }
        let is_atomic = target.place.schema.list_keys().is_none();
        if !added.is_empty() || overlays.is_empty() {
            let list = format!("[{}]", added.join(", "));
            if is_atomic {
                self.replaced.push((target.pointer.clone(), list));
                return Ok(None);
            }
            self.notes
                .push("what it adds to a list now comes after the Pod's own items, and not before them");
            parts.push(list);
        }
        ensure!(parts.len() <= 1, "it changes {} in several ways", target.place.path);
        Ok(parts.pop())
    }

    fn new_item(&mut self, list: &Target, overlay: &Value) -> Result<Option<String>> {
        ensure!(
            !Anchor::is_in(overlay, |anchor| anchor != Anchor::None),
            "an item has anchors but no condition"
        );
        let replaced_before = self.replaced.len();
        let item = self.value(&list.item(list.place.item()), overlay)?;
        ensure!(
            self.replaced.len() == replaced_before,
            "a new item of {} holds a list without keys",
            list.place.path
        );
        Ok(item)
    }

    /// An item with a global anchor changes nothing. The Pod must have one like it.
    fn require_item(&mut self, list: &Target, overlay: &Value) -> Result<()> {
        let item = list.place.item();
        let mut inner = Self::default();
        inner.value(&list.item(item.clone()), overlay)?;
        let fits = Quantifier::All.join(inner.conditions);
        self.conditions
            .push(Quantifier::Any.over(&list.place.or("[]"), &item.path, fits));
        Ok(())
    }

    /// An item with a condition changes each item of the Pod's that meets it.
    fn change_items(&mut self, list: &Target, overlay: &Value) -> Result<String> {
        let own = list.place.or("[]");
        ensure!(
            list.place.schema.list_keys() == Some(&["name"]) && list.type_name.matches('.').count() == 2,
            "it changes items of {} by a condition",
            list.place.path
        );
        let item = list.place.item();
        let mut fields = overlay.as_object().cloned().unwrap_or_default();
        let mut inner = Self::default();
        if let Some(key) = names_element(overlay) {
            let foreach = self.foreach.context("it names an element outside a foreach")?;
            let has_all = key == "(name)" && foreach.list.cel == "containers(object)";
            ensure!(
                has_all || foreach.list.cel == own,
                "its foreach is over another list than the one it changes"
            );
            fields.remove(key);
            self.notes
                .push("the items that it changes now keep their order, where Kyverno may reverse it");
            inner.scope = self.scope.with_element(item.clone());
            inner
                .conditions
                .push(conditions::hold(foreach.preconditions, &inner.scope)?);
        } else if Anchor::is_in(overlay, |anchor| anchor == Anchor::AddIfAbsent) {
            self.notes
                .push("+() now looks at each item, where Kyverno goes by the first");
        }
        // Every item has a name, so this gives its own.
        fields.remove("name");
        fields.insert("+(name)".into(), "".into());

        let named = inner.fields(&list.item(item.clone()), &fields)?.unwrap_or_default();
        let variable = &item.path;
        let filter = match Quantifier::All.join(inner.conditions) {
            Test::Constant(true) => String::new(),
            test => format!("{test}, "),
        };
        for (pointer, value) in &inner.replaced {
            let path = format!(
                "{} + string(index) + {}",
                json!(format!("{}/", list.pointer)),
                json!(pointer)
            );
            self.replaced_in_items.push(format!(
                "{own}.transformList(index, {variable}, {filter}{})",
                replacement(&path, value)
            ));
        }
        self.notes.extend(inner.notes);
        Ok(format!("{own}.map({variable}, {filter}{named})"))
    }
}

/// The key by which an item says that it is the element of the `foreach`.
fn names_element(overlay: &Value) -> Option<&'static str> {
    ["(name)", "name"]
        .into_iter()
        .find(|key| text(&overlay[key]).replace(' ', "") == "{{element.name}}")
}

fn replacement(path: &str, value: &str) -> String {
    format!(r#"JSONPatch{{op: "add", path: {path}, value: {value}}}"#)
}
