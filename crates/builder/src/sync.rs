//! Locks that outlast a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A job that panics ends the build, so the others need not panic in their turn.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
