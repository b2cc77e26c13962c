//! Kubernetes' resource quantities, such as `500m`, `2Gi` and `1e3`.

use serde_json::Value;

const NANOS: i128 = 1_000_000_000;
const MILLIS: i128 = 1000;
const NANOS_PER_MILLI: i128 = NANOS / MILLIS;
const KIBI: i128 = 1024;

/// A quantity in billionths, rounded away from zero as Kubernetes does. It saturates near 10^29.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(pub i128);

impl From<i64> for Quantity {
    fn from(whole: i64) -> Self {
        Self(i128::from(whole) * NANOS)
    }
}

impl Quantity {
    /// Reads a string or a number, as the API server does.
    pub fn from_json(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => Self::parse(text.trim()),
            Value::Number(number) => Self::parse(&number.to_string()),
            _ => None,
        }
    }

    /// Its canonical form. The API server keeps the kind of suffix that the author has `written`, where it can.
    pub fn written_like(self, written: &str) -> String {
        // A Pod's resources are rounded up to thousandths.
        let millis = self.0 / NANOS_PER_MILLI + i128::from(self.0 % NANOS_PER_MILLI > 0);
        if millis == 0 {
            return "0".into();
        }
        let is_binary = written.ends_with('i');
        // A fraction, or less than 1Ki, is written in decimal whatever its suffix was.
        if is_binary && millis % MILLIS == 0 && millis.abs() >= KIBI * MILLIS {
            let (count, steps) = divide_out(millis / MILLIS, KIBI);
            return format!("{count}{}", BINARY_SUFFIXES.get(steps).unwrap_or(&""));
        }
        let (count, steps) = divide_out(millis, 1000);
        let has_exponent = !is_binary && written.trim_end_matches('E').contains(['e', 'E']);
        match (has_exponent, steps) {
            (true, 0) => format!("{count}e-3"),
            (true, 1) => count.to_string(),
            (true, _) => format!("{count}e{}", 3 * (steps - 1)),
            // Past the largest suffix Kubernetes writes none, so that `1000E` is stored as `1`.
            (false, _) => format!("{count}{}", DECIMAL_SUFFIXES[2..].get(steps).unwrap_or(&"")),
        }
    }

    /// Whether it is larger than can be held.
    pub fn is_saturated(self) -> bool {
        self.0.unsigned_abs() >= i128::MAX.unsigned_abs()
    }

    /// Its value, if that is a whole number that 64 bits hold.
    pub fn as_integer(self) -> Option<i64> {
        if self.0 % NANOS != 0 {
            return None;
        }
        i64::try_from(self.0 / NANOS).ok()
    }

    /// `None` if the text is no quantity.
    pub fn parse(text: &str) -> Option<Self> {
        if text.is_empty() {
            return None;
        }
        let (number, suffix) = split(text);
        let nanos = magnitude(number, Scale::of(suffix)?)?;
        Some(Self(if text.starts_with('-') { -nanos } else { nanos }))
    }
}

const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// From a billionth up, by thousands.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// What a suffix multiplies by, as powers of two and of ten.
#[derive(Clone, Copy)]
struct Scale {
    twos: u32,
    tens: i32,
}

impl Scale {
    fn of(suffix: &str) -> Option<Self> {
        for (step, name) in (0..).zip(BINARY_SUFFIXES) {
            if name == suffix {
                return Some(Self {
                    twos: 10 * step,
                    tens: 0,
                });
            }
        }
        for (step, name) in (-3..).zip(DECIMAL_SUFFIXES) {
            if name == suffix {
                return Some(Self {
                    twos: 0,
                    tens: 3 * step,
                });
            }
        }
        let exponent: i64 = suffix.strip_prefix(['e', 'E'])?.parse().ok()?;
        #[expect(clippy::cast_possible_truncation, reason = "Kubernetes keeps the low 32 bits too")]
        let tens = exponent as i32;
        Some(Self { twos: 0, tens })
    }
}

/// An unsigned decimal number, scaled, in billionths.
fn magnitude(number: &str, scale: Scale) -> Option<i128> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut exponent = i64::from(scale.tens) + 9 - i64::try_from(fraction.len()).ok()?;
    let mut digits = 0_i128;
    let mut has_lost_digits = false;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = digit.to_digit(10)?;
        let has_room = digits < (i128::MAX >> scale.twos) / 10;
        if has_room {
            digits = digits * 10 + i128::from(digit);
        } else {
            exponent += 1;
            has_lost_digits |= digit != 0;
        }
    }

    let mantissa = digits << scale.twos;
    let power = 10_i128.saturating_pow(u32::try_from(exponent.unsigned_abs()).unwrap_or(u32::MAX));
    let nanos = if exponent >= 0 {
        mantissa.saturating_mul(power)
    } else {
        let rounds_up = has_lost_digits || mantissa % power != 0;
        mantissa / power + i128::from(rounds_up)
    };
    // Kubernetes caps a binary quantity at what 64 bits hold.
    Some(if scale.twos > 0 {
        nanos.min(i128::from(i64::MAX) * NANOS)
    } else {
        nanos
    })
}

/// A quantity as the API server writes it in a Pod: `1000m` as `1`, and `1024Mi` as `1Gi`.
pub fn canonical_quantity(value: &Value) -> Option<String> {
    let quantity = Quantity::from_json(value)?;
    let written = value
        .as_str()
        .map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    if quantity.is_saturated() || passes_for_canonical(&written) {
        return Some(written);
    }
    Some(quantity.written_like(&written))
}

/// The digits, without their sign, and the suffix.
fn split(text: &str) -> (&str, &str) {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.');
    unsigned.split_at(end.unwrap_or(unsigned.len()))
}

/// How a quantity is written, which decides how Kubernetes holds it.
pub(crate) struct Spelling<'a> {
    is_negative: bool,
    /// Without the zeros in front.
    whole: &'a str,
    fraction: &'a str,
    scale: Scale,
}

impl<'a> Spelling<'a> {
    pub(crate) fn of(text: &'a str) -> Option<Self> {
        let (number, suffix) = split(text);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        Some(Self {
            is_negative: text.starts_with('-'),
            whole: whole.trim_start_matches('0'),
            fraction,
            scale: Scale::of(suffix)?,
        })
    }

    pub(crate) fn approximate(&self) -> f64 {
        let sign = if self.is_negative { "-" } else { "" };
        let decimal = format!("{sign}0{}.{}0e{}", self.whole, self.fraction, self.scale.tens);
        decimal.parse::<f64>().unwrap_or_default() * f64::from(self.scale.twos).exp2()
    }

    /// The power of ten beside the integer in which Go holds it. `None` if it takes a decimal of any length.
    pub(crate) fn scale_in_go(&self) -> Option<i8> {
        const MAX_DECIMAL_DIGITS: usize = 18;
        const MAX_BINARY_DIGITS: usize = 14;
        let digits = self.whole.len().max(1) + self.fraction.len();
        if self.scale.twos > 0 {
            let digits_of_suffix = self.scale.twos as usize * 3 / 10;
            return (self.fraction.is_empty() && digits + digits_of_suffix <= MAX_BINARY_DIGITS).then_some(0);
        }
        let scale = self.exponent();
        (digits <= MAX_DECIMAL_DIGITS && scale >= -9).then(|| i8::try_from(scale).unwrap_or(i8::MAX))
    }

    fn exponent(&self) -> i64 {
        i64::from(self.scale.tens) - i64::try_from(self.fraction.len()).unwrap_or(0)
    }
}

/// Whether Kubernetes keeps a spelling. Its test looks only at the digits that count, so `+1` and `01` stay as they are.
fn passes_for_canonical(written: &str) -> bool {
    let Some(spelling) = Spelling::of(written) else {
        return false;
    };
    if spelling.whole.is_empty() || spelling.scale_in_go().is_none() {
        return false;
    }
    if spelling.scale.twos > 0 {
        return spelling.whole.parse::<u64>().is_ok_and(|count| count % 8 != 0);
    }
    let digits = format!("{}{}", spelling.whole, spelling.fraction);
    spelling.exponent() % 3 == 0 && spelling.exponent() >= -3 && !digits.ends_with("000")
}

/// What is left of `count`, which is not zero, and how often `base` went into it.
fn divide_out(mut count: i128, base: i128) -> (i128, usize) {
    let mut steps = 0;
    while count % base == 0 {
        count /= base;
        steps += 1;
    }
    (count, steps)
}

/// Whether a value is a quantity above zero.
pub fn is_positive(value: &Value) -> bool {
    Quantity::from_json(value).is_some_and(|quantity| quantity.0 > 0)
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
            ("1e4294967296", NANOS),
            (&format!("{}1", "0".repeat(200)), NANOS),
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
        fn only_numbers_with_a_suffix_parse(text in "[-+]{0,2}[.0-9]{0,4}[-+.0-9eEKMimé ]{0,3}") {
            // As in Kubernetes, the digits may be left out: "Ki" is zero.
            let grammar = ::regex::Regex::new(r"^[-+]?[0-9]*(\.[0-9]*)?([KME]i|[mME]|[eE][-+]?[0-9]+)?$").unwrap();
            prop_assert_eq!(Quantity::parse(&text).is_some(), !text.is_empty() && grammar.is_match(&text));
        }
    }
}
