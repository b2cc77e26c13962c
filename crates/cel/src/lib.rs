//! CEL, as Kubernetes' admission policies have it.
//!
//! An expression is compiled once and evaluated for many Pods:
//!
//! 1. The `cel` crate parses the source.
//! 2. `lower` turns the parser's tree into our own, the `ast`. It resolves every variable and function, and
//!    compiles constant regular expressions, so a misspelt name refuses the policy instead of failing on a Pod.
//! 3. The [`Checker`] holds the tree to the [`schema`] that it is given, and reports what is probably a mistake.
//! 4. A [`Context`] walks the tree. Every operator and function that takes plain values is a row of the table in
//!    `library`, with its signature. The checker reads the same rows.
//!
//! We do not use the `cel` crate's evaluator, for two reasons. A Pod's author controls the input, so every step and
//! byte must be charged to a [`Budget`]. And a [`Val`] borrows the Pod's JSON, so that nothing is copied to be read.
//!
//! Imports point down these rows, or along one, and never form a circle:
//!
//! ```text
//! check, namespace_reads, object_reads
//! eval, lower
//! library
//! ast, value, types, budget, pattern, re2, error, schema, kubernetes, regex, text, json
//! ```

mod ast;
mod budget;
mod check;
mod error;
mod eval;
pub mod json;
pub mod kubernetes;
mod library;
mod lower;
mod namespace_reads;
mod object_reads;
mod pattern;
mod re2;
pub mod regex;
pub mod schema;
pub mod text;
mod types;
mod value;

pub use self::{
    ast::{Inputs, Program},
    budget::{Budget, Steps},
    check::{Checker, Constants, Mistake, Purpose},
    error::Error,
    eval::{Context, Globals},
    library::overload::DeviceCounter,
    namespace_reads::{Comparisons, Computes, NamespaceKey, NamespaceReader},
    object_reads::{Extent, Field, ObjectReader, Step},
    pattern::PatternSizes,
    value::Val,
};
