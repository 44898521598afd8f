//! `plugsmith release`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use plugsmith_bundle::{Release, SigningKey};
use plugsmith_input::printable;

use crate::outcome::Outcome;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The folder that `build` or `merge` wrote, with any other files to release
    #[arg(value_name = "DIR")]
    from: PathBuf,
    /// A folder for the files to publish: new, empty, or with an earlier release of the same bundles
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Refuse a bundle whose version is not this tag, less its `v`
    #[arg(long)]
    tag: Option<String>,
    /// Sign every file with this minisign secret key
    #[arg(long, value_name = "FILE", env = "PLUGSMITH_SIGN_KEY")]
    sign_key: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Outcome> {
    let key = args.sign_key.as_deref().map(SigningKey::read).transpose()?;
    let release = Release::read(&args.from)?;
    if let Some(failed) = release.bundles().find(|bundle| !bundle.passed()) {
        output::report(&super::verify::text(failed))?;
        return Ok(Outcome::Fail);
    }
    if let Some(tag) = &args.tag {
        for manifest in release.bundles().map(|bundle| &bundle.manifest) {
            ensure!(
                tag.strip_prefix('v').unwrap_or(tag) == manifest.version,
                "the tag is `{}`, but {} has version {}",
                printable(tag),
                printable(&manifest.stem()),
                printable(&manifest.version)
            );
        }
    }
    let written = release.write(&args.out, key.as_ref())?;
    output::paths(written.iter().map(|name| args.out.join(name)))?;
    Ok(Outcome::Pass)
}
