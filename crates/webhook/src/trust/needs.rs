//! Which CAs the API server must trust, and which it does.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::certificates::{material::Certificate, serving::Issuers};

/// Room for about ten CAs. Each is written to the Lease and to every webhook entry, which must stay small.
const MAX_ISSUER_BYTES: usize = 16 << 10;

/// What one replica, or all that are alive, need of the leader.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Needs {
    /// The CAs of the certificates that are served, or are about to be.
    issuers: Issuers,
    /// Whether any certificate comes from the Secret, which the leader must then keep.
    pub(crate) uses_secret: bool,
}

impl Needs {
    /// Whether no replica has stated any other CA, so that no change is under way.
    pub(crate) fn are_just(&self, issuers: &Issuers) -> bool {
        self.issuers == *issuers
    }

    pub(crate) fn add_issuers(&mut self, issuers: &Issuers) {
        for issuer in issuers {
            let used: usize = self.issuers.iter().map(String::len).sum();
            if used + issuer.len() <= MAX_ISSUER_BYTES {
                self.issuers.insert(issuer.clone());
            }
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.add_issuers(&other.issuers);
        self.uses_secret |= other.uses_secret;
    }

    /// The bundle to publish: our `own`, and whatever that lacks.
    pub(crate) fn bundle_with(&self, own: &str) -> String {
        let mut authorities = Certificate::parse_all(own);
        let own_count = authorities.len();
        for needed in parse(&self.issuers) {
            if !needed.is_among(&authorities) {
                authorities.push(needed);
            }
        }
        if authorities.len() == own_count {
            return own.to_owned();
        }
        // In an order that does not depend on who leads, so that a new leader has nothing to write.
        let sorted: BTreeSet<_> = authorities.into_iter().map(|authority| authority.pem).collect();
        sorted.into_iter().collect()
    }
}

/// The different `caBundle`s of the webhook entries. There is one, unless the leader has yet to write some.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Published(pub(crate) BTreeSet<String>);

impl Published {
    /// Whether every entry trusts all of these. While there is no entry, no call can fail.
    pub(crate) fn trusts(&self, issuers: &Issuers) -> bool {
        let issuers = parse(issuers);
        for bundle in &self.0 {
            let trusted = Certificate::parse_all(bundle);
            if !issuers.iter().all(|issuer| issuer.is_among(&trusted)) {
                return false;
            }
        }
        true
    }
}

fn parse(texts: &BTreeSet<String>) -> Vec<Certificate> {
    texts.iter().flat_map(|pem| Certificate::parse_all(pem)).collect()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use jiff::Timestamp;

    use super::*;
    use crate::certificates::material::Pair;

    fn authority() -> String {
        let pair = Pair::new_ca(Timestamp::UNIX_EPOCH + Duration::from_hours(1), Duration::from_hours(1));
        pair.unwrap().certificate.pem
    }

    fn needs(issuers: &[&str]) -> Needs {
        let mut needs = Needs::default();
        needs.add_issuers(&issuers.iter().map(|&pem| pem.to_owned()).collect());
        needs
    }

    #[test]
    fn whoever_leads_publishes_the_same_bundle_and_it_trusts_everyone() {
        let (old, new) = (authority(), authority());
        let both = needs(&[&old, &new]);
        assert_eq!(both.bundle_with(&old), both.bundle_with(&new));
        assert!(Published([both.bundle_with(&old)].into()).trusts(&both.issuers));
        assert!(!Published([both.bundle_with(&old), old].into()).trusts(&both.issuers));
    }

    #[test]
    fn a_bundle_that_lacks_nothing_is_published_as_the_user_wrote_it() {
        let issuer = authority();
        let as_written = format!("# Our root\n{issuer}").replace('\n', "\r\n");
        assert_eq!(needs(&[&issuer, "not PEM"]).bundle_with(&as_written), as_written);
    }

    #[test]
    fn needs_stay_within_their_limit() {
        let mut all = Needs::default();
        for _ in 0..100 {
            all.add(&needs(&[&authority()]));
        }
        let bytes = all.bundle_with("").len();
        assert!((MAX_ISSUER_BYTES - 1000..=MAX_ISSUER_BYTES).contains(&bytes), "{bytes}");
    }
}
