//! MAGMA's dense flags.

use std::ffi::OsString;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, ValueEnum, value_parser};
use reticulite::dense::{self, Selection, Triangle};
use reticulite::matrix::MAX_DIMENSION;
use reticulite::{DeviceChoice, Precision};

use super::matrices::Recipe;

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Flags {
    /// m[,n[,k]], each a number or start:end:step; it can be repeated
    #[arg(
        short = 'n',
        short_alias = 'N',
        long = "range",
        value_name = "SIZES",
        default_value = "1088:10304:1024"
    )]
    pub sizes: Vec<Sizes>,
    /// auto, cpu, cuda or cuda:N
    #[arg(long, default_value = "auto")]
    pub device: DeviceChoice,
    /// The same as --device cuda:N
    #[arg(long, value_name = "N", conflicts_with = "device")]
    pub dev: Option<usize>,
    /// The CPU's threads [default: all cores]
    #[arg(long, visible_alias = "nthread", value_name = "N")]
    pub threads: Option<usize>,
    /// The element type
    #[arg(long, value_enum, ignore_case = true, default_value = "d")]
    pub precision: Precision,

    /// A, as in rand, rand_dominant, identity or heev_geo [default: rand, or rand_dominant where it must be]
    #[arg(long, value_name = "NAME")]
    pub matrix: Option<Recipe>,
    /// The B of a generalised problem
    #[arg(long, value_name = "NAME", default_value = "rand_dominant")]
    pub matrix_b: Recipe,
    /// The condition number of a matrix with a given spectrum [default: ε^−½]
    #[arg(long, value_parser = at_least_one)]
    pub cond: Option<f64>,
    /// The condition number of a scaling of A's columns, and of its rows if it is Hermitian
    #[arg(long = "condD", value_parser = at_least_one, default_value_t = 1.0)]
    pub cond_d: f64,
    /// The seed of the matrices
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// What leading dimensions are a multiple of
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = value_parser!(u16).range(1..))]
    pub align: u16,
    /// The stored triangle, also as -L or -U
    #[arg(long, value_enum, ignore_case = true, default_value = "lower")]
    uplo: Uplo,
    /// Whether a rank update's A is transposed, also as -NN, -T or -C
    #[arg(long, action = ArgAction::Set, default_value_t = false)]
    pub transposed: bool,
    /// getrf: also solve, and check the residual; also as -c2
    #[arg(long)]
    pub check2: bool,
    /// The right-hand sides of that solve
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub nrhs: u16,
    /// geqp3: the columns, from 1, that are fixed in front
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', value_parser = value_parser!(u32).range(1..))]
    pub fixed: Vec<u32>,

    /// Whether eigenvectors are computed, also as -JN or -JV
    #[arg(long, action = ArgAction::Set, default_value_t = false)]
    pub vectors: bool,
    /// 1: Ax = λBx, 2: ABx = λx, 3: BAx = λx
    #[arg(long, default_value_t = 1, value_parser = value_parser!(u8).range(1..=3))]
    pub itype: u8,
    /// The eigenvalues between two fractions of their number
    #[arg(long, value_name = "[LO,]HI", group = "spectrum", value_parser = fraction)]
    fraction: Option<Selection>,
    /// The eigenvalues with these indices, from 1
    #[arg(long, value_name = "[LO,]HI", group = "spectrum", value_parser = indices)]
    irange: Option<Selection>,
    /// The eigenvalues above LO and up to HI
    #[arg(long, value_name = "LO,HI", group = "spectrum", value_parser = values, allow_hyphen_values = true)]
    vrange: Option<Selection>,
    /// Eigensolvers: 1 for one stage, 2 for two [default: the faster]. getrf: 2 and 3 do not pivot
    #[arg(long, value_parser = value_parser!(u8).range(1..=3))]
    pub version: Option<u8>,
    /// The queues of the two-stage route and of he2hb, on the following GPUs, or on the same ones again
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u8).range(1..=64))]
    pub ngpu: u8,
    /// The width of the block columns that are dealt to the queues [default: automatic]
    #[arg(long, value_name = "N")]
    pub nb: Option<usize>,
    /// he2hb: the diagonals on each side of the main one
    #[arg(long, value_name = "N", default_value_t = dense::BAND)]
    pub band: usize,

    /// The limit of most errors, in units of roundoff
    #[arg(long, visible_alias = "tolerance", default_value_t = 30.0)]
    pub tol: f64,
    /// How often each size is run
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..))]
    pub niter: u16,
    /// Also time the routine on the CPU
    #[arg(short, long, overrides_with = "nolapack")]
    pub lapack: bool,
    /// Time the first call, and not the second
    #[arg(long, overrides_with = "warmup")]
    pub nowarmup: bool,
    /// Spoil one value of each result, to show that the check fails
    #[arg(long)]
    pub plant_error: bool,
    /// Print one JSON object for each row, and nothing else
    #[arg(long)]
    pub json: bool,

    #[arg(long, hide = true)]
    nolapack: bool,
    #[arg(long, hide = true)]
    warmup: bool,
    /// MAGMA's switches that change nothing here
    #[arg(short = 'c', long, aliases = ["nocheck", "verbose"], hide = true)]
    check: bool,
    /// MAGMA's values that none of these testers reads
    #[arg(long, aliases = ["ku", "offset", "batch", "jobu", "jobv", "nqueue", "nsub", "cache", "svd-work"], hide = true)]
    kl: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Uplo {
    Lower,
    Upper,
    #[value(hide = true)]
    Full,
}

impl Flags {
    pub fn triangle(&self) -> Result<Triangle> {
        ensure!(self.uplo != Uplo::Full, "this routine reads one triangle: give -L or -U in place of -F");
        Ok(if self.uplo == Uplo::Lower { Triangle::Lower } else { Triangle::Upper })
    }

    pub fn selection(&self) -> Selection {
        [&self.fraction, &self.irange, &self.vrange].into_iter().find_map(Clone::clone).unwrap_or_default()
    }
}

/// The command's words, with MAGMA's short flags of a dense tester as the long ones that they stand for.
pub fn respell(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let words = Vec::from_iter(words);
    let word = |index: usize| words.get(index).and_then(|word| word.to_str()).unwrap_or_default();
    let testers = || <super::Tester as clap::Subcommand>::augment_subcommands(clap::Command::new("test"));
    if word(1) != "test" || testers().find_subcommand(word(2)).is_none() {
        return words;
    }
    let long = |index: usize| match word(index) {
        "-c2" => "--check2".into(),
        "-L" => "--uplo=lower".into(),
        "-U" => "--uplo=upper".into(),
        "-F" => "--uplo=full".into(),
        "-JN" => "--vectors=false".into(),
        "-JV" => "--vectors=true".into(),
        "-NN" | "-NT" | "-NC" => "--transposed=false".into(),
        "-T" | "-TN" | "-TT" | "-TC" | "-C" | "-CN" | "-CT" | "-CC" => "--transposed=true".into(),
        "-SL" | "-SR" | "-DN" | "-DU" | "-LN" | "-LV" | "-RN" | "-RV" => "--check".into(),
        _ => words[index].clone(),
    };
    (0..words.len()).map(long).collect()
}

fn at_least_one(text: &str) -> Result<f64> {
    Some(text.parse()?)
        .filter(|number| (1.0..f64::INFINITY).contains(number))
        .context("it is not a finite number from 1")
}

/// `low,high`, or `high` alone if `low` has a default.
fn pair<N: FromStr<Err: std::error::Error + Send + Sync + 'static>>(
    text: &str,
    low: Option<N>,
) -> Result<(N, N)> {
    match text.split_once(',') {
        Some((low, high)) => Ok((low.parse()?, high.parse()?)),
        None => Ok((low.context("two numbers are needed")?, text.parse()?)),
    }
}

fn fraction(text: &str) -> Result<Selection> {
    pair(text, Some(0.0)).map(|(low, high)| Selection::Fraction(low, high))
}

fn indices(text: &str) -> Result<Selection> {
    let (low, high) = pair(text, Some(1usize))?;
    Ok(Selection::Indices(low.checked_sub(1).context("indices start at 1")?..high))
}

fn values(text: &str) -> Result<Selection> {
    pair(text, None).map(|(low, high)| Selection::Values(low, high))
}

/// The start, end and step of m, n and k, which advance together.
#[derive(Clone, Copy)]
pub struct Sizes([[i64; 3]; 3]);

impl FromStr for Sizes {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let part = |part: &str| {
            let numbers: Vec<i64> = part.split(':').map(str::parse).collect::<Result<_, _>>()?;
            let range @ [start, end, step] = match numbers[..] {
                [size] => [size, size, 0],
                _ => numbers.try_into().ok().context("a range is start:end:step")?,
            };
            let is_size = |size: i64| (0..=MAX_DIMENSION as i64).contains(&size);
            ensure!(is_size(start) && is_size(end), "a size is from 0 to {MAX_DIMENSION}");
            ensure!(
                start == end || (end - start).signum() == step.signum(),
                "the step does not lead to the end"
            );
            Ok(range)
        };
        let parts: Vec<_> = text.split(',').map(part).collect::<Result<_>>()?;
        ensure!(parts.len() <= 3, "there are at most three sizes, m,n,k");
        Ok(Self(std::array::from_fn(|index| parts[index.min(parts.len() - 1)])))
    }
}

impl Sizes {
    pub fn each(self) -> impl Iterator<Item = [usize; 3]> {
        let last = self.0.iter().filter_map(|[start, end, step]| (end - start).checked_div(*step)).min();
        (0..=last.unwrap_or(0))
            .map(move |index| self.0.map(|[start, _, step]| (start + index * step) as usize))
    }
}
