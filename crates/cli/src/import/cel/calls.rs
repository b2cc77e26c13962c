//! Finds calls and names in the text of an expression, so that its author's layout survives a rewrite.

pub struct Call<'a> {
    /// What stands before the dot of a method.
    pub receiver: Option<&'a str>,
    pub arguments: Vec<&'a str>,
}

/// Puts what `replacement` gives in the place of each call of `function`.
pub fn replace(source: &str, function: &str, mut replacement: impl FnMut(&Call<'_>) -> Option<String>) -> String {
    let mut cel = source.to_owned();
    let mut done = 0;
    loop {
        let code = code_of(&cel);
        let Some(name) = find_name(&code, function, done) else {
            return cel;
        };
        done = name + function.len();
        let Some((arguments, end)) = arguments_at(&cel, &code, done) else {
            continue;
        };
        let dot = code[..name].trim_end().strip_suffix('.').map(str::len);
        let start = dot.map_or(name, |dot| start_of_operand(&code[..dot]));
        let receiver = dot.map(|dot| cel[start..dot].trim());
        if let Some(new) = replacement(&Call { receiver, arguments }) {
            cel.replace_range(start..end, &new);
            done = start + new.len();
        }
    }
}

/// Whether the variable `name` is read, and not only a field of that name.
pub fn reads_variable(source: &str, name: &str) -> bool {
    let code = code_of(source);
    let mut done = 0;
    while let Some(at) = find_name(&code, name, done) {
        if !code[..at].trim_end().ends_with(['.', '?']) || code[..at].ends_with("? ") {
            return true;
        }
        done = at + name.len();
    }
    false
}

/// The text of a plain string literal.
pub fn constant(argument: &str) -> Option<&str> {
    let inner = argument.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
    (!inner.contains(['"', '\'', '\\'])).then_some(inner)
}

/// The source at the same offsets, with `_` for each byte of a string and a space for each of a comment.
fn code_of(source: &str) -> String {
    let mut code = String::with_capacity(source.len());
    while code.len() < source.len() {
        let rest = &source.as_bytes()[code.len()..];
        let (filler, length) = match rest {
            [b'/', b'/', ..] => (' ', rest.iter().take_while(|byte| **byte != b'\n').count()),
            [b'"' | b'\'', ..] => ('_', length_of_string(rest, code.ends_with(['r', 'R']))),
            _ if rest[0].is_ascii() => (rest[0].into(), 1),
            _ => ('_', 1),
        };
        code.extend(std::iter::repeat_n(filler, length));
    }
    code
}

fn length_of_string(rest: &[u8], is_raw: bool) -> usize {
    let is_triple = rest.starts_with(&[rest[0]; 3]);
    let quote = &rest[..if is_triple { 3 } else { 1 }];
    let mut at = quote.len();
    while at < rest.len() && !rest[at..].starts_with(quote) {
        at += if rest[at] == b'\\' && !is_raw { 2 } else { 1 };
    }
    rest.len().min(at + quote.len())
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn find_name(code: &str, name: &str, from: usize) -> Option<usize> {
    let mut places = code[from..].match_indices(name).map(|(at, _)| from + at);
    places.find(|at| !code[..*at].ends_with(is_in_name) && !code[at + name.len()..].starts_with(is_in_name))
}

/// The arguments in the brackets that open at `from`, and the offset after them.
fn arguments_at<'a>(source: &'a str, code: &str, from: usize) -> Option<(Vec<&'a str>, usize)> {
    let inside = code[from..].trim_start().strip_prefix('(')?;
    let first = code.len() - inside.len();
    let (mut arguments, mut start, mut depth) = (Vec::new(), first, 0);
    for (at, character) in code.char_indices().skip(first) {
        match character {
            ',' | ')' if depth == 0 => {
                arguments.push(source[start..at].trim());
                start = at + 1;
                if character == ')' {
                    return Some((arguments, start));
                }
            }
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Where the chain of names, calls and indexes begins that `code` ends with.
fn start_of_operand(code: &str) -> usize {
    let mut start = code.trim_end().len();
    let mut depth = 0;
    while let Some(character) = code[..start].chars().next_back() {
        // A chain may go on in the next line.
        let is_before_dot = character.is_whitespace() && code[start..].trim_start().starts_with('.');
        match character {
            ')' | ']' | '}' => depth += 1,
            '(' | '[' | '{' if depth > 0 => depth -= 1,
            '?' if code[..start].ends_with(".?") => {}
            _ if depth > 0 || character == '.' || is_in_name(character) || is_before_dot => {}
            _ => break,
        }
        start -= 1;
    }
    start
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn marked(source: &str) -> String {
        replace(source, "tag", |call| {
            Some(format!("<{}|{}>", call.receiver?, call.arguments.join(";")))
        })
    }

    #[test]
    fn a_call_is_found_with_its_whole_receiver_and_never_in_text() {
        assert_eq!(
            marked("!image(a[')'].?b).tag() == 'é.tag()' // c.tag()"),
            "!<image(a[')'].?b)|> == 'é.tag()' // c.tag()"
        );
        assert_eq!(
            marked("x ? a\n  .b\n  .tag(f(1, 2), ',') : a.tag"),
            "x ? <a\n  .b|f(1, 2);','> : a.tag"
        );
        assert_eq!(marked(r"r'\' + a.tag() + a.stag()"), r"r'\' + <a|> + a.stag()");
    }

    #[test]
    fn a_field_is_no_variable() {
        assert!(!reads_variable(
            "variables.params.a == 'params' && a.?params.hasValue()",
            "params"
        ));
        assert!(reads_variable("a ? params.spec : b", "params"));
    }

    proptest! {
        #[test]
        fn any_text_is_left_whole_where_nothing_is_replaced(source in r#"(tag|[.()'"\\/ é\[\]r\n,])*"#) {
            prop_assert_eq!(replace(&source, "tag", |_| None), source.clone());
            marked(&source);
        }
    }
}
