//! YAML to JSON values, built from the parser's events as they come.

use std::{borrow::Cow, collections::HashMap};

use granit_parser::{ErrorKind, Event, Marker, Parser, StrInput};
use serde_json::{Map, Value};

use crate::{
    budget::{self, Budget, Size},
    error::{Error, Problem},
    limits::MAX_DEPTH,
    respell::respell,
    scalar,
};

/// How many bytes may be read again after respelling, besides twice the text. It keeps the time linear.
const REREADING: usize = 4 << 20;
const NEXT_LINE: char = '\u{85}';

pub(crate) fn documents(text: &str) -> Result<Vec<Value>, Error> {
    check_characters(text)?;
    let mut budget = Budget::for_text(text);
    let mut rereading_left = REREADING + 2 * text.len();
    let mut text = Cow::Borrowed(text);
    // YAML 1.1 has this line break too.
    if text.contains(NEXT_LINE) {
        text = text.replace(NEXT_LINE, "\n").into();
    }
    loop {
        let mut reader = Reader::new(&text, &mut budget);
        let problem = match reader.stream() {
            Ok(documents) => return Ok(documents),
            Err(problem) => problem,
        };
        let place = reader.place;
        drop(reader);

        if let Problem::Malformed(complaint) = &problem
            && text.len() <= rereading_left
            && let Some(offset) = place.byte_offset()
            && let Some(respelt) = respell(&text, complaint, offset)
        {
            rereading_left -= text.len();
            text = respelt.into();
        } else {
            return Err(problem.at(place.line(), place.col() + 1));
        }
    }
}

/// Refuses what kubectl does. The parser is more lenient.
fn check_characters(text: &str) -> Result<(), Error> {
    for (line_index, line) in text.split('\n').enumerate() {
        for (index, character) in line.chars().enumerate() {
            if character.is_control() && !matches!(character, '\t' | '\r' | NEXT_LINE) {
                return Err(Problem::ControlCharacter.at(line_index + 1, index + 1));
            }
        }
    }
    Ok(())
}

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Where the last event, or the parser's error, starts.
    place: Marker,
    budget: &'a mut Budget,
    /// This document's finished anchors, by the parser's numbers.
    anchors: HashMap<usize, (Value, Size)>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, budget: &'a mut Budget) -> Self {
        let mut options = granit_parser::options! { bom_inside_document_as_content: true };
        options.set_emit_comments(false);
        let parser = Parser::new_from_str_with_options(text, options);
        Self {
            parser,
            place: Marker::default(),
            budget,
            anchors: HashMap::new(),
        }
    }

    fn next(&mut self) -> Result<Event<'a>, Problem> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.place = span.start;
                Ok(event)
            }
            Some(Err(error)) => {
                self.place = *error.marker();
                match error.kind() {
                    // The parser looks ahead, so it may reach its own, deeper limit before we reach ours.
                    ErrorKind::RecursionLimitExceeded => Err(Problem::TooDeep),
                    kind => Err(Problem::Malformed(kind.clone())),
                }
            }
            None => Ok(Event::StreamEnd),
        }
    }

    fn stream(&mut self) -> Result<Vec<Value>, Problem> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                Event::StreamStart | Event::DocumentStart(..) => {}
                Event::DocumentEnd => self.anchors = HashMap::new(),
                Event::StreamEnd => break,
                event => {
                    self.budget.spend(budget::item_memory(documents.len()))?;
                    documents.push(self.value(event, 0)?);
                }
            }
        }
        if documents.is_empty() {
            documents.push(Value::Null);
        }
        Ok(documents)
    }

    /// Reads the value that starts with `event`, inside `depth` lists and maps.
    fn value(&mut self, event: Event<'a>, depth: usize) -> Result<Value, Problem> {
        let anchor = event.anchor_id();
        let value = match event {
            Event::Alias(id) => self.alias(id, depth)?,
            Event::Scalar(text, style, _, tag) => {
                let value = scalar::resolve(&text, style, tag.as_deref())?;
                if let Value::String(text) = &value {
                    self.budget.spend(budget::string_memory(text))?;
                }
                value
            }
            Event::SequenceStart(..) | Event::MappingStart(..) if depth == MAX_DEPTH => return Err(Problem::TooDeep),
            Event::SequenceStart(..) => self.list(depth + 1)?,
            Event::MappingStart(..) => self.map(depth + 1)?,
            _ => return Err(Problem::NoValue),
        };
        if let Some(id) = anchor {
            let size = Size::of(&value);
            self.budget.spend_on_anchor(size)?;
            self.anchors.insert(id, (value.clone(), size));
        }
        Ok(value)
    }

    fn alias(&mut self, id: usize, depth: usize) -> Result<Value, Problem> {
        // The parser refuses an unknown name, so an anchor that we lack is still being read.
        let (value, size) = self.anchors.get(&id).ok_or(Problem::CircularAlias)?;
        if depth + size.depth > MAX_DEPTH {
            return Err(Problem::TooDeep);
        }
        self.budget.spend_on_alias(*size)?;
        Ok(value.clone())
    }

    fn list(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut items = Vec::new();
        loop {
            let event = self.next()?;
            if event == Event::SequenceEnd {
                return Ok(Value::Array(items));
            }
            self.budget.spend(budget::item_memory(items.len()))?;
            items.push(self.value(event, depth)?);
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, Problem> {
        let mut map = Map::new();
        loop {
            match self.next()? {
                Event::MappingEnd => return Ok(Value::Object(map)),
                Event::Scalar(text, style, _, tag) if scalar::is_merge_key(&text, style, tag.as_deref()) => {
                    self.merge(&mut map, depth)?;
                }
                event => {
                    let key = self.key(event, depth)?;
                    let event = self.next()?;
                    let value = self.value(event, depth)?;
                    self.insert(&mut map, key, value)?;
                }
            }
        }
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<String, Problem> {
        match self.value(event, depth)? {
            Value::String(key) => Ok(key),
            value @ (Value::Bool(_) | Value::Number(_)) => {
                let key = value.to_string();
                self.budget.spend(budget::string_memory(&key))?;
                Ok(key)
            }
            Value::Null | Value::Array(_) | Value::Object(_) => Err(Problem::KeyNotText),
        }
    }

    fn insert(&mut self, map: &mut Map<String, Value>, key: String, value: Value) -> Result<(), Problem> {
        self.budget.spend(budget::entry_memory(map.len()))?;
        map.insert(key, value);
        Ok(())
    }

    /// Reads the value of `<<`. Against the standard, kubectl lets it override the keys above it.
    fn merge(&mut self, map: &mut Map<String, Value>, depth: usize) -> Result<(), Problem> {
        let event = self.next()?;
        let is_alias = event.is_alias();
        let sources = match self.value(event, depth)? {
            Value::Array(sources) if !is_alias => sources,
            source => vec![source],
        };
        // Within a list, the first map wins.
        for source in sources.into_iter().rev() {
            let Value::Object(entries) = source else {
                return Err(Problem::MergeOfNonMap);
            };
            for (key, value) in entries {
                self.insert(map, key, value)?;
            }
        }
        Ok(())
    }
}
