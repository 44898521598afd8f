//! What is kept of a binary once its bytes have gone.

use std::path::Path;
use std::sync::Arc;

use plugsmith_cpu::FeatureSet;
use plugsmith_elf::{Facts, Kind};
use plugsmith_input::Location;

use crate::instructions::Instructions;
use crate::report::full_name;
use crate::target::Target;
use crate::{DeviceCodeRow, Finding, GpuSupport, Skipped};

#[derive(Clone)]
pub(crate) enum Examined {
    File(Arc<File>),
    Ignored(&'static str),
    Damaged(String),
}

#[derive(Clone)]
pub(crate) struct File {
    pub location: Location,
    /// Its path in the innermost folder or archive; its name, if it was given alone.
    pub key: String,
    /// Device code alone has none.
    pub facts: Option<Arc<Facts>>,
    pub target: Target,
    /// What its code does on the target's CPU, or why that is unknown; nothing, if nobody asked.
    pub instructions: Option<Result<Instructions, String>>,
    /// Of a library that is opened to be asked for its score: the features that the CPU lacks for that.
    pub scoring: Option<FeatureSet>,
    pub gpu: GpuRemarks,
}

/// What the `gpu-*` rules say. They run in the first pass, since the names of kernels are too many to keep.
#[derive(Clone, Default)]
pub(crate) struct GpuRemarks {
    pub device_code: Vec<DeviceCodeRow>,
    pub gpus: Vec<GpuSupport>,
    pub findings: Vec<Finding>,
    pub skipped: Vec<Skipped>,
    pub notes: Vec<String>,
}

impl File {
    pub fn name(&self) -> &str {
        self.key.rsplit('/').next().unwrap_or_default()
    }

    /// The folder of its [key](Self::key).
    pub fn folder(&self) -> &str {
        self.key.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    /// The path and the member, as one name.
    pub fn full_name(&self) -> String {
        full_name(
            &self.location.file.to_string_lossy(),
            self.location.member.as_deref(),
        )
    }

    pub fn arch(&self) -> String {
        let machine = self.facts.as_ref().map(|facts| facts.machine.to_string());
        machine.unwrap_or_else(|| "gpu".to_owned())
    }

    /// Its path, unless it lies in an archive.
    pub fn on_disk(&self) -> Option<&Path> {
        self.location
            .member
            .is_none()
            .then_some(&self.location.file)
    }

    /// Its facts, if this device's loader is to be asked about it.
    pub fn loadable(&self) -> Option<&Arc<Facts>> {
        let facts = self.facts.as_ref()?;
        let dynamic = matches!(facts.kind, Kind::Library | Kind::Program);
        (dynamic && !facts.machine.is_coprocessor()).then_some(facts)
    }
}
