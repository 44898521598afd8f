//! Targets and their variants, and how they are read.

use plugsmith_audit::{Libc, System, glibc_release};
use plugsmith_cpu::{Arch, Cpu, Triple};
use plugsmith_toolchains::Target;

use super::table::{Read, Value, file_name};
use super::{Mistake, Text, packaging, suggest};

/// `[target.TRIPLE]`.
#[derive(Clone, Debug)]
pub struct TargetSettings {
    /// The triple as written, which names the bundle.
    pub name: String,
    /// For a triple that the manifest lacks, the usual one that its conditions would name.
    pub(crate) alias: Option<String>,
    /// What the triple means.
    pub target: Target,
    /// The variants, the floor first. Never empty.
    pub variants: Vec<Variant>,
    /// The toolchain that the manifest chooses.
    pub toolchain: Option<Text>,
    /// The operating system to run on.
    pub system: Option<&'static System>,
    /// The oldest glibc to run on: the manifest's, or else that system's.
    pub glibc: Option<String>,
    /// The largest page to load on, in bytes.
    pub page_size: Option<u64>,
    /// Sonames that the host application has loaded already.
    pub provided: Vec<String>,
    /// The packages to make of its bundle, if not those of `[package]`.
    pub(crate) formats: Option<Vec<plugsmith_package::Format>>,
}

/// A CPU to build for.
#[derive(Clone, Debug)]
pub struct Variant {
    /// As written, which names its folder in the bundle.
    pub name: String,
    /// What it may assume.
    pub cpu: Cpu,
}

impl TargetSettings {
    /// Whether a triple, an architecture or a pattern names this target.
    pub(crate) fn matches(&self, pattern: &str) -> bool {
        pattern == self.target.arch().name()
            || Triple::split(&self.name).machine == pattern
            || fits(pattern, &self.name)
    }

    /// Whether a `targets` list lets this target through. An empty one lets all.
    pub(crate) fn is_among(&self, patterns: &[Text]) -> bool {
        let names = |pattern: &str| {
            self.matches(pattern) || self.alias.iter().any(|alias| fits(pattern, alias))
        };
        patterns.is_empty() || patterns.iter().any(|pattern| names(&pattern.value))
    }
}

fn fits(pattern: &str, triple: &str) -> bool {
    glob::Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(triple))
}

pub(super) fn target(value: &Value<'_>) -> Read<TargetSettings> {
    let name = &value.key;
    let target = Target::parse(&name.value).map_err(|error| name.mistake(error.to_string()))?;
    file_name(name.clone())?;
    let table = value.table(&[&[
        "variants",
        "toolchain",
        "system",
        "glibc",
        "page-size",
        "provided",
        "formats",
    ]])?;
    let example = format!("variants = [\"{}\"]", Cpu::baseline(target.arch()).name());
    let list = table.required("variants", &example)?;
    let mut variants: Vec<Variant> = Vec::new();
    for text in list.texts()? {
        variants.push(variant(&text, target.arch(), &variants)?);
    }
    if variants.is_empty() {
        return Err(list
            .mistake("a target needs a variant")
            .help(format!("write `{example}`")));
    }
    let provided = table.texts("provided")?.into_iter();
    let system = table.optional("system", |value| system(value, &target))?;
    let glibc = table.optional("glibc", |value| glibc(value, system))?;
    Ok(TargetSettings {
        name: name.value.clone(),
        alias: None,
        formats: table.optional("formats", |value| packaging::formats(value, &[&target]))?,
        target,
        variants,
        toolchain: table.optional("toolchain", Value::text)?,
        system,
        glibc: glibc.or_else(|| Some(system?.glibc()?.to_string())),
        page_size: table.optional("page-size", page_size)?,
        provided: provided.map(|text| text.value).collect(),
    })
}

fn variant(text: &Text, arch: Arch, earlier: &[Variant]) -> Read<Variant> {
    let wrong_arch = |cpu: Cpu| {
        let (theirs, ours) = (cpu.arch().name(), arch.name());
        text.mistake(format!(
            "`{text}` is a variant for {theirs}, but this target is {ours}"
        ))
        .help(format!(
            "variants for {ours} start at `{}`",
            Cpu::baseline(arch).name()
        ))
    };
    let mut cpu = match Cpu::parse(&text.value, Some(arch)) {
        Ok(cpu) if cpu.arch() == arch => cpu,
        Ok(cpu) => return Err(wrong_arch(cpu)),
        Err(error) => {
            return Err(match Cpu::parse(&text.value, None) {
                Ok(cpu) if cpu.arch() != arch => wrong_arch(cpu),
                _ => text.mistake(error.to_string()),
            });
        }
    };
    file_name(text.clone())?;
    if earlier.iter().any(|variant| variant.name == text.value) {
        return Err(text.mistake(format!("`{text}` is listed twice")));
    }
    if let Some(floor) = earlier.first() {
        cpu = cpu.restoring(floor.cpu.features());
        let lacking = floor.cpu.features().difference(cpu.features());
        if let Some(feature) = lacking.iter().next() {
            let (floor, feature) = (&floor.name, feature.name());
            return Err(text
                .mistake(format!(
                    "`{text}` lacks `{feature}`, which the floor `{floor}` has"
                ))
                .help("the first variant is the floor: put the weakest first"));
        }
    }
    Ok(Variant {
        name: text.value.clone(),
        cpu,
    })
}

fn system(value: &Value<'_>, target: &Target) -> Read<&'static System> {
    let text = value.text()?;
    let system = System::named(&text.value).map_err(|why| advised(value, &why))?;
    let (name, theirs) = (system.name(), system.libc());
    let own = match target.libc() {
        plugsmith_toolchains::Libc::Glibc => Libc::Glibc,
        plugsmith_toolchains::Libc::Musl => Libc::Musl,
        plugsmith_toolchains::Libc::Bionic => Libc::Bionic,
    };
    if own != theirs {
        return Err(value.mistake(format!("`{name}` has {theirs}, but {target} is for {own}")));
    }
    match system.android_api().zip(target.android_api()) {
        Some((theirs, own)) if own > theirs => Err(value
            .mistake(format!(
                "`{name}` is older than {target}, which is for API level {own}"
            ))
            .help(format!("end the triple in {theirs}"))),
        _ => Ok(system),
    }
}

fn glibc(value: &Value<'_>, system: Option<&System>) -> Read<String> {
    let text = value.scalar()?;
    let release = glibc_release(&text.value).map_err(|why| advised(value, &why))?;
    match system.and_then(|system| Some((system.name(), system.glibc()?))) {
        Some((name, theirs)) if release > theirs => Err(value
            .mistake(format!(
                "`{name}` has glibc {theirs}, which is older than {release}"
            ))
            .help("leave `glibc` out")),
        _ => Ok(text.value),
    }
}

/// A mistake from a message that has its advice after a semicolon.
fn advised(value: &Value<'_>, message: &str) -> Mistake {
    match message.rsplit_once("; ") {
        Some((what, help)) => value.mistake(what).help(help),
        None => value.mistake(message),
    }
}

fn page_size(value: &Value<'_>) -> Read<u64> {
    let text = value.scalar()?;
    match text.value.to_lowercase().as_str() {
        "4k" | "4096" => Ok(4 << 10),
        "16k" | "16384" => Ok(16 << 10),
        "64k" | "65536" => Ok(64 << 10),
        _ => Err(value
            .mistake(format!("unknown page size `{text}`"))
            .help("expected `4k`, `16k` or `64k`")),
    }
}

/// Checks a list that restricts targets. A well-formed entry may match none of today's.
pub(super) fn target_patterns(patterns: Vec<Text>, targets: &[TargetSettings]) -> Read<Vec<Text>> {
    for pattern in &patterns {
        let text = pattern.value.as_str();
        let known = targets.iter().any(|target| target.matches(text))
            || Arch::ALL.iter().any(|arch| arch.name() == text)
            || (text.contains(['*', '?']) && glob::Pattern::new(text).is_ok());
        if !known {
            let names = targets
                .iter()
                .flat_map(|target| [target.name.as_str(), target.target.arch().name()]);
            return Err(pattern
                .mistake(format!("unknown target `{text}`"))
                .help(suggest(text, names)));
        }
    }
    Ok(patterns)
}
