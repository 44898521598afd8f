//! The manifest's JSON Schema, for editors. The reader keeps places and so has no types to derive
//! it from; a test holds the two to the same keys.

use plugsmith_audit::{LibraryOverride, Predicate, Waiver};
use plugsmith_toolchains::ToolchainSpec;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// A key, the form of its value, and what it means.
type Key = (&'static str, Value, &'static str);

/// The form of `plugsmith.toml`. What depends on other keys, or on the CPU tables, is left to
/// the reader.
pub fn schema() -> Value {
    let mut generator = SchemaSettings::draft07().into_generator();
    #[rustfmt::skip]
    let mut schema = table(&["package", "target", "plugin"], [
        ("manifest-version", json!({ "enum": [1, "1"] }), "The version of this format."),
        ("package", package(), "What the bundle is called."),
        ("target", named(target()), "The targets, by triple."),
        ("plugin", named(plugin()), "The plugins: NAME becomes libNAME.so."),
        ("library", named(library()), "Libraries that are built for plugins to link."),
        ("backend", named(backend()), "The accelerator APIs, an axis of the matrix."),
        ("step", named(step()), "Work that does not depend on the CPU variant."),
        ("build", build(), "How to build."),
        ("ci", ci(), "The settings of `plugsmith ci`."),
        ("policy", list(generator.subschema_for::<LibraryOverride>().into()), "What is done with a library."),
        ("waiver", list(generator.subschema_for::<Waiver>().into()), "Accepted findings."),
        ("predicate", list(generator.subschema_for::<Predicate>().into()), "Functions that check the CPU."),
        ("toolchain", named(generator.subschema_for::<ToolchainSpec>().into()), "The project's own toolchains."),
    ]);
    schema["$schema"] = json!(generator.settings().meta_schema);
    schema["title"] = super::FILE_NAME.into();
    schema["definitions"] = generator.take_definitions(true).into();
    schema
}

fn table(required: &[&str], keys: impl IntoIterator<Item = Key>) -> Value {
    let describe = |(key, mut form, meaning): Key| {
        form["description"] = meaning.into();
        (key.to_owned(), form)
    };
    let keys: Map<_, _> = keys.into_iter().map(describe).collect();
    json!({ "type": "object", "required": required, "properties": keys, "additionalProperties": false })
}

fn named(value: Value) -> Value {
    json!({ "type": "object", "additionalProperties": value })
}

fn list(item: Value) -> Value {
    json!({ "type": "array", "items": item })
}

fn text() -> Value {
    json!({ "type": "string" })
}

fn texts() -> Value {
    list(text())
}

fn text_or(other: Value) -> Value {
    json!({ "anyOf": [text(), other] })
}

fn flag() -> Value {
    json!({ "type": "boolean" })
}

fn scalars() -> Value {
    named(json!({ "type": ["string", "number", "boolean"] }))
}

#[rustfmt::skip]
fn package() -> Value {
    table(&["name", "version"], [
        ("name", text(), "The first part of the bundle's name."),
        ("version", text(), "The second part."),
        ("license", text(), "An SPDX expression, for the bill of materials."),
        ("license-files", texts(), "Patterns of files for licenses/."),
        ("description", text(), "A line that says what the package is, and then any paragraphs."),
        ("maintainer", text(), "Who answers for the packages, as `Name <address>`."),
        ("homepage", text(), "The address of the project's page."),
        ("formats", formats(), "The packages to make of the bundles."),
        ("headers", files(), "Public headers. The bundle then has an SDK."),
        ("python", table(&[], [
            ("files", files(), "Files and folders for the wheel's module."),
            ("requires", texts(), "The Python packages that the wheel requires."),
        ]), "What a wheel has besides the bundle."),
        ("providers", table(&[], [
            ("deb", named(text()), "Debian's packages, by soname."),
            ("ipk", named(text()), "opkg's packages, by soname."),
            ("rpm", named(text()), "rpm's packages, by soname."),
        ]), "The packages that have the libraries which are left to the device."),
    ])
}

fn formats() -> Value {
    list(json!({ "enum": plugsmith_package::Format::ALL }))
}

#[rustfmt::skip]
fn target() -> Value {
    let sizes = json!({ "anyOf": [
        { "type": "string", "pattern": "^((4|16|64)[kK]|4096|16384|65536)$" },
        { "enum": [4096, 16384, 65536] },
    ] });
    table(&["variants"], [
        ("variants", json!({ "type": "array", "items": text(), "minItems": 1 }), "Cores or levels. The first is the floor."),
        ("toolchain", text(), "A toolchain's name, an OE SDK's environment-setup-* file, or `env`."),
        ("system", text(), "The oldest system to run on, such as \"ubuntu-20.04\" or \"manylinux_2_28\"."),
        ("glibc", json!({ "type": ["string", "number"] }), "The oldest C library to run on, such as \"2.28\"."),
        ("page-size", sizes, "The largest page to load on: 4k, 16k or 64k."),
        ("provided", texts(), "Sonames that the host application has loaded already."),
        ("formats", formats(), "The packages to make of this bundle, in place of those of [package]."),
    ])
}

#[rustfmt::skip]
fn plugin() -> Value {
    with_recipe([
        ("backend", text(), "The one backend that it belongs to."),
        ("backends", texts(), "Build it once for each of these, as libNAME-BACKEND.so."),
        ("test", texts(), "A command for `plugsmith test`; {plugin} is the library."),
    ])
}

#[rustfmt::skip]
fn library() -> Value {
    with_recipe([
        ("static", flag(), "Make a static library."),
        ("floor", flag(), "Build it once, for the floor, and not for each variant."),
        ("headers", files(), "Headers for the plugins and libraries that link it."),
        ("archive", text(), "The path or address of a tar archive with its sources."),
        ("sha256", text(), "That archive's SHA-256."),
        ("version", text(), "Its version, for the bill of materials."),
        ("license", text(), "Its licence, as an SPDX expression."),
    ])
}

#[rustfmt::skip]
fn files() -> Value {
    list(text_or(table(&["from"], [
        ("from", text(), "A pattern of files and folders."),
        ("to", text(), "Where below that folder they go."),
    ])))
}

#[rustfmt::skip]
fn with_recipe(own: impl IntoIterator<Item = Key>) -> Value {
    let when = with_settings([
        ("target", text_or(texts()), "Only for these triples, architectures or patterns."),
        ("variant", text_or(texts()), "Only for these variants."),
        ("feature", text_or(texts()), "Only for variants with one of these CPU features."),
        ("backend", text_or(texts()), "Only for these backends."),
    ]);
    with_settings(own.into_iter().chain([
        ("cmake", text(), "A folder with a CMakeLists.txt."),
        ("cmake-target", text(), "The CMake target, if it is not the plugin's name."),
        ("meson", text(), "A folder with a meson.build."),
        ("meson-target", text(), "The library's name in Meson, if it is not the plugin's."),
        ("cargo", text(), "A folder with a Cargo.toml that makes a cdylib."),
        ("command", texts(), "A program that builds the library, and its arguments."),
        ("output", text(), "The library that the command writes."),
        ("inputs", texts(), "Patterns of the files that the command reads."),
        ("prebuilt", text(), "A library that was built elsewhere."),
        ("targets", texts(), "Build it only for these triples, architectures or patterns."),
        ("when", list(when), "Settings for some cells only."),
    ]))
}

#[rustfmt::skip]
fn backend() -> Value {
    with_settings([
        ("optional", flag(), "Skip it where its packages, tools or headers are absent."),
        ("headers", texts(), "Headers whose presence shows that its SDK is there."),
        ("targets", texts(), "Build it only for these triples, architectures or patterns."),
    ])
}

#[rustfmt::skip]
fn with_settings(own: impl IntoIterator<Item = Key>) -> Value {
    let dlopen = table(&["soname"], [
        ("soname", text(), "The name that it is opened by."),
        ("priority", json!({ "enum": ["required", "recommended", "suggested"] }), "How much the plugin needs it."),
        ("feature", text(), "The feature that it enables."),
        ("description", text(), "What it is for."),
    ]);
    table(&[], own.into_iter().chain([
        ("sources", texts(), "Patterns of C, C++, CUDA, HIP and assembly files, objects and static libraries."),
        ("cflags", texts(), "Flags for C, C++ and assembly."),
        ("conlyflags", texts(), "Further flags for C alone."),
        ("cxxflags", texts(), "Further flags for C++ alone."),
        ("defines", scalars(), "Macros; true defines one as 1, and false leaves it out."),
        ("include", texts(), "Folders to search for headers."),
        ("link", texts(), "Libraries, by name or by path."),
        ("ldflags", texts(), "Flags for the link."),
        ("pkg-config", texts(), "Modules whose flags pkg-config gives."),
        ("options", scalars(), "CMake cache variables, or Meson options."),
        ("features", texts(), "Cargo features."),
        ("env", scalars(), "Environment variables for CMake, Meson, Cargo or the command."),
        ("steps", texts(), "Steps to run first."),
        ("packages", texts(), "What the target's sysroot must hold, such as opencl."),
        ("tools", texts(), "Programs that the build host must have."),
        ("libraries", texts(), "Further libraries of this build to put beside the plugin."),
        ("search", texts(), "Folders to look in for libraries, before the sysroot."),
        ("dlopen", list(text_or(dlopen)), "Libraries that the plugin opens at run time."),
        ("data", files(), "Files and folders for share/."),
        ("licenses", files(), "Files for licenses/: the terms of others' code that is compiled in."),
        ("gpus", texts(), "GPU architectures that it must serve, such as sm_75 or gfx90a."),
        ("kernels", texts(), "Kernels that every GPU's image must hold."),
    ]))
}

#[rustfmt::skip]
fn step() -> Value {
    table(&[], [
        ("command", texts(), "A program and its arguments."),
        ("inputs", texts(), "Patterns of the files that it reads."),
        ("outputs", texts(), "The files that it writes in {out}."),
        ("depfile", text(), "A file in {out} that lists what else it read, in Make's syntax."),
        ("embed", named(text()), "Files to turn into C arrays, by the array's name."),
        ("tools", texts(), "Programs that the build host must have."),
        ("env", scalars(), "Environment variables."),
    ])
}

#[rustfmt::skip]
fn build() -> Value {
    table(&[], [
        ("launcher", text(), "A program to put before each compiler, such as sccache."),
        ("debug-info", flag(), "Keep debug information in the bundle."),
        ("sign-key", text(), "A minisign secret key."),
    ])
}

#[rustfmt::skip]
fn ci() -> Value {
    let shards = json!({ "type": "integer", "minimum": 1, "maximum": super::ci::MOST_SHARDS });
    table(&[], [
        ("image", text(), "The container image that builds and tests."),
        ("runner", text(), "GitHub's label, or GitLab's tag, of the machines to run on."),
        ("branch", text(), "The branch whose pushes are built."),
        ("shards", shards, "The most jobs to deal the matrix out to."),
        ("sign", flag(), "Whether releases are signed."),
        ("may-raise-floor", text(), "The version that may need more than the release before it."),
    ])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::Manifest;

    /// The reader lists a table's keys when it meets one that is like none of them.
    #[test]
    fn every_table_has_the_keys_of_the_reader() {
        const WHOLE: &str = "@0\n[package]\nname = 'a'\nversion = '1'\n@1\n\
            [target.x86_64-linux-gnu]\nvariants = ['x86-64']\n@2\n[build]\n@3\n[ci]\n@4\n\
            [backend.b]\n@5\n[step.s]\ncommand = ['true']\n@6\n[plugin.p]\nsources = ['a.c']\n@7\n\
            [[plugin.p.when]]\ntarget = 'x86_64'\n@8\n[[plugin.p.dlopen]]\nsoname = 'a'\n@9\n\
            [[plugin.p.data]]\nfrom = 'a'\n@10\n[library.l]\nsources = ['l.c']\n@11\n\
            [package.python]\n@12\n[package.providers]\n@13\n";
        let plugin = "/properties/plugin/additionalProperties";
        let tables = [
            "",
            "/properties/package",
            "/properties/target/additionalProperties",
            "/properties/build",
            "/properties/ci",
            "/properties/backend/additionalProperties",
            "/properties/step/additionalProperties",
            plugin,
            &format!("{plugin}/properties/when/items"),
            &format!("{plugin}/properties/dlopen/items/anyOf/1"),
            &format!("{plugin}/properties/data/items/anyOf/1"),
            "/properties/library/additionalProperties",
            "/properties/package/properties/python",
            "/properties/package/properties/providers",
        ];
        let schema = schema();
        for (index, pointer) in tables.iter().enumerate() {
            let text = WHOLE.replace(&format!("@{index}\n"), "zzzz = 1\n");
            let text = text.replace('@', "#");
            let error = Manifest::parse(text.as_bytes(), "", "/".into()).unwrap_err();
            let error = error.to_string();
            let (_, listed) = error.split_once("expected one of").expect(&error);
            let read: BTreeSet<_> = listed.split('`').skip(1).step_by(2).collect();
            let described = schema.pointer(pointer).unwrap()["properties"].as_object();
            let described = described.unwrap().keys().map(String::as_str).collect();
            assert_eq!(read, described, "{pointer}");
        }
    }
}
