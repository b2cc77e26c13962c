//! Doubles as text, as Go writes them. `format` does so for the locale `en_US`, hence the commas and the `∞`.

/// `string(number)`: the shortest digits that give the number back.
pub(super) fn shortest(number: f64) -> String {
    if !number.is_finite() {
        return not_finite(number, "+Inf", "-Inf");
    }
    let (mantissa, exponent) = split_exponent(&format!("{number:e}"));
    if (-4..6).contains(&exponent) {
        return number.to_string();
    }
    let sign = if exponent < 0 { '-' } else { '+' };
    format!("{mantissa}e{sign}{:02}", exponent.abs())
}

/// `%f`.
pub(super) fn fixed(number: f64, precision: usize) -> String {
    if !number.is_finite() {
        return not_finite(number, "∞", "-∞");
    }
    let digits = format!("{:.precision$}", number.abs());
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let mut text = String::from(if number < 0.0 { "-" } else { "" });
    for (position, digit) in whole.chars().enumerate() {
        if position > 0 && (whole.len() - position) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text + fraction
}

/// `%e`. Go's CEL passes the precision on as a width, so there are always six places.
pub(super) fn scientific(number: f64, width: usize) -> String {
    const SUPERSCRIPTS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let mut text = not_finite(number, "∞", "-∞");
    if number.is_finite() {
        let (mantissa, exponent) = split_exponent(&format!("{number:.6e}"));
        text = format!("{mantissa}\u{202f}×\u{202f}10{}", if exponent < 0 { "⁻" } else { "" });
        for digit in format!("{:02}", exponent.abs()).bytes() {
            text.push(SUPERSCRIPTS[usize::from(digit - b'0')]);
        }
    }
    format!("{text:>width$}")
}

/// A double inside a list or a map.
pub(super) fn member(number: f64) -> String {
    if number.is_finite() {
        format!("{number:.6}")
    } else {
        format!("\"{}\"", shortest(number))
    }
}

fn not_finite(number: f64, positive: &str, negative: &str) -> String {
    let text = match number {
        f64::INFINITY => positive,
        f64::NEG_INFINITY => negative,
        _ => "NaN",
    };
    text.to_owned()
}

fn split_exponent(text: &str) -> (String, i32) {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, ""));
    (mantissa.to_owned(), exponent.parse().unwrap_or_default())
}
