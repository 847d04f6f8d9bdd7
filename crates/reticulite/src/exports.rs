//! The other crates' types that users meet, each with an example that follows its own documentation.

pub use reticulite_incomplete::TriangularSolver;

/// ```
/// use reticulite::*;
///
/// let l = Csr::from_triplets((2, 2), &[0, 1, 1], &[0, 0, 1], &[2.0, 1.0, 4.0], Symmetry::Full)?;
/// let system = TriangularSystem { form: Form::Transposed, ..Triangle::Lower.into() };
/// let mut x = [0.0; 2];
/// TriangularSolver::new(&Queue::cpu(), &l, system)?.solve(&[4.0, 8.0], &mut x)?;
/// assert_eq!(x, [1.0, 2.0]);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_incomplete::TriangularSystem;

/// ```
/// use reticulite::*;
///
/// let l = Csr::from_triplets((2, 2), &[0, 1, 1], &[0, 0, 1], &[2.0, 1.0, 4.0], Symmetry::Full)?;
/// let system = TriangularSystem { trisolver: Some(Trisolver::Jacobi(2)), ..Triangle::Lower.into() };
/// let mut x = [0.0; 2];
/// TriangularSolver::new(&Queue::cpu(), &l, system)?.solve(&[2.0, 9.0], &mut x)?;
/// assert_eq!(x, [1.0, 2.0]);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_incomplete::Trisolver;

/// ```
/// use reticulite::{Error, Queue, Reason, Solver, gallery};
///
/// let mut solver = Solver::new(&Queue::cpu(), &gallery::laplacian(1, 50)?, &"--solver cg".parse()?)?;
/// let outcome = solver.solve(&[f64::NAN; 50], &mut [0.0; 50]);
/// assert!(matches!(outcome, Err(Error::NotConverged(report)) if report.reason == Reason::NotFinite));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_krylov::Reason;

/// ```
/// use reticulite::{Csr, Symmetry};
///
/// let a = Csr::from_csr((2, 2), &[0, 2, 3], &[1, 0, 1], &[1.0, 2.0, 4.0], Symmetry::Full)?;
/// assert_eq!(a.arrays().2, [2.0, 1.0, 4.0]); // as stored
/// assert_eq!(a.values(), [1.0, 2.0, 4.0]); // as supplied
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Csr;

/// ```
/// use reticulite::{Bcsr, Queue, gallery};
///
/// let queue = Queue::cpu();
/// let a: Bcsr<f64> = gallery::laplacian(1, 3)?.to_bcsr(&queue, 2)?;
/// let mut y = [0.0; 3];
/// a.multiply(&queue, 1.0, &[1.0; 3], 0.0, &mut y)?;
/// assert_eq!((y, a.format()), ([1.0, 0.0, 1.0], "bcsr"));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Bcsr;

/// ```
/// use reticulite::{Dense, Queue, gallery};
///
/// let queue = Queue::cpu();
/// let a: Dense<f64> = gallery::laplacian(1, 3)?.to_dense(&queue)?;
/// let mut y = [0.0; 3];
/// a.multiply(&queue, 1.0, &[1.0; 3], 0.0, &mut y)?;
/// assert_eq!((y, a.format()), ([1.0, 0.0, 1.0], "dense"));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Dense;

/// ```
/// use reticulite::{Ell, Queue, gallery};
///
/// let queue = Queue::cpu();
/// let a: Ell<f64> = gallery::laplacian(1, 3)?.to_ell(&queue)?;
/// let mut y = [0.0; 3];
/// a.multiply(&queue, 1.0, &[1.0; 3], 0.0, &mut y)?;
/// assert_eq!((y, a.format()), ([1.0, 0.0, 1.0], "ell"));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Ell;

/// ```
/// use reticulite::{Hyb, Queue, gallery};
///
/// let queue = Queue::cpu();
/// let a: Hyb<f64> = gallery::laplacian(1, 3)?.to_hyb(&queue)?;
/// let mut y = [0.0; 3];
/// a.multiply(&queue, 1.0, &[1.0; 3], 0.0, &mut y)?;
/// assert_eq!((y, a.format()), ([1.0, 0.0, 1.0], "hyb"));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Hyb;

/// ```
/// use reticulite::{Packed, Queue, gallery};
///
/// let queue = Queue::cpu();
/// let a: Packed<f64> = gallery::laplacian(1, 3)?.to_packed(&queue)?;
/// let mut y = [0.0; 3];
/// a.multiply(&queue, 1.0, &[1.0; 3], 0.0, &mut y)?;
/// assert_eq!((y, a.format()), ([1.0, 0.0, 1.0], "packed"));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Packed;

/// ```
/// use reticulite::{Queue, SellP, gallery};
///
/// let queue = Queue::cpu();
/// let a: SellP<f64> = gallery::laplacian(1, 3)?.to_sellp(&queue, 2, 1)?;
/// let mut y = [0.0; 3];
/// a.multiply(&queue, 1.0, &[1.0; 3], 0.0, &mut y)?;
/// assert_eq!((y, a.format()), ([1.0, 0.0, 1.0], "sellp"));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::SellP;

/// ```
/// use reticulite::{Callback, Options, Queue, Solver};
///
/// let double = Callback::new(|x: &[f64], y: &mut [f64]| y[0] = 2.0 * x[0]);
/// let mut x = [0.0];
/// Solver::with_operator(&Queue::cpu(), 1, &double, None, &Options::default())?.solve(&[8.0], &mut x)?;
/// assert_eq!(x, [4.0]);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Callback;

/// ```
/// use reticulite::queue::{Recorder, Vector};
/// use reticulite::{Csr, Operator, Queue, Solver, gallery};
///
/// struct Shifted(Csr<f64>, f64);
///
/// impl Operator for Shifted {
///     fn apply(&self, q: &Recorder, x: Vector) -> Vector {
///         q.value(self.0.apply(q, x) + self.1 * x)
///     }
/// }
///
/// let a = Shifted(gallery::laplacian(1, 50)?, 10.0);
/// let mut solver = Solver::with_operator(&Queue::cpu(), 50, &a, None, &"--solver cg".parse()?)?;
/// assert!(solver.solve(&[1.0; 50], &mut [0.0; 50])?.iterations < 10);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Operator;

/// ```
/// use reticulite::matrix::Vectors;
/// use reticulite::{Csr, Form, Queue, Symmetry};
///
/// let a = Csr::from_triplets((1, 2), &[0, 0], &[0, 1], &[2.0, 3.0], Symmetry::Full)?;
/// let mut y = [0.0; 2];
/// a.multiply_block(&Queue::cpu(), (Form::Transposed, Vectors::RowMajor(1)), 1.0, &[1.0], 0.0, &mut y)?;
/// assert_eq!(y, [2.0, 3.0]);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Form;

/// ```
/// use reticulite::{Preconditioner, Queue, Side, gallery};
///
/// let a = gallery::laplacian::<f64>(1, 3)?;
/// let mut m = Preconditioner::new(&Queue::cpu(), &a, &"--precond ilu".parse()?)?;
/// let (mut halfway, mut x) = ([0.0; 3], [0.0; 3]);
/// m.apply(Side::Left, &[1.0, 0.0, 1.0], &mut halfway)?;
/// m.apply(Side::Right, &halfway, &mut x)?;
/// assert!(x.iter().all(|x| (x - 1.0).abs() < 1e-14));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Side;

/// ```
/// use reticulite::{Csr, Symmetry};
///
/// let a = Csr::from_triplets((2, 2), &[1], &[0], &[5.0], Symmetry::Skew)?;
/// assert!(a.triplets().eq([(0, 1, -5.0), (1, 0, 5.0)]));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Symmetry;

/// ```
/// use reticulite::{Queue, Triangle, gallery};
///
/// let below = gallery::laplacian::<f64>(1, 3)?.triangle(&Queue::cpu(), Triangle::StrictlyLower)?;
/// assert_eq!(below.values(), [-1.0, -1.0]);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Triangle;

/// ```
/// use reticulite::{Buffer, Queue, Solver, gallery};
///
/// let queue = Queue::cpu(); // or Queue::cuda(0)?
/// let (b, mut x) = (Buffer::copy_of(&queue, &[8.0])?, Buffer::zeros(&queue, "x", 1)?);
/// Solver::new(&queue, &gallery::laplacian(1, 1)?, &"--solver cg".parse()?)?.solve(&b, &mut x)?;
/// assert_eq!(x.to_vec()?, [4.0]);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_queue::Buffer;

/// ```
/// use reticulite::{Complex32, gallery};
///
/// let a = gallery::laplacian::<Complex32>(1, 1)?;
/// assert_eq!(a.values(), [Complex32::new(2.0, 0.0)]);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_queue::Complex32;

/// ```
/// use reticulite::{Complex64, Csr, Symmetry};
///
/// let a = Csr::from_triplets((2, 2), &[1], &[0], &[Complex64::I], Symmetry::Hermitian)?;
/// assert_eq!(a.arrays().2, [-Complex64::I, Complex64::I]);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_queue::Complex64;

/// ```
/// use reticulite::{Complex64, Element, Queue, Result, Solver, gallery};
///
/// fn residual<T: Element>() -> Result<f64> {
///     let mut solver = Solver::new(&Queue::cpu(), &gallery::laplacian(1, 9)?, &Default::default())?;
///     Ok(solver.solve(&[T::from_parts(1.0, 1.0); 9], &mut [T::zero(); 9])?.residual)
/// }
/// assert!(residual::<f32>()? <= 1e-5 && residual::<Complex64>()? <= 1e-8);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_queue::Element;

/// ```
/// use reticulite::{Location, Queue};
///
/// assert_eq!(Queue::cpu().location(), Location::Host);
/// assert_eq!(Location::Cuda(1).to_string(), "cuda:1");
/// ```
pub use reticulite_queue::Location;

/// ```
/// use reticulite::{Queue, gallery};
///
/// let queue = Queue::cuda(0).or_else(|_| Queue::cpu_with_threads(2))?;
/// assert_eq!(gallery::laplacian::<f64>(2, 9)?.to_device(&queue)?.location(), queue.location());
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_queue::Queue;

/// ```
/// use reticulite::View;
///
/// let items = [1.0, 2.0, 3.0];
/// assert_eq!(*View::<f64>::from(&items).slice(1..3)?.read()?, [2.0, 3.0]);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_queue::View;

/// ```
/// use reticulite::ViewMut;
///
/// let mut items = [1.0, 2.0, 3.0];
/// ViewMut::<f64>::from(&mut items).slice(0..2)?.copy_from(&[7.0, 8.0])?;
/// assert_eq!(items, [7.0, 8.0, 3.0]);
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_queue::ViewMut;

/// ```
/// use reticulite::{Distributed, Options, Queue, Ranks, Solver};
///
/// let (queue, ranks) = (Queue::cpu(), Ranks::default()); // or reticulite::mpi::ranks(&world)?
/// let a = Distributed::from_rows(&queue, &ranks, &[0, 2, 4], &[0_i64, 1, 0, 1], &[2.0, -1.0, -1.0, 2.0])?;
/// let mut x = [0.0; 2];
/// Solver::distributed(&queue, &a, &Options::default())?.solve(&[1.0, 1.0], &mut x)?;
/// assert!(x.iter().all(|x| (x - 1.0_f64).abs() < 1e-8));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_matrix::Distributed;

/// ```
/// let ranks = reticulite::Ranks::default();
/// assert_eq!((ranks.rank(), ranks.count(), ranks.total(5)?), (0, 1, 5));
/// # Ok::<(), reticulite::Error>(())
/// ```
pub use reticulite_queue::Ranks;
