//! `jniLibs/<abi>` in the output folder, which may be an app's own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use plugsmith_bundle::manifest::File;
use plugsmith_bundle::{Destination, Manifest, Staged};
use plugsmith_elf::Facts;
use plugsmith_input::Bytes;
use plugsmith_package::JniLibs;
use plugsmith_toolchains::Target;

use crate::Error;

/// The selector's list of the files in `jniLibs/<abi>`, for the app's assets.
fn listing(package: &str, abi: &str) -> String {
    format!("assets/{package}/{abi}/manifest.json")
}

fn read(listing: &Path) -> Option<Manifest> {
    Manifest::parse(&std::fs::read(listing).ok()?).ok()
}

/// Adds `jniLibs/<abi>` to a change and returns that path, if the bundle is for Android.
pub fn add(staged: &Staged, destination: &mut Destination) -> Result<Option<PathBuf>, Error> {
    let Some(abi) = Target::parse(&staged.manifest().target)?.android_abi() else {
        return Ok(None);
    };
    let JniLibs {
        manifest, sources, ..
    } = JniLibs::of(staged.manifest())?;
    withdraw(destination, &manifest.name, &manifest.target);
    share(destination, abi, manifest.files.clone());
    for (name, source) in &sources {
        let source = staged.folder().join(source);
        destination.copy(&format!("jniLibs/{abi}/{name}"), &source, true);
    }
    let text = serde_json::to_vec_pretty(&manifest).unwrap_or_default();
    destination.add(&listing(&manifest.name, abi), text, false);
    Ok(Some(Path::new("jniLibs").join(abi)))
}

/// Those of the files in `jniLibs/<abi>` that are as listed.
fn unchanged(out: &Path, abi: &str, files: Vec<File>) -> Vec<String> {
    let placed = files
        .into_iter()
        .map(|it| (format!("jniLibs/{abi}/{}", it.path), it.sha256));
    let same = placed.filter(|(path, hash)| Destination::holds(&out.join(path), hash));
    same.map(|(path, _)| path).collect()
}

/// Two packages in one app may both have the same library.
fn share(destination: &mut Destination, abi: &str, files: Vec<File>) {
    let abi = abi.to_owned();
    destination.own(move |out| {
        let packages = std::fs::read_dir(out.join("assets"))
            .into_iter()
            .flatten()
            .flatten();
        let listings =
            packages.filter_map(|it| read(&out.join(listing(it.file_name().to_str()?, &abi))));
        let listed = listings.flat_map(|manifest| manifest.files);
        unchanged(out, &abi, listed.filter(|it| files.contains(it)).collect())
    });
}

/// What would keep an app with the bundle's `jniLibs` from the vendor's libraries.
pub fn warnings(out: &Path, package: &str, jni_libs: Option<&Path>) -> Vec<String> {
    let Some((libraries, manifest)) = jni_libs.and_then(|libraries| {
        let abi = libraries.file_name()?.to_str()?;
        Some((libraries, read(&out.join(listing(package, abi)))?))
    }) else {
        return Vec::new();
    };
    let files = manifest.files.iter().filter_map(|file| {
        let facts = Facts::parse(&Bytes::map(&libraries.join(&file.path)).ok()?).ok()?;
        misnamed_opencl(&file.path, &facts)
    });
    files.chain(undeclared(out, &manifest)).collect()
}

/// On a Mali phone `libOpenCL.so` is a link to the graphics driver, which has its own soname.
fn misnamed_opencl(name: &str, facts: &Facts) -> Option<String> {
    let is_mali = |soname: &&String| soname.to_ascii_lowercase().ends_with("mali.so");
    let versions = &facts.version_needs;
    let fault = if let Some(soname) = facts.needed.iter().find(is_mali) {
        format!("needs {soname}, which only a phone with a Mali GPU has")
    } else if versions.iter().any(|need| need.library == "libOpenCL.so") {
        // Bionic looks for the library of a version by its soname, and fails if none has it.
        "needs versions of libOpenCL.so, so it will not load where that is Mali's driver".to_owned()
    } else {
        return None;
    };
    Some(format!(
        "{name} {fault}\n  \
         help: link against a library whose soname is libOpenCL.so and that has no symbol versions"
    ))
}

/// An app that targets API level 31 or later sees only the vendor's libraries that it names.
fn undeclared(out: &Path, manifest: &Manifest) -> Option<String> {
    let path = out.join("AndroidManifest.xml");
    let app = std::fs::read(&path).unwrap_or_default();
    let app = String::from_utf8_lossy(&app);
    let uncommented: String = (app.split("-->"))
        .filter_map(|part| part.split("<!--").next())
        .collect();
    let declared: Vec<_> = (uncommented.split("<uses-native-library").skip(1))
        .flat_map(|rest| rest.split('>').take(1))
        .flat_map(|attributes| attributes.split(['"', '\'']))
        .collect();
    let lines: BTreeSet<_> = (JniLibs::vendor_libraries(manifest).into_iter())
        .filter(|name| !declared.contains(name))
        .map(|name| {
            format!(
                "\n    <uses-native-library android:name={name:?} android:required=\"false\" />"
            )
        })
        .collect();
    (!lines.is_empty()).then(|| {
        format!(
            "an app that targets API level 31 or later cannot open a vendor's library that it does not name\n  \
             help: add to <application> in {}:{}",
            path.display(),
            String::from_iter(lines)
        )
    })
}

/// Removes what an earlier build of the package wrote, and nothing else: `out` may be an app's.
pub fn withdraw(destination: &mut Destination, package: &str, target: &str) {
    let Some(abi) = Target::parse(target).ok().and_then(|it| it.android_abi()) else {
        return;
    };
    let listing = listing(package, abi);
    destination.own(move |out| match read(&out.join(&listing)) {
        Some(old) => [vec![listing.clone()], unchanged(out, abi, old.files)].concat(),
        None => Vec::new(),
    });
}
