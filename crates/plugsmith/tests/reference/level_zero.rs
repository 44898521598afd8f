//! Level Zero, as far as it goes without an Intel GPU: the real loader, and its null driver.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use plugsmith_testkit::{repository, run, scratch, tool};
use plugsmith_toolchains::{Setup, download};

use crate::bundles::{aarch64, x86_64};
use crate::tasks;

#[test]
fn the_plugin_loads_the_bundled_loader_and_not_the_systems() {
    let bundle = x86_64();
    let installed = Path::new("/usr/lib/x86_64-linux-gnu/libze_loader.so.1");
    assert!(installed.exists(), "without libze1 this proves nothing");
    for variant in ["x86-64", "x86-64-v3"] {
        let listed = run(Command::new("ldd").arg(bundle.plugin("level-zero", variant))).exits(0);
        let mut lines = listed.stdout.lines();
        let found = lines.find_map(|line| line.trim().strip_prefix("libze_loader.so.1 => "));
        let (path, _address) = found.unwrap().rsplit_once(' ').unwrap();
        let bundled = bundle.root.join("lib/libze_loader.so.1");
        assert_eq!(
            fs::canonicalize(path).unwrap(),
            bundled.canonicalize().unwrap()
        );
    }
}

#[test]
fn the_loaders_licence_is_in_the_bundle() {
    let bundle = x86_64();
    let files = bundle.manifest["files"].as_array().unwrap().iter();
    let paths = files.map(|file| file["path"].as_str().unwrap());
    let mut texts = paths
        .filter(|path| path.starts_with("licenses/") && path.contains("ze_loader"))
        .map(|path| fs::read_to_string(bundle.root.join(path)).unwrap());
    assert!(texts.any(|text| text.contains("Intel Corporation") && text.contains("Permission")));
}

/// Debian packages no null driver, so it is compiled from the archive that the loader is built from.
fn build_null_driver(folder: &Path, compiler: &str) -> PathBuf {
    let libraries =
        fs::read_to_string(repository().join("crates/builder/data/libraries.toml")).unwrap();
    let value = |key| {
        libraries
            .split(key)
            .nth(1)
            .unwrap()
            .split('"')
            .nth(1)
            .unwrap()
    };
    let archive = download(value("\narchive ="), value("\nsha256 ="), &Setup::default());
    let script = "tar xf \"$1\" --strip-components=1 && \
        $0 -shared -fPIC -fvisibility=hidden -w -Iinclude -Isource/inc \
        source/drivers/null/*.cpp -o libze_null.so.1";
    let archive = archive.unwrap().unwrap();
    tool(
        folder,
        "sh",
        ["-c", script, compiler, archive.to_str().unwrap()],
    );
    folder.join("libze_null.so.1")
}

/// The null driver accepts every call and computes nothing.
fn meets_the_null_driver(mut compute: Command, compiler: &str, plugin: &Path) {
    let folder = scratch();
    compute.env(
        "ZE_ENABLE_ALT_DRIVERS",
        build_null_driver(folder.path(), compiler),
    );
    let all = tasks::all();
    let (ran, wrong) = tasks::attempt(compute, plugin, &all);
    assert_eq!(ran.exits(0).stdout, "opened level-zero: Null Device\n");
    assert_eq!(wrong.len(), all.len());
}

#[test]
fn the_loader_reaches_the_null_driver() {
    let bundle = x86_64();
    let plugin = bundle.plugin("level-zero", "x86-64");
    meets_the_null_driver(Command::new(&bundle.compute), "g++", &plugin);
}

#[test]
fn on_aarch64_the_loader_is_built_from_source_and_reaches_the_null_driver() {
    let bundle = aarch64();
    assert!(bundle.root.join("lib/libze_loader.so.1").is_file());
    let licence = fs::read_to_string(bundle.root.join("licenses/ze_loader/LICENSE")).unwrap();
    assert!(licence.contains("Intel Corporation"), "{licence}");
    let compute = bundle.emulate("cortex-a53", &[], &bundle.compute);
    let plugin = bundle.plugin("level-zero", "armv8-a");
    meets_the_null_driver(compute, "aarch64-linux-gnu-g++", &plugin);
}
