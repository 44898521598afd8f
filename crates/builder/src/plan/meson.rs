//! The command that builds a Meson project.

use std::path::Path;

use super::Cell;
use super::cell::INSTALLED_AS;
use crate::manifest::Recipe;
use crate::words::word;

/// Its arguments are `{out}`, the job limit, the library's file name there and here, whether to
/// install, and those of `meson setup`.
const SCRIPT: &str = r#"set -e
out=$0 jobs=$1 theirs=$2 ours=$3 installs=$4
shift 4
quietly() { "$@" >"$out/log" 2>&1 || { cat "$out/log"; exit 1; }; }
[ -f "$out/build/build.ninja" ] ||
    quietly meson setup --cross-file "$PLUGSMITH_MESON_CROSS_FILE" "$out/build" "$@"
quietly env NINJA_STATUS='[plugsmith] ' ninja -C "$out/build" -j "$jobs"
grep -v -e '^\[plugsmith\] ' -e '^ninja: ' "$out/log" || true
library=$(find "$out/build" -name "$theirs" | sort | head -n 1)
[ -n "$library" ] || { echo "Meson built no $theirs; \`meson-target\` names another"; exit 1; }
ln -sf "$library" "$out/$ours"
rm -rf "$out/installed"
! $installs || quietly meson install -C "$out/build" --no-rebuild --destdir "$out/installed"
"#;

/// Gives the cell of a Meson project its command.
pub fn write_command(cell: &mut Cell) {
    let (file, is_static) = (cell.file_name(), cell.is_static());
    let (Some(meson), Recipe::Command { command, .. }) = (&cell.meson, &mut cell.recipe) else {
        return;
    };
    let settings = &cell.settings;
    let flags = [&settings.cflags, &settings.conlyflags, &settings.cxxflags];
    // The -O3 of a release build would override the manifest's choice.
    let is_optimised = flags
        .into_iter()
        .flatten()
        .any(|it| it.value.starts_with("-O"));
    let (kind, extension) = if is_static {
        ("static", "a")
    } else {
        ("shared", "so")
    };
    let source = &meson.folder.value;
    let source = Path::new(".").join(source.strip_suffix("meson.build").unwrap_or(source));
    let mut options = std::collections::BTreeMap::from([
        ("buildtype", if is_optimised { "plain" } else { "release" }),
        ("b_ndebug", "true"),
        ("default_library", kind),
        ("wrap_mode", "nodownload"),
        ("prefix", INSTALLED_AS),
        ("libdir", "lib"),
    ]);
    for (name, value) in &settings.options {
        // The manifest's `true` and `false` are read as CMake spells them.
        let value = value.as_ref().map(|text| match text.value.as_str() {
            "ON" => "true",
            "OFF" => "false",
            other => other,
        });
        options.extend(value.map(|value| (name.as_str(), value)));
    }
    let script = SCRIPT.replace('{', "{{").replace('}', "}}");
    let words = ["sh", "-c", &script, "{out}", "{jobs}"].map(String::from);
    let words = words.into_iter().chain([
        format!("lib{}.{extension}", meson.meson_target),
        file,
        cell.library.is_some().to_string(),
        word(&source),
    ]);
    let options = options
        .iter()
        .map(|(name, value)| format!("-D{name}={value}"));
    *command = words
        .chain(options)
        .map(|word| meson.folder.with(word))
        .collect();
}
