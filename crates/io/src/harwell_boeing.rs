//! The Harwell-Boeing format and its successor, Rutherford-Boeing: compressed columns on Fortran cards.

use reticulite_matrix::{CsrArrays, Symmetry};
use reticulite_queue::{Element, ensure};

use crate::contents::real_or_complex;
use crate::error::{invalid, quote};
use crate::fortran::{Format, formats};
use crate::limits::{check_sizes, grow};
use crate::numbers::{Fields, from_one, whole};
use crate::text::Text;
use crate::{Columns, Contents, Result, System};

struct Header {
    complex: bool,
    symmetry: Symmetry,
    shape: (usize, usize),
    entries: usize,
    pointers: Format,
    indices: Format,
    /// A pattern has none.
    values: Option<Format>,
    rhs: Option<RightHandSides>,
}

#[derive(Clone, Copy)]
struct RightHandSides {
    count: usize,
    values: Format,
    /// The number of entries, if they are stored as the matrix is and not in full.
    sparse_entries: Option<usize>,
}

/// How many lines come before the line counts, if the text starts like such a file. The title may be blank.
pub fn title_lines(text: &Text) -> Option<usize> {
    let lines: Vec<_> = text.upcoming().take(4).map(<[u8]>::trim_ascii).collect();
    lines.windows(3).position(|lines| {
        let starts = |line: &[u8], test: fn(&u8) -> bool| line.first().is_some_and(test);
        starts(lines[0], u8::is_ascii_digit)
            && starts(lines[1], u8::is_ascii_alphabetic)
            && lines[2].starts_with(b"(")
    })
}

pub fn read(mut text: Text, title_lines: usize) -> Result<Contents> {
    let header = Header::read(&mut text, title_lines);
    let header = text.blame(header)?;
    real_or_complex!(header.complex, T => header.read_system::<T>(&mut text))
}

impl Header {
    fn read(text: &mut Text, title_lines: usize) -> Result<Self> {
        (0..=title_lines).try_for_each(|_| text.expect("the line counts"))?;
        let has_rhs =
            Fields::new(text.line()).nth(4).map_or(Ok(0), |field| whole(field, "a line count"))? > 0;

        text.expect("the matrix type")?;
        let mut fields = Fields::new(text.line());
        let name = fields.next().unwrap_or_default();
        let (field, symmetry) = match name.to_ascii_uppercase()[..] {
            [_, _, b'E'] => {
                return Err(invalid!("{} is an elemental matrix: assemble it first", quote(name)));
            }
            [
                field @ (b'R' | b'C' | b'I' | b'P' | b'Q'),
                symmetry @ (b'U' | b'R' | b'S' | b'H' | b'Z'),
                b'A',
            ] => (field, symmetry),
            _ => return Err(invalid!("{} is not a Harwell-Boeing matrix type such as RUA", quote(name))),
        };
        let symmetry = match symmetry {
            b'S' => Symmetry::Symmetric,
            b'H' => Symmetry::Hermitian,
            b'Z' => Symmetry::Skew,
            _ => Symmetry::Full,
        };
        let shape = (fields.whole("the number of rows")?, fields.whole("the number of columns")?);
        let entries = fields.whole("the number of entries")?;
        check_sizes(shape, entries, symmetry)?;

        text.expect("the formats")?;
        let line = text.line().to_vec();
        let format = |k, what| {
            let format = formats(&line).nth(k).filter(|format| !format.is_empty());
            Format::parse(format.ok_or_else(|| invalid!("the format of the {what} is missing"))?)
        };
        let (pointers, indices) = (format(0, "column pointers")?, format(1, "row indices")?);
        let values = (!b"PQ".contains(&field)).then(|| format(2, "values")).transpose()?;
        let rhs = if has_rhs {
            // A pattern leaves the place of its values' format blank.
            let values = format(2 + usize::from(values.is_some()), "right-hand sides")?;
            Some(RightHandSides::read(text, values)?).filter(|rhs| rhs.count > 0)
        } else {
            None
        };
        Ok(Self { complex: field == b'C', symmetry, shape, entries, pointers, indices, values, rhs })
    }

    fn read_system<T: Element>(&self, text: &mut Text) -> Result<System<T>> {
        let matrix = self.read_sparse(text, self.shape, self.entries, self.values, self.symmetry)?;
        let rhs = self.rhs.map(|rhs| self.read_rhs(text, rhs)).transpose()?;
        Ok(System { matrix, rhs, dense: false })
    }

    fn read_rhs<T: Element>(&self, text: &mut Text, rhs: RightHandSides) -> Result<Columns<T>> {
        let (rows, cols) = (self.shape.0, rhs.count);
        let count = rhs.sparse_entries.unwrap_or(rows.saturating_mul(cols));
        check_sizes((rows, cols), count, Symmetry::Full)?;
        if rhs.sparse_entries.is_some() {
            return Columns::from_sparse(&self.read_sparse(
                text,
                (rows, cols),
                count,
                Some(rhs.values),
                Symmetry::Full,
            )?);
        }
        let mut values = Vec::new();
        read_values(text, rhs.values, count, |_, value| {
            grow(&mut values, 1, count).map(|()| values.push(value))
        })?;
        Ok(Columns { rows, cols, values })
    }

    fn read_sparse<T: Element>(
        &self,
        text: &mut Text,
        (rows, cols): (usize, usize),
        count: usize,
        values: Option<Format>,
        symmetry: Symmetry,
    ) -> Result<CsrArrays<T>> {
        let mut starts = Vec::new();
        self.pointers.read(text, cols + 1, "column pointer", |k, field| {
            let pointer = whole(field, "a column pointer")?;
            ensure!(
                k > 0 || pointer == 1,
                "the first column pointer is {pointer}, not 1: indices count from 1"
            );
            ensure!(
                starts.last() < Some(&pointer) && (k < cols || pointer == count + 1),
                "column pointer {} is {pointer}, but they must rise to {}, one past the entries declared",
                k + 1,
                count + 1
            );
            grow(&mut starts, 1, cols + 1).map(|()| starts.push(pointer - 1))
        })?;
        let (mut entries, mut column) = (Vec::new(), 0);
        self.indices.read(text, count, "row index", |k, field| {
            while starts[column + 1] <= k {
                column += 1;
            }
            let row = from_one(whole(field, "a row index")?, rows, "row")?;
            grow(&mut entries, 1, count).map(|()| entries.push((row, column as u32, T::one())))
        })?;
        drop(starts);
        if let Some(format) = values {
            read_values(text, format, count, |k, value| {
                let (i, j, _) = entries[k];
                entries[k].2 = value;
                Ok(if i == j { symmetry.check_diagonal(i as usize, value) } else { Ok(()) }?)
            })?;
        }
        Ok(CsrArrays::from_entries((rows, cols), entries, symmetry)?)
    }
}

impl RightHandSides {
    fn read(text: &mut Text, values: Format) -> Result<Self> {
        text.expect("the type of the right-hand sides")?;
        let line = text.line().trim_ascii_start().to_ascii_uppercase();
        let (name, sizes) = line.split_at(line.iter().position(u8::is_ascii_digit).unwrap_or(line.len()));
        ensure!(
            matches!(name, [b'F' | b'M', ..]),
            "{} is not a type of right-hand side, F or M",
            quote(&line)
        );
        let mut sizes = Fields::new(sizes);
        let count = sizes.whole("the number of right-hand sides")?;
        let sparse_entries = (name[0] == b'M').then(|| sizes.whole("their number of entries")).transpose()?;
        Ok(Self { count, values, sparse_entries })
    }
}

fn read_values<T: Element>(
    text: &mut Text,
    format: Format,
    count: usize,
    mut take: impl FnMut(usize, T) -> Result<()>,
) -> Result<()> {
    let (width, mut parts) = (1 + usize::from(T::KIND.is_complex()), [0.0; 2]);
    format.read(text, count * width, "value", |k, field| {
        parts[k % width] = format.real(field)?;
        if (k + 1) % width == 0 { take(k / width, T::from_parts(parts[0], parts[1])) } else { Ok(()) }
    })
}
