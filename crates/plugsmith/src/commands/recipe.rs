//! `plugsmith recipe`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use plugsmith_package::recipe::{Choices, Recipe, Word};

use super::verify::refuse;
use crate::outcome::Outcome;
use crate::{output, progress};

#[derive(clap::Args)]
pub struct Args {
    /// A bundle's .tar.zst archive
    bundle: PathBuf,
    /// Write NAME_VERSION.bb here, and without --url the archive in files/ [default: stdout]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The address from which BitBake is to download the archive
    #[arg(long, value_parser = Word::address)]
    url: Option<Word>,
    /// The recipe's name [default: the bundle's]
    #[arg(long)]
    name: Option<String>,
    /// The plugins' licence, as an SPDX expression [default: the bundle's]
    #[arg(long, value_name = "SPDX")]
    license: Option<String>,
    /// The package that has a library which the bundle leaves to the device
    #[arg(long, value_name = "SONAME=PACKAGE", value_parser = provider)]
    provider: Vec<(String, Word)>,
}

fn provider(text: &str) -> Result<(String, Word)> {
    let (soname, package) = text
        .split_once('=')
        .context("write it as libcuda.so.1=tegra-libraries-cuda")?;
    Ok((soname.to_owned(), Word::exact("the package", package)?))
}

pub fn run(args: Args) -> Result<Outcome> {
    ensure!(
        !args.bundle.is_dir(),
        "{} is a folder; a recipe needs the archive, for its checksum",
        args.bundle.display()
    );
    let verified = plugsmith_bundle::verify(&args.bundle, None)?;
    if !verified.passed() {
        return Ok(refuse(&verified, "recipe"));
    }
    let mut choices = Choices::default();
    (choices.name, choices.license) = (args.name, args.license);
    (choices.url, choices.providers) = (args.url, args.provider);
    let recipe = Recipe::new(&args.bundle, verified, &choices)?;
    for warning in &recipe.warnings {
        output::note(&progress::warning(warning));
    }
    match &args.out {
        Some(folder) => {
            for path in recipe.save(&args.bundle, folder)? {
                output::note(&format!("wrote {}", path.display()));
            }
        }
        None => output::report(&recipe.text)?,
    }
    Ok(Outcome::Pass)
}
