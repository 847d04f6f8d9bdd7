//! Parses the numbers on a line of text.

use reticulite_queue::{Element, ensure};

use crate::Result;
use crate::error::{invalid, quote};

/// What is left of a line whose fields are separated by spaces or tabs.
#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn new(line: &'a [u8]) -> Self {
        Self(line.trim_ascii_start())
    }

    /// Whether nothing but a comment is left.
    #[inline(always)]
    pub fn is_empty(self) -> bool {
        matches!(self.0.first(), None | Some(b'%' | b'#'))
    }

    /// Moves past a field if it is exactly `length` bytes long.
    #[inline(always)]
    fn skip(&mut self, length: usize) -> bool {
        let whole = length > 0 && self.0.get(length).is_none_or(u8::is_ascii_whitespace);
        if whole {
            *self = Self::new(&self.0[length..]);
        }
        whole
    }

    #[cold]
    fn field(&mut self, what: &str) -> Result<&'a [u8]> {
        self.next().ok_or_else(|| invalid!("the line ends where {what} should be"))
    }

    /// The next field as a whole number that is not negative.
    #[inline(always)]
    pub fn whole(&mut self, what: &str) -> Result<usize> {
        let (number, length) = leading_digits(self.0);
        if self.skip(length) { Ok(number) } else { whole(self.field(what)?, what) }
    }

    /// The next field as a real number.
    #[inline(always)]
    pub fn real(&mut self, what: &str) -> Result<f64> {
        match fast_float2::parse_partial::<f64, _>(self.0) {
            Ok((number, length)) if number.is_finite() && self.skip(length) => Ok(number),
            _ => real(self.field(what)?),
        }
    }

    /// The next field as a real value, or the next two as a complex one.
    #[inline(always)]
    pub fn value<T: Element>(&mut self) -> Result<T> {
        let re = self.real("the value")?;
        Ok(T::from_parts(re, if T::KIND.is_complex() { self.real("the imaginary part")? } else { 0.0 }))
    }

    /// Refuses further fields on a line that holds `what`.
    #[inline(always)]
    pub fn finish(self, what: &str) -> Result<()> {
        ensure!(self.is_empty(), "{} is left over after {what}", quote(self.0));
        Ok(())
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        let field = self.0.split(u8::is_ascii_whitespace).next().filter(|_| !self.is_empty())?;
        self.skip(field.len());
        Some(field)
    }
}

/// The number that up to eight leading digits spell, and how many there are. All are converted at once,
/// which spares the branch on their count that a processor cannot predict.
#[inline(always)]
fn leading_digits(text: &[u8]) -> (usize, usize) {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let padded = || std::array::from_fn(|k| text.get(k).copied().unwrap_or(0));
    let digits = u64::from_le_bytes(text.first_chunk().copied().unwrap_or_else(padded)) ^ (EACH * 0x30);
    let over_nine = (digits | digits.wrapping_add(EACH * 0x76)) & (EACH * 0x80);
    let length = over_nine.trailing_zeros() / 8;
    let ones = digits.unbounded_shl(64 - 8 * length);
    let pairs = (ones * 10 + (ones >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    (((fours * 10_000 + (fours >> 32)) & 0xffff_ffff) as usize, length as usize)
}

/// A whole number that is not negative. `3.0` passes, as programs that print whole tables of reals write it.
pub fn whole(field: &[u8], what: &str) -> Result<usize> {
    ensure!(!field.contains(&b','), "{what} has a comma, in {}: separate numbers with spaces", quote(field));
    let fault = match fast_float2::parse::<f64, _>(field) {
        Ok(number) if number < 0.0 => "negative",
        Ok(number) if number >= (1u64 << 53) as f64 => "too large",
        Ok(number) if number.fract() == 0.0 => return Ok(number as usize),
        _ => "not a whole number",
    };
    Err(invalid!("{what} is {}, which is {fault}", quote(field)))
}

/// A real number as C or Fortran prints it.
pub fn real(field: &[u8]) -> Result<f64> {
    let Ok(number) = fast_float2::parse::<f64, _>(field).or_else(|_| fast_float2::parse(as_in_c(field)))
    else {
        let hint = ": write a decimal point, not a decimal comma, and separate numbers with spaces";
        return Err(invalid!(
            "{} is not a number{}",
            quote(field),
            if field.contains(&b',') { hint } else { "" }
        ));
    };
    let spelled_out = !field.iter().any(u8::is_ascii_digit);
    ensure!(number.is_finite() || spelled_out, "{} is too large for double precision", quote(field));
    Ok(number)
}

/// Respells Fortran's exponents: `1.5D+03`, and `1.5-300`, which has no room for a letter.
fn as_in_c(field: &[u8]) -> Vec<u8> {
    let mut text: Vec<_> =
        field.iter().map(|&byte| if b"dD".contains(&byte) { b'e' } else { byte }).collect();
    let bare_sign = text.windows(2).position(|pair| matches!(pair, [b'0'..=b'9' | b'.', b'+' | b'-']));
    if let Some(at) = bare_sign.filter(|_| text.contains(&b'.')) {
        text.insert(at + 1, b'e');
    }
    text
}

/// Turns an index counted from 1, along an `axis` of some length, into one counted from 0.
#[inline(always)]
pub fn from_one(index: usize, length: usize, axis: &str) -> Result<u32> {
    ensure!(index != 0, "a {axis} index is 0: this format counts from 1, so 0-based indices need 1 added");
    ensure!(index <= length, "{axis} index {index} is past the {length} {axis}s declared");
    Ok(index as u32 - 1)
}
