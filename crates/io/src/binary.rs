//! Moves arrays of fixed-width numbers between files and memory.

use std::io::{Read, Write};

use rayon::prelude::*;
use reticulite_queue::Element;

use crate::Result;
use crate::limits::zeros;

/// The numbers converted at a time: few enough to stay in cache.
const RUN: usize = 1 << 15;

/// The layout of one number in a file.
#[derive(Clone, Copy)]
pub struct Layout {
    pub class: Class,
    /// 1, 2, 4 or 8 for an integer, 4 or 8 for a real, and twice that for a complex number.
    pub bytes: usize,
    pub big_endian: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Class {
    Signed,
    Unsigned,
    Real,
    Complex,
}

impl Layout {
    #[inline(always)]
    fn bits(self, bytes: &[u8]) -> u64 {
        let big = match *bytes {
            [a, b, c, d] => u32::from_be_bytes([a, b, c, d]).into(),
            [a, b, c, d, e, f, g, h] => u64::from_be_bytes([a, b, c, d, e, f, g, h]),
            _ => bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        };
        if self.big_endian { big } else { big.swap_bytes() >> (64 - 8 * bytes.len()) }
    }

    /// Decodes an integer.
    #[inline(always)]
    pub fn integer(self, bytes: &[u8]) -> i64 {
        let spare = if self.class == Class::Signed { 64 - 8 * bytes.len() } else { 0 };
        (self.bits(bytes) as i64) << spare >> spare
    }

    /// Decodes an index. One that is negative or too large becomes `u32::MAX`, which is outside any matrix.
    #[inline(always)]
    pub fn index(self, bytes: &[u8]) -> u32 {
        self.integer(bytes).try_into().unwrap_or(u32::MAX)
    }

    /// Decodes a number of any class.
    #[inline(always)]
    pub fn value<T: Element>(self, bytes: &[u8]) -> T {
        let float = |bytes: &[u8]| match bytes.len() {
            4 => f32::from_bits(self.bits(bytes) as u32).into(),
            _ => f64::from_bits(self.bits(bytes)),
        };
        match self.class {
            Class::Signed => T::from_parts(self.integer(bytes) as f64, 0.0),
            Class::Unsigned => T::from_parts(self.bits(bytes) as f64, 0.0),
            Class::Real => T::from_parts(float(bytes), 0.0),
            Class::Complex => {
                T::from_parts(float(&bytes[..bytes.len() / 2]), float(&bytes[bytes.len() / 2..]))
            }
        }
    }

    /// Reads a number for each slot. Threads take turns to read, and decode side by side.
    pub fn fill<T: Send>(
        self,
        reader: &mut (impl Read + Send),
        slots: &mut [T],
        store: impl Fn(&mut T, &[u8]) + Sync,
    ) -> Result<()> {
        let runs = slots.chunks_mut(RUN).map(|slots| {
            let mut bytes = vec![0; slots.len() * self.bytes];
            reader.read_exact(&mut bytes).map(|()| (slots, bytes))
        });
        runs.par_bridge().try_for_each(|run| {
            let (slots, bytes) = run?;
            let mut decode = |width| {
                slots.iter_mut().zip(bytes.chunks_exact(width)).for_each(|(slot, bytes)| store(slot, bytes));
            };
            // Constant widths let the compiler drop the choice of width from the loop.
            match self.bytes {
                4 => decode(4),
                8 => decode(8),
                width => decode(width),
            }
            Ok(())
        })
    }

    /// Reads `count` numbers, each through `decode`.
    pub fn read<T: bytemuck::Zeroable + Send>(
        self,
        reader: &mut (impl Read + Send),
        count: usize,
        decode: impl Fn(Self, &[u8]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let mut numbers = zeros(count)?;
        self.fill(reader, &mut numbers, |slot, bytes| *slot = decode(self, bytes))?;
        Ok(numbers)
    }

    /// Writes the low bytes of each word, as many as an integer or a real part has.
    pub fn write_words(self, out: &mut dyn Write, words: impl IntoIterator<Item = u64>) -> Result<()> {
        let width = if self.class == Class::Complex { self.bytes / 2 } else { self.bytes };
        let mut bytes = Vec::new();
        for word in words {
            let word = if self.big_endian { word.swap_bytes() >> (64 - 8 * width) } else { word };
            bytes.extend(word.to_le_bytes());
            bytes.truncate(bytes.len() - (8 - width));
            if bytes.len() >= 8 * RUN {
                out.write_all(&bytes)?;
                bytes.clear();
            }
        }
        Ok(out.write_all(&bytes)?)
    }

    /// The double-precision layout that holds a `T`.
    pub fn of_values<T: Element>(big_endian: bool) -> Self {
        let class = if T::KIND.is_complex() { Class::Complex } else { Class::Real };
        Self { class, bytes: T::KIND.wide().bytes(), big_endian }
    }

    /// The narrower of the two usual integer layouts that holds `largest`.
    pub fn of_indices(largest: usize, big_endian: bool) -> Self {
        Self { class: Class::Signed, bytes: if i32::try_from(largest).is_ok() { 4 } else { 8 }, big_endian }
    }
}

/// Writes values in double precision.
pub fn write_values<T: Element>(out: &mut dyn Write, values: &[T], big_endian: bool) -> Result<()> {
    let parts =
        |value: &T| <[f64; 2]>::from(value.parts()).into_iter().take(1 + usize::from(T::KIND.is_complex()));
    Layout::of_values::<T>(big_endian).write_words(out, values.iter().flat_map(parts).map(f64::to_bits))
}
