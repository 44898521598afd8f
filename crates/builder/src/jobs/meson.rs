//! Meson projects. They are built as a command, which has the cross file and watches the compilers.

use std::path::{Path, PathBuf};

use super::{Job, prefix, shim};
use crate::manifest::Recipe;
use crate::plan::Cell;
use crate::stamp::digest;
use crate::{Error, folder, pattern};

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
        ("prefix", prefix::INSTALLED_AS),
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
        super::word(&source),
    ]);
    let options = options
        .iter()
        .map(|(name, value)| format!("-D{name}={value}"));
    *command = words
        .chain(options)
        .map(|word| meson.folder.with(word))
        .collect();
}

/// Changes with all that Meson reads once only: it keeps a removed option and an edited default.
pub(super) fn definition(job: &Job<'_>, cell: &Cell) -> Result<Option<String>, Error> {
    let Some(meson) = &cell.meson else {
        return Ok(None);
    };
    let top = job.top_file(&meson.folder, "meson.build")?;
    let mut files = pattern::files_below(&top.with_file_name(""));
    let names = ["meson.build", "meson.options", "meson_options.txt"];
    files.retain(|path| names.iter().any(|name| path.ends_with(name)));
    let contents = files
        .iter()
        .map(|path| (path.as_os_str(), job.session.stamps.contents(path)));
    let contents: Vec<_> = contents.collect();
    Ok(Some(digest(&(
        contents,
        job.table(&cell.settings.options)?,
    ))))
}

/// The manifest's folder as Meson names it to a compiler: from its own.
pub(super) fn way_to_root(job: &Job<'_>) -> String {
    let (build, root) = (job.out().join("build"), &job.session.manifest.root);
    let shared = build.iter().zip(root).take_while(|(a, b)| a == b).count();
    let up = build.iter().skip(shared).map(|_| "..".as_ref());
    super::word(&up.chain(root.iter().skip(shared)).collect::<PathBuf>())
}

/// Writes the file for `--cross-file`.
pub(super) fn cross_file(job: &Job<'_>) -> Result<PathBuf, Error> {
    let target = &job.platform.settings.target;
    let arch = match target.arch().name() {
        name if name.starts_with("arm") => "arm".to_owned(),
        name => name.replace('-', "_"),
    };
    let system = target.android_api().map_or("linux", |_| "android");
    let text = format!(
        "[binaries]\nc = '{}'\ncpp = '{}'\nar = 'plugsmith-ar'\nstrip = 'plugsmith-strip'\nnasm = 'nasm'\n\
         pkgconfig = 'pkg-config'\npkg-config = 'pkg-config'\n\n\
         [properties]\nneeds_exe_wrapper = true\n\n\
         [host_machine]\nsystem = '{system}'\ncpu_family = '{arch}'\ncpu = '{arch}'\nendian = 'little'\n",
        shim::CC,
        shim::CXX,
    );
    let path = job.folder.join("meson-cross.ini");
    folder::update(&path, text)?;
    Ok(path)
}
