//! A feature that one policy has on, in the form in which it is held without knowing its type.

use std::{any::Any, fmt::Debug};

use super::{
    fill::{Fill, NeedsWebhook},
    needs::Needs,
    settled::Settled,
};
use crate::{model::objects::Namespace, subject::Subject};

/// What can be asked of any feature's settings. The trait `Feature` documents each method.
pub(crate) trait Settings: Any + Debug + Send + Sync {
    fn explain(&self) -> String;
    fn settled(&self) -> Option<Settled>;
    fn fills(&self) -> Result<Vec<Fill>, NeedsWebhook>;
    fn imitate_webhooks(&self, subject: &mut Subject<'_>, namespace: &Namespace) -> Vec<&'static str>;
}

#[derive(Debug)]
pub(crate) struct Enabled {
    /// The key under `spec.features` by which the policy turned it on.
    pub(crate) name: &'static str,
    /// The feature's own name. It differs if the policy uses another spelling.
    pub(crate) feature: &'static str,
    pub(crate) checks: &'static [&'static str],
    pub(crate) needs: Needs,
    pub(crate) pattern_bytes: usize,
    pub(crate) settings: Box<dyn Settings>,
}

impl Enabled {
    /// Its settings, if it is the feature `F`.
    pub(crate) fn settings_of<F: 'static>(&self) -> Option<&F> {
        let settings: &dyn Any = &*self.settings;
        settings.downcast_ref()
    }
}
