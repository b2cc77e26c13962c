//! Holds the checker to the evaluator. The lists of mistakes are tested from outside.

use proptest::{prelude::*, sample::select};
use serde_json::json;

use super::*;
use crate::{budget::Steps, pattern::PatternSizes, schema::example::OBJECTS};

#[rustfmt::skip]
const LEAVES: &[&str] = &[
    "object", "oldObject", "request", "params", "params.list", "params.most", "object.kind", "object.spec",
    "object.spec.containers", "object.metadata.labels", "object.spec.?priority", "x", "0", "1.5", "2u", "'a'", "'%d'",
    "'/spec/containers/0'", "'1h'", "true", "false", "null", "[]", "{}",
];
/// `A`, `B` and `C` stand for operands.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "A.name", "A.?name", "A.spec", "A.resources.limits", "has(A.image)", "A[B]", "A[?B]", "[A, B]", "[?A]", "{A: B}",
    "!A", "-A", "A + B", "A / B", "A == B", "A < B", "A in B", "A && B", "A || B", "A ? B : C", "A.orValue(B)", "A.or(B)",
    "A.all(x, B)", "A.map(x, B)", "A.filter(x, B)", "A.transformMap(i, x, B)", "A.optMap(x, B)", "A.optFlatMap(x, B)",
    "A.sortBy(x, B)", "size(A)", "string(A)", "dyn(A)", "duration(A)", "A.format([B])", "A.matches('a')", "A.first()",
    "A.max()", "A.flatten()", "optional.of(A)", "accelerators(A)", "Object{spec: A}",
    "JSONPatch{op: 'add', path: A, value: B}",
];

fn expressions() -> impl Strategy<Value = String> {
    select(LEAVES)
        .prop_map(str::to_owned)
        .prop_recursive(4, 24, 3, |operand| {
            (select(FORMS), [operand.clone(), operand.clone(), operand]).prop_map(|(form, operands)| {
                let mut source = String::new();
                for character in form.chars() {
                    match "ABC".find(character) {
                        Some(position) => source.extend(["(", &operands[position], ")"]),
                        None => source.push(character),
                    }
                }
                source
            })
        })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    /// This is what makes it safe to refuse a policy for the type of a result.
    #[test]
    fn a_value_has_the_type_that_the_checker_foresaw(source in expressions()) {
        let Ok(program) = Program::compile(&source, &[], &mut PatternSizes::default()) else {
            prop_assert!(source.contains('x'), "only an unbound x keeps {} from compiling", source);
            return Ok(());
        };
        let params = json!({"list": ["a", "b"], "most": 4, "name": null});
        let constants = Constants { params: &params, object: Schema::new(&OBJECTS, "Pod"), request: Schema::new(&OBJECTS, "Request"), namespace: Schema::new(&OBJECTS, "") };
        let steps = Steps::enforced();
        let budget = Budget::new(&steps);
        let mut checker = Checker::new(&[], &constants, &budget);
        let foreseen = checker.root(&program);
        checker.check(&program, Purpose::ApplyConfiguration);

        let container = json!({"name": "a", "image": "a", "resources": {"limits": {"cpu": "1"}}});
        let pod = json!({"kind": "Pod", "metadata": {"labels": {"a": "b"}}, "spec": {"priority": 0, "containers": [container]}});
        if let Ok(value) = Context::new(&pod, &constants, &[], &budget).run(&program) {
            let is_absent_object = matches!((&value, &foreseen.shape), (Val::Null, Shape::Object(_)));
            prop_assert!(is_absent_object || foreseen.shape.may_be(value.runtime_type()), "{} is not {:?}", foreseen.shape, value);
            if let Some(constant) = &foreseen.value {
                prop_assert_eq!(format!("{constant:?}"), format!("{value:?}"));
            }
        }
    }
}
