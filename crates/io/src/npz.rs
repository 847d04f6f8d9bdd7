//! SciPy's sparse format: a zip archive of NumPy arrays.

use std::fs::File;
use std::io::{self, Read, Write};

use reticulite_matrix::{CsrArrays, MAX_DIMENSION, Symmetry};
use reticulite_queue::{Element, ensure};
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use crate::binary::{Class, Layout, write_values};
use crate::contents::real_or_complex;
use crate::error::{invalid, quote};
use crate::limits::{check_sizes, grow};
use crate::npy::{self, Array};
use crate::{Contents, Error, Result, System};

/// Deflate packs no tighter than this.
const BEST_COMPRESSION: u64 = 1032;

struct Archive {
    zip: ZipArchive<File>,
    /// The most bytes that a member can unpack to.
    capacity: u64,
}

type Member<'a> = Array<zip::read::ZipFile<'a, File>>;

pub fn read(file: File) -> Result<Contents> {
    let capacity = file.metadata()?.len().saturating_mul(BEST_COMPRESSION);
    let zip = ZipArchive::new(file)
        .map_err(|cause| invalid!("the zip archive is cut short or damaged ({cause})"))?;
    let mut archive = Archive { zip, capacity };
    let mut format = Vec::new();
    archive.member("format", |array| Ok(array.reader.by_ref().take(64).read_to_end(&mut format)?))?;
    // Three letters, as bytes or as UTF-32.
    format.retain(|&byte| byte != 0);
    let (complex, count) =
        archive.open("data").and_then(|data| Ok((data.layout()?.class == Class::Complex, data.len())))?;
    let shape = match archive.sizes("shape")?[..] {
        [length] => (1, length as usize),
        [rows, cols] => (rows as usize, cols as usize),
        _ => return Err(invalid!("the sparse array does not have 1 or 2 dimensions")),
    };
    check_sizes(shape, count, Symmetry::Full)?;
    real_or_complex!(complex, T => match &format[..] {
        b"csr" => archive.read_csr::<T>(shape),
        b"csc" => archive.read_csc(shape, count),
        b"coo" => archive.read_coo(shape, count),
        b"bsr" => archive.read_bsr(shape),
        b"dia" => archive.read_dia(shape),
        _ => Err(invalid!("{} is not a sparse format that SciPy saves", quote(&format))),
    }.map(System::sparse))
}

impl Archive {
    fn open(&mut self, name: &str) -> Result<Member<'_>> {
        let member = self.zip.by_name(&format!("{name}.npy")).map_err(|cause| {
            invalid!("cannot read {name}.npy ({cause}): a zip archive must come from scipy.sparse.save_npz")
        })?;
        let size = member.size().min(self.capacity);
        Array::open(member, size)
    }

    /// Reads a member, and then on to its end, where its checksum is tested.
    fn member<V>(&mut self, name: &str, read: impl FnOnce(&mut Member) -> Result<V>) -> Result<V> {
        let mut array = self.open(name)?;
        let contents = read(&mut array)?;
        io::copy(&mut array.reader, &mut io::sink())?;
        Ok(contents)
    }

    fn sizes(&mut self, name: &str) -> Result<Vec<u64>> {
        let sizes = self.member(name, |array| array.integers(Layout::integer))?;
        ensure!(sizes.iter().all(|&size| size >= 0), "{name}.npy holds a negative number");
        Ok(bytemuck::cast_vec(sizes))
    }

    fn indices(&mut self, name: &str) -> Result<Vec<u32>> {
        self.member(name, |array| array.integers(Layout::index))
    }

    /// The major and minor index of each entry or block of a compressed format with `majors` rows or columns.
    fn compressed(&mut self, majors: usize) -> Result<impl Iterator<Item = (usize, usize)> + use<>> {
        let (starts, minors) = (self.sizes("indptr")?, self.indices("indices")?);
        ensure!(
            starts.len() == majors + 1
                && starts[0] == 0
                && starts.is_sorted()
                && starts[majors] == minors.len() as u64,
            "indptr.npy does not rise from 0 to {} in {majors} steps",
            minors.len()
        );
        let mut major = 0;
        Ok((0..minors.len()).map(move |k| {
            while starts[major + 1] <= k as u64 {
                major += 1;
            }
            (major, minors[k] as usize)
        }))
    }

    fn read_csr<T: Element>(&mut self, (rows, cols): (usize, usize)) -> Result<CsrArrays<T>> {
        let (offsets, columns) = (self.sizes("indptr")?, self.indices("indices")?);
        ensure!(offsets.len() == rows + 1, "indptr.npy has {} values for {rows} rows", offsets.len());
        let values = self.member("data", |array| array.values())?;
        Ok(CsrArrays { cols, offsets, columns, values }.checked()?)
    }

    fn read_csc<T: Element>(&mut self, shape: (usize, usize), count: usize) -> Result<CsrArrays<T>> {
        let entries = without_values(self.compressed(shape.1)?.map(|(j, i)| (i as u32, j as u32)), count)?;
        self.assemble(shape, entries)
    }

    fn read_coo<T: Element>(&mut self, shape: (usize, usize), count: usize) -> Result<CsrArrays<T>> {
        // A one-dimensional array has its only index under another name.
        let entries = if self.zip.index_for_name("coords.npy").is_some() {
            without_values(self.indices("coords")?.into_iter().map(|j| (0, j)), count)?
        } else {
            let mut entries = without_values(self.indices("row")?.into_iter().map(|i| (i, 0)), count)?;
            self.member("col", |array| {
                let layout = array.integer_layout()?;
                ensure!(array.len() == count, "col.npy has {} indices for {count} values", array.len());
                layout.fill(&mut array.reader, &mut entries, |entry, bytes| entry.1 = layout.index(bytes))
            })?;
            entries
        };
        self.assemble(shape, entries)
    }

    fn read_bsr<T: Element>(&mut self, shape: (usize, usize)) -> Result<CsrArrays<T>> {
        let (count, sizes, by_columns) =
            self.open("data").map(|data| (data.len(), data.shape, data.fortran_order))?;
        let (&[_, height @ 1..=MAX_DIMENSION, width @ 1..=MAX_DIMENSION], false) = (&sizes[..], by_columns)
        else {
            return Err(invalid!("data.npy does not hold blocks in C order"));
        };
        let index = |index: usize| u32::try_from(index).unwrap_or(u32::MAX);
        let block = move |(i, j): (usize, usize)| {
            (0..height * width).map(move |k| (index(i * height + k / width), index(j * width + k % width)))
        };
        let entries = without_values(self.compressed(shape.0 / height)?.flat_map(block), count)?;
        self.assemble(shape, entries)
    }

    fn read_dia<T: Element>(&mut self, (rows, cols): (usize, usize)) -> Result<CsrArrays<T>> {
        let offsets = self.member("offsets", |array| array.integers(Layout::integer))?;
        let (values, sizes, by_columns) = self
            .member("data", |array| Ok((array.values::<T>()?, array.shape.clone(), array.fortran_order)))?;
        ensure!(
            sizes.len() == 2 && sizes[0] == offsets.len(),
            "data.npy does not have a row for each diagonal"
        );
        // Zeros are padding here, and SciPy drops them too.
        let entries =
            values.iter().enumerate().filter(|(_, value)| !value.is_zero()).filter_map(|(k, &value)| {
                let (diagonal, j) =
                    if by_columns { (k % sizes[0], k / sizes[0]) } else { (k / sizes[1], k % sizes[1]) };
                let i = usize::try_from((j as i64).checked_sub(offsets[diagonal])?).ok()?;
                (i < rows && j < cols).then_some((i, j, value))
            });
        Ok(CsrArrays::assemble((rows, cols), entries, Symmetry::Full)?)
    }

    /// Reads the values into entries that have their places.
    fn assemble<T: Element>(
        &mut self,
        shape: (usize, usize),
        mut entries: Vec<(u32, u32, T)>,
    ) -> Result<CsrArrays<T>> {
        self.member("data", |array| {
            let layout = array.layout()?;
            layout.fill(&mut array.reader, &mut entries, |entry, bytes| entry.2 = layout.value(bytes))
        })?;
        Ok(CsrArrays::from_entries(shape, entries, Symmetry::Full)?)
    }
}

/// Entries at `places`, of which there must be `count`.
fn without_values<T: Element>(
    places: impl Iterator<Item = (u32, u32)>,
    count: usize,
) -> Result<Vec<(u32, u32, T)>> {
    let mut entries = Vec::new();
    for (i, j) in places.take(count + 1) {
        grow(&mut entries, 1, count)?;
        entries.push((i, j, T::zero()));
    }
    ensure!(entries.len() == count, "the indices do not match the {count} values");
    Ok(entries)
}

/// Writes a CSR matrix as `scipy.sparse.save_npz` does.
pub fn write<T: Element>(out: &mut dyn Write, matrix: &CsrArrays<T>) -> Result<()> {
    let CsrArrays { cols, offsets, columns, values } = matrix;
    let index = Layout::of_indices(values.len(), false);
    let mut zip = ZipWriter::new_stream(out);
    let mut member = |name: &str, dtype: &str, length, fill: &dyn Fn(&mut dyn Write) -> Result<()>| {
        let options = SimpleFileOptions::default().compression_level(Some(2)).large_file(true);
        zip.start_file(format!("{name}.npy"), options).map_err(Error::new)?;
        npy::write_header(&mut zip, dtype, length)?;
        fill(&mut zip)
    };
    let (integers, numbers) = (npy::dtype(index), npy::dtype(Layout::of_values::<T>(false)));
    member("format", "|S3", None, &|out| Ok(out.write_all(b"csr")?))?;
    member("shape", &integers, Some(2), &|out| index.write_words(out, [matrix.rows() as u64, *cols as u64]))?;
    member("indptr", &integers, Some(offsets.len()), &|out| index.write_words(out, offsets.iter().copied()))?;
    member("indices", &integers, Some(columns.len()), &|out| {
        index.write_words(out, columns.iter().map(|&j| j.into()))
    })?;
    member("data", &numbers, Some(values.len()), &|out| write_values(out, values, false))?;
    zip.finish().map(drop).map_err(Error::new)
}
