//! Opens a file, unwraps it, and hands it to the reader of the format that its content shows.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::Path;

use reticulite_queue::ensure;

use crate::block::Keep;
use crate::error::{invalid, quote};
use crate::limits::MOST_LAYERS;
use crate::numbers::Fields;
use crate::text::Text;
use crate::{Contents, Result, Vectors, archive, harwell_boeing, matrix_market, npy, npz, petsc, plain};

/// Reads a matrix file of any known format, compressed or not.
pub fn read(path: impl AsRef<Path>) -> Result<Contents> {
    Ok(read_rows(path, &|rows| 0..rows)?.0)
}

/// As [`read`], keeping only the rows that `choose` picks, given how many there are, which is returned too. Columns
/// keep their numbers. The other rows of a Matrix Market or PETSc file are never held.
pub fn read_rows(
    path: impl AsRef<Path>,
    choose: &dyn Fn(usize) -> Range<usize>,
) -> Result<(Contents, usize)> {
    open(path.as_ref(), None, choose).map_err(|error| error.in_file(path))
}

/// Reads any known format as dense columns of length `rows`. A single row of that length counts as a column,
/// and a file that stores right-hand sides with its matrix gives those.
pub fn read_columns(path: impl AsRef<Path>, rows: usize) -> Result<Vectors> {
    read_rows_of_columns(path, rows, 0..rows)
}

/// As [`read_columns`], keeping only these rows.
pub fn read_rows_of_columns(path: impl AsRef<Path>, rows: usize, own: Range<usize>) -> Result<Vectors> {
    let choose = |found| if found == rows { own.clone() } else { 0..found };
    let vectors = open(path.as_ref(), Some(rows), &choose).and_then(|(contents, found)| {
        ensure!(own.start <= own.end && own.end <= rows, "{own:?} is outside 0..{rows}");
        // A file of another height is whole: one row, or else a mistake.
        let (height, kept) = if found == rows { (own.len(), 0..own.len()) } else { (rows, own.clone()) };
        Ok(match contents {
            Contents::Real(system) => Vectors::Real(system.into_columns(height)?.cut(kept)),
            Contents::Complex(system) => Vectors::Complex(system.into_columns(height)?.cut(kept)),
        })
    });
    vectors.map_err(|error| error.in_file(path))
}

fn open(
    path: &Path,
    wanted_rows: Option<usize>,
    choose: &dyn Fn(usize) -> Range<usize>,
) -> Result<(Contents, usize)> {
    let (file, keep) = (File::open(path)?, &Keep::new(choose));
    let seekable = file.metadata()?.is_file().then_some(&file);
    let contents = match (Source { seekable, wanted_rows, keep, layers: 0 }).read(&mut &file)? {
        Contents::Real(system) => Contents::Real(keep.cut(system)),
        Contents::Complex(system) => Contents::Complex(keep.cut(system)),
    };
    Ok((contents, keep.total.get().unwrap_or(0)))
}

/// What is known about a stream of bytes apart from its content.
#[derive(Clone, Copy)]
struct Source<'a> {
    /// The regular file that holds exactly these bytes.
    seekable: Option<&'a File>,
    /// The length of the columns that the caller asked for.
    wanted_rows: Option<usize>,
    keep: &'a Keep<'a>,
    layers: usize,
}

impl Source<'_> {
    fn read(self, stream: &mut dyn Read) -> Result<Contents> {
        ensure!(self.layers <= MOST_LAYERS, "there are more than {MOST_LAYERS} layers of compression");
        // An archive's earlier member may have asked.
        self.keep.total.set(None);
        let mut start = Vec::new();
        stream.take(512).read_to_end(&mut start)?;
        let mut stream = start.as_slice().chain(stream);
        let inner = Self { seekable: None, layers: self.layers + 1, ..self };
        if let Some(index) = petsc::index_layout(&start) {
            return petsc::read(self.file(&mut stream)?, index, self.keep);
        }
        match start.as_slice() {
            [0x1f, 0x8b, ..] => inner.read_to_end(flate2::read::MultiGzDecoder::new(stream)),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
                inner.read_to_end(bzip2::read::MultiBzDecoder::new(stream))
            }
            [b'P', b'K', 3, 4, ..] => npz::read(self.file(&mut stream)?),
            [0xfd, b'7', b'z', b'X', b'Z', ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => {
                Err(invalid!("xz and zstd compression are not read: unpack the file, or use gzip or bzip2"))
            }
            start if start.starts_with(npy::MAGIC) => npy::read(self.file(&mut stream)?),
            start if start.get(257..262) == Some(b"ustar") && start.contains(&0) => {
                archive::read(&mut stream, |member| inner.read(member))
            }
            _ => self.read_text(Text::new(stream)?),
        }
    }

    /// Reads on past the matrix, as a compressed stream's checksum comes last.
    fn read_to_end(self, mut stream: impl Read) -> Result<Contents> {
        let contents = self.read(&mut stream)?;
        io::copy(&mut stream, &mut io::sink())?;
        Ok(contents)
    }

    /// The bytes as a file, for the formats that seek in it or check its size.
    fn file(self, stream: &mut dyn Read) -> Result<File> {
        if let Some(mut file) = self.seekable {
            file.rewind()?;
            return Ok(file.try_clone()?);
        }
        let mut copy =
            tempfile::tempfile().map_err(|cause| invalid!("no temporary file to unpack to: {cause}"))?;
        io::copy(&mut io::BufReader::with_capacity(1 << 18, stream), &mut copy)?;
        copy.rewind()?;
        Ok(copy)
    }

    fn read_text(self, mut text: Text) -> Result<Contents> {
        if let Some(title_lines) = harwell_boeing::title_lines(&text) {
            return harwell_boeing::read(text, title_lines);
        }
        // A mistyped banner looks like a comment, and the entries below it like plain columns.
        let mut bad_banner = Ok(());
        while text.advance()? {
            let line = text.line().trim_ascii();
            if matrix_market::banner_words(line).is_some() {
                return matrix_market::read(text, self.keep);
            }
            if !Fields::new(line).is_empty() {
                return bad_banner.and_then(|()| plain::read(text, self.wanted_rows));
            }
            if bad_banner.is_ok() && matrix_market::resembles_banner(line) {
                bad_banner = text.blame(Err(invalid!("{} is not a %%MatrixMarket banner", quote(line))));
            }
        }
        bad_banner.and(text.blame(Err(invalid!("the file is empty, or holds only comments"))))
    }
}
