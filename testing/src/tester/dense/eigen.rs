//! The testers of the eigensolvers.

use anyhow::{Result, ensure};
use ndarray::{Array1, Axis, s};
use reticulite::dense::{self, EigenOptions, Form, Problem, Route, Selection};
use reticulite::{Complex64, Element};

use super::case::{Case, Held};
use super::plain::{self, Plain, largest, norm_1, orthogonality, product, relative, triangle_of};

const PROBLEMS: [Problem; 3] =
    [Problem::AxEqualsLambdaBx, Problem::ABxEqualsLambdaX, Problem::BAxEqualsLambdaX];

struct Pencil {
    a: Plain,
    b: Option<Plain>,
    problem: Problem,
}

/// What plain arithmetic says of some eigenpairs.
struct Verdict {
    residual: f64,
    orthogonality: f64,
    /// The vectors' Rayleigh quotients.
    quotients: Vec<f64>,
}

impl Pencil {
    fn judge<T: Element>(&self, case: &Case, values: &[f64], z: &Plain) -> Result<Verdict> {
        // For exact pairs, `left` is `right` times the values, and `dual`ᴴ `right` is I.
        let (left, right, dual) = match (&self.b, self.problem) {
            (None, _) => (product(&self.a, z), z.clone(), z.clone()),
            (Some(b), Problem::AxEqualsLambdaBx) => (product(&self.a, z), product(b, z), z.clone()),
            (Some(b), Problem::ABxEqualsLambdaX) => {
                let bz = product(b, z);
                (product(&self.a, &bz), z.clone(), bz)
            }
            (Some(b), Problem::BAxEqualsLambdaX) => {
                (product(b, &product(&self.a, z)), z.clone(), solve::<T::Wide>(case, b, z)?)
            }
        };
        let dual_conjugate = dual.mapv(|entry| entry.conj());
        let [above, below] = [&left, &right].map(|x| (&dual_conjugate * x).sum_axis(Axis(0)));
        let residual = norm_1(&(left - &right * &Array1::from_iter(values.iter().map(Complex64::from))));
        Ok(Verdict {
            residual: relative(residual, z.nrows() as f64 * norm_1(&self.a) * norm_1(z)),
            orthogonality: orthogonality(&dual, &right),
            quotients: above.iter().zip(&below).map(|(above, below)| above.re / below.re).collect(),
        })
    }

    /// All eigenvalues, as the Rayleigh quotients of vectors in double precision, which must pass the checks.
    fn reference<T: Element>(&self, case: &Case, route: Route) -> Result<Vec<f64>> {
        let hold = |a| Held::<T::Wide>::new(&case.queue, a, 1);
        let (mut a, mut b) = (hold(&self.a)?, self.b.as_ref().map(hold).transpose()?);
        let options =
            EigenOptions { vectors: true, problem: self.problem, route: Some(route), ..Default::default() };
        let values =
            dense::eigen(&case.queue, a.view_mut(), b.as_mut().map(Held::view_mut), &options)?.values;
        let Verdict { residual, orthogonality, mut quotients } =
            self.judge::<T>(case, &values, &a.read()?)?;
        if largest([residual, orthogonality]) > case.flags.tol.max(30.0) * case.roundoff() {
            crate::output::remark(format_args!(
                "the reference has the errors {residual:.1e} and {orthogonality:.1e}"
            ));
            quotients.fill(f64::NAN);
        }
        quotients.sort_by(f64::total_cmp);
        Ok(quotients)
    }
}

/// B⁻¹Z by LU, which the eigensolvers do not use.
fn solve<T: Element>(case: &Case, b: &Plain, z: &Plain) -> Result<Plain> {
    let (mut factors, mut x) = (Held::<T>::new(&case.queue, b, 1)?, Held::new(&case.queue, z, 1)?);
    let exchanges = dense::lu(&case.queue, factors.view_mut())?;
    dense::lu_solve(&case.queue, factors.view(), &exchanges, Form::Plain, x.view_mut())?;
    x.read()
}

/// The largest difference from the reference, over the number found and the largest eigenvalue.
fn error_of_values(values: &[f64], reference: &[f64], selection: &Selection, limit: f64) -> Result<f64> {
    let size = largest(reference.iter().map(|value| value.abs()));
    // A value within rounding of a bound may fall on either side.
    let places =
        |bound: f64| [-limit, limit].map(|margin| reference.partition_point(|&x| x <= bound + margin * size));
    let (starts, ends) = match *selection {
        Selection::Values(low, high) => (places(low), places(high)),
        _ => selection.bounds(reference.len()).map(|range| ([range.start; 2], [range.end; 2]))?,
    };
    let fits = (starts[0]..=starts[1]).filter(|start| (ends[0]..=ends[1]).contains(&(start + values.len())));
    let differences =
        fits.map(|start| largest(values.iter().zip(&reference[start..]).map(|(x, y)| (x - y).abs())));
    Ok(relative(differences.fold(f64::INFINITY, f64::min), values.len() as f64 * size))
}

pub fn run<T: Element>(case: &mut Case, is_generalised: bool, default_version: Option<u8>) -> Result<()> {
    let (n, flags) = (case.sizes[1], case.flags);
    ensure!(flags.version != Some(3), "an eigensolver's --version is 1 or 2");
    let options = EigenOptions {
        triangle: flags.triangle()?,
        vectors: flags.vectors,
        selection: flags.selection(),
        problem: PROBLEMS[usize::from(flags.itype) - 1],
        route: flags
            .version
            .or(default_version)
            .map(|version| if version == 1 { Route::OneStage } else { Route::TwoStage }),
        spread: Default::default(),
    };
    options.selection.bounds(n)?;
    let b = is_generalised.then(|| case.make(flags.matrix_b, (n, n), true, 1)).transpose()?;
    let pencil = Pencil { a: case.matrix("rand", (n, n), true)?, b, problem: options.problem };

    let stored = |a| triangle_of(a, options.triangle, f64::NAN);
    let inputs = [stored(&pencil.a), pencil.b.as_ref().map(stored).unwrap_or_default()];
    let ([a, _], found) = case.time::<T, _, 2>(inputs.each_ref(), |queue, spread, [a, b]| {
        let options = EigenOptions { spread: spread.clone(), ..options.clone() };
        dense::eigen(queue, a.view_mut(), is_generalised.then(|| b.view_mut()), &options)
    })?;
    let count = found.values.len();
    case.found.counts = vec![("n", n), ("found", count), ("version", found.route as usize + 1)];
    if count == 0 {
        crate::output::remark(format_args!("for n = {n}, the range holds no eigenvalue"));
    }

    let z = case.spoiled(a.read()?.slice(s![.., ..if flags.vectors { count } else { 0 }]).to_owned());
    if flags.vectors {
        let Verdict { residual, orthogonality, .. } = pencil.judge::<T>(case, &found.values, &z)?;
        case.check("residual", residual);
        case.check("|I-Z'BZ|", orthogonality);
    }
    let values = Vec::from_iter(
        case.spoiled(plain::from_fn((count, 1), |i, _| found.values[i].into())).iter().map(|x| x.re),
    );
    let other = if found.route == Route::OneStage { Route::TwoStage } else { Route::OneStage };
    let (reference, limit) = (pencil.reference::<T>(case, other)?, 2.0 * flags.tol * case.roundoff());
    case.found.errors.push((
        "|w-wref|",
        error_of_values(&values, &reference, &options.selection, limit)?,
        limit,
    ));
    Ok(())
}
