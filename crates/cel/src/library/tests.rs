//! Holds the table to its own signatures, and to the manual.

use jiff::SignedDuration;
use proptest::{prelude::*, sample::select, strategy::ValueTree, test_runner::TestRunner};

use super::{
    overload::{DeviceCounter, Overload, Style},
    overloads,
};
use crate::{
    budget::{Budget, Steps},
    error::Error,
    types::{OpaqueType, RuntimeType, Type},
    value::{List, MapBuilder, Opaque, Timestamp, Val},
};
use crate::{kubernetes::image::Image, kubernetes::url::Url};

const CALLS_PER_OVERLOAD: usize = 300;

struct EveryResource;

impl DeviceCounter for EveryResource {
    fn count_devices(
        &self,
        _: &str,
        limit: Option<crate::kubernetes::quantity::Quantity>,
        _: &Budget<'_>,
    ) -> Result<i64, Error> {
        Ok(limit
            .and_then(crate::kubernetes::quantity::Quantity::as_integer)
            .unwrap_or(0))
    }
}

/// What `Dyn` and `T` may stand for.
const CONCRETE: &[Type] = &[
    Type::Bool,
    Type::Int,
    Type::Uint,
    Type::Double,
    Type::String,
    Type::Bytes,
    Type::Quantity,
    Type::Duration,
    Type::Timestamp,
    Type::Meta,
    Type::List(&Type::Int),
    Type::Map(&Type::String, &Type::Bool),
    Type::Optional(&Type::String),
];

/// Among these is something that each conversion accepts.
const STRINGS: &[&str] = &[
    "",
    "a",
    "é,a",
    "1",
    "true",
    "1.5",
    "2Gi",
    "1h",
    "%s",
    "a+",
    "(",
    "2024-02-29T00:00:00Z",
    "10.0.0.1",
    "10.0.0.0/8",
    "https://a/b?c=d",
    "1.2.3",
    "uuid",
];

/// Makes values of a given type, from a fixed seed.
struct Generator {
    runner: TestRunner,
    /// What `T` stands for in the current call.
    parameter: Type,
}

impl Generator {
    fn draw<S: Strategy>(&mut self, strategy: S) -> S::Value {
        strategy.new_tree(&mut self.runner).unwrap().current()
    }

    /// Mostly small, so that it is often a valid position.
    fn integer(&mut self) -> i64 {
        self.draw(prop_oneof![4 => -1..4_i64, 1 => select(&[i64::MIN, i64::MAX][..])])
    }

    fn value(&mut self, wanted: Type) -> Val<'static> {
        match wanted {
            Type::Never => panic!("no value has this type"),
            Type::Dyn => self.value_among(CONCRETE),
            Type::Number => self.value_among(&[Type::Int, Type::Uint, Type::Double]),
            Type::T => self.value(self.parameter),
            Type::Bool => Val::Bool(self.draw(any::<bool>())),
            Type::Int => Val::Int(self.integer()),
            Type::Uint => Val::Uint(self.integer().cast_unsigned()),
            Type::Double => Val::Double(self.draw(select(&[0.0, -1.5, 2.0, 1e300][..]))),
            Type::String => Val::from(self.draw(select(STRINGS))),
            Type::Bytes => Val::Bytes(self.draw(prop::collection::vec(any::<u8>(), 0..3)).into()),
            Type::Quantity => {
                let fraction = self.draw(select(&["", ".5"][..]));
                Val::Quantity(crate::value::Amount::parse(&format!("{}{fraction}", self.integer())).unwrap())
            }
            Type::Duration => Val::Duration(SignedDuration::from_secs(self.integer())),
            Type::Timestamp => {
                let seconds = self.draw(select(&[0, -62_135_596_800, 253_402_300_799][..]));
                Val::Timestamp(Timestamp::from_seconds(seconds).unwrap())
            }
            Type::Opaque(kind) => Val::Opaque(example_of(kind).into()),
            Type::Meta => Val::Type(RuntimeType::Int),
            Type::Optional(inner) => Val::optional(self.values(*inner).pop()),
            Type::List(item) => Val::List(List::prepaid(self.values(*item))),
            Type::Map(key, value) => self.map(*key, *value),
        }
    }

    fn value_among(&mut self, types: &'static [Type]) -> Val<'static> {
        let chosen = self.draw(select(types));
        self.value(chosen)
    }

    fn values(&mut self, wanted: Type) -> Vec<Val<'static>> {
        let count = self.draw(0..4_usize);
        (0..count).map(|_| self.value(wanted)).collect()
    }

    fn map(&mut self, key: Type, value: Type) -> Val<'static> {
        let steps = Steps::enforced();
        let budget = Budget::new(&steps);
        let mut map = MapBuilder::new(&budget);
        // It may stand for a Pod.
        if key == Type::Dyn && self.draw(any::<bool>()) {
            map.insert("spec".into(), self.map(Type::String, Type::Int)).unwrap();
        }
        for key in self.values(key) {
            let inserted = map.insert(key, self.value(value));
            assert!(matches!(inserted, Ok(()) | Err(Error::BadMapKey)));
        }
        map.finish()
    }
}

fn example_of(kind: OpaqueType) -> Opaque {
    match kind {
        OpaqueType::Ip => Opaque::Ip("::1".parse().unwrap()),
        OpaqueType::Cidr => Opaque::Cidr("10.0.0.1/8".parse().unwrap()),
        OpaqueType::Url => Opaque::Url(Url::parse("https://a:1/b c?d=e").unwrap()),
        OpaqueType::Semver => Opaque::Semver("1.2.3-a".parse().unwrap()),
        OpaqueType::Format => Opaque::Format("date"),
        OpaqueType::Image => Opaque::Image(Image::parse("a").unwrap()),
    }
}

/// Unlike dispatch, this looks at every item.
fn has_type(value: &Val<'_>, expected: Type, parameter: Type) -> bool {
    match (expected, value) {
        (Type::T, _) => has_type(value, parameter, parameter),
        (Type::List(item), Val::List(list)) => list.iter().all(|value| has_type(&value, *item, parameter)),
        (Type::Optional(inner), Val::Optional(Some(value))) => has_type(value, *inner, parameter),
        (Type::Map(keys, values), Val::Map(map)) => map
            .iter()
            .all(|(key, value)| has_type(&key, *keys, parameter) && has_type(&value, *values, parameter)),
        _ => expected.accepts(value.runtime_type()),
    }
}

/// The row that dispatch picks for these arguments.
fn first_match(like: &Overload, arguments: &[Val<'_>]) -> &'static Overload {
    let mut candidates = overloads().filter(|other| other.style == like.style && other.name == like.name);
    candidates.find(|other| other.accepts(arguments)).unwrap()
}

#[test]
fn every_overload_gives_the_type_that_it_declares() {
    let mut generator = Generator {
        runner: TestRunner::deterministic(),
        parameter: Type::Int,
    };
    for overload in overloads() {
        let signature = format!("{} {:?}", overload.name, overload.parameters);
        let mut calls = 0;
        let mut successes = 0;
        for _ in 0..CALLS_PER_OVERLOAD {
            generator.parameter = generator.draw(select(CONCRETE));
            let arguments: Vec<_> = overload
                .parameters
                .iter()
                .map(|wanted| generator.value(*wanted))
                .collect();
            if first_match(overload, &arguments).parameters != overload.parameters {
                assert_eq!(overload.result, Type::Never, "an earlier row hides {signature}");
                continue;
            }
            calls += 1;
            let steps = Steps::at_most(10_000, "steps for a test");
            match overload.call(&arguments, &Budget::new(&steps), &EveryResource) {
                Ok(value) => {
                    let is_declared = has_type(&value, overload.result, generator.parameter);
                    assert!(is_declared, "{signature} gave {value:?} for {arguments:?}");
                    successes += 1;
                }
                Err(Error::NoOverload(_)) => {
                    assert_eq!(overload.result, Type::Never, "{signature} refused {arguments:?}");
                }
                Err(_) => {}
            }
        }
        assert!(calls > 0, "{signature} was never called");
        assert!(
            successes > 0 || overload.result == Type::Never,
            "{signature} never gave a value"
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    /// The text is made of the pieces that the libraries' parsers look for.
    #[test]
    fn no_text_breaks_a_parser(text in r"([-+.:/@%?#&=\[\]{}()\\^,Té0-9a-f]|://|::|%2|%.9|\\[QEpx]|9999-12-31T23:59:59|[0-9]{20}|h|ms|v){0,12}") {
        let mut generator = Generator { runner: TestRunner::deterministic(), parameter: Type::Int };
        for overload in overloads().filter(|overload| overload.parameters.contains(&Type::String)) {
            let arguments: Vec<_> = overload.parameters.iter().map(|wanted| match wanted {
                Type::String => Val::from(text.as_str()),
                other => generator.value(*other),
            }).collect();
            let steps = Steps::at_most(100_000, "steps for a test");
            if let Ok(value) = overload.call(&arguments, &Budget::new(&steps), &EveryResource) {
                prop_assert!(overload.result.accepts(value.runtime_type()), "{}", overload.name);
                super::format::scalar_text(&value);
            }
        }
    }
}

#[test]
fn the_manual_names_every_function() {
    let manual = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md")).unwrap();
    let (_, from_heading) = manual.split_once("\n## Functions\n").unwrap();
    // The next section lists what is missing.
    let (section, _) = from_heading.split_once("\n#").unwrap();
    for overload in overloads() {
        if !matches!(overload.style, Style::Operator(_)) {
            let name = format!("`{}`", overload.name);
            assert!(section.contains(&name), "add {name} to the functions in docs/rules.md");
        }
    }
}
