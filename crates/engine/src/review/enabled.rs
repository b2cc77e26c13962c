//! A feature that one policy has on, in the form in which it is held without knowing its type.

use std::{any::Any, fmt::Debug};

use super::{fill::Fill, needs::Needs, settled::Settled};

pub(crate) trait Settings: Any + Debug + Send + Sync {}
impl<T: Any + Debug + Send + Sync> Settings for T {}

#[derive(Debug)]
pub(crate) struct Enabled {
    /// Its key under `spec.features`.
    pub(crate) name: &'static str,
    pub(crate) needs: Needs,
    pub(crate) pattern_bytes: usize,
    pub(crate) settings: Box<dyn Settings>,
    /// These two are long texts that few need, so they are written on demand.
    pub(crate) settled: fn(&Self) -> Option<Settled>,
    pub(crate) fills: fn(&Self) -> Option<Vec<Fill>>,
}

impl Enabled {
    /// Its settings, if it is the feature `F`.
    pub(crate) fn settings_of<F: 'static>(&self) -> Option<&F> {
        let settings: &dyn Any = &*self.settings;
        settings.downcast_ref()
    }
}
