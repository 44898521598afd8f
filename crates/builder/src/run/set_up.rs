//! Before the jobs: the toolchains, and the compiler launcher.

use std::collections::BTreeSet;
use std::path::Path;

use plugsmith_os::At;

use super::context::Build;
use crate::optional::{self, Skipped};
use crate::plan::Plan;
use crate::platform::Platform;
use crate::{Error, Event, folder};

impl Build<'_> {
    /// Takes the optional backends that lack their SDK out of the plan, and sets up for the rest.
    pub(super) fn set_up(
        &self,
        plan: &mut Plan,
        whole: &Plan,
        folder: &Path,
    ) -> Result<(Vec<Platform>, Vec<Skipped>), Error> {
        let (mut platforms, mut all_skipped) = (Vec::new(), Vec::new());
        for target in &self.targets {
            let choice = self.manifest.toolchain(
                target,
                self.options.toolchain.as_deref(),
                &self.setup.catalog,
            )?;
            let skipped = optional::skipped(
                self.manifest,
                target,
                choice.as_deref(),
                (&plan.cells, &whole.cells),
                &self.setup,
            )?;
            plan.cells
                .retain(|cell| !skipped.iter().any(|skipped| skipped.covers(cell)));
            all_skipped.extend(skipped);
            let cells: Vec<_> = plan
                .cells
                .iter()
                .filter(|cell| cell.target == target.name)
                .collect();
            let optional = cells.iter().filter(|cell| cell.optional);
            let optional: BTreeSet<_> = optional.filter_map(|it| it.backend.as_ref()).collect();
            for backend in optional {
                let found = format!(
                    "the SDK of the optional backend `{backend}` for {}",
                    target.name
                );
                (self.events)(Event::Working("Found", &found));
            }
            if !cells.is_empty() {
                folder::create(&folder.join(&target.name))?;
                platforms.push(Platform::set_up(
                    self.manifest,
                    target,
                    choice.as_deref(),
                    &cells,
                    &self.setup,
                )?);
            }
        }
        let lacks_sysroot = |platform: &&Platform| platform.toolchain.device_sysroot().is_none();
        if self.options.system_package
            && let Some(platform) = platforms.iter().find(lacks_sysroot)
        {
            return Err(Error::Input(format!(
                "a system package needs the system's sysroot, and the toolchain `{}` has none\n  \
                 help: use an SDK, or `--toolchain env` with --sysroot in CC",
                platform.toolchain.name()
            )));
        }
        plan.drop_unused_steps();
        if platforms.is_empty() && self.options.shard.is_none() {
            let reasons: Vec<_> = all_skipped
                .iter()
                .map(|skipped| format!("\n  {skipped}"))
                .collect();
            return Err(Error::Input(format!(
                "nothing to build: every backend was skipped{}",
                reasons.concat()
            )));
        }
        Ok((platforms, all_skipped))
    }

    pub(super) fn launcher(&self) -> Result<Vec<String>, Error> {
        let line = self
            .options
            .launcher
            .as_ref()
            .or(self.manifest.launcher.as_ref());
        let line = line.map_or("", String::as_str);
        let words = if Path::new(line).is_file() {
            Some(vec![line.to_owned()])
        } else {
            shlex::split(line)
        };
        let mut words = words
            .ok_or_else(|| Error::Input(format!("the launcher `{line}` has an unclosed quote")))?;
        if let Some(program) = words.first_mut() {
            let path = match (program.contains('/'), &self.options.launcher) {
                (false, _) => plugsmith_toolchains::host_tool(program, &self.setup)?,
                (true, Some(_)) => {
                    std::path::absolute(&*program).at("resolve", Path::new(program))?
                }
                (true, None) => self.manifest.root.join(&*program),
            };
            *program = path.to_string_lossy().into_owned();
        }
        Ok(words)
    }
}
