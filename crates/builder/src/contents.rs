//! What goes into a target's bundle: its libraries, the doctor, data and licences.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use plugsmith_audit::Device;
use plugsmith_bundle::{Extras, Spec, Staged};
use plugsmith_toolchains::Setup;

use crate::folder::SCRATCH;
use crate::jobs::{Job, Product, Session};
use crate::manifest::{Recipe, Text, Variant};
use crate::materials::{Materials, usual_licenses};
use crate::plan::{Cell, needed};
use crate::platform::Platform;
use crate::stamp::digest;
use crate::surroundings::libraries_in;
use crate::{Error, pattern, programs, sdk, words};

/// What is to go into one target's bundle.
pub(crate) struct Contents<'a> {
    platform: &'a Platform,
    spec: Spec<'static>,
    extras: Extras,
}

impl<'a> Contents<'a> {
    pub fn gather(
        session: &Session<'_>,
        platform: &'a Platform,
        variants: &[&Variant],
        products: &[(&Cell, Product)],
        doctor: Option<PathBuf>,
    ) -> Result<Self, Error> {
        let manifest = session.manifest;
        let (target, toolchain) = (&platform.settings, &platform.toolchain);
        let variant = |variant: &&Variant| plugsmith_bundle::Variant {
            name: variant.name.clone(),
            cpu: variant.cpu.clone(),
        };
        let mut spec = Spec {
            name: manifest.name.clone(),
            version: manifest.version.clone(),
            target: target.name.clone(),
            license: manifest.license.clone(),
            variants: variants.iter().map(variant).collect(),
            device: device(platform),
            doctor,
            waivers: manifest.waivers.clone(),
            policy: manifest.policy.clone(),
            expect_sysroot: session.system_package,
            objcopy: toolchain
                .tool("objcopy")
                .filter(|_| !manifest.debug_info && !session.system_package)
                .map(|path| vec![path.into()]),
            scratch: Some(session.folder.join(SCRATCH)),
            ..Spec::default()
        };
        let mut extras = Extras::default();
        for (cell, product) in products
            .iter()
            .filter(|(cell, _)| cell.target == target.name)
        {
            let job = session.job(cell);
            if spec.plugins.is_empty() {
                spec.license_files = licenses(&job)?;
                extras.files = sdk::files(&job)?;
            }
            let plugin = with_folders(&job, cell, product, &mut spec.search)?;
            spec.plugins.push(plugin);
        }
        let cells = products.iter().map(|(cell, _)| *cell);
        let cells = cells.filter(|cell| cell.target == target.name);
        for cell in cells.clone().chain(needed(cells)) {
            add_files(&session.job(cell), cell, &mut spec)?;
        }
        let materials = Materials::of_sources(session, &of_target(products, platform))?;
        spec.licenses.extend(materials.licenses);
        extras.components = materials.components;
        for files in [&mut spec.data, &mut spec.licenses] {
            let mut seen = BTreeSet::new();
            files.retain(|it| seen.insert((it.from.clone(), it.to.clone())));
        }
        keep_out_of_build_folder(session, spec.data.iter().chain(&spec.licenses))?;
        extras.predicates = manifest.predicates.clone();
        platform.describe(&mut extras);
        Ok(Self {
            platform,
            spec,
            extras,
        })
    }

    /// Adds the static libraries that the plugins were linked with, and returns their files. Finding
    /// their packages takes long, so it is left until the bundle is known to be out of date.
    pub fn add_archives(
        &mut self,
        session: &Session<'_>,
        products: &[(&Cell, Product)],
    ) -> Vec<PathBuf> {
        let materials = Materials::of_archives(session, &of_target(products, self.platform));
        self.spec.licenses.extend(materials.licenses);
        self.extras.components.extend(materials.components);
        materials.archives
    }

    /// The files whose contents decide the bundle, apart from the libraries that it draws on.
    pub fn files(&self) -> Vec<PathBuf> {
        let spec = &self.spec;
        let plugins = spec
            .plugins
            .iter()
            .flat_map(|plugin| plugin.libraries.iter().chain([&plugin.path]));
        let data = spec
            .data
            .iter()
            .chain(&spec.licenses)
            .chain(&self.extras.files)
            .flat_map(|data| {
                walkdir::WalkDir::new(&data.from)
                    .follow_links(true)
                    .sort_by_file_name()
            })
            .filter_map(|entry| Some(entry.ok()?.into_path()));
        plugins
            .chain(&spec.license_files)
            .chain(&spec.doctor)
            .cloned()
            .chain(data)
            .chain(spec.objcopy.iter().flatten().map(PathBuf::from))
            .collect()
    }

    /// Changes with everything else that decides it.
    pub fn key(&self, session: &Session<'_>) -> String {
        let spec = &self.spec;
        let given = spec.plugins.iter().flat_map(|plugin| {
            [
                &plugin.build_folders,
                &plugin.variant_search,
                &plugin.search,
            ]
        });
        let given = given
            .flatten()
            .chain(self.platform.toolchain.library_dirs())
            .map(PathBuf::as_path);
        let folders: BTreeSet<_> = given
            .chain(
                spec.plugins
                    .iter()
                    .filter_map(|plugin| plugin.path.parent()),
            )
            .collect();
        let libraries: Vec<_> = folders.into_iter().map(libraries_in).collect();
        let plugins = spec.plugins.iter().map(|it| {
            let folders = [
                &it.libraries,
                &it.build_folders,
                &it.variant_search,
                &it.search,
            ];
            (it.path.as_os_str(), folders.map(|it| names(it)))
        });
        let placed = [&spec.data, &spec.licenses, &self.extras.files]
            .map(|entries| Vec::from_iter(entries.iter().map(|it| (it.from.as_os_str(), &it.to))));
        let variants = spec.variants.iter().map(|it| {
            let features = it.cpu.features().iter().map(|feature| feature.name());
            (&it.name, it.cpu.name(), Vec::from_iter(features))
        });
        let device = &spec.device;
        // The rest of the spec is the manifest's text, as the plan has expanded it.
        digest(&(
            (
                &session.manifest.source.text,
                session.plan,
                session.system_package,
            ),
            (
                Vec::from_iter(variants),
                Vec::from_iter(plugins),
                names(&spec.search),
                placed,
            ),
            (
                self.platform.toolchain.identity(),
                device.glibc.map(|it| it.to_string()),
                device.page_size,
            ),
            (
                names(&self.files()),
                libraries,
                serde_json::json!(self.extras.components).to_string(),
            ),
            (programs::running(), std::env::var_os("SOURCE_DATE_EPOCH")),
        ))
    }

    /// Assembles the bundle and audits it. Also returns the licences that packages have for it.
    pub fn stage(self, setup: &Setup) -> Result<(Staged, Vec<PathBuf>), Error> {
        let (sender, licenses) = std::sync::mpsc::channel();
        let patchelf = || {
            plugsmith_toolchains::host_tool("patchelf", setup).map_err(|error| error.to_string())
        };
        let origin = |library: &Path| {
            crate::origin::packaged_origin(library)
                .inspect(|origin| drop(sender.send(origin.licenses.clone())))
        };
        let spec = Spec {
            patchelf: Some(&patchelf),
            origin: Some(&origin),
            ..self.spec
        };
        let staged = plugsmith_bundle::stage_with(&spec, &self.extras)?;
        Ok((staged, licenses.try_iter().flatten().collect()))
    }
}

fn keep_out_of_build_folder<'d>(
    session: &Session<'_>,
    mut inputs: impl Iterator<Item = &'d plugsmith_bundle::Data>,
) -> Result<(), Error> {
    let holds_it = |path: &Path| {
        path.canonicalize()
            .is_ok_and(|it| session.folder.starts_with(it))
    };
    match inputs.find(|data| holds_it(&data.from)) {
        Some(data) => Err(Error::Input(format!(
            "the build folder {} lies in the input {}; choose another with --build-dir",
            session.folder.display(),
            data.from.display()
        ))),
        None => Ok(()),
    }
}

fn of_target<'p, 'c>(
    products: &'p [(&'c Cell, Product)],
    platform: &Platform,
) -> Vec<&'p (&'c Cell, Product)> {
    let own = products
        .iter()
        .filter(|(cell, _)| cell.target == platform.settings.name);
    own.collect()
}

fn names(paths: &[PathBuf]) -> Vec<&OsStr> {
    paths.iter().map(|path| path.as_os_str()).collect()
}

fn device(platform: &Platform) -> Device {
    let (target, toolchain) = (&platform.settings, &platform.toolchain);
    Device {
        sysroot: toolchain.device_sysroot().map(Path::to_owned),
        library_folders: toolchain.library_dirs().to_vec(),
        glibc: toolchain
            .limits()
            .glibc
            .as_ref()
            .and_then(|version| version.parse().ok()),
        page_size: target.page_size.or(toolchain.limits().page_size),
        provided: target.provided.clone(),
        ..Device::default()
    }
}

fn plugin(cell: &Cell, product: &Product) -> plugsmith_bundle::Plugin {
    let values = |texts: &[Text]| texts.iter().map(|text| text.value.clone()).collect();
    let dlopen = cell
        .settings
        .dlopen
        .iter()
        .map(|library| plugsmith_bundle::Dlopen {
            soname: library.soname.clone(),
            optional: library.priority != "required",
        });
    plugsmith_bundle::Plugin {
        name: cell.name.clone(),
        variant: cell.variant.clone(),
        backend: cell.backend.clone(),
        path: product.path.clone(),
        file_name: None,
        compiled: !matches!(cell.recipe, Recipe::Prebuilt { .. }),
        libraries: product.libraries.clone(),
        build_folders: product.search.clone(),
        variant_search: Vec::new(),
        search: Vec::new(),
        dlopen: dlopen.collect(),
        gpus: values(&cell.settings.gpus),
        kernels: values(&cell.settings.kernels),
    }
}

/// A plugin with the folders of all its libraries. Those of the floor's are added to `shared`.
fn with_folders(
    job: &Job<'_>,
    cell: &Cell,
    product: &Product,
    shared: &mut Vec<PathBuf>,
) -> Result<plugsmith_bundle::Plugin, Error> {
    let session = job.session;
    let mut plugin = plugin(cell, product);
    // A folder that is named after the variant holds libraries for that variant alone.
    let mut folders = search_folders(job, cell)?;
    if matches!(cell.recipe, Recipe::Prebuilt { .. }) {
        folders.push(product.path.with_file_name(""));
    }
    for library in &cell.links {
        let job = session.job(library);
        folders.extend(search_folders(&job, library)?);
        let lib = job.prefix().join("lib");
        let is_for_floor = library.library.as_ref().is_some_and(|it| it.floor);
        if is_for_floor && !shared.contains(&lib) {
            shared.push(lib.clone());
        }
        match library.recipe {
            Recipe::Prebuilt { .. } if is_for_floor => &mut plugin.search,
            Recipe::Prebuilt { .. } => &mut plugin.variant_search,
            _ => &mut plugin.build_folders,
        }
        .push(lib);
    }
    for folder in folders {
        let within = folder
            .strip_prefix(&session.manifest.root)
            .unwrap_or(&folder);
        let is_its_own = within.iter().any(|part| part == cell.variant.as_str());
        if is_its_own {
            &mut plugin.variant_search
        } else {
            &mut plugin.search
        }
        .push(folder);
    }
    Ok(plugin)
}

/// Where libraries that others built are looked for.
fn search_folders(job: &Job<'_>, cell: &Cell) -> Result<Vec<PathBuf>, Error> {
    let mut folders = Vec::new();
    for folder in &cell.settings.search {
        folders.push(job.existing(folder)?);
    }
    // What is linked by its path, or from a folder of `-L`, is found where the link found it.
    for library in cell
        .settings
        .link
        .iter()
        .filter(|library| library.value.contains(".so"))
    {
        folders.extend(
            job.existing(library)
                .ok()
                .map(|path| path.with_file_name("")),
        );
    }
    let flags = job.words(&cell.settings.ldflags)?;
    folders.extend(
        words::values(&flags, "-L")
            .map(|folder| job.root().join(folder))
            .filter(|folder| folder.is_dir()),
    );
    Ok(folders)
}

/// Adds a cell's `data` and `licenses`.
fn add_files(job: &Job<'_>, cell: &Cell, spec: &mut Spec<'_>) -> Result<(), Error> {
    for (entries, files) in [
        (&cell.settings.data, &mut spec.data),
        (&cell.settings.licenses, &mut spec.licenses),
    ] {
        for entry in entries {
            files.extend(job.placed(entry)?);
        }
    }
    Ok(())
}

fn licenses(job: &Job<'_>) -> Result<Vec<PathBuf>, Error> {
    let manifest = job.session.manifest;
    let paths = match &manifest.license_files {
        Some(patterns) => job.paths(patterns)?,
        None => usual_licenses(&manifest.root)
            .map(|path| manifest.root.join(path))
            .collect(),
    };
    Ok(paths
        .iter()
        .flat_map(|path| pattern::files_below(path))
        .collect())
}
