//! `image(s)`, which Kubernetes does not have.

use super::overload::{Call, Overload, global, method};
use crate::{
    error::Error,
    kubernetes::image::Image,
    types::{
        OpaqueType, RuntimeType,
        Type::{self, Bool, String},
    },
    value::{Opaque, Val},
};

const IMAGE: Type = Type::Opaque(OpaqueType::Image);

pub(super) const OVERLOADS: &[Overload] = &[
    global("image", &[String], IMAGE, parse),
    global("isImage", &[String], Bool, |call| {
        Ok(Val::Bool(Image::parse(call.string(0)?).is_some()))
    }),
    method("registry", &[IMAGE], String, |call| part(call, |image| &image.registry)),
    method("repository", &[IMAGE], String, |call| {
        part(call, |image| &image.repository)
    }),
    method("tag", &[IMAGE], String, |call| part(call, |image| &image.tag)),
    method("digest", &[IMAGE], String, |call| part(call, |image| &image.digest)),
];

fn parse<'a>(call: &Call<'_, 'a>) -> Result<Val<'a>, Error> {
    let text = call.string(0)?;
    let image = Image::parse(text).ok_or(call.not_convertible(RuntimeType::Opaque(OpaqueType::Image)))?;
    Val::opaque(Opaque::Image(image), text.len(), call.budget)
}

fn part<'a>(call: &Call<'_, 'a>, read: fn(&Image) -> &str) -> Result<Val<'a>, Error> {
    match call.opaque(0)? {
        Opaque::Image(image) => Val::string(read(image), call.budget),
        _ => Err(call.no_overload()),
    }
}
