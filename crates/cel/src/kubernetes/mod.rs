//! Kubernetes' own small types, which its CEL libraries expose and the engine reads too.

pub mod device_count;
pub mod image;
pub mod names;
pub mod quantity;
pub mod url;
