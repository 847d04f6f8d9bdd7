//! Matrices with more than 2³¹ entries, made on the device as outer products.

use reticulite::matrix::{Convertible, Device, Form, Matrix, Vectors};
use reticulite::{Buffer, Queue};

use crate::common::{Outcome, from_entries};

/// Entry (i, j) is the product of the two weights, so every sum below is exact in single precision.
fn weight(index: usize) -> f32 {
    (1 + index % 3) as f32
}

fn check<F: Convertible>(queue: &Queue, a: Matrix<f32, F, Device>, vectors: Vectors) -> Outcome {
    assert!(a.entries() > 1 << 31, "{a:?}");
    // Sparse, so that the sums stay small however long the rows.
    let x: Vec<_> = (0..a.cols()).map(|j| f32::from(j < 64 || j + 64 >= a.cols())).collect();
    let (total, count) = (x.iter().enumerate().map(|(j, x)| weight(j) * x).sum::<f32>(), vectors.count());
    let mut y = Buffer::zeros(queue, "y", a.rows() * count)?;
    a.multiply_block(
        queue,
        (Form::Plain, vectors),
        1.0,
        &Buffer::copy_of(queue, &x.repeat(count))?,
        0.0,
        &mut y,
    )?;
    assert!(y.to_vec()?.iter().enumerate().all(|(i, &y)| y == weight(i % a.rows()) * total), "{a:?}");
    Ok(())
}

#[test]
#[ignore = "needs a GPU with 80 GB"]
fn huge_matrices_work() -> Outcome {
    let (queue, one) = (&Queue::cuda(0)?, Vectors::ColumnMajor(1));
    for (rows, cols) in [(22_000_000, 100), (47_000, 46_000)] {
        let column = from_entries((rows, 1), (0..rows).map(|i| (i, 0, weight(i)))).to_device(queue)?;
        let a = column
            .times(queue, &from_entries((1, cols), (0..cols).map(|j| (0, j, weight(j)))).to_device(queue)?)?;
        check(queue, a.clone(), one)?;
        check(queue, a.clone(), Vectors::ColumnMajor(2))?;
        check(queue, a.to_packed(queue)?, one)?;
        check(queue, a.to_ell(queue)?.to_csr(queue)?, one)?;
        check(queue, a.to_sellp(queue, 32, 1)?, one)?;
        check(queue, a.to_bcsr(queue, 2)?, one)?;
        if cols > 100 {
            check(queue, a.transpose(queue)?, one)?;
        }
    }
    Ok(())
}
