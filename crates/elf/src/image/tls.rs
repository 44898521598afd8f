//! What a file says of its thread-local storage.

#[derive(Default)]
pub(super) struct Thread {
    /// The address of what each thread's block starts as.
    pub template: u64,
    /// How much of the template is in the file. The rest of the block is zero.
    pub stored: u64,
    pub size: u64,
    pub align: u64,
    /// Sorted by slot.
    pub slots: Vec<Slot>,
}

/// A word that the loader fills for the sake of a thread-local variable.
pub(super) struct Slot {
    pub address: u64,
    pub content: Content,
    /// Its offset in this file's block, unless it is another library's.
    pub variable: Option<u64>,
    /// The address of its symbol, or of the extern that stands for that. Zero in an object file.
    pub symbol: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Content {
    /// The distance from the thread pointer.
    Distance,
    /// The first half of the argument of `__tls_get_addr`.
    Module,
    /// The second half.
    Offset,
    Descriptor,
}
