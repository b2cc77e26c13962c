//! Derives the other ways to install Podusher from `config/default`, so that a permission is written down once.
//!
//! The generators only return files. The program writes them, and `e2e/tests/manifests/` compares them with those in
//! the repository.

mod bundle;
mod catalog;
mod csv;
mod error;
mod helm;
mod kustomize;
mod sources;

pub use bundle::Bundle;
pub use catalog::catalog;
pub use error::Error;
pub use helm::rbac_templates;
pub use kustomize::merge_schema;
