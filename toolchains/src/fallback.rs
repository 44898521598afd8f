//! The toolchain for a target that the usual one cannot serve.

use crate::catalog::Catalog;
use crate::process::which;
use crate::{Libc, Target, compiler, debian};

impl Catalog {
    /// The toolchain for a target whose manifest names none, where that is not the usual one: one
    /// that reaches the release `glibc`, or one that a machine with no apt and no compiler can fetch.
    pub fn fallback(&self, target: &Target, glibc: Option<&str>) -> Option<&'static str> {
        if target.libc() != Libc::Glibc || target.vendor().is_some() {
            return None;
        }
        let has_gcc = || {
            let is_replaced = self
                .toolchains
                .get("gcc")
                .is_some_and(|it| it.debian.is_empty());
            is_replaced
                || debian::available()
                || which(&format!("{}-gcc", target.names().gnu)).is_some()
                || target.is_host() && which("gcc").is_some()
        };
        match (compiler::conda::reaches(target, glibc), glibc) {
            (true, Some(_)) => Some("conda"),
            (false, Some(_)) => Some("zig"),
            (true, None) if !has_gcc() => Some("conda"),
            _ => None,
        }
    }
}
