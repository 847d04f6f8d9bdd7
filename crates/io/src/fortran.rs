//! Reads lines of numbers laid out by a Fortran format such as `(16I5)` or `(1P,3D24.15)`.

use reticulite_queue::ensure;

use crate::Result;
use crate::error::{invalid, quote};
use crate::numbers::{self, Fields};
use crate::text::Text;

/// One edit descriptor, repeated along the line.
#[derive(Clone, Copy)]
pub struct Format {
    per_line: usize,
    width: usize,
    letter: char,
    decimals: i32,
    /// The power of ten by which a number without an exponent was multiplied when it was written.
    scale: i32,
}

/// The parenthesised formats on a line.
pub fn formats(line: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut depth = 0;
    let closes = move |byte: &u8| {
        depth += i32::from(*byte == b'(') - i32::from(*byte == b')');
        *byte == b')' && depth == 0
    };
    line.split_inclusive(closes).map(<[u8]>::trim_ascii)
}

impl Format {
    pub fn parse(format: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(format).to_uppercase().replace([' ', '\t', '(', ')', ','], "");
        let parse = || {
            let (scale, text) = text.split_once('P').unwrap_or(("0", &text));
            let (repeat, text) = text.split_at(text.find(['I', 'E', 'D', 'F', 'G'])?);
            let mut sizes = text[1..].trim_start_matches(['S', 'N']).split(['.', 'E']).map(str::parse::<u8>);
            Some(Self {
                per_line: if repeat.is_empty() {
                    1
                } else {
                    repeat.parse().ok().filter(|&count| count > 0)?
                },
                width: sizes.next()?.ok().filter(|&width| width > 0)?.into(),
                letter: text.chars().next()?,
                decimals: sizes.next().unwrap_or(Ok(0)).ok()?.into(),
                scale: scale.parse::<i8>().ok()?.into(),
            })
        };
        parse()
            .ok_or_else(|| invalid!("{} is not a Fortran format like (16I5) or (1P3D24.15)", quote(format)))
    }

    /// Hands each of the next `count` fields, which start on a new line, to `take` with its position.
    pub fn read(
        self,
        text: &mut Text,
        count: usize,
        what: &str,
        mut take: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        for first in (0..count).step_by(self.per_line) {
            text.expect(format_args!("{what} {} of {count}", first + 1))?;
            let (line, places) = (text.line(), first..count.min(first.saturating_add(self.per_line)));
            // Fields may touch, so widths decide, unless spaces set every field apart: some writers ignore
            // the widths that they declare.
            let apart = Fields::new(line).count() == places.len()
                && Fields::new(line).all(|field| numbers::real(field).is_ok());
            let result = if apart {
                places.zip(Fields::new(line)).try_for_each(|(k, field)| take(k, field))
            } else {
                let mut fields = line.chunks(self.width).map(<[u8]>::trim_ascii);
                places.into_iter().try_for_each(|k| match fields.next() {
                    None | Some([]) => Err(invalid!("{what} {} of {count} is missing", k + 1)),
                    Some(field) => take(k, field),
                })
            };
            text.blame(result)?;
        }
        Ok(())
    }

    /// The value of a field, as Fortran reads it.
    pub fn real(self, field: &[u8]) -> Result<f64> {
        // Old compilers print a blank for an exponent's plus sign.
        let gap = field.windows(2).position(|pair| matches!(pair, [b'E' | b'e' | b'D' | b'd', b' ']));
        let number = match gap {
            Some(at) => numbers::real(&[&field[..=at], &field[at + 2..]].concat())?,
            None => numbers::real(field)?,
        };
        if self.letter == 'I' || number == 0.0 || !number.is_finite() {
            return Ok(number);
        }
        let implied = if field.contains(&b'.') { 0 } else { self.decimals };
        ensure!(
            implied == 0 || self.letter == 'F',
            "{} is ambiguous without a decimal point: Fortran would take its last {implied} digits as decimals",
            quote(field)
        );
        let has_exponent = field[1..].iter().any(|byte| b"EeDd+-".contains(byte));
        Ok(number / 10f64.powi(implied + if has_exponent { 0 } else { self.scale }))
    }
}
