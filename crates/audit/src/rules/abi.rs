//! The `abi-*` rules that look at one file's headers.

use plugsmith_cpu::Arch;
use plugsmith_elf::{Facts, Kind, Stack};

use crate::binary::File;
use crate::claim::{System, suits};
use crate::layout::{Input, Inputs};
use crate::load::{Load, Remarks};
use crate::remark::FileRemarks;
use crate::target::{Packaging, Target};
use crate::{Finding, Libc, PageSize, Rule, Severity, Version, policy};

/// `abi-arch`, against every account of the device.
pub(crate) fn wrong_system(name: &str, facts: &Facts, target: &Target) -> Option<Finding> {
    target
        .systems
        .iter()
        .find_map(|system| unsuited(name, facts, system))
}

/// `abi-arch`, against one.
pub(crate) fn unsuited(name: &str, facts: &Facts, system: &System) -> Option<Finding> {
    let source = &system.source;
    let finding = |own: String, wanted: String, help: &str| {
        let message = format!("{name} is for {own}, but {source} is for {wanted}");
        Some(Finding::new(Rule::AbiArch, facts.machine.to_string(), message).help(help))
    };
    if let Some(machine) = system.machine.filter(|&machine| machine != facts.machine) {
        let sized = |machine: plugsmith_elf::Machine| format!("{machine} ({}-bit)", machine.bits);
        return finding(
            sized(facts.machine),
            sized(machine),
            &format!("use a build for {machine}"),
        );
    }
    let stands_alone = facts.kind == Kind::Program && facts.interpreter.is_none();
    if let Some((own, wanted)) = facts
        .float_abi
        .zip(system.float_abi)
        .filter(|(own, wanted)| own != wanted && !stands_alone)
    {
        let help = "build it with the device's -mfloat-abi (Arm) or -mabi (RISC-V)";
        return finding(format!("the {own} ABI"), format!("the {wanted} ABI"), help);
    }
    let libc = system.libc.filter(|&libc| !suits(facts, Some(libc)))?;
    let own = facts
        .libc()
        .map_or_else(|| "musl or bionic".to_owned(), |own| own.to_string());
    finding(
        own,
        libc.to_string(),
        &format!("build it with a toolchain for {libc}"),
    )
}

/// `abi-arch`, for a file whose path suggests that it is meant for another machine.
pub(crate) fn set_apart(finding: Finding) -> Finding {
    let note =
        "its folder or its name sets it apart, so it is assumed that this device does not run it";
    finding.severity(Severity::Warning).note(note)
}

/// `abi-arch`, for an Android package that has nothing for the device.
pub(crate) fn no_abi_folder(file: &File) -> Finding {
    let message = format!(
        "{} is for {}, and the package has no folder for the device's ABI",
        file.name(),
        file.arch()
    );
    Finding::new(Rule::AbiArch, file.arch(), message).help("add the device's ABI to the build")
}

pub(super) fn of_file(_: &Inputs, input: &Input, facts: &Facts, remarks: &mut FileRemarks) {
    remarks.raise(layout(input.file.name(), facts, &input.file.target));
}

/// The rules about how a file is mapped.
fn layout(name: &str, facts: &Facts, target: &Target) -> Vec<Finding> {
    let libc = target.libc(facts);
    let mut findings = Vec::from_iter(page_size(name, facts, target.page_size));
    if facts.text_relocations {
        let finding = Finding::new(
            Rule::AbiTextrel,
            name,
            format!("{name} has text relocations"),
        );
        let finding = match libc {
            Libc::Glibc => finding.note(
                "the loader must write to its code, which SELinux and hardened kernels forbid",
            ),
            Libc::Musl => finding.severity(Severity::Error).note(
                "musl applies them in a library only by leaving all of it writable and executable",
            ),
            Libc::Bionic => finding
                .severity(Severity::Error)
                .note("Android refuses them from API level 23"),
        };
        findings.push(finding.help(
            "compile everything in it with -fPIC, assembly included, and link with -Wl,-z,text",
        ));
    }
    // The kernel sets up a program's stack and the loader its TLS, so neither can be refused.
    if facts.kind == Kind::Library {
        findings.extend(executable_stack(name, facts, libc));
        findings.extend(misaligned(name, facts, target).filter(|_| libc == Libc::Glibc));
        let is_resident = policy::is_system_library(facts.soname.as_deref().unwrap_or(name), libc);
        findings.extend(
            facts
                .static_tls
                .filter(|_| !is_resident)
                .map(|size| static_tls(name, size, libc, target)),
        );
    }
    findings
}

/// The same rules for the libraries that a file brings in.
pub(crate) fn of_dependencies(load: &Load, remarks: &mut Remarks) {
    for (object, facts) in load.outsiders() {
        let by_program = load.closure.objects[0]
            .facts()
            .is_some_and(|root| root.kind == Kind::Program);
        let at_start = by_program && !load.closure.objects[object].late;
        for finding in layout(load.name(object), facts, load.target()) {
            if !(at_start && matches!(finding.rule, Rule::AbiExecstack | Rule::AbiStaticTls)) {
                load.blame(object, finding, remarks);
            }
        }
    }
}

fn page_size(name: &str, facts: &Facts, device: u64) -> Option<Finding> {
    let own = PageSize(facts.page_size().filter(|&own| own < device)?);
    let message = format!(
        "{name} is aligned for {own} pages, but the device uses {}",
        PageSize(device)
    );
    let small: Vec<_> = facts
        .segments
        .iter()
        .filter(|segment| segment.page_size() < device)
        .collect();
    let first = small.first()?;
    let finding = Finding::new(Rule::AbiPageSize, own.to_string(), message).note(format!(
        "{} of {} segments; the first is at address {:#x}, offset {:#x}, with alignment {:#x}",
        small.len(),
        facts.segments.len(),
        first.address,
        first.offset,
        first.align
    ));
    Some(if small.len() < facts.segments.len() {
        finding.help(format!("a tool added segments after linking: run patchelf with --page-size {device}, or a newer patchelf"))
    } else {
        finding.help(format!("link with -Wl,-z,max-page-size={device}"))
    })
}

/// Until 2.35, glibc's loader held a segment to the alignment that it states, and not just to the page.
fn misaligned(name: &str, facts: &Facts, target: &Target) -> Option<Finding> {
    let glibc = target
        .glibc_version()
        .filter(|&it| it < Version::new(2, 35))?;
    let mut segments = facts
        .segments
        .iter()
        .filter(|it| it.page_size() >= target.page_size);
    let segment =
        segments.find(|it| it.address.wrapping_sub(it.offset) & it.align.saturating_sub(1) != 0)?;
    let message = format!(
        "{name} has a segment that is not aligned as it states, which glibc {glibc} refuses"
    );
    let finding =
        Finding::new(Rule::AbiPageSize, format!("{:#x}", segment.align), message).note(format!(
            "it is at address {:#x}, offset {:#x}, with alignment {:#x}",
            segment.address, segment.offset, segment.align
        ));
    Some(finding.help(
        "a tool moved it after linking: strip before you run patchelf, or use a newer patchelf",
    ))
}

fn executable_stack(name: &str, facts: &Facts, libc: Libc) -> Option<Finding> {
    // glibc's DEFAULT_STACK_PERMS include PF_X on the ports that are older than PT_GNU_STACK.
    let old_port = matches!(facts.machine.arch(), Some(Arch::X86_64 | Arch::Arm))
        || facts.machine.to_string() == "i686";
    let cause = match facts.stack {
        Stack::Executable => "its PT_GNU_STACK header has the execute flag".to_owned(),
        Stack::Unstated if old_port && libc == Libc::Glibc => {
            format!(
                "it has no PT_GNU_STACK header, which on {} means the same",
                facts.machine
            )
        }
        _ => return None,
    };
    let effect = if libc == Libc::Glibc {
        "dlopen refuses from glibc 2.41"
    } else {
        "the loader will not give it"
    };
    let message = format!("{name} asks for an executable stack, which {effect}");
    let help = "link with -Wl,-z,noexecstack; the usual cause is an assembly file without a .note.GNU-stack section";
    Some(
        Finding::new(Rule::AbiExecstack, name, message)
            .note(cause)
            .help(help),
    )
}

fn static_tls(name: &str, size: u64, libc: Libc, target: &Target) -> Finding {
    let effect = match libc {
        Libc::Glibc => "all that dlopen loads shares a reserve of under 2 KiB; then it fails with \"cannot allocate memory in static TLS block\"".into(),
        _ => format!("{libc} keeps no such reserve, so the library works only if the program links to it"),
    };
    // No program links to an app's libraries.
    let is_refused = libc == Libc::Bionic && target.packaging == Packaging::Android;
    Finding::new(
        Rule::AbiStaticTls,
        name,
        format!("{name} needs {size} bytes of static TLS space"),
    )
    .severity(if is_refused {
        Severity::Error
    } else {
        Severity::Warning
    })
    .note(effect)
    .help("compile with -fPIC and without -ftls-model=initial-exec")
}
