//! Kubernetes' library for URLs.

use super::overload::{Call, Overload, global, method};
use crate::{
    error::Error,
    kubernetes::url::Url,
    types::{
        OpaqueType, RuntimeType,
        Type::{self, Bool, List, Map, String},
    },
    value::{ListBuilder, MapBuilder, Opaque, Val},
};

const URL: Type = Type::Opaque(OpaqueType::Url);

pub(super) const OVERLOADS: &[Overload] = &[
    global("url", &[String], URL, parse),
    global("isURL", &[String], Bool, is_url),
    method("getScheme", &[URL], String, |call| part(call, |url| &url.scheme)),
    method("getHost", &[URL], String, |call| part(call, |url| &url.host)),
    method("getHostname", &[URL], String, |call| {
        part(call, |url| url.hostname_and_port().0)
    }),
    method("getPort", &[URL], String, |call| {
        part(call, |url| url.hostname_and_port().1)
    }),
    method("getEscapedPath", &[URL], String, escaped_path),
    method("getQuery", &[URL], Map(&String, &List(&String)), query),
];

/// Parsing makes several passes, and a copy.
const PASSES: usize = 4;
/// What one pair of a query takes while the pairs are sorted by key.
const BYTES_PER_PAIR: usize = 200;

fn parse<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let text = call.string(0)?;
    call.budget.read(PASSES * text.len())?;
    let url = Url::parse(text).ok_or(call.not_convertible(RuntimeType::Opaque(OpaqueType::Url)))?;
    Val::opaque(Opaque::Url(url), text.len(), call.budget)
}

fn is_url<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let text = call.string(0)?;
    call.budget.read(PASSES * text.len())?;
    Ok(Val::Bool(Url::is_valid(text)))
}

fn receiver<'c>(call: &Call<'c, '_>) -> Result<&'c Url, Error> {
    match call.opaque(0)? {
        Opaque::Url(url) => Ok(url),
        _ => Err(call.no_overload()),
    }
}

fn part<'a>(call: &Call<'_, 'a>, read: fn(&Url) -> &str) -> Result<Val<'a>, Error> {
    Val::string(read(receiver(call)?), call.budget)
}

fn escaped_path<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let url = receiver(call)?;
    call.budget.allocate(PASSES * url.text_bytes())?;
    Val::string(&url.escaped_path(), call.budget)
}

fn query<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let url = receiver(call)?;
    call.budget
        .allocate(url.text_bytes() + BYTES_PER_PAIR * url.count_pairs())?;
    let mut map = MapBuilder::new(call.budget);
    for (key, values) in url.query() {
        let mut list = ListBuilder::new(call.budget)?;
        for value in values {
            list.push(Val::string(&value, call.budget))?;
        }
        map.insert(Val::string(&key, call.budget)?, list.finish())?;
    }
    Ok(map.finish())
}
