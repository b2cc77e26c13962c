//! What the standby does in a feature's place, while every replica is down.

use serde_json::Value;

/// Why only the webhook can do a feature's work. The text follows "since".
pub(crate) type NeedsWebhook = &'static str;

/// Sets what a new Pod leaves unset. It must give just what the feature would, and may pass over Pods that it could fix.
///
/// Fills run in their own order, which puts the entries of `env` in the order of their names, as the engine does.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fill {
    pub(crate) place: Place,
    pub(crate) fields: &'static [&'static str],
    /// The value to set, in CEL.
    pub(crate) value: String,
    pub(crate) when: String,
    rivalry: Rivalry,
}

/// What another policy's fill of the same field does to this one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rivalry {
    None,
    /// It is made only if every policy that has such a fill would make it.
    AllConsent,
    /// The first policy that applies chooses the value.
    FirstChooses,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    /// This comes first, so that it can note what the others are about to do.
    Annotation,
    Spec,
    Container,
    Mount,
    /// The end of a list in the container.
    List,
}

impl Fill {
    fn new(place: Place, fields: &'static [&'static str], value: &Value, when: String) -> Self {
        Self {
            fields,
            value: value.to_string(),
            place,
            when,
            rivalry: Rivalry::None,
        }
    }

    /// Sets a field of the Pod's spec.
    pub(crate) fn spec(fields: &'static [&'static str], value: &Value, when: String) -> Self {
        Self::new(Place::Spec, fields, value, when)
    }

    /// Sets a field of each container `c` of which `when` holds.
    pub(crate) fn set(fields: &'static [&'static str], value: &Value, when: String) -> Self {
        Self::new(Place::Container, fields, value, when)
    }

    /// Sets a field of each mount `m` of a container `c`, where `when` holds.
    pub(crate) fn set_in_mounts(fields: &'static [&'static str], value: &Value, when: String) -> Self {
        Self::new(Place::Mount, fields, value, when)
    }

    /// Sets an annotation to what an expression gives.
    pub(crate) fn annotation(key: &'static [&'static str; 1], expression: String, when: String) -> Self {
        Self {
            value: expression,
            ..Self::new(Place::Annotation, key, &Value::Null, when)
        }
    }

    /// Adds to a list of each container `c` of which `when` holds.
    pub(crate) fn push(fields: &'static [&'static str], value: &Value, when: String) -> Self {
        Self::new(Place::List, fields, value, when)
    }

    pub(crate) fn by_consent(self) -> Self {
        Self {
            rivalry: Rivalry::AllConsent,
            ..self
        }
    }

    pub(crate) fn chosen_by_first_policy(self) -> Self {
        Self {
            rivalry: Rivalry::FirstChooses,
            ..self
        }
    }

    /// Whether it can change a Pod. One that cannot is there only to keep a later policy from choosing.
    pub(crate) fn is_ever_made(&self) -> bool {
        self.when != "false"
    }

    /// Whether `other`, of another policy, can keep this from being made.
    pub(crate) fn can_be_vetoed_by(&self, other: &Self) -> bool {
        self.rivalry == Rivalry::AllConsent
            && (self.fields, &self.value) == (other.fields, &other.value)
            && self.when != other.when
    }

    /// Whether `other`, of an earlier policy, is made in this one's place.
    pub(crate) fn gives_way_to(&self, other: &Self) -> bool {
        self.rivalry == Rivalry::FirstChooses && self.fields == other.fields && self.value != other.value
    }

    /// Leaves out the containers that `other` would, unless the test `other_applies` fails.
    pub(crate) fn heed(&mut self, other: &Self, other_applies: &str) {
        self.when = format!("{} && (!({other_applies}) || {})", self.when, other.when);
    }

    pub(crate) fn size(&self) -> usize {
        self.value.len() + self.when.len()
    }
}
