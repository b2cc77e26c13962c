//! The values of the libraries' own types.

use std::net::IpAddr;

use ipnet::IpNet;
use semver::Version;

use crate::{kubernetes::image::Image, kubernetes::url::Url, types::OpaqueType};

#[derive(Debug, PartialEq)]
pub enum Opaque {
    Ip(IpAddr),
    Cidr(IpNet),
    Url(Url),
    /// Without its build metadata, which plays no part in any comparison.
    Semver(Version),
    /// A named format, by its name.
    Format(&'static str),
    Image(Image),
}

impl Opaque {
    pub(super) fn opaque_type(&self) -> OpaqueType {
        match self {
            Self::Ip(_) => OpaqueType::Ip,
            Self::Cidr(_) => OpaqueType::Cidr,
            Self::Url(_) => OpaqueType::Url,
            Self::Semver(_) => OpaqueType::Semver,
            Self::Format(_) => OpaqueType::Format,
            Self::Image(_) => OpaqueType::Image,
        }
    }

    /// How much text a function may have to read in it. An image's is bounded, and small.
    pub(crate) fn text_bytes(&self) -> usize {
        match self {
            Self::Url(url) => url.text_bytes(),
            Self::Semver(version) => version.pre.len(),
            Self::Ip(_) | Self::Cidr(_) | Self::Format(_) | Self::Image(_) => 0,
        }
    }
}
