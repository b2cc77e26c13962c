//! A row of the table, and what its implementation is given.

use jiff::SignedDuration;

use crate::kubernetes::quantity::Quantity;
use crate::{
    ast::Operator,
    budget::Budget,
    error::{Error, UnmatchedCall},
    types::{RuntimeType, Type},
    value::{Amount, List, Map, Opaque, Timestamp, Val},
};

pub(super) type Implementation = for<'a> fn(&Call<'_, 'a>) -> Result<Val<'a>, Error>;

/// Knows which resources are accelerators. That depends on the policy, which the language knows nothing of.
pub trait DeviceCounter {
    /// How many devices a limit on a resource stands for. `limit` is `None` if it is no quantity.
    fn count_devices(&self, resource: &str, limit: Option<Quantity>, budget: &Budget<'_>) -> Result<i64, Error>;
}

/// One signature of a function or an operator.
///
/// A row whose result is [`Type::Never`] is no part of the language. It follows the real rows of its function, and
/// catches an ill-typed call whose error or cost is not that of a plain mismatch. The checker skips it.
pub(crate) struct Overload {
    pub(super) name: &'static str,
    pub(super) style: Style,
    /// A method's receiver comes first.
    pub(crate) parameters: &'static [Type],
    pub(crate) result: Type,
    implementation: Implementation,
}

/// How a call is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    /// `name(a, b)`. The name may have a namespace, as `sets.contains` does.
    Global,
    /// `a.name(b)`.
    Method,
    Operator(Operator),
}

pub(super) const fn global(
    name: &'static str,
    parameters: &'static [Type],
    result: Type,
    implementation: Implementation,
) -> Overload {
    Overload {
        name,
        style: Style::Global,
        parameters,
        result,
        implementation,
    }
}

pub(super) const fn method(
    name: &'static str,
    parameters: &'static [Type],
    result: Type,
    implementation: Implementation,
) -> Overload {
    Overload {
        name,
        style: Style::Method,
        parameters,
        result,
        implementation,
    }
}

pub(super) const fn operator(
    operator: Operator,
    parameters: &'static [Type],
    result: Type,
    implementation: Implementation,
) -> Overload {
    Overload {
        name: operator.symbol(),
        style: Style::Operator(operator),
        parameters,
        result,
        implementation,
    }
}

impl Overload {
    pub(super) fn accepts(&self, arguments: &[Val<'_>]) -> bool {
        if self.parameters.len() != arguments.len() {
            return false;
        }
        for (position, parameter) in self.parameters.iter().enumerate() {
            if !parameter.accepts(arguments[position].runtime_type()) {
                return false;
            }
        }
        true
    }

    /// The arguments must be ones that it [accepts](Self::accepts).
    pub(super) fn call<'a>(
        &self,
        arguments: &[Val<'a>],
        budget: &Budget<'_>,
        devices: &dyn DeviceCounter,
    ) -> Result<Val<'a>, Error> {
        let call = Call {
            name: self.name,
            arguments,
            budget,
            devices,
        };
        let result = (self.implementation)(&call);
        if let Ok(value) = &result {
            debug_assert!(
                self.result.accepts(value.runtime_type()),
                "{} broke its signature",
                self.name
            );
        }
        result
    }
}

pub(super) fn no_overload(function: &'static str, arguments: &[Val<'_>]) -> Error {
    let arguments = arguments.iter().map(Val::runtime_type).collect();
    Error::NoOverload(Box::new(UnmatchedCall { function, arguments }))
}

/// One call of an overload. The arguments fit its signature, so a getter fails only if the row and its
/// implementation disagree, which a test rules out.
pub(super) struct Call<'c, 'a> {
    pub(super) name: &'static str,
    pub(super) arguments: &'c [Val<'a>],
    pub(super) budget: &'c Budget<'c>,
    pub(super) devices: &'c dyn DeviceCounter,
}

impl<'c, 'a> Call<'c, 'a> {
    pub(super) fn no_overload(&self) -> Error {
        no_overload(self.name, self.arguments)
    }

    /// Says that the first argument is no `to`.
    pub(super) fn not_convertible(&self, to: RuntimeType) -> Error {
        let from = self.arguments[0].runtime_type();
        Error::NotConvertible { from, to }
    }

    /// It is charged for one pass over its text.
    pub(super) fn opaque(&self, position: usize) -> Result<&'c Opaque, Error> {
        let Some(Val::Opaque(value)) = self.arguments.get(position) else {
            return Err(self.no_overload());
        };
        self.budget.read(value.text_bytes())?;
        Ok(value)
    }

    pub(super) fn int(&self, position: usize) -> Result<i64, Error> {
        match self.arguments.get(position) {
            Some(Val::Int(number)) => Ok(*number),
            _ => Err(self.no_overload()),
        }
    }

    pub(super) fn uint(&self, position: usize) -> Result<u64, Error> {
        match self.arguments.get(position) {
            Some(Val::Uint(number)) => Ok(*number),
            _ => Err(self.no_overload()),
        }
    }

    pub(super) fn double(&self, position: usize) -> Result<f64, Error> {
        match self.arguments.get(position) {
            Some(Val::Double(number)) => Ok(*number),
            _ => Err(self.no_overload()),
        }
    }

    pub(super) fn string(&self, position: usize) -> Result<&'c str, Error> {
        match self.arguments.get(position) {
            Some(Val::String(text)) => Ok(text),
            _ => Err(self.no_overload()),
        }
    }

    pub(super) fn bytes(&self, position: usize) -> Result<&'c [u8], Error> {
        match self.arguments.get(position) {
            Some(Val::Bytes(bytes)) => Ok(bytes),
            _ => Err(self.no_overload()),
        }
    }

    pub(super) fn list(&self, position: usize) -> Result<&'c List<'a>, Error> {
        match self.arguments.get(position) {
            Some(Val::List(list)) => Ok(list),
            _ => Err(self.no_overload()),
        }
    }

    pub(super) fn map(&self, position: usize) -> Result<&'c Map<'a>, Error> {
        match self.arguments.get(position) {
            Some(Val::Map(map)) => Ok(map),
            _ => Err(self.no_overload()),
        }
    }

    pub(super) fn optional(&self, position: usize) -> Result<Option<&'c Val<'a>>, Error> {
        match self.arguments.get(position) {
            Some(Val::Optional(inner)) => Ok(inner.as_deref()),
            _ => Err(self.no_overload()),
        }
    }

    pub(super) fn quantity(&self, position: usize) -> Result<Amount, Error> {
        match self.arguments.get(position) {
            Some(Val::Quantity(quantity)) => Ok(*quantity),
            _ => Err(self.no_overload()),
        }
    }

    pub(super) fn duration(&self, position: usize) -> Result<SignedDuration, Error> {
        match self.arguments.get(position) {
            Some(Val::Duration(duration)) => Ok(*duration),
            _ => Err(self.no_overload()),
        }
    }

    pub(super) fn timestamp(&self, position: usize) -> Result<Timestamp, Error> {
        match self.arguments.get(position) {
            Some(Val::Timestamp(time)) => Ok(*time),
            _ => Err(self.no_overload()),
        }
    }
}
