//! How admission has changed a Pod.

use std::time::Duration;

use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use super::{Colour, coloured, line};

/// The shortest diff takes quadratic time to find. After this long, a Pod gets one that is correct but longer.
const TIME: Duration = Duration::from_secs(1);
const CONTEXT_LINES: usize = 2;

/// A unified diff of the Pod as YAML.
#[derive(Default, Serialize)]
pub struct Diff(String);

impl Diff {
    pub fn between(before: &Value, after: &Value) -> Self {
        if before == after {
            return Self::default();
        }
        let before = podusher_yaml::to_string(before);
        let after = podusher_yaml::to_string(after);
        let diff = TextDiff::configure().timeout(TIME).diff_lines(&before, &after);
        Self(diff.unified_diff().context_radius(CONTEXT_LINES).to_string())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn print(&self) {
        for text in self.0.lines() {
            let indented = format!("    {text}");
            match text.chars().next() {
                Some('+') => coloured(Colour::Green, &indented),
                Some('-') => coloured(Colour::Red, &indented),
                _ => line(&indented),
            };
        }
    }
}
