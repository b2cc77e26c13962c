//! Kubernetes' libraries for IP addresses and CIDRs.

use std::net::IpAddr;

use ipnet::IpNet;

use super::overload::{Call, Overload, global, method};
use crate::{
    error::Error,
    types::{
        OpaqueType, RuntimeType,
        Type::{self, Bool, Int, String},
    },
    value::{Opaque, Val},
};

const IP: Type = Type::Opaque(OpaqueType::Ip);
const CIDR: Type = Type::Opaque(OpaqueType::Cidr);

pub(super) const OVERLOADS: &[Overload] = &[
    global("ip", &[String], IP, |call| ip_value(ip_at(call, 0)?, call)),
    global("isIP", &[String], Bool, |call| Ok(Val::Bool(ip_at(call, 0).is_ok()))),
    global("ip.isCanonical", &[String], Bool, is_canonical),
    global("string", &[IP], String, |call| {
        Val::string(&ip_at(call, 0)?.to_string(), call.budget)
    }),
    method("family", &[IP], Int, family),
    method("isUnspecified", &[IP], Bool, |call| {
        test(call, |ip| ip.is_unspecified())
    }),
    method("isLoopback", &[IP], Bool, |call| test(call, |ip| ip.is_loopback())),
    method("isLinkLocalMulticast", &[IP], Bool, |call| {
        test(call, is_link_local_multicast)
    }),
    method("isLinkLocalUnicast", &[IP], Bool, |call| {
        test(call, is_link_local_unicast)
    }),
    method("isGlobalUnicast", &[IP], Bool, |call| test(call, is_global_unicast)),
    global("cidr", &[String], CIDR, |call| cidr_value(cidr_at(call, 0)?, call)),
    global("isCIDR", &[String], Bool, |call| {
        Ok(Val::Bool(cidr_at(call, 0).is_ok()))
    }),
    global("string", &[CIDR], String, |call| {
        Val::string(&cidr_at(call, 0)?.to_string(), call.budget)
    }),
    method("containsIP", &[CIDR, IP], Bool, contains_ip),
    method("containsIP", &[CIDR, String], Bool, contains_ip),
    method("containsCIDR", &[CIDR, CIDR], Bool, contains_cidr),
    method("containsCIDR", &[CIDR, String], Bool, contains_cidr),
    method("ip", &[CIDR], IP, |call| ip_value(cidr_at(call, 0)?.addr(), call)),
    method("masked", &[CIDR], CIDR, |call| {
        cidr_value(cidr_at(call, 0)?.trunc(), call)
    }),
    method("prefixLength", &[CIDR], Int, |call| {
        Ok(Val::Int(cidr_at(call, 0)?.prefix_len().into()))
    }),
];

/// Kubernetes refuses an IPv4 address that is written as an IPv6 one.
fn parse_ip(text: &str) -> Option<IpAddr> {
    let ip: IpAddr = text.parse().ok()?;
    (ip.to_canonical() == ip).then_some(ip)
}

/// `IpNet`'s own parser takes leading zeros, which Go's does not.
fn parse_cidr(text: &str) -> Option<IpNet> {
    let (address, digits) = text.split_once('/')?;
    let length: u8 = digits.parse().ok()?;
    if length.to_string() != digits {
        return None;
    }
    IpNet::new(parse_ip(address)?, length).ok()
}

/// An argument that is an address, or the text of one.
fn ip_at(call: &Call<'_, '_>, position: usize) -> Result<IpAddr, Error> {
    if let Some(text) = call.arguments[position].as_str() {
        return parse_ip(text).ok_or(not_convertible(OpaqueType::Ip));
    }
    match call.opaque(position)? {
        Opaque::Ip(ip) => Ok(*ip),
        _ => Err(call.no_overload()),
    }
}

fn cidr_at(call: &Call<'_, '_>, position: usize) -> Result<IpNet, Error> {
    if let Some(text) = call.arguments[position].as_str() {
        return parse_cidr(text).ok_or(not_convertible(OpaqueType::Cidr));
    }
    match call.opaque(position)? {
        Opaque::Cidr(cidr) => Ok(*cidr),
        _ => Err(call.no_overload()),
    }
}

fn not_convertible(to: OpaqueType) -> Error {
    Error::NotConvertible {
        from: RuntimeType::String,
        to: RuntimeType::Opaque(to),
    }
}

fn ip_value<'a>(ip: IpAddr, call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Val::opaque(Opaque::Ip(ip), 0, call.budget)
}

fn cidr_value<'a>(cidr: IpNet, call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Val::opaque(Opaque::Cidr(cidr), 0, call.budget)
}

fn test<'a>(call: &Call<'_, 'a>, holds: fn(IpAddr) -> bool) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(holds(ip_at(call, 0)?)))
}

fn is_canonical<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(ip_at(call, 0)?.to_string() == call.string(0)?))
}

fn family<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Int(if ip_at(call, 0)?.is_ipv4() { 4 } else { 6 }))
}

fn is_link_local_multicast(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.octets()[..3] == [224, 0, 0],
        IpAddr::V6(ip) => ip.segments()[0] & 0xff0f == 0xff02,
    }
}

fn is_link_local_unicast(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    }
}

/// As in Go, private addresses count.
fn is_global_unicast(ip: IpAddr) -> bool {
    let is_broadcast = matches!(ip, IpAddr::V4(ip) if ip.is_broadcast());
    !(ip.is_unspecified() || is_broadcast || ip.is_loopback() || ip.is_multicast() || is_link_local_unicast(ip))
}

fn contains_ip<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(cidr_at(call, 0)?.contains(&ip_at(call, 1)?)))
}

fn contains_cidr<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    Ok(Val::Bool(cidr_at(call, 0)?.contains(&cidr_at(call, 1)?)))
}
