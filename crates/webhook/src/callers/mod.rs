//! Only the API server is answered, with no flag on its side: each path ends in a secret [`Token`].
//!
//! ```text
//! the leader renews the tokens in the Secret -> every replica follows the Secret -> the Gate knows them all
//!                                            -> the leader writes the current one into the entries
//! ```
//!
//! The release before this one knows no token. So beside such a replica, paths are *bare*.

mod renewal;
mod token;

use std::time::{Duration, Instant};

use http::StatusCode;
use tokio::sync::watch::Receiver;

pub use self::token::{NoRandomness, Token};
pub(crate) use self::{
    renewal::{Renewal, Step},
    token::{GRACE, Tokens, has_form_of_token},
};
use crate::{members::Members, reply::Refusal};

/// The [level](crate::Replica::level) from which a replica reads tokens.
pub(crate) const TOKENS_SINCE: u32 = 2;
/// How long the API server may go on calling a bare path that is no longer stored.
const RELOADING: Duration = Duration::from_secs(10);

/// What this replica has read of the Secret.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Known {
    /// `None` until a leader has made them.
    pub(crate) tokens: Option<Tokens>,
    /// The Secret's `resourceVersion`. `None` until it has been looked for, and zero if there is none.
    pub(crate) version: Option<u64>,
}

/// Whether the stored entries have bare paths, as an older leader leaves them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum StoredPaths {
    #[default]
    NeverBare,
    Bare,
    BareUntil(Instant),
}

impl StoredPaths {
    pub(crate) fn after_reading(self, are_bare: bool, now: Instant) -> Self {
        match self {
            _ if are_bare => Self::Bare,
            Self::Bare => Self::BareUntil(now + RELOADING),
            unchanged => unchanged,
        }
    }

    fn may_be_bare(self, now: Instant) -> bool {
        match self {
            Self::NeverBare => false,
            Self::Bare => true,
            Self::BareUntil(end) => now < end,
        }
    }
}

/// Tells the API server's calls from all others, by their paths alone.
#[derive(Clone)]
pub(crate) struct Gate {
    pub(crate) known: Receiver<Known>,
    pub(crate) members: Receiver<Members>,
    pub(crate) stored_paths: Receiver<StoredPaths>,
}

impl Gate {
    /// The path without its token. The lasting token opens only a path that `is_conversion`.
    pub(crate) fn check<'a>(&self, path: &'a str, is_conversion: impl Fn(&str) -> bool) -> Result<&'a str, Refusal> {
        if let Some((bare, guess)) = path.rsplit_once('/')
            && let Some(tokens) = &self.known.borrow().tokens
            && (tokens.for_reviews().any(|token| token.is(guess)) || (tokens.lasting.is(guess) && is_conversion(bare)))
        {
            return Ok(bare);
        }
        let was_older_replica_here = self.members.borrow().tokens.answers_bare;
        if was_older_replica_here || self.stored_paths.borrow().may_be_bare(Instant::now()) {
            return Ok(path);
        }
        Err(Refusal::new(StatusCode::FORBIDDEN, "only the API server is answered"))
    }

    /// The token that entries should have now. `None` for bare paths.
    pub(crate) fn to_register(&self, choose: fn(&Tokens) -> &Token) -> Option<Token> {
        if self.members.borrow().tokens.registers_bare {
            return None;
        }
        self.known.borrow().tokens.as_ref().map(choose).cloned()
    }
}

pub(crate) fn with_token(path: &str, token: Option<&Token>) -> String {
    match token {
        Some(token) => format!("{path}/{}", token.reveal()),
        None => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::watch::channel;

    use super::*;

    fn gate(tokens: &Tokens, members: Members, stored_paths: StoredPaths) -> Gate {
        let known = Known {
            tokens: Some(tokens.clone()),
            version: Some(1),
        };
        Gate {
            known: channel(known).1,
            members: channel(members).1,
            stored_paths: channel(stored_paths).1,
        }
    }

    #[test]
    fn a_path_needs_a_token_and_the_lasting_one_opens_only_a_conversion() {
        let tokens = Tokens::new().unwrap();
        let gate = gate(&tokens, Members::default(), StoredPaths::NeverBare);
        let opens =
            |path: &str, token| gate.check(&with_token(path, token), |path| path == "/convert").ok() == Some(path);
        assert!(tokens.for_reviews().all(|token| opens("/a/b", Some(token))));
        assert!(opens("/convert", Some(&tokens.lasting)) && !opens("/a/b", Some(&tokens.lasting)));
        assert!(!opens("/a", None) && !opens("/a/", None) && !opens("/a", Some(&Token::random().unwrap())));
    }

    #[test]
    fn a_bare_path_is_answered_only_around_an_older_release() {
        let (tokens, now) = (Tokens::new().unwrap(), Instant::now());
        let mut mixed = Members::default();
        mixed.tokens.answers_bare = true;
        assert!(
            gate(&tokens, mixed, StoredPaths::NeverBare)
                .check("/a", |_| false)
                .is_ok()
        );

        let rewritten = StoredPaths::default()
            .after_reading(true, now)
            .after_reading(false, now);
        assert!(
            gate(&tokens, Members::default(), rewritten)
                .check("/a", |_| false)
                .is_ok()
        );
        assert!(
            !rewritten
                .after_reading(false, now + RELOADING / 2)
                .may_be_bare(now + RELOADING)
        );
    }
}
