//! Times the dense routines beside the library that they wrap, and the eigensolver's two routes.
//!
//! `dense_peer cpu|cuda wrappers N...` and `dense_peer cpu|cuda routes|routes-{s,c,z} N...` print a row for each
//! case. The library is called directly, with its work space allocated beforehand.

use std::ptr::null_mut;
use std::time::Instant;

use cudarc::cublas::sys as blas;
use cudarc::cusolver::sys as solver;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::linalg::{cholesky::llt, evd, lu::partial_pivoting, qr, svd::bidiag};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use reticulite_dense::{
    self as dense, DenseView, DenseViewMut, EigenOptions, RankUpdate, Route, Selection, Triangle,
};
use reticulite_queue::{Buffer, Element, Kind, Location, Queue, with_kind};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
type Contender<'a, T> = Box<dyn FnMut(&mut Buffer<T>) -> Outcome + 'a>;

/// The least milliseconds of each, in turns, after a turn to warm up. Each starts from a fresh copy of the input.
fn race<T: Element>(queue: &Queue, input: &Buffer<T>, contenders: &mut [Contender<T>]) -> Outcome<Vec<f64>> {
    let (mut a, mut best, begin) =
        (Buffer::copy_of(queue, input)?, vec![f64::MAX; contenders.len()], Instant::now());
    for _ in (0..20).take_while(|&turn| turn < 3 || begin.elapsed().as_secs_f64() < 0.6) {
        for (best, contender) in best.iter_mut().zip(&mut *contenders) {
            a.view_mut().copy_from(input)?;
            queue.synchronize()?;
            let start = Instant::now();
            contender(&mut a)?;
            queue.synchronize()?;
            *best = best.min(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    Ok(best)
}

fn ours<'a>(queue: &'a Queue, name: &'a str, n: usize, input: &'a Buffer<f64>) -> Contender<'a, f64> {
    let options = EigenOptions { vectors: true, route: Some(Route::OneStage), ..Default::default() };
    Box::new(move |a| {
        let (a, input) = (DenseViewMut::new(a, (n, n), n)?, DenseView::new(input, (n, n), n)?);
        Ok(match name {
            "getrf" => dense::lu(queue, a).map(drop),
            "potrf" => dense::cholesky(queue, Triangle::Lower, a),
            "geqrf" => dense::qr(queue, a).map(drop),
            "geqp3" => dense::pivoted_qr(queue, a, &[]).map(drop),
            "gebrd" => dense::bidiagonalize(queue, a).map(drop),
            "syevd" => dense::eigen(queue, a, None, &options).map(drop),
            _ => RankUpdate::default().apply(queue, input, (name == "syr2k").then_some(input), a),
        }?)
    })
}

fn with_faer<'a>(name: &'a str, n: usize, input: &'a Buffer<f64>) -> Outcome<Contender<'a, f64>> {
    let (par, input) = (Par::rayon(0), MatRef::from_column_major_slice(input.host()?, n, n));
    let mut space = MemBuffer::new(evd::self_adjoint_evd_scratch::<f64>(
        n,
        evd::ComputeEigenvectors::Yes,
        par,
        Default::default(),
    ));
    let (mut order, mut places, mut u) = (vec![0usize; n], vec![0; n], Mat::zeros(n, n + 1));
    let width = qr::no_pivoting::factor::recommended_block_size::<f64>(n, n);
    Ok(Box::new(move |a| {
        let (mut a, stack) =
            (MatMut::from_column_major_slice_mut(a.host_mut()?, n, n), MemStack::new(&mut space));
        let (u, values) = u.split_at_col_mut(n);
        let [all, lower] = [BlockStructure::Rectangular, BlockStructure::TriangularLower];
        rayon::scope(|_| match name {
            "getrf" => {
                _ = partial_pivoting::factor::lu_in_place(
                    a,
                    &mut order,
                    &mut places,
                    par,
                    stack,
                    Default::default(),
                )
            }
            "potrf" => {
                _ = llt::factor::cholesky_in_place(a, Default::default(), par, stack, Default::default())
                    .expect("definite")
            }
            "geqrf" => {
                _ = qr::no_pivoting::factor::qr_in_place(
                    a,
                    u.subrows_mut(0, width),
                    par,
                    stack,
                    Default::default(),
                )
            }
            "geqp3" => {
                _ = qr::col_pivoting::factor::qr_in_place(
                    a,
                    values.transpose_mut(),
                    &mut order,
                    &mut places,
                    par,
                    stack,
                    Default::default(),
                )
            }
            "gebrd" => bidiag::bidiag_in_place(
                a,
                values.transpose_mut(),
                u.get_mut(1.., ..1).transpose_mut(),
                par,
                stack,
                Default::default(),
            ),
            "syevd" => evd::self_adjoint_evd(
                a.as_ref(),
                values.col_mut(0).as_diagonal_mut(),
                Some(u),
                par,
                stack,
                Default::default(),
            )
            .expect("converges"),
            _ => [Accum::Replace, Accum::Add][..1 + usize::from(name == "syr2k")].iter().for_each(
                |&accumulate| {
                    matmul(a.as_mut(), lower, accumulate, input, all, input.transpose(), all, 1.0, par)
                },
            ),
        });
        Ok(())
    }))
}

fn with_nvidia<'a>(
    queue: &'a Queue,
    name: &'a str,
    n: usize,
    input: &'a Buffer<f64>,
) -> Outcome<Contender<'a, f64>> {
    use solver::{cublasFillMode_t::CUBLAS_FILL_MODE_LOWER as LOWER, cudaDataType_t::CUDA_R_64F as F64};
    let (mut b, mut s, mut p) = (null_mut(), null_mut(), null_mut());
    // SAFETY: our own routine has loaded the libraries, and each pointer is to a live local.
    queue.with_stream(|stream| unsafe {
        blas::cublasCreate_v2(&mut b)
            .result()
            .and(blas::cublasSetStream_v2(b, stream as _).result())
            .expect("cuBLAS starts");
        let started = [
            solver::cusolverDnCreate(&mut s),
            solver::cusolverDnSetStream(s, stream as _),
            solver::cusolverDnCreateParams(&mut p),
        ];
        assert!(started.iter().all(|status| status.result().is_ok()));
    })?;
    let (bytes, mut host) = (8 * (6 * n * n + (1 << 22)), vec![0u64; 1 << 22]);
    let (space, vectors) =
        (Buffer::<u8>::zeros(queue, "work space", bytes)?, Buffer::<f64>::zeros(queue, "vectors", 5 * n)?);
    Ok(Box::new(move |a| {
        let (a, x, work, (host, host_bytes)) =
            (a.address(), input.address() as _, space.address(), (host.as_mut_ptr().cast(), 8 * host.len()));
        let ([v, e, left, right, info], m, k) =
            ([0, 1, 2, 3, 4].map(|index| vectors.address() + 8 * (index * n) as u64), n as i64, n as i32);
        let (lower, plain) =
            (blas::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER, blas::cublasOperation_t::CUBLAS_OP_N);
        let job = solver::cusolverEigMode_t::CUSOLVER_EIG_MODE_VECTOR;
        // SAFETY: the matrices have the order n and the vectors that length, and no routine asks for more work space.
        let status = queue.with_stream(|_| unsafe {
            match name {
                "getrf" => solver::cusolverDnXgetrf(
                    s, p, m, m, F64, a as _, m, v as _, F64, work as _, bytes, host, host_bytes, info as _,
                ) as u32,
                "potrf" => solver::cusolverDnXpotrf(
                    s, p, LOWER, m, F64, a as _, m, F64, work as _, bytes, host, host_bytes, info as _,
                ) as u32,
                "geqrf" => solver::cusolverDnXgeqrf(
                    s, p, m, m, F64, a as _, m, F64, v as _, F64, work as _, bytes, host, host_bytes,
                    info as _,
                ) as u32,
                "gebrd" | "geqp3" => solver::cusolverDnDgebrd(
                    s,
                    k,
                    k,
                    a as _,
                    k,
                    v as _,
                    e as _,
                    left as _,
                    right as _,
                    work as _,
                    (bytes / 8) as i32,
                    info as _,
                ) as u32,
                "syevd" => solver::cusolverDnXsyevd(
                    s, p, job, LOWER, m, F64, a as _, m, F64, v as _, F64, work as _, bytes, host,
                    host_bytes, info as _,
                ) as u32,
                "syrk" => blas::cublasDsyrk_v2(b, lower, plain, k, k, &1.0, x, k, &0.0, a as _, k) as u32,
                _ => blas::cublasDsyr2k_v2(b, lower, plain, k, k, &1.0, x, k, x, k, &0.0, a as _, k) as u32,
            }
        })?;
        if status == 0 { Ok(()) } else { Err(format!("{name} gives the status {status}").into()) }
    }))
}

/// On a GPU, geqp3 stands beside gebrd, as cuSOLVER has none.
fn wrappers(queue: &Queue, n: usize) -> Outcome {
    let [definite, random] =
        [dense::generate::positive_definite::<f64>(n, 1)?, dense::generate::hermitian(n, 1)?];
    for name in ["getrf", "potrf", "geqrf", "geqp3", "gebrd", "syrk", "syr2k", "syevd"] {
        let input = &Buffer::copy_of(queue, if name == "potrf" { &definite } else { &random }.values())?;
        let mut ours = ours(queue, name, n, input);
        let theirs = match queue.location() {
            Location::Host => with_faer(name, n, input)?,
            _ => {
                ours(&mut Buffer::copy_of(queue, input)?).and_then(|()| with_nvidia(queue, name, n, input))?
            }
        };
        let times = race(queue, input, &mut [ours, theirs])?;
        println!(
            "{name:<8}n {n:<6}ours {:>9.3} ms  library {:>9.3} ms  ratio {:.3}",
            times[0],
            times[1],
            times[0] / times[1]
        );
    }
    Ok(())
}

fn routes<T: Element>(queue: &Queue, n: usize) -> Outcome {
    let input = &Buffer::copy_of(queue, dense::generate::hermitian::<T>(n, 1)?.values())?;
    for (name, vectors, fraction) in [("values", false, 1.0), ("tenth", true, 0.1), ("all", true, 1.0)] {
        let contender = |route| -> Contender<T> {
            let options = EigenOptions {
                vectors,
                selection: Selection::Fraction(0.0, fraction),
                route: Some(route),
                ..Default::default()
            };
            Box::new(move |a| {
                Ok(dense::eigen(queue, DenseViewMut::new(a, (n, n), n)?, None, &options).map(drop)?)
            })
        };
        let times = race(queue, input, &mut [Route::OneStage, Route::TwoStage].map(contender))?;
        let kind = T::KIND.name();
        println!(
            "{name:<8}{kind} n {n:<6}one stage {:>9.3} ms  two {:>9.3} ms  speed-up {:.2}",
            times[0],
            times[1],
            times[0] / times[1]
        );
    }
    Ok(())
}

fn main() -> Outcome {
    env_logger::init();
    let words = Vec::from_iter(std::env::args().skip(1));
    let [device, job, sizes @ ..] = &words[..] else {
        return Err("usage: dense_peer cpu|cuda wrappers|routes N...".into());
    };
    let queue = &if device == "cuda" { Queue::cuda(0)? } else { Queue::cpu() };
    let kind = Kind::of(job.ends_with(['c', 'z']), !job.ends_with("-s") && !job.ends_with('c'));
    sizes.iter().try_for_each(|n| {
        if job == "wrappers" {
            wrappers(queue, n.parse()?)
        } else {
            with_kind!(kind, T => routes::<T>(queue, n.parse()?))
        }
    })
}
