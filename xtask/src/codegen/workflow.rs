//! plugsmith's own release workflow, from the parts that `plugsmith ci` uses.

use anyhow::{Result, ensure};
use plugsmith_build::Manifest;
use plugsmith_ci::Pipeline;

use super::generated::Generated;
use crate::repository;

pub(super) fn files() -> Result<Vec<Generated>> {
    let (project, path) = ("plugins/plugsmith.toml", ".github/workflows/release.yml");
    let manifest = Manifest::load(&repository().join(project))?;
    ensure!(
        manifest.version == env!("CARGO_PKG_VERSION"),
        "{project} must have plugsmith's version, since one tag releases both"
    );
    let text = Pipeline::new(&manifest, project, path)?.render_own();
    Ok(vec![Generated { path, text }])
}
