//! Inputs that are small to write and large to read.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

use podusher_yaml::parse;
use serde_json::json;

#[track_caller]
fn assert_refused(text: &str, words: &str) {
    // The values are dropped, since a failure would print them all.
    let message = parse(text).map(drop).unwrap_err().to_string();
    assert!(message.contains(words) && message.contains(" at line "), "{message}");
}

fn nested(depth: usize, inside: &str) -> String {
    format!("{}{inside}{}", "[".repeat(depth), "]".repeat(depth))
}

#[test]
fn nesting_is_limited_in_every_style() {
    assert_eq!(parse(&nested(128, "")).unwrap()[0].to_string(), nested(128, ""));
    assert_refused(&nested(129, ""), "nest more than 128 deep");
    for opening in ["[", "{", "- ", "? ", "{\"a\":"] {
        assert_refused(&opening.repeat(80_000), "nest more than 128 deep");
    }
    assert_refused(&format!("{{\"a\":{}}}", nested(80_000, "")), "nest more than 128 deep");
}

#[test]
fn aliases_cannot_nest_further() {
    let text = |depth| format!("- &a {}\n- {}", nested(100, ""), nested(depth, "*a"));
    assert_eq!(parse(&text(27)).unwrap()[0][1].to_string(), nested(127, ""));
    assert_refused(&text(28), "nest more than 128 deep");
    assert_refused("&a [*a]", "inside its own anchor");
}

#[test]
fn a_long_line_of_booleans_is_read() {
    let documents = parse(&format!("[{}]", "yes, ".repeat(100_000))).unwrap();
    assert!(documents == [json!(vec![true; 100_000])]);
}

#[test]
fn aliases_are_counted_in_memory() {
    // The comment lets the text grow far enough for its many small maps to matter.
    let text = format!(
        "#{}\n- &a [{}]\n- [{}]",
        " ".repeat(1 << 20),
        "{a: 1},".repeat(1000),
        "*a,".repeat(500)
    );
    assert_refused(&text, "aliases expand too far: the values would take more than 96 MiB");
}

#[test]
fn the_copies_that_anchors_keep_are_counted() {
    let maps = "{a: 1},".repeat(2000);
    assert!(parse(&nested(100, &maps)).is_ok());
    assert_refused(
        &format!("{}{maps}{}", "&a [".repeat(100), "]".repeat(100)),
        "too many values",
    );
}

#[test]
fn a_flood_of_small_maps_is_refused_as_yaml_and_as_json() {
    assert_refused(&"- a:\n".repeat(150_000), "too many values");
    assert_refused(
        &format!("{{\"a\":[{}1]}}", "{\"a\":1},".repeat(200_000)),
        "too many values",
    );
    assert_refused(&"{\"a\":1}".repeat(200_000), "too many values");
}

#[test]
fn respelling_does_not_read_a_text_without_end() {
    let text = format!("- [{}]\n#{}", "-,".repeat(100), " ".repeat(1 << 20));
    assert_refused(&text, "plain scalar cannot start with '-'");
}
