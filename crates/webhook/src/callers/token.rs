//! The secrets at the ends of the paths, as the Secret holds them.

use std::{collections::BTreeMap, fmt, time::Duration};

use jiff::Timestamp;
use k8s_openapi::ByteString;
use subtle::ConstantTimeEq;

use crate::certificates::material::Data;

/// How long a token is still answered once it has been replaced.
pub(crate) const GRACE: Duration = Duration::from_mins(1);
const LENGTH: usize = 32;

const NEXT: &str = "next-token";
const CURRENT: &str = "token";
const LASTING: &str = "conversion-token";
/// Followed by the second at which it was replaced.
const PREVIOUS: &str = "previous-token.";

/// 128 random bits in lower-case hex, which is valid in the path of a Service. It is never logged.
#[derive(Clone, PartialEq, Eq)]
pub struct Token(String);

/// The system gives no random numbers.
#[derive(Debug, thiserror::Error)]
#[error("there is no source of randomness")]
pub struct NoRandomness;

impl Token {
    /// A new one.
    pub fn random() -> Result<Self, NoRandomness> {
        let mut bytes = [0; LENGTH / 2];
        let random = podusher_client::crypto_provider().secure_random;
        random.fill(&mut bytes).map_err(|_| NoRandomness)?;
        Ok(Self(format!("{:0LENGTH$x}", u128::from_le_bytes(bytes))))
    }

    /// The secret itself.
    pub fn reveal(&self) -> &str {
        &self.0
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        has_form_of_token(text).then(|| Self(text.to_owned()))
    }

    /// Takes the same time however much of it a caller has guessed.
    pub(super) fn is(&self, guess: &str) -> bool {
        self.0.as_bytes().ct_eq(guess.as_bytes()).into()
    }
}

pub(crate) fn has_form_of_token(text: &str) -> bool {
    text.len() == LENGTH && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

impl fmt::Debug for Token {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("<token>")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Tokens {
    /// Every replica knows it before any entry has it.
    next: Token,
    pub(crate) current: Token,
    /// By the second at which each was replaced.
    previous: BTreeMap<i64, Token>,
    /// For conversions. It is never renewed, since a change of their path closes every watch of the kind.
    pub(crate) lasting: Token,
}

impl Tokens {
    pub(crate) fn new() -> Result<Self, NoRandomness> {
        Ok(Self {
            next: Token::random()?,
            current: Token::random()?,
            previous: BTreeMap::new(),
            lasting: Token::random()?,
        })
    }

    /// `None` if one of them is missing or damaged.
    pub(crate) fn parse(data: &Data) -> Option<Self> {
        let token = |key| Token::parse(&data.get(key)?.0);
        let mut previous = BTreeMap::new();
        for (key, text) in data {
            if let Some(Ok(second)) = key.strip_prefix(PREVIOUS).map(str::parse)
                && let Some(token) = Token::parse(&text.0)
            {
                previous.insert(second, token);
            }
        }
        Some(Self {
            next: token(NEXT)?,
            current: token(CURRENT)?,
            previous,
            lasting: token(LASTING)?,
        })
    }

    pub(crate) fn is_key(key: &str) -> bool {
        [NEXT, CURRENT, LASTING].contains(&key) || key.starts_with(PREVIOUS)
    }

    pub(crate) fn data(&self) -> Data {
        let mut tokens = vec![
            (NEXT.to_owned(), &self.next),
            (CURRENT.to_owned(), &self.current),
            (LASTING.to_owned(), &self.lasting),
        ];
        for (second, token) in &self.previous {
            tokens.push((format!("{PREVIOUS}{second}"), token));
        }
        let bytes = |token: &Token| ByteString(token.0.clone().into_bytes());
        tokens.into_iter().map(|(key, token)| (key, bytes(token))).collect()
    }

    pub(crate) fn renew(&mut self, now: Timestamp) -> Result<(), NoRandomness> {
        let next = std::mem::replace(&mut self.next, Token::random()?);
        self.previous
            .insert(now.as_second(), std::mem::replace(&mut self.current, next));
        Ok(())
    }

    /// Drops those whose grace is over. One from the future was written by a clock that cannot be trusted.
    pub(crate) fn forget_old(&mut self, now: Timestamp) {
        self.previous
            .retain(|second, _| now.as_second().abs_diff(*second) < GRACE.as_secs());
    }

    /// The tokens with which a review may come.
    pub(super) fn for_reviews(&self) -> impl Iterator<Item = &Token> {
        [&self.current, &self.next].into_iter().chain(self.previous.values())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_token_lasts_a_minute_however_many_follow_it() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut tokens = Tokens::new().unwrap();
        let (first, second, lasting) = (tokens.current.clone(), tokens.next.clone(), tokens.lasting.clone());
        tokens.renew(at(100)).unwrap();
        assert_eq!(tokens.current, second);
        tokens.renew(at(110)).unwrap();
        let mut stored = Tokens::parse(&tokens.data()).unwrap();
        assert!(stored == tokens && stored.lasting == lasting && tokens.data().keys().all(|key| Tokens::is_key(key)));

        let answered = [159, 160, 170].map(|now| {
            stored.forget_old(at(now));
            [&first, &second].map(|token| stored.for_reviews().any(|known| known == token))
        });
        assert_eq!(answered, [[true, true], [false, true], [false, false]]);
    }

    #[test]
    fn a_token_that_anyone_could_guess_is_damage() {
        let mut data = Tokens::new().unwrap().data();
        data.insert(CURRENT.into(), ByteString::default());
        assert_eq!(Tokens::parse(&data), None);
    }
}
