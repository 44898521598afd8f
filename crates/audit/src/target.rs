//! The device as it is for one file: the options, the sysroot and the file's own claim, merged.

use std::sync::Arc;

use plugsmith_cpu::Cpu;
use plugsmith_elf::loader::Platform;
use plugsmith_elf::{Facts, FloatAbi, Machine};
use plugsmith_input::Claim;

use crate::claim::{Bundle, System};
use crate::session::Session;
use crate::{CpuSource, Family, FileClaim, Libc, Policy, Predicate, Skipped, Version, Waiver};

/// What a file is shipped in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packaging {
    /// Nothing that says where it will lie.
    Loose,
    Wheel,
    Android,
    /// A `.deb` or `.ipk`.
    Package,
    Bundle,
}

/// The device as it is for one file.
#[derive(Clone)]
pub(crate) struct Target {
    pub packaging: Packaging,
    pub bundle: Option<Arc<Bundle>>,
    /// The `subdir` of its conda package.
    pub conda: Option<String>,
    /// Every account of the system that the file must suit, the weightiest first.
    pub systems: Vec<System>,
    /// The CPU, unless it is of another architecture than the file.
    pub cpu: Option<(Cpu, CpuSource)>,
    /// The file must also run on every CPU that has all of that one's features.
    pub at_least: bool,
    /// A limit on `GLIBC` versions, and who set it.
    pub glibc: Option<(Version, String)>,
    /// That limit is a manylinux tag, which limits other things too.
    pub manylinux: bool,
    /// The operating system, which limits other things too.
    pub named: Option<&'static crate::System>,
    /// The API level of the device itself, where `android_api` may be just a floor.
    pub system_api: Option<u32>,
    pub page_size: u64,
    pub provided: Vec<String>,
    pub policy: Policy,
    pub file: FileClaim,
    /// The file is in a variant or ABI folder that this device would not choose.
    pub passed_over: bool,
}

impl Target {
    /// `path` is the file's path in its container. Device code alone has no facts.
    pub fn new(
        session: &Session,
        path: &str,
        claim: &Claim,
        facts: Option<&Facts>,
    ) -> Result<Self, String> {
        let (options, device) = (session.options, &session.options.device);
        let machine = facts.map(|facts| facts.machine);
        let bundle = match claim {
            Claim::Bundle(claim) => Some(session.bundle(claim)?),
            _ => None,
        };
        let (packaging, claimed) = match &bundle {
            Some(bundle) => (Packaging::Bundle, Some(bundle.system.clone())),
            None if options.bundle => (Packaging::Bundle, None),
            None => packaging(claim, machine),
        };
        let listed = options
            .files
            .get(bundle.as_ref().map_or(path, |bundle| bundle.relative(path)));
        let file = listed
            .cloned()
            .or_else(|| Some(bundle.as_ref()?.file(path)))
            .unwrap_or_default();

        let mut systems = device_systems(session, facts, claimed.as_ref())?;
        // An APK holds a folder for each ABI, and a device takes one of them.
        let other_abi = packaging == Packaging::Android
            && systems.iter().any(|system| {
                system
                    .machine
                    .is_some_and(|own| Some(own) != claimed.as_ref().and_then(|c| c.machine))
            });
        let given = systems
            .iter()
            .find_map(|system| system.cpu.clone())
            .filter(|_| !other_abi);

        let floor = claimed.as_ref().and_then(|claimed| claimed.cpu.as_ref());
        let variant = file.cpu.as_ref().or(floor).cloned();
        // The selector passes over a variant that the CPU cannot run, but something must run.
        let unselected = packaging == Packaging::Bundle
            && variant.as_ref() != floor
            && (given.as_ref().zip(variant.as_ref()))
                .is_some_and(|(given, own)| !own.requires().is_subset(given.features()));
        // A build holds each variant to its own flags, whatever CPU stands for the floor.
        let own_counts = unselected || options.bundle && file.cpu.is_some();
        let cpu = cpu(given.filter(|_| !own_counts), variant, machine);

        let (own_limit, claimed_limit) = glibc_limits(session, claimed.as_ref());
        let claim_holds = options.bundle || device.sysroot.is_none() && own_limit.is_none();
        let built_for = bundle.as_ref().and_then(|bundle| bundle.named);
        if other_abi {
            systems.clear();
        }
        systems.extend(claimed);

        Ok(Self {
            packaging,
            conda: conda_subdir(claim).map(str::to_owned),
            systems,
            at_least: session.at_least
                || packaging == Packaging::Bundle && matches!(cpu, Some((_, CpuSource::Claimed))),
            cpu: cpu.filter(|(cpu, _)| machine == Some(cpu.arch().into())),
            manylinux: packaging == Packaging::Wheel && claimed_limit.is_some(),
            named: session.system.or(built_for.filter(|_| claim_holds)),
            system_api: session.system.and_then(crate::System::android_api),
            glibc: own_limit.or(claimed_limit),
            page_size: page_size(session, bundle.as_deref(), packaging, machine),
            provided: provided(session, bundle.as_deref()),
            policy: policy(session, bundle.as_deref()),
            file,
            passed_over: other_abi || unselected && !options.bundle,
            bundle,
        })
    }

    /// Drops what the device's own system says, for a file in a root file system with this glibc.
    /// The user's limit on glibc stays, and so does Android, which runs no other system.
    pub fn move_to_root(&mut self, session: &Session, glibc: Option<Version>) {
        let is_claimed = self.packaging != Packaging::Loose;
        let of_device = self.systems.len().saturating_sub(is_claimed.into());
        for system in &mut self.systems[..of_device] {
            system.libc = system.libc.filter(|&libc| libc == Libc::Bionic);
            (system.glibc, system.float_abi) = (None, None);
        }
        self.systems.insert(
            0,
            System {
                glibc,
                ..System::default()
            },
        );
        self.named = self.named.filter(|it| it.libc() == Libc::Bionic);
        let limit = session.options.device.glibc;
        self.glibc = limit.map(|limit| (limit, "the device".to_owned()));
    }

    /// Says so if a package's architecture is no known machine or tune, and nobody has named a CPU.
    pub fn unknown_tune(&self) -> Option<Skipped> {
        let claimed = self
            .systems
            .last()
            .filter(|_| self.packaging == Packaging::Package)?;
        let is_neutral = [" all", " any", " noarch"]
            .iter()
            .any(|it| claimed.source.ends_with(it));
        let is_baseline = matches!(self.cpu, Some((_, CpuSource::Baseline)));
        (claimed.machine.is_none() && is_baseline && !is_neutral).then(|| {
            let reason = format!(
                "{} is no known tune, so the baseline stood in; name the CPU with --cpu",
                claimed.source
            );
            Skipped::new(Family::Isa.name(), reason)
        })
    }

    /// Whether a wheel's tag promises that it needs nothing but what the tag's policy lists.
    pub fn is_portable_wheel(&self) -> bool {
        let libc = self.systems.last().and_then(|claimed| {
            claimed
                .libc
                .filter(|_| claimed.source.starts_with("the wheel"))
        });
        self.packaging == Packaging::Wheel && matches!(libc, Some(Libc::Glibc | Libc::Musl))
    }

    /// The user's waivers, and those of the file's bundle.
    pub fn waivers<'a>(&'a self, session: &Session<'a>) -> impl Iterator<Item = &'a Waiver> {
        let bundled = self.bundle.iter().flat_map(|bundle| &bundle.waivers);
        session.options.waivers.iter().chain(bundled)
    }

    /// The user's predicates, and those of the file's bundle.
    pub fn predicates<'a>(&'a self, session: &Session<'a>) -> impl Iterator<Item = &'a Predicate> {
        let bundled = self.bundle.iter().flat_map(|bundle| &bundle.predicates);
        session.predicates.iter().chain(bundled)
    }

    /// The C library whose loader would load the file.
    pub fn libc(&self, facts: &Facts) -> Libc {
        let stated = self.systems.iter().find_map(|system| system.libc);
        let unversioned = facts.needs_unversioned_libc().then_some(Libc::Musl);
        stated.or(facts.libc()).or(unversioned).unwrap_or_default()
    }

    /// The oldest API level that the file must run on, and who says so.
    pub fn android_api(&self) -> Option<(u32, &str)> {
        let mut systems = self.systems.iter();
        systems.find_map(|system| Some((system.android_api?, system.source.as_str())))
    }

    /// The version of glibc, as far as anything tells.
    pub fn glibc_version(&self) -> Option<Version> {
        let limit = self.glibc.as_ref().map(|limit| limit.0);
        limit.or_else(|| self.systems.iter().find_map(|system| system.glibc))
    }

    pub fn platform(&self, facts: &Facts) -> Platform {
        let libc = self.libc(facts);
        let cpu = self.cpu.as_ref().filter(|_| libc == Libc::Glibc);
        let stated = || self.systems.iter().find_map(|system| system.float_abi);
        let float_abi: Option<FloatAbi> = facts.float_abi.or_else(stated);
        Platform {
            libc,
            machine: facts.machine,
            float_abi,
            hwcaps: cpu
                .map(|(cpu, _)| Platform::hwcaps_of(cpu, self.glibc_version()))
                .unwrap_or_default(),
        }
    }
}

fn conda_subdir(claim: &Claim) -> Option<&str> {
    match claim {
        Claim::Package(architecture) => architecture.strip_prefix("conda:"),
        _ => None,
    }
}

/// What a file outside any bundle is shipped in, and the system which that claims.
fn packaging(claim: &Claim, machine: Option<Machine>) -> (Packaging, Option<System>) {
    // Its prefix may be anywhere, and a cross compiler's holds files for another machine.
    if let Some(subdir) = conda_subdir(claim) {
        return (Packaging::Loose, Some(System::of_conda(subdir)));
    }
    match claim {
        Claim::Wheel(tags) => (
            Packaging::Wheel,
            machine.and_then(|machine| System::of_wheel(tags, machine)),
        ),
        Claim::Android(abi) => (Packaging::Android, Some(System::of_android_folder(abi))),
        Claim::Package(architecture) => {
            (Packaging::Package, Some(System::of_package(architecture)))
        }
        _ => (Packaging::Loose, None),
    }
}

/// What the options say of the system, with a named CPU first. The claim only settles that CPU's mode.
fn device_systems(
    session: &Session,
    facts: Option<&Facts>,
    claimed: Option<&System>,
) -> Result<Vec<System>, String> {
    let mut systems = session.systems(facts);
    if let Some(spec) = &session.options.device.cpu {
        let stated = systems.iter().chain(claimed).find_map(|it| it.machine);
        let own = facts.and_then(|facts| facts.machine.arch());
        let arches = (stated.and_then(Machine::arch), own);
        let resolve = || {
            spec.resolve(arches.0, arches.1)
                .map_err(|error| error.to_string())
        };
        let cpu = session.cpus.get(arches, resolve)?;
        let named = System {
            source: cpu.to_string(),
            machine: Some(cpu.arch().into()),
            cpu: Some(cpu),
            ..System::default()
        };
        systems.insert(0, named);
    }
    Ok(systems)
}

fn cpu(
    given: Option<Cpu>,
    claimed: Option<Cpu>,
    machine: Option<Machine>,
) -> Option<(Cpu, CpuSource)> {
    Some(match (given, claimed) {
        (Some(given), _) => (given, CpuSource::Given),
        (_, Some(claimed)) => (claimed, CpuSource::Claimed),
        _ => (Cpu::baseline(machine?.arch()?), CpuSource::Baseline),
    })
}

fn page_size(
    session: &Session,
    bundle: Option<&Bundle>,
    packaging: Packaging,
    machine: Option<Machine>,
) -> u64 {
    let device = &session.options.device;
    let profiled = device.profile.as_ref().and_then(|it| it.page_size);
    let stated = device.page_size.or(profiled).or_else(|| bundle?.page_size);
    // Google Play asks this of every 64-bit library.
    let is_large = packaging == Packaging::Android && machine.is_some_and(|it| it.bits == 64);
    stated.unwrap_or(if is_large { 16 << 10 } else { 4096 })
}

fn provided(session: &Session, bundle: Option<&Bundle>) -> Vec<String> {
    let device = &session.options.device;
    let profiled = device.profile.iter().flat_map(|it| &it.provided);
    let bundled = bundle.iter().flat_map(|it| &it.provided);
    device
        .provided
        .iter()
        .chain(profiled)
        .chain(bundled)
        .cloned()
        .collect()
}

/// The user's exceptions come last, and so prevail over the bundle's.
fn policy(session: &Session, bundle: Option<&Bundle>) -> Policy {
    let bundled = bundle.iter().flat_map(|it| &it.policy.overrides);
    Policy::new(
        bundled
            .chain(&session.options.policy.overrides)
            .cloned()
            .collect(),
    )
}

/// A limit on `GLIBC` versions, and who set it.
type Limit = Option<(Version, String)>;

/// The device's limit and the claim's. A sysroot is the device, so the claim's holds only in its absence.
fn glibc_limits(session: &Session, claimed: Option<&System>) -> (Limit, Limit) {
    let device = &session.options.device;
    let profiled = device.profile.as_ref().and_then(|profile| profile.glibc);
    let named = || {
        session
            .system
            .and_then(|it| Some((it.glibc()?, it.name().to_owned())))
    };
    let own = device
        .glibc
        .or(profiled)
        .map(|limit| (limit, "the device".to_owned()));
    let own = own.or_else(named);
    let claimed = claimed.filter(|_| device.sysroot.is_none() && own.is_none());
    (
        own,
        claimed.and_then(|claimed| Some((claimed.glibc?, claimed.source.clone()))),
    )
}
