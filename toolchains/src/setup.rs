//! What set-up may do, where it keeps things, and whom it tells.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::lock::Request;
use crate::{Catalog, Error, Result, Target};

/// What set-up may do, where it keeps things, and whom it tells.
#[derive(Clone)]
pub struct Setup {
    /// The user's cache. [`Setup::default`] takes `$PLUGSMITH_CACHE`, else `plugsmith` in
    /// `$XDG_CACHE_HOME` or `~/.cache`.
    pub cache: PathBuf,
    /// Download nothing.
    pub offline: bool,
    /// The toolchains, tools and packages that have a name.
    pub catalog: Catalog,
    /// Asked before anything outside the cache is changed. The default refuses.
    pub consent: Arc<dyn Fn(&str) -> bool + Send + Sync>,
    /// Told of each slow step, in one line.
    pub progress: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Default for Setup {
    fn default() -> Self {
        let set = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        // The XDG specification says to ignore a relative path.
        let base = set("XDG_CACHE_HOME")
            .filter(|path| path.is_absolute())
            .or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let cache = set("PLUGSMITH_CACHE").or_else(|| Some(base?.join("plugsmith")));
        Self {
            cache: cache.unwrap_or_default(),
            offline: false,
            catalog: Catalog::default(),
            consent: Arc::new(|_| false),
            progress: Arc::new(|_| ()),
        }
    }
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup")
            .field("cache", &self.cache)
            .field("offline", &self.offline)
            .finish_non_exhaustive()
    }
}

/// These separate lists in `PATH`, `-Wl,`, CMake or apt, or are expanded by Make or a shell.
const UNUSABLE: &str = ":;,$\"'`\\#|*?[]<>";

impl Setup {
    /// The cache's folder for this version of its layout, once its path is known to be usable.
    pub(crate) fn root(&self) -> Result<PathBuf> {
        let refuse = |why: String| {
            Error::Invalid(format!(
                "{why}\n  help: set PLUGSMITH_CACHE to another folder"
            ))
        };
        let cache = std::path::absolute(&self.cache)
            .map_err(|_| refuse("there is no home folder to keep the cache in".into()))?;
        let Some(text) = cache.to_str() else {
            return Err(refuse(format!("the cache's path {cache:?} is not UTF-8")));
        };
        if let Some(odd) = text
            .chars()
            .find(|&c| c.is_control() || UNUSABLE.contains(c))
        {
            return Err(refuse(format!(
                "the cache's path {text:?} holds {odd:?}, which compilers and build systems \
                 take for syntax"
            )));
        }
        Ok(cache.join("v1"))
    }

    /// The same without the project's lock, for what set-up and tests use and no bundle is made with.
    pub(crate) fn unlocked(&self) -> Self {
        let mut setup = self.clone();
        setup.catalog.set_lock(None);
        setup
    }

    /// Whether the lock has fetched files for `name`, which this machine's own must not replace.
    pub(crate) fn has_pinned(&self, request: &Request, target: &Target, name: &str) -> bool {
        let lock = self.catalog.lock();
        lock.is_some_and(|lock| lock.has_pinned(request, target, name))
    }

    /// Fails, naming `what`, if nothing may be downloaded.
    pub(crate) fn online_for(&self, what: &str) -> Result<()> {
        if self.offline {
            return Err(Error::missing(what, FETCHABLE));
        }
        Ok(())
    }
}

/// The help of an [`Error::Missing`] that only `--offline` has caused.
pub(crate) const FETCHABLE: &str = "run once without --offline, and it is fetched into the cache";

/// [`host_tool`](crate::host_tool), for the code below it. Fetching a tool takes two tools itself:
/// curl to download it, and patchelf to make it run from the cache.
pub(crate) type HostTool = fn(&str, &Setup) -> Result<PathBuf>;
