//! From TOML to a [`Manifest`]: the top level, targets, backends and steps.

use std::path::PathBuf;

use plugsmith_audit::{Libc, System, glibc_release};
use plugsmith_cpu::{Arch, Cpu};
use plugsmith_toolchains::Target;
use toml::de::DeTable;

use super::table::{Read, Table, Value, entries};
use super::{
    Backend, Manifest, Mistake, Settings, Source, Step, TargetSettings, Text, Variant, library,
    packaging, plugin, settings, stays_inside, suggest,
};

/// The newest version of the format.
const VERSION: &str = "1";

const KEYS: &[&str] = &[
    "manifest-version",
    "package",
    "target",
    "plugin",
    "library",
    "backend",
    "step",
    "build",
    "ci",
    "policy",
    "waiver",
    "predicate",
    "toolchain",
];

pub(super) fn manifest(source: &Source, root: PathBuf) -> Read<Manifest> {
    let document = DeTable::parse(&source.text).map_err(|error| syntax(&source.text, &error))?;
    let entries = entries(document.get_ref());
    // Before the keys are checked, since a newer format will have others.
    if let Some(value) = entries
        .iter()
        .find(|entry| entry.key.value == "manifest-version")
    {
        let version = value.scalar()?;
        if version.value != VERSION {
            return Err(value
                .mistake(format!(
                    "this plugsmith reads manifest version {VERSION}, not {version}"
                ))
                .help("a newer manifest needs a newer plugsmith"));
        }
    }
    let top = Table::new(entries, 0..0, &[KEYS])?;
    let package = top.required("package", "[package]")?;
    let package = package.table(&[
        &["name", "version", "license", "license-files"],
        packaging::KEYS,
    ])?;
    let name = file_name(package.required("name", "name = \"acme\"")?.text()?)?;
    let version = file_name(package.required("version", "version = \"1.0.0\"")?.text()?)?;
    let build = match top.get("build") {
        Some(value) => value.table(&[&["launcher", "debug-info", "sign-key"]])?,
        None => Table::new(Vec::new(), 0..0, &[])?,
    };
    let targets = top.named("target", target)?;
    if targets.is_empty() {
        return Err(Mistake::new(0..0, "the manifest has no target")
            .help("add `[target.aarch64-unknown-linux-gnu]` with `variants = [\"armv8-a\"]`"));
    }
    let backends = top.named("backend", |value| backend(value, &targets))?;
    let plugins = top.named("plugin", |value| plugin::read(value, &targets, &backends))?;
    if plugins.is_empty() {
        return Err(Mistake::new(0..0, "the manifest has no plugin")
            .help("add `[plugin.NAME]` with `sources = [\"src/*.c\"]`"));
    }
    let libraries = top.named("library", |value| library::read(value, &targets))?;
    let toolchains = top.named("toolchain", |value| {
        Ok((value.key.value.clone(), value.foreign()?))
    })?;
    let packaging = packaging::read(
        &package,
        &Vec::from_iter(targets.iter().map(|it| &it.target)),
    )?;
    let formats = targets.iter().flat_map(|it| it.formats.iter().flatten());
    packaging::check_identity(formats.chain(&packaging.settings.formats), &name, &version)?;
    Ok(Manifest {
        root,
        name: name.value,
        version: version.value,
        license: package
            .optional("license", Value::text)?
            .map(|text| text.value),
        license_files: package.optional("license-files", Value::texts)?,
        packaging,
        targets,
        ci: top.or_default("ci", super::ci::read)?,
        toolchains: toolchains.into_iter().collect(),
        libraries: library::complete(libraries, &plugins)?,
        plugins,
        backends,
        steps: top.named("step", step)?,
        launcher: build
            .optional("launcher", Value::text)?
            .map(|text| text.value),
        debug_info: build.or_default("debug-info", Value::flag)?,
        sign_key: build.optional("sign-key", Value::text)?,
        policy: top.each("policy", Value::foreign)?,
        waivers: top.each("waiver", Value::foreign)?,
        predicates: top.each("predicate", Value::foreign)?,
        source: source.clone(),
    })
}

/// A syntax error, with a word on the characters that look right and are not.
pub(super) fn syntax(text: &str, error: &toml::de::Error) -> Mistake {
    let span = error.span().unwrap_or_default();
    let before = text.get(..span.start).unwrap_or_default();
    let line = text[before.rfind('\n').map_or(0, |end| end + 1)..]
        .split('\n')
        .next()
        .unwrap_or_default();
    let mistake = Mistake::new(span, error.message());
    match line
        .chars()
        .find(|&c| "\r“”‘’".contains(c) || c.is_whitespace() && !c.is_ascii())
    {
        Some('\r') => mistake.help("lines must end in LF or CRLF, not in CR alone"),
        Some(c) if c.is_whitespace() => mistake.help(format!(
            "this line has U+{:04X} in place of a plain space",
            u32::from(c)
        )),
        Some(c) => mistake.help(format!(
            "this line has the typographic quote {c} in place of a plain one"
        )),
        None => mistake,
    }
}

/// Checks a name that becomes part of a file's name.
pub(super) fn file_name(name: Text) -> Read<Text> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "._+-~".contains(c);
    let starts_well = name
        .value
        .starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    if starts_well && name.value.chars().all(allowed) {
        return Ok(name);
    }
    Err(name
        .mistake(format!("`{name}` cannot be part of a file name"))
        .help("use ASCII letters, digits and `._+-~`, and start with a letter or digit"))
}

fn target(value: &Value<'_>) -> Read<TargetSettings> {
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

fn backend(value: &Value<'_>, targets: &[TargetSettings]) -> Read<Backend> {
    let table = value.table(&[&["optional", "headers", "targets"], Settings::KEYS])?;
    Ok(Backend {
        name: file_name(value.key.clone())?,
        optional: table.or_default("optional", Value::flag)?,
        headers: table.texts("headers")?,
        targets: target_patterns(table.texts("targets")?, targets)?,
        settings: Settings::read(&table)?,
    })
}

fn step(value: &Value<'_>) -> Read<Step> {
    let table = value.table(&[&[
        "command", "inputs", "outputs", "depfile", "embed", "tools", "env",
    ]])?;
    let env = table.named("env", settings::variable)?.into_iter();
    let step = Step {
        name: file_name(value.key.clone())?,
        command: table.or_default("command", plugin::command)?,
        inputs: table.texts("inputs")?,
        outputs: table
            .texts("outputs")?
            .into_iter()
            .map(in_out)
            .collect::<Read<_>>()?,
        depfile: table.optional("depfile", |value| in_out(value.text()?))?,
        embed: table.named("embed", array)?.into_iter().collect(),
        tools: table.texts("tools")?,
        env: env
            .filter_map(|(name, value)| Some((name, value?)))
            .collect(),
    };
    if step.command.is_empty() && step.embed.is_empty() {
        let name = &step.name;
        return Err(name
            .mistake(format!("step `{name}` does nothing"))
            .help("add `command` or `embed`"));
    }
    Ok(step)
}

/// The name of a file in a step's folder, which may be written with or without `{out}/`.
fn in_out(text: Text) -> Read<Text> {
    let name = text.value.strip_prefix("{out}/").unwrap_or(&text.value);
    if !stays_inside(name) {
        return Err(text
            .mistake("a step writes only in `{out}`")
            .help("give a path relative to that folder"));
    }
    Ok(text.with(name))
}

fn array(value: &Value<'_>) -> Read<(String, Text)> {
    let name = &value.key;
    let is_identifier = name.value.starts_with(|c: char| !c.is_ascii_digit())
        && name
            .value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_identifier {
        return Err(name.mistake(format!("`{name}` is not a name in C")));
    }
    Ok((name.value.clone(), value.text()?))
}
