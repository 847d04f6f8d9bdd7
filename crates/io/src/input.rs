//! Opens a file, unwraps it, and hands it to the reader of the format that its content shows.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use reticulite_queue::ensure;

use crate::error::{invalid, quote};
use crate::limits::MOST_LAYERS;
use crate::numbers::Fields;
use crate::text::Text;
use crate::{Contents, Result, Vectors, archive, harwell_boeing, matrix_market, npy, npz, petsc, plain};

/// Reads a matrix file of any known format, compressed or not.
pub fn read(path: impl AsRef<Path>) -> Result<Contents> {
    open(path.as_ref(), None).map_err(|error| error.in_file(path))
}

/// Reads any known format as dense columns of length `rows`. A single row of that length counts as a column,
/// and a file that stores right-hand sides with its matrix gives those.
pub fn read_columns(path: impl AsRef<Path>, rows: usize) -> Result<Vectors> {
    let vectors = open(path.as_ref(), Some(rows)).and_then(|contents| match contents {
        Contents::Real(system) => system.into_columns(rows).map(Vectors::Real),
        Contents::Complex(system) => system.into_columns(rows).map(Vectors::Complex),
    });
    vectors.map_err(|error| error.in_file(path))
}

fn open(path: &Path, wanted_rows: Option<usize>) -> Result<Contents> {
    let file = File::open(path)?;
    let seekable = file.metadata()?.is_file().then_some(&file);
    Source { seekable, wanted_rows, layers: 0 }.read(&mut &file)
}

/// What is known about a stream of bytes apart from its content.
#[derive(Clone, Copy)]
struct Source<'a> {
    /// The regular file that holds exactly these bytes.
    seekable: Option<&'a File>,
    /// The length of the columns that the caller asked for.
    wanted_rows: Option<usize>,
    layers: usize,
}

impl Source<'_> {
    fn read(self, stream: &mut dyn Read) -> Result<Contents> {
        ensure!(self.layers <= MOST_LAYERS, "there are more than {MOST_LAYERS} layers of compression");
        let mut start = Vec::new();
        stream.take(512).read_to_end(&mut start)?;
        let mut stream = start.as_slice().chain(stream);
        let inner = Self { seekable: None, layers: self.layers + 1, ..self };
        if let Some(index) = petsc::index_layout(&start) {
            return petsc::read(self.file(&mut stream)?, index);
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
                return matrix_market::read(text);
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
