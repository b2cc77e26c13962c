//! CEL, as Kubernetes' admission policies have it.
//!
//! The `cel` crate parses. Its tree is lowered once, with names resolved and regexes compiled, and evaluated here,
//! because every step and byte must be paid for, and because the Pod is read in place.

mod budget;
mod collections;
mod eval;
mod library;
mod lower;
mod operators;
mod pattern;
mod strings;
mod value;

pub(crate) use self::{
    budget::{Budget, Error, Steps},
    eval::{Context, Globals},
    lower::Program,
    pattern::PatternSizes,
    value::Val,
};
