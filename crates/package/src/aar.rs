//! An Android library for all the bundles: their `jni/`, their manifests as assets, and a Prefab package.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Cursor;
use std::path::Path;

use plugsmith_audit::{Device, Family};
use plugsmith_bundle::manifest::FILE_NAME;
use plugsmith_cpu::Arch;
use plugsmith_input::printable;
use plugsmith_os::At;
use serde_json::{Value, json};

use crate::android::JniLibs;
use crate::draft::{self, Drafts};
use crate::entry::{self, Entry};
use crate::error::{Result, ensure};
use crate::format::Format;
use crate::settings::is_package;
use crate::source::Source;
use crate::word::Word;
use crate::{names, selector, zipfile};

/// Google Play asks this of every 64-bit library.
const PAGE_SIZE: u64 = 16 << 10;

pub fn draft(sources: &[&Source], work: &Path) -> Result<Drafts> {
    let name = names::system_name(&sources[0].name)?;
    let version = names::system_version(&sources[0].manifest.version)?;
    let file = work.join(Format::Aar.file_name(name.as_str(), version.as_str(), ""));
    // The format asks for these two even of a library with no classes or resources.
    let no_classes = zipfile::write(Cursor::new(Vec::new()), &[]).at("write", &file)?;
    let mut entries = vec![
        Entry::given("AndroidManifest.xml", android_manifest(sources, &name)?),
        Entry::given("classes.jar", no_classes.into_inner()),
        Entry::given("R.txt", ""),
    ];
    for source in sources {
        entries.extend(of_abi(source, &name)?);
    }
    entries.extend(prefab(sources, &name)?);
    entry::check_apart(&entries)?;
    draft::create(&file, |to| zipfile::write(to, &entries).map(drop))?;
    let mut drafts = Drafts::default();
    // Under every rule, since a plugin may meet other libraries here than in its bundle.
    drafts.audit(
        &file,
        &draft::file_name(&file),
        &Family::ALL,
        Device::default(),
    )?;
    drafts.files.push(file);
    Ok(drafts)
}

fn android_manifest(sources: &[&Source], name: &Word) -> Result<String> {
    let vendors: BTreeSet<_> = sources
        .iter()
        .flat_map(|it| JniLibs::vendor_libraries(&it.manifest))
        .collect();
    let mut libraries = String::new();
    for soname in vendors {
        ensure!(
            is_package(soname),
            "an Android manifest cannot name `{}`",
            printable(soname)
        );
        // Without the library the selector skips a plugin, and the app can still be installed.
        libraries += &format!(
            "        <uses-native-library android:name=\"{soname}\" android:required=\"false\" />\n"
        );
    }
    // An app has one minSdkVersion, and a phone of that level may have any of the ABIs.
    let level = sources
        .iter()
        .filter_map(|it| it.target.android_api())
        .max()
        .unwrap_or_default();
    let identifier = name
        .as_str()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    Ok(format!(
        r#"<?xml version="1.0" encoding="utf-8"?>
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="plugsmith.bundle_{identifier}">
    <uses-sdk android:minSdkVersion="{level}" />
    <application>
{libraries}    </application>
</manifest>
"#
    ))
}

/// One bundle's libraries and assets.
fn of_abi(source: &Source, name: &Word) -> Result<Vec<Entry>> {
    let abi = source.target.android_abi().unwrap_or_default();
    let JniLibs {
        mut manifest,
        sources,
    } = JniLibs::of(&source.manifest)?;
    if source.target.arch() != Arch::Arm {
        manifest.page_size = manifest.page_size.max(Some(PAGE_SIZE));
    }
    // Over the bundle's own text, which has keys that the type has not.
    let mut listing: Value = serde_json::from_slice(&source.files[0].read()?).unwrap_or_default();
    if let (Some(keys), Value::Object(flat)) = (listing.as_object_mut(), json!(manifest)) {
        keys.extend(flat);
    } else {
        listing = json!(manifest);
    }
    let assets = format!("assets/{name}/{abi}");
    let mut entries = vec![
        Entry::json(format!("{assets}/{FILE_NAME}"), &listing),
        // By this copy `check` holds each variant to its own CPU. Gradle takes only `*.so` from here.
        Entry::json(format!("jni/{abi}/{FILE_NAME}"), &listing),
    ];
    let libraries = sources
        .iter()
        .filter_map(|(name, path)| Some(source.file(path)?.at(format!("jni/{abi}/{name}"))));
    entries.extend(libraries);
    for folder in ["share/", "licenses/"] {
        entries.extend(source.moved(folder, &format!("{assets}/{folder}")));
    }
    entries.extend(
        source
            .file("sbom.cdx.json")
            .map(|it| it.at(format!("{assets}/{}", it.path))),
    );
    Ok(entries)
}

/// One module with no library: the public headers, and the selector as source. So the selector is
/// compiled with the app's own NDK, and two such packages in one app have no file in common.
fn prefab(sources: &[&Source], name: &Word) -> Result<Vec<Entry>> {
    let include = format!("prefab/modules/{name}/include/");
    let mut headers: BTreeMap<String, Entry> = BTreeMap::new();
    for header in sources
        .iter()
        .flat_map(|source| source.moved("include/", &include))
    {
        ensure!(
            headers
                .get(&header.path)
                .is_none_or(|other| other.sha256 == header.sha256),
            "the bundles differ in `{}`, and an AAR has one for all",
            &header.path[include.len()..]
        );
        headers.insert(header.path.clone(), header);
    }
    for (name, text) in selector::SOURCES {
        let path = format!("{include}{name}");
        headers.insert(path.clone(), Entry::given(path, text));
    }
    let mut package = json!({ "schema_version": 2, "name": name.as_str(), "dependencies": [] });
    if let Some(version) = names::numeric_version(&sources[0].manifest.version) {
        package["version"] = version.into();
    }
    let heads = [
        Entry::json("prefab/prefab.json", &package),
        Entry::json(
            format!("prefab/modules/{name}/module.json"),
            &json!({ "export_libraries": ["-ldl"] }),
        ),
    ];
    Ok(heads.into_iter().chain(headers.into_values()).collect())
}
