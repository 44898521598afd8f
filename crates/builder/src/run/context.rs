//! What all the phases of a build share.

use std::path::PathBuf;

use plugsmith_bundle::SigningKey;
use plugsmith_toolchains::Setup;

use crate::manifest::TargetSettings;
use crate::options::Options;
use crate::{Event, Manifest};

pub(super) struct Build<'a> {
    pub manifest: &'a Manifest,
    pub options: &'a Options,
    pub targets: Vec<TargetSettings>,
    pub out: PathBuf,
    pub key: Option<SigningKey>,
    pub key_file: Option<PathBuf>,
    pub setup: Setup,
    pub events: &'a (dyn Fn(Event<'_>) + Sync),
}
