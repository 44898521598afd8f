//! What a bundle holds for its host application and for its packages.

use plugsmith_bundle::{Data, SELECTOR, STATIC_SELECTOR};
use plugsmith_harness::{build_selector, build_static_selector};
use plugsmith_package::{Format, Settings};

use crate::jobs::Job;
use crate::programs::{self, Compile};
use crate::{Error, folder};

/// Each with its path from the bundle's folder. `job` is that of any of the target's plugins.
pub(crate) fn files(job: &Job<'_>) -> Result<Vec<Data>, Error> {
    let (session, target) = (job.session, &job.platform.settings);
    let (manifest, packaging) = (session.manifest, &session.manifest.packaging);
    let settings = manifest.packages(target);
    // On Android, the AAR is the SDK.
    let has_sdk = packaging.headers.is_some() && target.target.android_api().is_none();
    let mut files = Vec::new();
    let headers = packaging.headers.iter().flatten().map(|it| ("include", it));
    let python = packaging
        .python
        .iter()
        .map(|it| (Settings::PYTHON_FOLDER, it));
    for (folder, entry) in headers.chain(python) {
        for Data { from, to } in job.placed(entry)? {
            // Python writes its caches beside the sources whenever those are run.
            let below = crate::pattern::files_below(&from).into_iter();
            for file in below.filter(|file| file.iter().all(|part| part != "__pycache__")) {
                let within = file.strip_prefix(&from).unwrap_or(&file).to_string_lossy();
                let parts = [folder, &to, &within]
                    .into_iter()
                    .filter(|part| !part.is_empty());
                let to = Vec::from_iter(parts).join("/");
                files.push(Data { from: file, to });
            }
        }
    }
    let mut texts = match has_sdk {
        true => plugsmith_package::sdk_files(&manifest.name, &manifest.version)?,
        false => Vec::new(),
    };
    if settings != Settings::default() {
        texts.push((Settings::FILE_NAME.to_owned(), settings.to_json()));
    }
    for (to, text) in texts {
        // No variant's folder has a name that starts with a dot.
        let from = session.folder.join(&target.name).join(".sdk").join(&to);
        folder::update(&from, text)?;
        files.push(Data { from, to });
    }
    let libraries: [(_, _, Compile); 2] = [
        (
            has_sdk || settings.formats.contains(&Format::Wheel),
            SELECTOR,
            build_selector,
        ),
        (has_sdk, STATIC_SELECTOR, build_static_selector),
    ];
    for (_, to, compile) in libraries.into_iter().filter(|(is_wanted, ..)| *is_wanted) {
        let name = to.rsplit('/').next().unwrap_or(to);
        let from = programs::compiled(session, job.platform, name, compile)?;
        files.push(Data {
            from,
            to: to.to_owned(),
        });
    }
    Ok(files)
}
