//! The C library's functions on constant strings, by which a library may look up a kernel's name.

use std::cmp::Ordering;

use super::bits::Bits;
use super::machine::Machine;
use super::value::{Atom, Region, Value};

/// A longer string is taken to be unknown.
const LONGEST: usize = 256;

impl<'a> Machine<'a> {
    /// The bytes of the constant string that a value points at, without their terminator.
    fn constant_text(&self, pointer: Value) -> Option<&'a [u8]> {
        let Atom::Pointer(start) = pointer.atom else {
            return None;
        };
        let image = self.subject.image;
        let is_constant = Region::of(start) == Region::File && !image.is_writable(start);
        let bytes = is_constant.then(|| image.bytes(start))?;
        let end = bytes.iter().take(LONGEST).position(|&byte| byte == 0)?;
        Some(&bytes[..end])
    }

    pub fn text_length(&self, text: Value) -> Value {
        (self.constant_text(text))
            .map_or(Value::UNKNOWN, |it| text.with(Atom::exact(it.len() as u64)))
    }

    /// The standard gives only the sign of the result, so no caller depends on more.
    pub fn compare_texts(&self, a: Value, b: Value, limit: Option<Value>) -> Value {
        let order = || {
            let most = limit.map_or(Some(u64::MAX), |limit| limit.atom.as_exact())?;
            let [a, b] = [self.constant_text(a)?, self.constant_text(b)?]
                .map(|text| text.iter().take(most as usize));
            Some(a.cmp(b))
        };
        let bits = match order() {
            None => return Value::UNKNOWN,
            Some(Ordering::Equal) => Bits::exact(0),
            Some(Ordering::Less) => Bits::exact(u64::MAX),
            Some(Ordering::Greater) => Bits::exact(1),
        };
        a.and(b).and(limit.unwrap_or(a)).with(Atom::Number(bits))
    }
}
