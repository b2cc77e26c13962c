//! The macros that bind variables: `all`, `map`, `optMap` and the like.

use super::{Context, logic::Junction};
use crate::{
    ast::{Bindings, Comprehension, LogicalOperator, Macro},
    error::Error,
    library::lists::sort_by_key,
    value::{ListBuilder, MapBuilder, Val},
};

/// What one iteration binds.
struct Element<'a> {
    /// Bound only by a comprehension with two variables.
    key: Val<'a>,
    value: Val<'a>,
}

impl<'a> Element<'a> {
    fn without_key(value: Val<'a>) -> Self {
        Self { key: Val::Null, value }
    }
}

type Elements<'r, 'a> = Box<dyn Iterator<Item = Element<'a>> + 'r>;

impl<'a> Context<'a> {
    pub(super) fn comprehension(&mut self, comprehension: &'a Comprehension) -> Result<Val<'a>, Error> {
        let range = self.eval(&comprehension.range)?;
        let elements = elements(&range, comprehension)?;
        match comprehension.kind {
            Macro::All => self.quantify(LogicalOperator::And, comprehension, elements),
            Macro::Exists => self.quantify(LogicalOperator::Or, comprehension, elements),
            Macro::ExistsOne => self.exists_one(comprehension, elements),
            Macro::Filter => self.filter(comprehension, elements),
            Macro::TransformList => self.transform_list(comprehension, elements),
            Macro::TransformMap => self.transform_map(comprehension, elements),
            Macro::TransformMapEntry => self.transform_map_entry(comprehension, elements),
            Macro::SortBy => self.sort_by(comprehension, elements),
            Macro::OptMap => self.transform_optional(comprehension, elements).map(Val::optional),
            Macro::OptFlatMap => {
                let result = self.transform_optional(comprehension, elements)?;
                Ok(result.unwrap_or(Val::Optional(None)))
            }
        }
    }

    fn quantify(
        &mut self,
        operator: LogicalOperator,
        comprehension: &'a Comprehension,
        elements: Elements<'_, 'a>,
    ) -> Result<Val<'a>, Error> {
        let mut junction = Junction::new(operator);
        for element in elements {
            if let Some(decided) = junction.add(self.holds(comprehension, &element))? {
                return Ok(decided);
            }
        }
        junction.finish()
    }

    /// This goes on after a second match, since CEL has it report an error in any element.
    fn exists_one(&mut self, comprehension: &'a Comprehension, elements: Elements<'_, 'a>) -> Result<Val<'a>, Error> {
        let mut matches: usize = 0;
        for element in elements {
            if self.holds(comprehension, &element)? {
                matches += 1;
            }
        }
        Ok(Val::Bool(matches == 1))
    }

    fn filter(&mut self, comprehension: &'a Comprehension, elements: Elements<'_, 'a>) -> Result<Val<'a>, Error> {
        let mut list = ListBuilder::new(self.budget)?;
        for element in elements {
            match self.holds(comprehension, &element) {
                Ok(true) => list.push(Ok(element.value))?,
                Ok(false) => {}
                Err(error) => list.push(Err(error))?,
            }
        }
        Ok(list.finish())
    }

    fn transform_list(
        &mut self,
        comprehension: &'a Comprehension,
        elements: Elements<'_, 'a>,
    ) -> Result<Val<'a>, Error> {
        let mut list = ListBuilder::new(self.budget)?;
        for element in elements {
            list.push_if_present(self.iterate(comprehension, &element))?;
        }
        Ok(list.finish())
    }

    fn transform_map(
        &mut self,
        comprehension: &'a Comprehension,
        elements: Elements<'_, 'a>,
    ) -> Result<Val<'a>, Error> {
        let mut map = MapBuilder::new(self.budget);
        for element in elements {
            if let Some(value) = self.iterate(comprehension, &element)? {
                map.insert(element.key, value)?;
            }
        }
        Ok(map.finish())
    }

    fn transform_map_entry(
        &mut self,
        comprehension: &'a Comprehension,
        elements: Elements<'_, 'a>,
    ) -> Result<Val<'a>, Error> {
        let mut map = MapBuilder::new(self.budget);
        for element in elements {
            let entries = match self.iterate(comprehension, &element)? {
                Some(Val::Map(entries)) => entries,
                Some(_) => return Err(Error::EntryNotMap),
                None => continue,
            };
            for (key, value) in entries.iter() {
                map.insert(key, value)?;
            }
        }
        Ok(map.finish())
    }

    fn sort_by(&mut self, comprehension: &'a Comprehension, elements: Elements<'_, 'a>) -> Result<Val<'a>, Error> {
        let budget = self.budget;
        let keyed = elements.map(|element| {
            let key = self.iterate(comprehension, &element)?;
            Ok((key.unwrap_or(Val::Null), element.value))
        });
        sort_by_key(keyed, budget)
    }

    /// The body's value, unless the optional is empty.
    fn transform_optional(
        &mut self,
        comprehension: &'a Comprehension,
        mut elements: Elements<'_, 'a>,
    ) -> Result<Option<Val<'a>>, Error> {
        match elements.next() {
            Some(element) => self.iterate(comprehension, &element),
            None => Ok(None),
        }
    }

    /// One iteration of a macro whose body is a predicate. Those macros have no filter.
    fn holds(&mut self, comprehension: &'a Comprehension, element: &Element<'a>) -> Result<bool, Error> {
        let outer = self.bind(comprehension.bindings, element);
        let result = self.condition(&comprehension.body);
        self.locals.truncate(outer);
        result
    }

    /// One iteration of any other macro. `None` if its filter leaves the element out.
    fn iterate(&mut self, comprehension: &'a Comprehension, element: &Element<'a>) -> Result<Option<Val<'a>>, Error> {
        let outer = self.bind(comprehension.bindings, element);
        let result = self.filtered_body(comprehension);
        self.locals.truncate(outer);
        result
    }

    fn filtered_body(&mut self, comprehension: &'a Comprehension) -> Result<Option<Val<'a>>, Error> {
        if let Some(filter) = &comprehension.filter
            && !self.condition(filter)?
        {
            return Ok(None);
        }
        self.eval(&comprehension.body).map(Some)
    }

    /// Returns how many locals there were before. The caller must cut back to that even after an error, which an
    /// outer expression may absorb.
    fn bind(&mut self, bindings: Bindings, element: &Element<'a>) -> usize {
        let outer = self.locals.len();
        if matches!(bindings, Bindings::KeyAndValue) {
            self.locals.push(element.key.clone());
        }
        self.locals.push(element.value.clone());
        outer
    }
}

fn elements<'r, 'a>(range: &'r Val<'a>, comprehension: &Comprehension) -> Result<Elements<'r, 'a>, Error> {
    let takes_optional = matches!(comprehension.kind, Macro::OptMap | Macro::OptFlatMap);
    match range {
        Val::Optional(inner) if takes_optional => {
            let value = inner.as_deref().cloned();
            Ok(Box::new(value.map(Element::without_key).into_iter()))
        }
        Val::List(list) if !takes_optional => {
            let numbered = list.iter().enumerate();
            Ok(Box::new(numbered.map(|(index, value)| Element {
                key: Val::count(index),
                value,
            })))
        }
        Val::Map(map) if !takes_optional => match comprehension.bindings {
            Bindings::Element => Ok(Box::new(map.iter().map(|(key, _)| Element::without_key(key)))),
            Bindings::KeyAndValue => Ok(Box::new(map.iter().map(|(key, value)| Element { key, value }))),
        },
        _ => Err(Error::NotIterable(range.runtime_type())),
    }
}
