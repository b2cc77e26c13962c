use crate::{
    ast::{Kind, Program},
    pattern::PatternSizes,
};

fn compile(source: &str) -> Result<Program, String> {
    Program::compile(source, &[], &mut PatternSizes::default()).map_err(|error| error.to_string())
}

#[test]
fn a_span_is_the_token_of_its_expression() {
    let source = "'é' <=\n  object";
    let root = compile(source).unwrap().root;
    let Kind::Binary { left, right, .. } = &root.kind else {
        panic!("{root:?}");
    };
    let tokens = [left.span, root.span, right.span].map(|span| &source[span.start as usize..span.end as usize]);
    assert_eq!(tokens, ["'é'", "<=", "object"]);
}

#[test]
fn an_error_counts_lines_and_characters() {
    let error = compile("true &&\n'é' == pod").unwrap_err();
    assert_eq!(error, "2:8: unknown variable \"pod\"");
}

#[test]
fn the_deepest_input_needs_little_of_the_callers_stack() {
    let check = || {
        let nested = |levels: usize| format!("{}1{}", "[".repeat(levels), "]".repeat(levels));
        assert!(compile(&nested(90)).is_ok());
        for source in [nested(4000), format!("1{}", "+1".repeat(4000))] {
            let error = compile(&source).unwrap_err();
            assert!(
                error.ends_with("more than 100 operations deep; use variables"),
                "{error}"
            );
        }
    };
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(check);
    thread.unwrap().join().unwrap();
}
