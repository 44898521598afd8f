//! What a tree is configured with.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::jobs::shim::{self, Shims};
use crate::jobs::{Done, Job, device};
use crate::plan::{Cell, INSTALLED_AS};
use crate::words::word;
use crate::{Error, folder};

/// The toolchain's own file, with our scripts for its compilers.
pub(in crate::jobs) fn toolchain_file(job: &Job<'_>, shims: &Shims) -> Result<PathBuf, Error> {
    let mut text = job
        .platform
        .toolchain
        .cmake_toolchain_file(&job.variant.cpu);
    for (language, name) in [("C", shim::CC), ("CXX", shim::CXX), ("ASM", shim::CC)] {
        text += &format!(
            "set(CMAKE_{language}_COMPILER [==[{}]==])\n",
            shims.folder.join(name).display()
        );
    }
    for prefix in job.prefixes_linked().iter().rev() {
        for list in ["CMAKE_FIND_ROOT_PATH", "CMAKE_PREFIX_PATH"] {
            text += &format!("list(INSERT {list} 0 [==[{}]==])\n", prefix.display());
        }
    }
    let path = job.folder.join("toolchain.cmake");
    folder::update(&path, text)?;
    Ok(path)
}

pub(super) fn defines(
    job: &Job<'_>,
    cells: &[&Cell],
    shims: &Shims,
) -> Done<Vec<(String, String)>> {
    let cell = cells[0];
    // The scripts have these too, but projects and compiler caches look for them here.
    let cpu = if job.overriding(&shims.flags.users()).is_some() {
        String::new()
    } else {
        job.variant.flags.join(" ")
    };
    let optimisation = shims
        .flags
        .users()
        .into_iter()
        .rfind(|flag| flag.starts_with("-O"));
    let mut defines = BTreeMap::from([
        (
            "CMAKE_TOOLCHAIN_FILE".to_owned(),
            word(&toolchain_file(job, shims)?),
        ),
        (
            "CMAKE_POSITION_INDEPENDENT_CODE".to_owned(),
            "ON".to_owned(),
        ),
        // The scripts set the bundle's run path; CMake's would name the build folder.
        ("CMAKE_SKIP_RPATH".to_owned(), "ON".to_owned()),
    ]);
    for language in ["C", "CXX", "ASM"] {
        defines.insert(format!("CMAKE_{language}_FLAGS"), cpu.clone());
        // Or the -O3 of a release build would override the manifest's choice.
        defines.extend(optimisation.iter().map(|flag| {
            (
                format!("CMAKE_{language}_FLAGS_RELEASE"),
                format!("{flag} -DNDEBUG"),
            )
        }));
    }
    defines.extend(optimisation.map(|flag| {
        (
            "CMAKE_CUDA_FLAGS_RELEASE".to_owned(),
            format!("-Xcompiler={flag} -DNDEBUG"),
        )
    }));
    defines.extend(device::cmake_defines(job, cells, shims)?);
    if cell.library.is_some() {
        let own = [
            (
                "BUILD_SHARED_LIBS",
                if cell.is_static() { "OFF" } else { "ON" },
            ),
            ("CMAKE_INSTALL_PREFIX", INSTALLED_AS),
            ("CMAKE_INSTALL_LIBDIR", "lib"),
        ];
        defines.extend(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }
    defines.extend(job.table(&cell.settings.options)?);
    Ok(defines.into_iter().collect())
}
