//! Vectors as bare columns of numbers.

use reticulite_queue::{Complex64, ensure};

use crate::error::{invalid, quote};
use crate::numbers::{Fields, real};
use crate::text::Text;
use crate::{Contents, Result, System};

const FORMATS: &str = "Matrix Market, Harwell-Boeing, Rutherford-Boeing, PETSc, .npz or .npy";

/// Reads a table whose first line is the one last read. Two columns are the parts of complex numbers.
pub fn read(mut text: Text, wanted_rows: Option<usize>) -> Result<Contents> {
    let width = Fields::new(text.line()).count();
    if Fields::new(text.line())
        .next()
        .is_some_and(|field| !field.iter().any(u8::is_ascii_digit) && real(field).is_err())
        || text.line().contains(&0)
    {
        return text
            .blame(Err(invalid!("{} is no number, and starts no {FORMATS} file", quote(text.line()))));
    }
    // Triplets that lack their banner would pass for a table.
    if width > 2 && wanted_rows.is_none() {
        return text.blame(Err(invalid!("no %%MatrixMarket banner says what these {width} columns mean")));
    }
    text.step_back();
    let values = text.parse_rest(None, None, |mut fields, values| {
        let start = values.len();
        while !fields.is_empty() {
            values.push(fields.real("a value")?);
        }
        let found = values.len() - start;
        ensure!(found == width, "this line has {found} numbers, but the first has {width}");
        Ok(())
    })?;
    let rows = values.len() / width;
    if width == 2 && (rows, wanted_rows) != (1, Some(2)) {
        return System::array((rows, 1), bytemuck::cast_slice::<_, Complex64>(&values), true)
            .map(Contents::Complex);
    }
    System::array((rows, width), &values, true).map(Contents::Real)
}
