//! `plugsmith package`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use plugsmith_bundle::{Data, SigningKey};
use plugsmith_package::{Error, Format, Request};
use plugsmith_toolchains::{Needs, Target, resolve};

use super::verify::refuse;
use crate::outcome::Outcome;
use crate::output::{self, ERROR};
use crate::{Consent, progress, render};

#[derive(clap::Args)]
pub struct Args {
    /// Archives of bundles, or the folders that they were unpacked to
    #[arg(required = true, value_name = "BUNDLE")]
    bundles: Vec<PathBuf>,
    /// The formats to make [default: those that each bundle's manifest named]
    #[arg(long = "as", value_name = "FORMAT", value_delimiter = ',', value_parser = formats())]
    formats: Vec<Format>,
    /// The folder for the packages
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Sign the packages with this minisign secret key
    #[arg(long, value_name = "FILE", env = "PLUGSMITH_SIGN_KEY")]
    sign_key: Option<PathBuf>,
    /// The bundles have just passed `build`, `bundle` or `verify`: do not analyse their code again
    #[arg(long)]
    audited: bool,
    /// The package's name [default: the bundle's]
    #[arg(long, help_heading = "Metadata")]
    name: Option<String>,
    /// What the package is: a line, and then any paragraphs
    #[arg(long, value_name = "TEXT", help_heading = "Metadata")]
    description: Option<String>,
    /// Who answers for the package, as `Name <address>`
    #[arg(long, value_name = "CONTACT", help_heading = "Metadata")]
    maintainer: Option<String>,
    /// The address of the project's page
    #[arg(long, value_name = "URL", help_heading = "Metadata")]
    homepage: Option<String>,
    /// A file or folder for the Python module, under its own name or as TO
    #[arg(long, value_name = "PATH[=TO]", value_parser = super::bundle::data, help_heading = "Wheel")]
    python: Vec<Data>,
    /// A Python package that the wheel requires, such as `numpy>=1.24`
    #[arg(long, value_name = "REQUIREMENT", help_heading = "Wheel")]
    requires: Vec<String>,
    /// The toolchain that compiles the selector for a bundle that lacks it
    #[arg(long, value_name = "NAME|FILE|env", help_heading = "Wheel")]
    toolchain: Option<String>,
    /// The package that has a library which the bundle leaves to the device
    #[arg(long, value_name = "SONAME=PACKAGE", value_parser = provider, help_heading = "deb, ipk and rpm")]
    provider: Vec<(String, String)>,
    /// The package manager's name for the architecture, such as a Yocto tune
    #[arg(long, value_name = "NAME", help_heading = "deb, ipk and rpm")]
    arch: Option<String>,
    /// The image to build on: an OCI layout, as a folder or a tar archive
    #[arg(long, value_name = "FILE", help_heading = "Image")]
    base: Option<PathBuf>,
    #[command(flatten)]
    consent: Consent,
}

fn formats() -> impl TypedValueParser<Value = Format> {
    let names = Format::ALL.iter().map(|format| format.name());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Format>())
}

fn provider(text: &str) -> Result<(String, String)> {
    let pair = text.split_once('=');
    let (soname, package) = pair.context("write it as libamdhip64.so.5=libamdhip64-5")?;
    Ok((soname.to_owned(), package.to_owned()))
}

pub fn run(args: Args) -> Result<Outcome> {
    args.check()?;
    let key = args.sign_key.as_deref().map(SigningKey::read).transpose()?;
    let setup = args.consent.setup();
    let compile = |target: &Target, to: &Path| {
        let toolchain = resolve(target, args.toolchain.as_deref(), &Needs::default(), &setup);
        let toolchain = toolchain.map_err(|error| error.to_string())?;
        plugsmith_harness::build_selector(&toolchain, to).map_err(|error| error.to_string())
    };
    let mut request = Request::default();
    (request.key, request.is_audited) = (key.as_ref(), args.audited);
    request.compile_selector = Some(&compile);
    (request.name, request.architecture) = (args.name, args.arch);
    (request.python, request.base) = (args.python, args.base);
    let settings = &mut request.settings;
    (settings.formats, settings.requires) = (args.formats, args.requires);
    (settings.description, settings.maintainer) = (args.description, args.maintainer);
    settings.homepage = args.homepage;
    request.providers = args.provider.into_iter().collect();

    let packaged = match plugsmith_package::package(&args.bundles, &args.out, &request) {
        Err(Error::Unverified(verified)) => return Ok(refuse(&verified, "package")),
        Err(Error::Refused { name, report }) => {
            output::report(&render::report(&report))?;
            output::note(&format!(
                "{ERROR}error{ERROR:#}: {name} fails its audit, so no package was written"
            ));
            return Ok(Outcome::Fail);
        }
        other => other?,
    };
    // Each format's audit finds the same in the same bundle.
    let mut seen = BTreeSet::new();
    for report in &packaged.reports {
        let findings = report.findings().map(|finding| &finding.message);
        if findings.filter(|message| seen.insert(*message)).count() > 0 {
            output::note(render::report(report).trim_end());
        }
    }
    for warning in &packaged.warnings {
        output::note(&progress::warning(warning));
    }
    output::paths(packaged.paths)?;
    Ok(Outcome::Pass)
}

impl Args {
    /// Refuses an option that none of the formats would heed.
    fn check(&self) -> Result<()> {
        let systems = &[Format::Deb, Format::Ipk, Format::Rpm][..];
        for (option, is_given, formats) in [
            ("--python", !self.python.is_empty(), &[Format::Wheel][..]),
            ("--requires", !self.requires.is_empty(), &[Format::Wheel]),
            ("--provider", !self.provider.is_empty(), systems),
            ("--arch", self.arch.is_some(), systems),
            ("--base", self.base.is_some(), &[Format::Oci]),
        ] {
            let names: Vec<_> = formats.iter().map(|format| format.name()).collect();
            ensure!(
                !is_given || self.formats.iter().any(|it| formats.contains(it)),
                "{option} needs --as {}",
                names.join(" or ")
            );
        }
        Ok(())
    }
}
