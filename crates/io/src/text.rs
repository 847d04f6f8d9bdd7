//! Streams the lines of a text file: one at a time, or the rest in parallel.

use std::fmt::Display;
use std::io::{ErrorKind, Read};
use std::ops::Range;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr2, memrchr2};
use rayon::prelude::*;
use reticulite_queue::ensure;

use crate::Result;
use crate::error::invalid;
use crate::limits::{LONGEST_LINE, grow};
use crate::numbers::Fields;

/// The most bytes read at a time. The first batches are smaller, as zeroing one takes longer than a small file does.
const BATCH: usize = 2 << 20;
/// The bytes of a batch that one thread parses at a time.
const PIECE: usize = 64 << 10;

pub type Filter<'a, T> = &'a dyn Fn(usize, &mut Vec<T>);

/// A text file and a position in it.
pub struct Text<'a> {
    batches: Batches<'a>,
    batch: Vec<u8>,
    position: usize,
    /// The number of the line last read, and where it is in the batch.
    line: (u64, Range<usize>),
}

/// Reads whole lines in large batches.
struct Batches<'a> {
    reader: Box<dyn Read + 'a>,
    unfinished_line: Vec<u8>,
    size: usize,
}

impl Batches<'_> {
    /// Replaces `batch` with the next lines. It is left empty at the end of the file.
    fn read(&mut self, batch: &mut Vec<u8>) -> Result<()> {
        let (mut start, size) = (self.unfinished_line.len(), self.size);
        batch.resize(start + size, 0);
        batch[..start].copy_from_slice(&self.unfinished_line);
        self.unfinished_line.clear();
        loop {
            let length = fill(&mut self.reader, &mut batch[start..])?;
            if length < size {
                batch.truncate(start + length);
                return Ok(());
            }
            self.size = BATCH.min(4 * size);
            // A CR at the very end may be half of a CR LF.
            let fresh = &batch[start..];
            if let Some(end) = memrchr2(b'\n', b'\r', fresh.strip_suffix(b"\r").unwrap_or(fresh)) {
                self.unfinished_line.extend(batch.drain(start + end + 1..));
                return Ok(());
            }
            start = batch.len();
            ensure!(start <= LONGEST_LINE, "a line is longer than the limit of {} MiB", LONGEST_LINE >> 20);
            batch.resize(start + size, 0);
        }
    }
}

impl<'a> Text<'a> {
    pub fn new(reader: impl Read + 'a) -> Result<Self> {
        let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
        let mut batches = Batches { reader: Box::new(decoder), unfinished_line: Vec::new(), size: PIECE / 2 };
        let mut batch = Vec::new();
        batches.read(&mut batch)?;
        Ok(Self { batches, batch, position: 0, line: (0, 0..0) })
    }

    /// The line last read.
    pub fn line(&self) -> &[u8] {
        &self.batch[self.line.1.clone()]
    }

    /// The lines ahead that are not blank, as far as they have been read.
    pub fn upcoming(&self) -> impl Iterator<Item = &[u8]> {
        let lines = self.batch[self.position..].split(|byte| b"\r\n".contains(byte));
        lines.filter(|line| !line.trim_ascii().is_empty())
    }

    /// Puts back the line last read.
    pub fn step_back(&mut self) {
        self.position = self.line.1.start;
        self.line.0 -= 1;
    }

    /// Gives an error the number of the line last read.
    pub fn blame<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.at_line(self.line.0.max(1)))
    }

    /// Moves to the next line that is not blank, and tells whether there is one.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            if self.position == self.batch.len() {
                self.batches.read(&mut self.batch)?;
                (self.position, self.line.1) = (0, 0..0);
                if self.batch.is_empty() {
                    return Ok(false);
                }
            }
            let (line, rest) = split_line(&self.batch[self.position..]);
            self.line = (self.line.0 + 1, self.position..self.position + line.len());
            self.position = self.batch.len() - rest.len();
            if !line.trim_ascii().is_empty() {
                return Ok(true);
            }
        }
    }

    /// Moves to the next line that is not blank, which must be there.
    pub fn expect(&mut self, what: impl Display) -> Result<()> {
        if self.advance()? { Ok(()) } else { self.blame(Err(invalid!("the file ends before {what}"))) }
    }

    /// Parses all remaining lines but blank ones and comments into items, exactly `count` if that is given.
    /// If there is a `filter`, it then gets each run of items with the number of the first, and removes some.
    pub fn parse_rest<T: Send>(
        mut self,
        count: Option<usize>,
        filter: Option<Filter<T>>,
        parse: impl Fn(Fields, &mut Vec<T>) -> Result<()> + Sync,
    ) -> Result<Vec<T>> {
        let most = count.unwrap_or(usize::MAX);
        let parse_piece = |mut piece: &[u8], room: usize| -> Result<(Vec<T>, u64)> {
            let (mut items, mut lines) = (Vec::with_capacity(PIECE / 16), 0);
            while !piece.is_empty() {
                let line;
                (line, piece) = split_line(piece);
                lines += 1;
                let fields = Fields::new(line);
                if !fields.is_empty() {
                    parse(fields, &mut items).map_err(|error| error.at_line(lines))?;
                }
                if items.len() > room {
                    return Err(invalid!("there are more entries than the {most} declared").at_line(lines));
                }
            }
            Ok((items, lines))
        };
        let (mut items, mut waiting, mut next) = (Vec::new(), Vec::<Vec<T>>::new(), Vec::new());
        let mut found = 0;
        while !self.batch.is_empty() || !waiting.is_empty() {
            let pieces = split_pieces(&self.batch[self.position..]);
            let mut parsed = Vec::new();
            // While the pool parses this batch, this thread stores the last one and reads the next.
            let ahead = rayon::in_place_scope(|scope| {
                scope.spawn(|_| parsed = pieces.par_iter().map(|piece| parse_piece(piece, most)).collect());
                grow(&mut items, waiting.iter().map(Vec::len).sum(), most)?;
                waiting.drain(..).for_each(|mut part| items.append(&mut part));
                self.batches.read(&mut next)
            });
            for (piece, result) in pieces.iter().zip(parsed) {
                let room = most - found;
                // A second go, now that the room left is known, finds the first line at fault.
                let fitting = result.ok().filter(|(part, _)| part.len() <= room);
                let (mut part, lines) =
                    fitting.map_or_else(|| parse_piece(piece, room), Ok).map_err(|error| {
                        let line = self.line.0 + error.line.unwrap_or(0);
                        error.at_line(line)
                    })?;
                self.line.0 += lines;
                let first = found;
                found += part.len();
                filter.inspect(|filter| filter(first, &mut part));
                waiting.push(part);
            }
            ahead?;
            std::mem::swap(&mut self.batch, &mut next);
            self.position = 0;
        }
        if count.is_some_and(|count| found < count) {
            return self.blame(Err(invalid!("the file ends after {found} of the {most} entries declared")));
        }
        Ok(items)
    }
}

/// Reads until the buffer is full or the file ends. `read_to_end` would spend its time zeroing the buffer.
fn fill(reader: &mut dyn Read, buffer: &mut [u8]) -> Result<usize> {
    let mut length = 0;
    while length < buffer.len() {
        match reader.read(&mut buffer[length..]) {
            Ok(0) => break,
            Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
            read => length += read?,
        }
    }
    Ok(length)
}

/// The first line without its LF, CR LF or CR, and what follows that.
#[inline]
fn split_line(text: &[u8]) -> (&[u8], &[u8]) {
    let (line, rest) = text.split_at(memchr2(b'\n', b'\r', text).unwrap_or(text.len()));
    match rest {
        [b'\r', b'\n', rest @ ..] | [_, rest @ ..] | rest => (line, rest),
    }
}

fn split_pieces(mut text: &[u8]) -> Vec<&[u8]> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let rest = split_line(&text[PIECE.min(text.len())..]).1;
        pieces.push(&text[..text.len() - rest.len()]);
        text = rest;
    }
    pieces
}
