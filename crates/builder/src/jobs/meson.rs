//! Meson projects. They are built as a command, which has the cross file and watches the compilers.

use std::path::PathBuf;

use super::{Job, shim};
use crate::plan::Cell;
use crate::stamp::digest;
use crate::{Error, folder, pattern};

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
