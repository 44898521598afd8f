//! What becomes exit status 0 or 1.

/// How a command that could do its job ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    /// Nothing was found at error level.
    Pass,
    /// A finding at error level, or a failed compile or test.
    Fail,
}
