//! What every other part speaks of: requests, facts, findings, and Kubernetes' own small types.

pub(crate) mod exemption;
pub(crate) mod facts;
pub(crate) mod finding;
pub(crate) mod image;
pub(crate) mod key_pattern;
pub(crate) mod objects;
pub(crate) mod problem;
pub(crate) mod review;
pub(crate) mod selector;
pub(crate) mod size;
pub(crate) mod user;

pub(crate) use podusher_cel::{
    json,
    kubernetes::{device_count, names, quantity},
    regex, text,
};
