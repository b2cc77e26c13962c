//! Runs what the API server would, on our own evaluator.

use podusher_cel::{
    Budget, Context, DeviceCounter, Error, Globals, PatternSizes, Program, Steps, kubernetes::quantity::Quantity,
};
use serde_json::{Value, json};

/// What a request in the namespace `ns` gives an expression, besides its object.
pub struct Request {
    pub attributes: Value,
    pub stored: Value,
    namespace: Value,
}

impl Request {
    pub fn creation() -> Self {
        Self::change_of(Value::Null)
    }

    pub fn change_of(stored: Value) -> Self {
        Self {
            attributes: json!({"namespace": "ns", "userInfo": {}}),
            stored,
            namespace: json!({"metadata": {}}),
        }
    }

    pub fn run(&self, program: &Program, variables: &[Program], object: &Value) -> Value {
        let steps = Steps::enforced();
        let budget = Budget::new(&steps);
        let mut context = Context::new(object, self, variables, &budget);
        let result = context.run(program).and_then(|value| value.to_json(&budget));
        result.unwrap_or_else(|error| panic!("{error}: {object}"))
    }
}

impl Globals for Request {
    fn old_object(&self) -> &Value {
        &self.stored
    }

    fn request(&self) -> &Value {
        &self.attributes
    }

    fn namespace(&self) -> &Value {
        &self.namespace
    }

    fn params(&self) -> &Value {
        &Value::Null
    }

    fn devices(&self) -> &dyn DeviceCounter {
        self
    }
}

impl DeviceCounter for Request {
    fn count_devices(&self, _: &str, _: Option<Quantity>, _: &Budget<'_>) -> Result<i64, Error> {
        panic!("the API server has no such function")
    }
}

pub fn compile(source: &str, variables: &[&str]) -> Program {
    Program::compile(source, variables, &mut PatternSizes::default())
        .unwrap_or_else(|error| panic!("{error}: {source}"))
}

/// One of the files in `parts/`.
pub fn parts(text: &str) -> Value {
    podusher_yaml::parse(text).unwrap().remove(0)
}
