//! Boolean CEL that simplifies itself as it is built, so that what is written out reads as a person would put it.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    Constant(bool),
    /// A call or a path, which needs no brackets after `!`.
    Call {
        cel: String,
        holds: bool,
    },
    Comparison {
        left: String,
        relation: Relation,
        right: String,
    },
    Joined {
        quantifier: Quantifier,
        tests: Vec<Test>,
    },
    Each {
        quantifier: Quantifier,
        list: String,
        variable: String,
        test: Box<Test>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quantifier {
    All,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Relation {
    pub fn holds(self, left: f64, right: f64) -> bool {
        let order = left.total_cmp(&right);
        match self {
            Self::Equal => order.is_eq(),
            Self::Unequal => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
        }
    }

    fn opposite(self) -> Self {
        match self {
            Self::Equal => Self::Unequal,
            Self::Unequal => Self::Equal,
            Self::Less => Self::AtLeast,
            Self::AtMost => Self::Greater,
            Self::Greater => Self::AtMost,
            Self::AtLeast => Self::Less,
        }
    }

    fn sign(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::Unequal => "!=",
            Self::Less => "<",
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
        }
    }
}

impl Quantifier {
    fn opposite(self) -> Self {
        match self {
            Self::All => Self::Any,
            Self::Any => Self::All,
        }
    }

    /// What it makes of no tests at all.
    fn neutral(self) -> Test {
        Test::Constant(self == Self::All)
    }

    pub fn join(self, tests: impl IntoIterator<Item = Test>) -> Test {
        let mut flat = Vec::new();
        for test in tests {
            match test {
                Test::Joined { quantifier, tests } if quantifier == self => flat.extend(tests),
                other => flat.push(other),
            }
        }
        let mut kept: Vec<Test> = Vec::new();
        for test in flat {
            let test = self.simplify_beside(test, &kept);
            if test == self.opposite().neutral() {
                return test;
            }
            match test {
                Test::Joined { quantifier, tests } if quantifier == self => kept.extend(tests),
                other if other != self.neutral() => kept.push(other),
                _ => {}
            }
        }
        match kept.len() {
            0 => self.neutral(),
            1 => kept.remove(0),
            _ => Test::Joined {
                quantifier: self,
                tests: kept,
            },
        }
    }

    /// In `a && b`, `b` matters only where `a` holds, and in `a || b` only where it does not.
    fn simplify_beside(self, test: Test, earlier: &[Test]) -> Test {
        if earlier.contains(&test) {
            return self.neutral();
        }
        if earlier.contains(&!test.clone()) {
            return self.opposite().neutral();
        }
        match test {
            Test::Joined { quantifier, tests } => {
                quantifier.join(tests.into_iter().map(|inner| self.simplify_beside(inner, earlier)))
            }
            other => other,
        }
    }

    pub fn over(self, list: &str, variable: &str, test: Test) -> Test {
        if test == self.neutral() {
            return test;
        }
        Test::Each {
            quantifier: self,
            list: list.to_owned(),
            variable: variable.to_owned(),
            test: Box::new(test),
        }
    }
}

impl Test {
    pub const TRUE: Self = Self::Constant(true);
    pub const FALSE: Self = Self::Constant(false);

    pub fn call(cel: impl Into<String>) -> Self {
        Self::Call {
            cel: cel.into(),
            holds: true,
        }
    }

    pub fn compare(left: impl Into<String>, relation: Relation, right: impl Into<String>) -> Self {
        Self::Comparison {
            left: left.into(),
            relation,
            right: right.into(),
        }
    }

    pub fn and(self, other: Self) -> Self {
        Quantifier::All.join([self, other])
    }

    pub fn or(self, other: Self) -> Self {
        Quantifier::Any.join([self, other])
    }

    pub fn implies(self, other: Self) -> Self {
        (!self).or(other)
    }

    /// Writes one test of each of a Pod's three lists of containers as one of `containers(object)`.
    pub fn with_containers_merged(self) -> Self {
        const LISTS: [&str; 3] = [
            "object.spec.containers",
            "object.spec.?initContainers.orValue([])",
            "object.spec.?ephemeralContainers.orValue([])",
        ];
        let Self::Joined { quantifier, tests } = self else {
            return self;
        };
        let mut tests: Vec<_> = tests.into_iter().map(Self::with_containers_merged).collect();
        for candidate in tests.clone() {
            let Self::Each { variable, test, .. } = candidate else {
                continue;
            };
            let over = |list| quantifier.over(list, &variable, (*test).clone());
            let three = LISTS.map(over);
            if three.iter().all(|one| tests.contains(one)) {
                tests.retain(|one| !three.contains(one));
                tests.push(over("containers(object)"));
            }
        }
        quantifier.join(tests)
    }
}

impl std::ops::Not for Test {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Constant(value) => Self::Constant(!value),
            Self::Call { cel, holds } => Self::Call { cel, holds: !holds },
            Self::Comparison { left, relation, right } => Self::compare(left, relation.opposite(), right),
            Self::Joined { quantifier, tests } => Self::Joined {
                quantifier: quantifier.opposite(),
                tests: tests.into_iter().map(|test| !test).collect(),
            },
            Self::Each {
                quantifier,
                list,
                variable,
                test,
            } => quantifier.opposite().over(&list, &variable, !*test),
        }
    }
}

impl fmt::Display for Test {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Constant(value) => write!(out, "{value}"),
            Self::Call { cel, holds: true } => write!(out, "{cel}"),
            Self::Call { cel, holds: false } => write!(out, "!{cel}"),
            Self::Comparison { left, relation, right } => write!(out, "{left} {} {right}", relation.sign()),
            Self::Joined { quantifier, tests } => {
                let mut parts = Vec::new();
                for test in tests {
                    parts.push(match test {
                        Self::Joined { .. } => format!("({test})"),
                        _ => test.to_string(),
                    });
                }
                out.write_str(&parts.join(if *quantifier == Quantifier::All { " && " } else { " || " }))
            }
            Self::Each {
                quantifier,
                list,
                variable,
                test,
            } => {
                let name = if *quantifier == Quantifier::All {
                    "all"
                } else {
                    "exists"
                };
                write!(out, "{list}.{name}({variable}, {test})")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_an_earlier_test_settles_is_not_asked_again() {
        let [a, b] = ["a", "b"].map(Test::call);
        assert_eq!(a.clone().implies(a.clone().and(b.clone())).to_string(), "!a || b");
        assert_eq!(a.clone().and(a.clone().or(b)).to_string(), "a");
        assert_eq!(a.clone().and(!a), Test::FALSE);
    }
}
