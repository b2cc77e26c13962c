//! Four spellings that kubectl takes, and that YAML 1.2 and so the parser refuse.
//!
//! Only the parser can tell them from the same characters inside a string. So each is respelt where the parser stops,
//! and the text is read again.

use granit_parser::{ErrorKind, Parser};

/// The text with the spelling at the byte `offset` mended, or `None` if kubectl refuses it too.
pub(crate) fn respell(text: &str, complaint: &ErrorKind, offset: usize) -> Option<String> {
    let (before, after) = text.split_at_checked(offset)?;
    match complaint {
        // args: [-f, -]
        ErrorKind::PlainScalarStartsWithDashFlowIndicator => {
            let rest = after.strip_prefix('-')?;
            Some(format!("{before}'-'{rest}"))
        }
        // name: "a"# comment
        ErrorKind::CommentNotSeparated => Some(format!("{before} {after}")),
        // *name: value
        ErrorKind::UnknownAnchor => {
            let (word, rest) = after.split_at(after.find(char::is_whitespace)?);
            let alias = word.strip_suffix(':')?;
            Some(format!("{before}{alias} :{rest}"))
        }
        // A line inside brackets that is indented with tabs, as pasted JSON often is.
        ErrorKind::TabInBlockIndentation if ends_inside_brackets(before) => {
            let before = before.trim_end_matches([' ', '\t']);
            Some(format!("{before} {after}"))
        }
        _ => None,
    }
}

fn ends_inside_brackets(text: &str) -> bool {
    for event in Parser::new_from_str(text) {
        if let Err(error) = event {
            return matches!(error.kind(), ErrorKind::UnclosedFlowCollection { .. });
        }
    }
    false
}
