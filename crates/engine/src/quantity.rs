//! Kubernetes' resource quantities, such as `500m`, `2Gi` and `1e3`.

use serde_json::Value;

const MAX_LENGTH: usize = 128;
const NANOS: i128 = 1_000_000_000;

/// A quantity in billionths, rounded away from zero as Kubernetes does. It saturates near 10^29.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Quantity(pub(crate) i128);

impl From<i64> for Quantity {
    fn from(whole: i64) -> Self {
        Self(i128::from(whole) * NANOS)
    }
}

impl Quantity {
    pub(crate) fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text.trim()),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }

    /// The whole part, which saturates.
    pub(crate) fn whole(self) -> i64 {
        i64::try_from(self.0 / NANOS).unwrap_or(if self.0 < 0 { i64::MIN } else { i64::MAX })
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text.is_empty() || text.len() > MAX_LENGTH {
            return None;
        }
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (twos, tens) = scale(suffix)?;

        let mut exponent = i64::from(tens) + 9 - i64::try_from(fraction.len()).ok()?;
        let (mut digits, mut inexact) = (0_i128, false);
        for digit in whole.chars().chain(fraction.chars()) {
            let digit = digit.to_digit(10)?;
            if digits < (i128::MAX >> twos) / 10 {
                digits = digits * 10 + i128::from(digit);
            } else {
                exponent += 1;
                inexact |= digit != 0;
            }
        }
        let mantissa = digits << twos;
        let power = u32::try_from(exponent.unsigned_abs())
            .ok()
            .and_then(|e| 10_i128.checked_pow(e));
        let power = power.unwrap_or(i128::MAX);
        let mut nanos = if exponent >= 0 {
            mantissa.saturating_mul(power)
        } else {
            mantissa / power + i128::from(inexact || mantissa % power != 0)
        };
        if twos > 0 {
            nanos = nanos.min(i128::from(i64::MAX) * NANOS);
        }
        Some(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }
}

/// A quantity as the API server writes it in a Pod: `1000m` as `1`, and `1024Mi` as `1Gi`.
pub fn canonical_quantity(value: &Value) -> Option<String> {
    let (Quantity(nanos), source) = (Quantity::from_json(value)?, value.as_str().unwrap_or_default().trim());
    // A Pod's resources are rounded up to thousandths.
    let mut count = nanos / 1_000_000 + i128::from(nanos % 1_000_000 > 0);
    let binary = source.ends_with('i') && count % 1000 == 0 && count.abs() >= 1_024_000;
    let (base, suffixes): (_, &[_]) = match source {
        _ if count == 0 => return Some("0".into()),
        _ if binary => (1024, &["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]),
        _ if source.trim_end_matches('E').contains(['e', 'E']) && !source.ends_with('i') => {
            (1000, &["e-3", "", "e3", "e6", "e9", "e12", "e15", "e18"])
        }
        _ => (1000, &["m", "", "k", "M", "G", "T", "P", "E"]),
    };
    count /= if binary { 1000 } else { 1 };
    let mut step = 0;
    while count % base == 0 && step + 1 < suffixes.len() {
        (count, step) = (count / base, step + 1);
    }
    Some(format!("{count}{}", suffixes[step]))
}

/// Whether a value is a quantity above zero.
pub(crate) fn is_positive(value: &Value) -> bool {
    Quantity::from_json(value).is_some_and(|quantity| quantity.0 > 0)
}

/// A suffix as powers of two and of ten.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    let binary = (1..)
        .zip(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"])
        .find(|(_, name)| *name == suffix);
    let decimal = (-3..)
        .zip(["n", "u", "m", "", "k", "M", "G", "T", "P", "E"])
        .find(|(_, name)| *name == suffix);
    match (binary, decimal) {
        (Some((step, _)), _) => Some((10 * step, 0)),
        (_, Some((step, _))) => Some((0, 3 * step)),
        _ => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_every_spelling() {
        let cases = [
            ("0m", 0),
            ("0.0", 0),
            ("0e99999", 0),
            ("1000m", NANOS),
            ("+1.", NANOS),
            ("-.5", -NANOS / 2),
            ("1.5Ki", 1536 * NANOS),
            ("2e3", 2000 * NANOS),
            ("1E", NANOS.pow(3)),
            ("1e-99999", 1),
            ("1e99999", i128::MAX),
            ("9Ei", i128::from(i64::MAX) * NANOS),
        ];
        for (text, nanos) in cases {
            assert_eq!(Quantity::parse(text), Some(Quantity(nanos)), "{text}");
        }
        for text in ["", "1K", "1.2.3", "1 Gi", "one", "1e", "--1", "1mi"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }

    #[test]
    fn writes_what_the_api_server_does() {
        let spellings = ["0m", "1000m", "0.5", "1024Mi", "1.5Gi", "0.5Ki", "2000", "1e3", "1n"];
        let canonical = spellings.map(|text| canonical_quantity(&text.into()).unwrap());
        assert_eq!(canonical, ["0", "1", "500m", "1Gi", "1536Mi", "512", "2k", "1e3", "1m"]);
    }

    proptest! {
        #[test]
        fn the_sign_follows_the_digits(number in "[0-9]{1,60}(\\.[0-9]{0,60})?", suffix in "[numkMGTPE]?|[KMGTPE]i|e-?[0-9]{1,4}") {
            let parsed = Quantity::parse(&format!("{number}{suffix}")).unwrap();
            prop_assert_eq!(parsed.0 > 0, number.contains(|c| ('1'..='9').contains(&c)));
        }

        #[test]
        fn only_numbers_with_a_suffix_parse(text in "[-+.0-9eEKMimé ]{0,12}") {
            prop_assert!(Quantity::parse(&text).is_none() || !text.contains(['é', ' ']));
        }
    }
}
