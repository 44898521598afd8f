//! The recipe for a prebuilt bundle. It needs OE-core and no other layer.

use std::collections::{BTreeMap, BTreeSet};

use plugsmith_audit::{Policy, Treatment};
use plugsmith_elf::{Facts, FloatAbi, Kind, Libc};
use plugsmith_input::printable;
use plugsmith_toolchains::Target;

use super::license::Licenses;
use super::survey::Survey;
use crate::error::{Result, bail, ensure};
use crate::names;
use crate::word::Word;

/// What the user adds to what the bundle says.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Choices {
    /// The recipe's name.
    pub name: Option<String>,
    /// The plugins' licence, as an SPDX expression.
    pub license: Option<String>,
    /// The address from which BitBake is to download the archive.
    pub url: Option<Word>,
    /// Sonames, each with its package.
    pub providers: Vec<(String, Word)>,
}

/// A recipe for a bundle.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recipe {
    /// `NAME_VERSION.bb`.
    pub file_name: String,
    /// Its text.
    pub text: String,
    /// The name under which it looks for the archive beside itself.
    pub(super) local_archive: Option<Word>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

/// The packages of OE-core and meta-oe for libraries that a bundle may leave to the device.
const PROVIDERS: [(&str, &str); 5] = [
    ("libOpenCL.so.1", "opencl-icd-loader"),
    ("libatomic.so.1", "libatomic"),
    ("libgomp.so.1", "libgomp"),
    ("libvulkan.so.1", "vulkan-loader"),
    ("libz.so.1", "zlib"),
];

/// OE takes a name that ends so for another kind of recipe or package.
const RESERVED: [&str; 8] = [
    "-cross",
    "-dbg",
    "-dev",
    "-doc",
    "-locale",
    "-native",
    "-src",
    "-staticdev",
];

const CHECK_ARCHIVE: &str = r#"
# BitBake checks the sum of a download, but not of a local file.
python check_archive() {
    archive = bb.fetch2.localpath(d.getVar("SRC_URI").split()[0], d)
    if bb.utils.sha256_file(archive) != d.getVarFlag("SRC_URI", "sha256sum"):
        bb.fatal("%s does not have the checksum in SRC_URI[sha256sum]" % archive)
}
do_unpack[prefuncs] += "check_archive"
"#;

const INSTALL: &str = r#"
# The files stay as they were audited, so that `plugsmith verify` passes on them.
INHIBIT_PACKAGE_DEBUG_SPLIT = "1"
INHIBIT_PACKAGE_STRIP = "1"
INHIBIT_SYSROOT_STRIP = "1"

do_configure[noexec] = "1"
do_compile[noexec] = "1"

do_install() {
    install -d ${D}${libdir}/${BPN}
    cp -R --preserve=links ${S}/. ${D}${libdir}/${BPN}
}
"#;

pub fn write(survey: &Survey, choices: &Choices) -> Result<Recipe> {
    let manifest = &survey.manifest;
    let target = names::target(&manifest.target)?;
    let libc = names::libc(&target);
    ensure!(
        libc != Libc::Bionic,
        "a bundle for Android cannot run on Yocto"
    );
    let name = name(choices.name.as_ref().unwrap_or(&manifest.name))?;
    let version = names::system_version(&manifest.version)?;
    let Some(archive) = Word::reduced(&format!("{}.tar.zst", manifest.stem()), "._+-", "-") else {
        bail!("the bundle has no name");
    };
    let stated = choices.license.as_ref().or(manifest.license.as_ref());
    let licenses = Licenses::of(survey, &name, stated.map(String::as_str))?;
    let mut warnings = licenses.warnings.clone();

    let file_name = format!("{name}_{version}.bb");
    let mut text = format!(
        "# {file_name}, written by `plugsmith recipe`.\n\n\
         SUMMARY = \"Prebuilt {name} plugins\"\n\
         DESCRIPTION = \"The plugsmith bundle {archive}, unchanged.\"\n\
         SECTION = \"libs\"\n\
         LICENSE = \"{}\"\n",
        licenses.expression
    );
    let files = licenses.files.iter();
    text += &list(
        "LIC_FILES_CHKSUM =",
        files.map(|(path, md5)| format!("file://{path};md5={md5}")),
    );
    for (license, path) in &licenses.texts {
        text += &format!("NO_GENERIC_LICENSE[{license}] = \"{path}\"\n");
    }
    let source = match &choices.url {
        Some(url) => format!("{url};downloadfilename={archive}"),
        None => format!("file://{archive}"),
    };
    text += &format!(
        "\nSRC_URI = \"{source};subdir=${{BP}};striplevel=1\"\n\
         SRC_URI[sha256sum] = \"{}\"\n\n\
         COMPATIBLE_HOST = \"{}\"\n",
        survey.sha256,
        compatible_host(survey, &target, libc)
    );
    if source.starts_with("file://") {
        text += CHECK_ARCHIVE;
    }
    text += INSTALL;
    text += "\n";
    text += &private_libraries(survey)?;
    text += &dependencies(survey, libc, &choices.providers, &mut warnings)?;
    text += &exemptions(survey, &target, &mut warnings);
    Ok(Recipe {
        file_name,
        text,
        local_archive: choices.url.is_none().then_some(archive),
        warnings,
    })
}

fn name(wanted: &str) -> Result<Word> {
    let Ok(name) = names::system_name(wanted) else {
        bail!("the recipe's name has no letter or digit; --name gives another");
    };
    let is_reserved = RESERVED.iter().any(|end| name.as_str().ends_with(end));
    ensure!(
        !is_reserved && !name.as_str().starts_with("nativesdk-"),
        "to OE, the name `{name}` means another kind of recipe or package; --name gives another"
    );
    Ok(name)
}

/// An assignment with a line for each value; nothing if there are none.
fn list(assignment: &str, values: impl IntoIterator<Item = impl ToString>) -> String {
    let values: Vec<_> = values.into_iter().map(|it| it.to_string()).collect();
    match &values[..] {
        [] => String::new(),
        [only] => format!("{assignment} \"{only}\"\n"),
        _ => format!(
            "{assignment} \"\\\n    {} \\\n\"\n",
            values.join(" \\\n    ")
        ),
    }
}

fn compatible_host(survey: &Survey, target: &Target, libc: Libc) -> String {
    let is_arm = target.arch() == plugsmith_cpu::Arch::Arm;
    let system = match (libc == Libc::Musl, is_arm) {
        (false, false) => "linux",
        (false, true) => "linux-gnueabi",
        (true, false) => "linux-musl",
        (true, true) => "linux-musleabi",
    };
    let pattern = format!("{}-.*{system}$", target.arch());
    if !is_arm {
        return pattern;
    }
    // OE's triple is the same for both of Arm's calling conventions.
    let is_hard = |(_, facts): (_, &Facts)| facts.float_abi == Some(FloatAbi::Hard);
    let (hard, soft) = match survey.facts().any(is_hard) {
        true => (pattern.as_str(), "null"),
        false => ("null", pattern.as_str()),
    };
    format!(
        "${{@bb.utils.contains('TUNE_FEATURES', 'callconvention-hard', '{hard}', '{soft}', d)}}"
    )
}

/// No other recipe may take the bundle's libraries for the system's.
fn private_libraries(survey: &Survey) -> Result<String> {
    let asked_for = survey.manifest.libraries.iter().map(|it| &it.soname);
    let stated = survey
        .facts()
        .filter_map(|(_, facts)| facts.soname.as_ref());
    let sonames = asked_for
        .chain(stated)
        .map(|soname| Word::exact("the library", soname));
    let sonames: BTreeSet<_> = sonames.collect::<Result<_>>()?;
    Ok(list("PRIVATE_LIBS =", sonames))
}

/// OE finds the C and C++ libraries' packages by itself.
fn dependencies(
    survey: &Survey,
    libc: Libc,
    providers: &[(String, Word)],
    warnings: &mut Vec<String>,
) -> Result<String> {
    let plugins = survey.manifest.plugins.iter();
    let needs = plugins.flat_map(|plugin| plugin.needs.iter().chain(&plugin.dlopen));
    let mut optional: BTreeMap<&str, bool> = BTreeMap::new();
    for need in needs.filter(|need| need.path.is_none()) {
        *optional.entry(&need.soname).or_insert(true) &= need.optional;
    }
    if let Some((soname, _)) = providers.iter().find(|it| !optional.contains_key(&*it.0)) {
        bail!("--provider names `{soname}`, which the bundle does not leave to the device");
    }
    let (mut required, mut recommended) = (BTreeSet::new(), BTreeSet::new());
    for (soname, is_optional) in optional {
        let given = providers.iter().rev();
        let given = given.map(|(soname, package)| (soname.as_str(), package.as_str()));
        match given.chain(PROVIDERS).find(|(known, _)| *known == soname) {
            Some((_, package)) if is_optional => drop(recommended.insert(package)),
            Some((_, package)) => drop(required.insert(package)),
            None if Policy::default().treatment(soname, libc) == Treatment::Expect => {}
            None => warnings.push(format!(
                "the plugins {} {soname}, and no package is known to have it\n  \
                 help: name one with --provider {soname}=PACKAGE",
                if is_optional { "can use" } else { "need" },
                soname = printable(soname)
            )),
        }
    }
    Ok(list("RDEPENDS:${PN} +=", required) + &list("RRECOMMENDS:${PN} +=", recommended))
}

/// Skips a check of OE's only for a fault that a file has and that a recipe cannot mend.
fn exemptions(survey: &Survey, target: &Target, warnings: &mut Vec<String>) -> String {
    let is_ours = |facts: &Facts| facts.machine.arch() == Some(target.arch());
    let having = |fault: fn(&Facts) -> bool| {
        let faulty = survey.facts().filter(|(_, it)| is_ours(it) && fault(it));
        faulty.map(|(path, _)| path).collect::<Vec<_>>()
    };
    let foreign = survey.binaries.iter();
    let foreign = foreign.filter(|(_, facts)| !facts.as_deref().is_some_and(is_ours));
    let archives = survey.md5.keys().filter(|path| path.ends_with(".a"));
    let lacks_hash = |facts: &Facts| {
        !facts.gnu_hash && (facts.kind == Kind::Library || facts.interpreter.is_some())
    };
    let checks = [
        (
            "arch",
            "is for another processor",
            foreign.map(|it| it.0.as_str()).collect(),
        ),
        ("ldflags", "has no GNU hash table", having(lacks_hash)),
        (
            "staticdev",
            "is a static library",
            archives.map(String::as_str).collect(),
        ),
        (
            "textrel",
            "has text relocations",
            having(|facts| facts.text_relocations),
        ),
    ];
    let mut text = String::new();
    for (check, fault, paths) in checks.iter().filter(|check| !check.2.is_empty()) {
        text += "\n";
        for path in paths.iter().map(|path| Word::encoded(path)) {
            text += &format!("# {path} {fault}.\n");
            warnings.push(format!(
                "the recipe skips OE's `{check}` check: {path} {fault}"
            ));
        }
        text += &format!("INSANE_SKIP:${{PN}} += \"{check}\"\n");
    }
    text
}
