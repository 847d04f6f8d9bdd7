//! PETSc's binary format: big-endian objects one after another, each starting with a class number.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::RangeInclusive;

use reticulite_matrix::{CsrArrays, Symmetry};
use reticulite_queue::{Element, ensure};

use crate::binary::{Class, Layout, write_values};
use crate::block::Keep;
use crate::contents::real_or_complex;
use crate::error::invalid;
use crate::limits::{check_sizes, zeros};
use crate::lookalikes::{are_complex_singles, are_quadruples};
use crate::{Columns, Contents, Result, System};

const MATRIX: i64 = 1_211_216;
const VECTOR: i64 = 1_211_214;
/// The class numbers of all the objects that PETSc saves.
const ANY_OBJECT: RangeInclusive<i64> = 1_211_211..=1_211_240;
/// Stands for the number of entries in a dense matrix, whose values run along the rows.
const DENSE: i64 = -1;
/// The scalar types that a file's size can tell apart, narrowest first.
const SCALARS: [(Class, usize); 3] = [(Class::Real, 4), (Class::Real, 8), (Class::Complex, 16)];

/// The layout of the integers, if the bytes start a PETSc file.
pub fn index_layout(start: &[u8]) -> Option<Layout> {
    let layouts = [4, 8].map(|bytes| Layout { class: Class::Signed, bytes, big_endian: true });
    layouts
        .into_iter()
        .find(|layout| start.get(..layout.bytes).is_some_and(|id| ANY_OBJECT.contains(&layout.integer(id))))
}

/// A file and what the header of its first object says.
struct Reader {
    file: File,
    size: u128,
    index: Layout,
    shape: (usize, usize),
    entries: usize,
    dense: bool,
    /// How many integers come before the values.
    integers: u128,
    /// How many of them are the header.
    header: u128,
}

/// Reads the first object, and a vector after a matrix as its right-hand side.
pub fn read(file: File, index: Layout, keep: &Keep) -> Result<Contents> {
    let reader = Reader::new(file, index)?;
    let (scalar, has_rhs) = reader.find_scalar()?;
    real_or_complex!(scalar.class == Class::Complex, T => reader.read::<T>(scalar, has_rhs, keep))
}

impl Reader {
    fn new(mut file: File, index: Layout) -> Result<Self> {
        let mut header = index.read(&mut file, 2, Layout::integer)?;
        match header[0] {
            MATRIX => header.extend(index.read(&mut file, 2, Layout::integer)?),
            VECTOR => {}
            class => {
                return Err(invalid!("the first PETSc object, of class {class}, is no matrix or vector"));
            }
        }
        let size =
            |number: i64| usize::try_from(number).map_err(|_| invalid!("a size is negative: {number}"));
        let shape = (size(header[1])?, header.get(2).map_or(Ok(1), |&cols| size(cols))?);
        let stored = header.get(3).filter(|&&entries| entries != DENSE);
        let entries = stored.map_or(Ok(shape.0.saturating_mul(shape.1)), |&entries| size(entries))?;
        check_sizes(shape, entries, Symmetry::Full)?;
        let (dense, header) = (stored.is_none(), header.len() as u128);
        let integers = header + if dense { 0 } else { shape.0 as u128 + entries as u128 };
        Ok(Self { size: file.metadata()?.len().into(), file, index, shape, entries, dense, integers, header })
    }

    fn integer_at(&self, position: u128) -> Option<i64> {
        let (mut file, bytes) = (&self.file, &mut [0; 8][..self.index.bytes]);
        file.seek(SeekFrom::Start(position.try_into().ok()?)).ok()?;
        file.read_exact(bytes).ok().map(|()| self.index.integer(bytes))
    }

    /// The scalar type with which the objects read end where the file does or another object starts, and
    /// whether they include a right-hand side. A wider type could only fit as well by taking a class number
    /// for part of a value.
    fn find_scalar(&self) -> Result<(Layout, bool)> {
        let (index, (rows, cols), entries) = (self.index.bytes as u128, self.shape, self.entries);
        let is_matrix = self.integer_at(0) == Some(MATRIX);
        let fits = |(class, bytes): (Class, usize)| {
            let end = self.integers * index + entries as u128 * bytes as u128;
            let has_rhs = is_matrix
                && self.integer_at(end) == Some(VECTOR)
                && self.integer_at(end + index) == Some(rows as i64);
            let end = end + if has_rhs { 2 * index + (rows * bytes) as u128 } else { 0 };
            let whole = end == self.size || self.integer_at(end).is_some_and(|id| ANY_OBJECT.contains(&id));
            whole.then_some((Layout { class, bytes, big_endian: true }, has_rhs))
        };
        SCALARS.into_iter().find_map(fits).ok_or_else(|| {
            invalid!(
                "the PETSc header declares {rows} × {cols} with {entries} entries, which fits the file's {} \
                 bytes with no scalar type: the file is cut short or damaged",
                self.size
            )
        })
    }

    fn read<T: Element>(mut self, scalar: Layout, has_rhs: bool, keep: &Keep) -> Result<System<T>> {
        let (file, index, (rows, cols)) = (&mut self.file, self.index, self.shape);
        let (own, first_value) = (keep.rows(rows), self.integers as usize * index.bytes);
        let seek = |file: &mut File, position: usize| file.seek(SeekFrom::Start(position as u64));
        let mut system = if self.dense {
            seek(file, first_value + own.start * cols * scalar.bytes)?;
            System::array((own.len(), cols), &read_values(file, scalar, own.len() * cols)?, true)?
        } else {
            seek(file, self.header as usize * index.bytes)?;
            let (before, mut offsets) = (sum_lengths(file, index, own.start)?, zeros::<u64>(own.len() + 1)?);
            index.fill(file, &mut offsets[1..], |length, bytes| *length = index.index(bytes).into())?;
            let mut count = 0;
            for offset in &mut offsets {
                count += *offset;
                *offset = count;
            }
            let (count, after) = (count as usize, sum_lengths(file, index, rows - own.end)?);
            ensure!(
                before + count + after == self.entries,
                "the rows' lengths do not add up to {} entries",
                self.entries
            );
            file.seek_relative((before * index.bytes) as i64)?;
            let columns = index.read(file, count, Layout::index)?;
            seek(file, first_value + before * scalar.bytes)?;
            let values = read_values(file, scalar, count)?;
            System::sparse(CsrArrays { cols, offsets, columns, values }.checked()?)
        };
        if has_rhs {
            seek(file, first_value + (self.entries + own.start) * scalar.bytes + 2 * index.bytes)?;
            system.rhs =
                Some(Columns { rows: own.len(), cols: 1, values: read_values(file, scalar, own.len())? });
        }
        Ok(system)
    }
}

/// The entries of the next rows, whose lengths are read a piece at a time.
fn sum_lengths(file: &mut File, index: Layout, rows: usize) -> Result<usize> {
    const PIECE: usize = 1 << 18;
    let mut lengths = |done| index.read(file, PIECE.min(rows - done), Layout::index);
    (0..rows)
        .step_by(PIECE)
        .map(|done| Ok(lengths(done)?.into_iter().map(|length| length as usize).sum::<usize>()))
        .sum()
}

fn read_values<T: Element>(file: &mut File, scalar: Layout, count: usize) -> Result<Vec<T>> {
    let values = scalar.read(file, count, Layout::value::<T>)?;
    let (usual, other) = match scalar.bytes {
        8 if are_complex_singles(&values) => ("real doubles", "single-precision complex numbers"),
        16 if are_quadruples(&values) => ("complex doubles", "real numbers in quadruple precision"),
        _ => return Ok(values),
    };
    Err(invalid!(
        "the scalar type is ambiguous: the values have the size of {usual} but look like {other}; save them \
         in double precision, or in a format that names its type"
    ))
}

/// Writes a dense column as a vector, and anything else as a sparse matrix followed by its right-hand sides.
pub fn write<T: Element>(out: &mut dyn Write, system: &System<T>) -> Result<()> {
    let CsrArrays { cols, offsets, columns, values } = &system.matrix;
    let rows = system.matrix.rows();
    let index = Layout::of_indices(values.len(), true);
    let write_vector = |out: &mut dyn Write, values: &[T]| {
        index.write_words(out, [VECTOR as u64, values.len() as u64])?;
        write_values(out, values, true)
    };
    if system.dense && *cols == 1 && system.rhs.is_none() {
        return write_vector(out, &Columns::from_sparse(&system.matrix)?.values);
    }
    index.write_words(out, [MATRIX as u64, rows as u64, *cols as u64, values.len() as u64])?;
    index.write_words(out, offsets.windows(2).map(|ends| ends[1] - ends[0]))?;
    index.write_words(out, columns.iter().map(|&column| column.into()))?;
    write_values(out, values, true)?;
    system
        .rhs
        .iter()
        .flat_map(|rhs| rhs.values.chunks(rows.max(1)))
        .try_for_each(|rhs| write_vector(out, rhs))
}
