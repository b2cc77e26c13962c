//! Writes the OLM bundle or its catalog.

use std::{error::Error, fs, path::Path};

use podusher_e2e::Bundle;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let bundle = |image| Bundle::new(env!("CARGO_PKG_VERSION"), image);
    let (folder, files) = match arguments.as_slice() {
        [verb, image, folder] if verb == "bundle" => (folder, bundle(image).files()),
        [verb, image, folder, bundle_image] if verb == "catalog" => (
            folder,
            [("catalog.yaml".into(), bundle(image).catalog(bundle_image))].into(),
        ),
        _ => return Err("usage: package bundle IMAGE FOLDER, or package catalog IMAGE FOLDER BUNDLE_IMAGE".into()),
    };
    for (name, text) in files {
        let path = Path::new(folder).join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, text)?;
    }
    Ok(())
}
