//! What packaging says about the device.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::{Format, names};

pub(crate) const CONDA_INDEX: &str = "info/index.json";

const ANDROID_ABIS: [&str; 6] = [
    "arm64-v8a",
    "armeabi-v7a",
    "armeabi",
    "x86",
    "x86_64",
    "riscv64",
];

/// What a binary's packaging says that it runs on. The innermost claim counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Claim {
    /// Nothing.
    #[default]
    None,
    /// A wheel's platform tags, such as `manylinux_2_28_aarch64`.
    Wheel(Vec<String>),
    /// The ABI folder of an AAR, an APK or `jniLibs`, such as `arm64-v8a`.
    Android(&'static str),
    /// The `Architecture` of a `.deb` or `.ipk`: `arm64`, say, or a Yocto tune such as `cortexa53`.
    /// A conda package has `conda:` and its `subdir`, such as `conda:linux-aarch64`.
    Package(String),
    /// It lies in a plugsmith bundle.
    Bundle(Arc<BundleClaim>),
}

/// A bundle within a container.
#[derive(Debug, PartialEq, Eq)]
pub struct BundleClaim {
    /// The bundle's folder in the container; empty if the container is the bundle.
    pub root: String,
    /// Its `manifest.json`: an object with `schema`, `plugins` and `files`, not checked further.
    pub manifest: serde_json::Value,
}

impl BundleClaim {
    /// A larger `manifest.json` is not taken for a bundle's.
    pub const LARGEST_MANIFEST: u64 = 8 << 20;
}

/// The claims that hold in one container.
#[derive(Clone, Default)]
pub(crate) struct Claims {
    /// What holds wherever no folder says more.
    pub general: Claim,
    bundles: Arc<BTreeMap<String, Arc<BundleClaim>>>,
}

impl Claims {
    pub fn new(general: Claim) -> Self {
        Self {
            general,
            bundles: Arc::default(),
        }
    }

    /// Takes note of a manifest, and says whether it is a bundle's or a conda package's and was not known.
    pub fn add_manifest(&mut self, path: &str, text: &[u8]) -> bool {
        /// No real container comes near, and each new one copies the map.
        const MOST_BUNDLES: usize = 1024;
        let root = names::split(path).0;
        if self.bundles.contains_key(root) || self.bundles.len() >= MOST_BUNDLES {
            return false;
        }
        let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
        let Ok(manifest) = serde_json::from_slice::<serde_json::Value>(text) else {
            return false;
        };
        if path == CONDA_INDEX {
            let subdir = manifest["subdir"]
                .as_str()
                .filter(|_| self.general == Claim::None);
            let claim = subdir.map(|subdir| Claim::Package(format!("conda:{subdir}")));
            return claim.map(|claim| self.general = claim).is_some();
        }
        let is_bundle = manifest["schema"].is_u64()
            && manifest["plugins"].is_array()
            && manifest["files"].is_array();
        if is_bundle {
            let root = root.to_owned();
            Arc::make_mut(&mut self.bundles)
                .insert(root.clone(), Arc::new(BundleClaim { root, manifest }));
        }
        is_bundle
    }

    pub fn of(&self, path: &str, format: Format) -> Claim {
        let mut folder = path;
        while !folder.is_empty() && !self.bundles.is_empty() {
            folder = names::split(folder).0;
            if let Some(bundle) = self.bundles.get(folder) {
                return Claim::Bundle(bundle.clone());
            }
        }
        android_abi(path, format).map_or_else(|| self.general.clone(), Claim::Android)
    }
}

pub(crate) fn is_manifest(path: &str, size: u64) -> bool {
    (names::split(path).1 == "manifest.json" || path == CONDA_INDEX)
        && size <= BundleClaim::LARGEST_MANIFEST
}

/// `x86_64` names folders everywhere, so it counts only where Android's tools would look.
fn android_abi(path: &str, format: Format) -> Option<&'static str> {
    let (above, folder) = names::split(names::split(path).0);
    if format != Format::Android && names::split(above).1 != "jniLibs" {
        return None;
    }
    // Prefab modules keep theirs in `libs/android.<abi>`.
    let folder = folder.strip_prefix("android.").unwrap_or(folder);
    ANDROID_ABIS.into_iter().find(|abi| *abi == folder)
}

/// The tags in `{name}-{version}(-{build})?-{python}-{abi}-{platforms}.whl`.
pub(crate) fn of_wheel_name(name: &str) -> Option<Claim> {
    let fields: Vec<&str> = name.strip_suffix(".whl")?.split('-').collect();
    let platforms = fields.last()?;
    let is_tag = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.');
    // A name that was changed on the way, by a browser or by hand, is not to be believed.
    let versioned = fields.get(1)?.starts_with(|c: char| c.is_ascii_digit());
    (matches!(fields.len(), 5 | 6) && versioned && platforms.chars().all(is_tag))
        .then(|| Claim::Wheel(platforms.split('.').map(str::to_owned).collect()))
}

/// The tags in a wheel's `.dist-info/WHEEL`.
pub(crate) fn of_wheel_metadata(text: &str) -> Option<Claim> {
    let mut platforms: Vec<String> = fields(text, "Tag")
        .filter_map(|tag| tag.rsplit('-').next())
        .flat_map(|platforms| platforms.split('.'))
        .map(str::to_owned)
        .collect();
    platforms.sort();
    platforms.dedup();
    (!platforms.is_empty()).then_some(Claim::Wheel(platforms))
}

/// The `Name` and `Requires-Dist` lines of a wheel's `METADATA`.
pub(crate) fn requirements(text: &str) -> String {
    let lines = ["Name", "Requires-Dist"].into_iter();
    let lines =
        lines.flat_map(|key| fields(text, key).map(move |value| format!("{key}: {value}\n")));
    lines.collect()
}

/// The architecture in a package's `control` file.
pub(crate) fn of_control(text: &str) -> Option<Claim> {
    let architecture = fields(text, "Architecture").next()?;
    Some(Claim::Package(architecture.to_owned()))
}

fn fields<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    let named = pairs.filter(move |(key, _)| key.eq_ignore_ascii_case(name));
    named.map(|(_, value)| value.trim())
}
