//! Which of the toolchain's or this machine's packages a library came from.

use std::path::Path;

use plugsmith_bundle::Origin;

/// Looks a library up in the cache's packages and wheels, and then in this machine's packages.
pub fn packaged_origin(library: &Path) -> Option<Origin> {
    let origin = plugsmith_toolchains::Origin::of(library)?;
    Some(Origin {
        package: origin.package,
        version: Some(origin.version),
        purl: Some(origin.purl),
        licenses: origin.licenses,
    })
}
