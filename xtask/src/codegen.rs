//! `cargo xtask codegen`: the sources that are generated, and committed so that installing
//! plugsmith needs no libclang and the Yocto layer no Cargo.

mod abi;
mod crates;
mod generated;
mod selector;
mod workflow;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::repository;
use generated::Generated;

#[derive(clap::Args)]
pub struct Args {
    /// Write nothing, and fail if a committed file is stale
    #[arg(long)]
    check: bool,
}

pub fn run(args: Args) -> Result<()> {
    let files = files()?;
    if args.check {
        return check(&files, repository());
    }
    for file in files.iter().filter(|file| !file.is_current(repository())) {
        fs::write(repository().join(file.path), &file.text)
            .with_context(|| format!("cannot write {}", file.path))?;
        eprintln!("wrote {}", file.path);
    }
    Ok(())
}

fn files() -> Result<Vec<Generated>> {
    let mut files = Vec::new();
    for generate in [abi::files, crates::files, selector::files, workflow::files] {
        files.extend(generate()?);
    }
    Ok(files)
}

fn check(files: &[Generated], root: &Path) -> Result<()> {
    let stale = files.iter().filter(|file| !file.is_current(root));
    let stale: Vec<_> = stale.map(|file| file.path).collect();
    ensure!(
        stale.is_empty(),
        "stale: {}; run `cargo xtask codegen`",
        stale.join(", ")
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn committed_files_are_current() {
        check(&files().unwrap(), repository()).unwrap();
    }

    #[test]
    fn changed_and_absent_files_are_named() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("same"), "new").unwrap();
        fs::write(root.path().join("changed"), "old").unwrap();
        let files = ["same", "changed", "absent"].map(|path| Generated {
            path,
            text: "new".into(),
        });
        assert_eq!(
            check(&files, root.path()).unwrap_err().to_string(),
            "stale: changed, absent; run `cargo xtask codegen`"
        );
    }
}
