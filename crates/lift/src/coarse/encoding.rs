//! The words and fields of instructions of a fixed width.

use std::ops::Range;

/// `width` bits of `word`, from bit `low`.
pub(crate) fn bits(word: u32, low: u32, width: u32) -> u32 {
    word >> low & ((1 << width) - 1)
}

/// The low `width` bits of `value` as a signed number.
pub(crate) fn signed(value: u32, width: u32) -> i64 {
    i64::from((value << (32 - width)) as i32 >> (32 - width))
}

/// The little-endian words of `bytes` with their addresses, to the end of `span`.
pub(crate) fn words(bytes: &[u8], span: Range<u64>) -> impl Iterator<Item = (u64, u32)> {
    let words = bytes
        .as_chunks()
        .0
        .iter()
        .map(|word| u32::from_le_bytes(*word));
    span.step_by(4).zip(words)
}

/// The halfword at `offset`.
pub(crate) fn halfword(bytes: &[u8], offset: u64) -> Option<u16> {
    let pair = bytes.get(offset as usize..)?.first_chunk()?;
    Some(u16::from_le_bytes(*pair))
}
