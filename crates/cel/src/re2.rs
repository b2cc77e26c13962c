//! Rewrites a regular expression from RE2's syntax, which is Kubernetes', into that of Rust's library.
//!
//! Most of the two is the same, which makes the rest dangerous. To Rust `[a&&b]` is an intersection and matches
//! nothing, `[[a]]` is a class within a class, `\<` is the start of a word and `\d` is any script's digit. What RE2 does
//! not have at all is passed on as it stands, since stored policies may use it.

use std::str::Chars;

pub(crate) fn translate(pattern: &str) -> String {
    let mut translator = Translator {
        rest: pattern.chars(),
        out: String::new(),
    };
    translator.expression();
    translator.out
}

struct Translator<'a> {
    rest: Chars<'a>,
    out: String,
}

/// What a backslash begins.
enum Escape {
    Character(char),
    /// A class or an assertion, in Rust's syntax.
    Other(String),
}

impl<'a> Translator<'a> {
    fn expression(&mut self) {
        loop {
            if self.take(r"\Q") {
                let quoted = self
                    .take_through(r"\E")
                    .unwrap_or_else(|| self.take_bytes(self.rest.as_str().len()));
                self.out += &regex_syntax::escape(quoted);
                continue;
            }
            match self.rest.next() {
                None => return,
                Some('\\') => {
                    let escape = self.escape();
                    self.write(escape);
                }
                Some('[') => self.class(),
                Some('{') => self.brace(),
                Some(other) => self.out.push(other),
            }
        }
    }

    /// A brace that begins no repetition is a character.
    fn brace(&mut self) {
        let is_number =
            |text: &str| text.bytes().all(|byte| byte.is_ascii_digit()) && (text.len() == 1 || !text.starts_with('0'));
        let is_repetition = self.rest.as_str().split_once('}').is_some_and(|(counts, _)| {
            let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
            !least.is_empty() && is_number(least) && is_number(most)
        });
        self.out += if is_repetition { "{" } else { r"\{" };
    }

    fn class(&mut self) {
        let opening = if self.take("^") { "[^" } else { "[" };
        self.out += opening;
        // At the start, a closing bracket is a character.
        let mut is_first = true;
        while is_first || !self.take("]") {
            is_first = false;
            if self.rest.as_str().contains(":]") && self.take("[:") {
                let name = self.take_through(":]").unwrap_or_default();
                self.out.extend(["[:", name, ":]"]);
                continue;
            }
            let Some(low) = self.class_member() else { return };
            let begins_range = matches!(low, Escape::Character(_)) && !self.rest.as_str().starts_with("-]");
            self.write(low);
            if begins_range && self.take("-") {
                let Some(high) = self.class_member() else { return };
                self.out.push('-');
                self.write(high);
            }
        }
        self.out.push(']');
    }

    /// `None` at the end of the pattern.
    fn class_member(&mut self) -> Option<Escape> {
        Some(match self.rest.next()? {
            '\\' => self.escape(),
            plain => Escape::Character(plain),
        })
    }

    fn escape(&mut self) -> Escape {
        let Some(letter) = self.rest.next() else {
            return Escape::Other("\\".into());
        };
        let same_in_ascii = match letter {
            'd' => "[0-9]",
            'D' => "[^0-9]",
            'w' => "[0-9A-Za-z_]",
            'W' => "[^0-9A-Za-z_]",
            's' => r"[\t\n\f\r ]",
            'S' => r"[^\t\n\f\r ]",
            'b' => r"(?-u:\b)",
            'B' => r"(?-u:\B)",
            'p' | 'P' => return Escape::Other(self.unicode_class(letter)),
            _ => {
                return match self.character(letter) {
                    Some(character) => Escape::Character(character),
                    None => Escape::Other(self.foreign_escape(letter)),
                };
            }
        };
        Escape::Other(same_in_ascii.into())
    }

    /// The one character that an escape stands for, if it does.
    fn character(&mut self, letter: char) -> Option<char> {
        const LETTERS: &str = "aftnrv";
        const CONTROLS: [char; 6] = ['\u{7}', '\u{c}', '\t', '\n', '\r', '\u{b}'];
        if let Some(position) = LETTERS.find(letter) {
            return Some(CONTROLS[position]);
        }
        let octal_digits = self.rest.clone().take(2).take_while(|digit| digit.is_digit(8)).count();
        let (digits, radix) = match letter {
            'x' if self.take("{") => (self.take_through("}")?.to_owned(), 16),
            'x' => (self.rest.by_ref().take(2).collect(), 16),
            // A single digit other than zero would be a reference back.
            '0'..='7' if letter == '0' || octal_digits > 0 => (format!("{letter}{}", self.take_bytes(octal_digits)), 8),
            _ => return (letter.is_ascii() && !letter.is_ascii_alphanumeric()).then_some(letter),
        };
        char::from_u32(u32::from_str_radix(&digits, radix).ok()?)
    }

    fn unicode_class(&mut self, letter: char) -> String {
        if self.take("{^") {
            let opposite = if letter == 'p' { 'P' } else { 'p' };
            return format!("\\{opposite}{{{}}}", self.take_through("}").unwrap_or_default());
        }
        if self.rest.as_str().starts_with('{') {
            return self.foreign_escape(letter);
        }
        format!("\\{letter}{}", self.rest.next().unwrap_or('?'))
    }

    /// Kept as it is, with any braces that belong to it.
    fn foreign_escape(&mut self, letter: char) -> String {
        if "pPuU".contains(letter) && self.take("{") {
            return format!("\\{letter}{{{}}}", self.take_through("}").unwrap_or_default());
        }
        format!("\\{letter}")
    }

    fn write(&mut self, escape: Escape) {
        match escape {
            Escape::Character(character) => {
                regex_syntax::escape_into(character.encode_utf8(&mut [0; 4]), &mut self.out)
            }
            Escape::Other(text) => self.out += &text,
        }
    }

    fn take(&mut self, prefix: &str) -> bool {
        let is_there = self.rest.as_str().starts_with(prefix);
        if is_there {
            self.take_bytes(prefix.len());
        }
        is_there
    }

    /// What comes before `end`, which is taken too.
    fn take_through(&mut self, end: &str) -> Option<&'a str> {
        let (before, after) = self.rest.as_str().split_once(end)?;
        self.rest = after.chars();
        Some(before)
    }

    fn take_bytes(&mut self, count: usize) -> &'a str {
        let (taken, after) = self.rest.as_str().split_at(count);
        self.rest = after.chars();
        taken
    }
}
