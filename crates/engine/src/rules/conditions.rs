//! `matchConditions`, of a rule or of a whole policy.

use podusher_api::NamedExpression;

use super::Compiler;
use crate::{
    cel::{Context, Error, Program},
    quoted,
};

#[derive(Debug, Default)]
pub(crate) struct Conditions(Vec<(String, Program)>);

impl Conditions {
    pub(crate) fn compile(
        compiler: &mut Compiler<'_>,
        sources: &[NamedExpression],
        path: &str,
        variables: &[&str],
    ) -> Self {
        let compiled = sources.iter().enumerate().filter_map(|(index, source)| {
            let field = format!("{path}.matchConditions[{index}].expression");
            Some((
                source.name.clone(),
                compiler.program(&field, &source.expression, variables)?,
            ))
        });
        Self(compiled.collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The name of a condition that is false. As in Kubernetes, that outweighs an error in another.
    pub(crate) fn first_false<'s: 'a, 'a>(&'s self, context: &mut Context<'a>) -> Result<Option<&'s str>, Error> {
        let mut failure = None;
        for (name, program) in &self.0 {
            match context.run(program).and_then(|value| value.truth()) {
                Ok(true) => {}
                Ok(false) => return Ok(Some(name)),
                Err(error) => failure = failure.or(Some(format!("matchCondition {}: {error}", quoted(name)).into())),
            }
        }
        failure.map_or(Ok(None), Err)
    }
}
