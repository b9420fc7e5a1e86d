//! The test of all pairs, in register tiles. Memory does not grow with the number of pairs.

use std::ops::Range;

use fearless_simd::{Level, Simd, dispatch, f32x16, prelude::*, u32x16};
use rayon::prelude::*;

use super::counts::count_both;
use super::lanes::load;
use super::tally::GROUP_LINES;
use crate::backend::bits::BitMatrix;
use crate::backend::ising::{Finding, GROUPS, Scan};

/// A tile is `SIDE` by `SIDE` sites, so its pairs fill the lanes of one vector.
const SIDE: usize = 4;
/// One task's first sites. Their columns stay in cache while the second sites stream past.
const PANEL: usize = 8 * SIDE;

type Tile = [[usize; SIDE]; 2];

pub fn scan(level: Level, scan: &Scan<BitMatrix>, first_sites: Range<usize>) -> Vec<Finding> {
    let sites = scan.centres.len();
    let shifts = scan.sample.map_or(Vec::new(), |sample| {
        let shifts =
            |site| dispatch!(level, simd => group_shifts(simd, sample, site, scan.centres[site]));
        (first_sites.start..sites).into_par_iter().map(shifts).collect()
    });
    let scanner = Scanner { scan, shifts, first_site: first_sites.start };
    let panels = first_sites.clone().into_par_iter().step_by(PANEL).with_max_len(1);
    panels
        .flat_map_iter(|start| dispatch!(level, simd => scanner.panel(simd, start..first_sites.end.min(start + PANEL))))
        .collect()
}

/// A site's `mean of s - centre` in each group, and over all.
struct Shifts {
    groups: [[f32; 16]; GROUP_LINES],
    overall: f32,
}

#[inline(always)]
fn group_shifts<S: Simd>(simd: S, sample: &BitMatrix, site: usize, centre: f64) -> Shifts {
    let mut shifts = Shifts { groups: Default::default(), overall: 0.0 };
    for (part, groups) in shifts.groups.iter_mut().enumerate() {
        let lines = sample.column(site)[part..].iter().step_by(GROUP_LINES);
        let ones: f32x16<S> = count_both(simd, lines.clone().zip(lines)).to_float();
        let means = ones * (2.0 * GROUPS as f32 / sample.rows() as f32) - (1.0 + centre) as f32;
        *groups = means.to_array();
        shifts.overall += means.reduce_sum() / GROUPS as f32;
    }
    shifts
}

struct Scanner<'a> {
    scan: &'a Scan<'a, BitMatrix>,
    /// From `first_site` on.
    shifts: Vec<Shifts>,
    first_site: usize,
}

impl Scanner<'_> {
    #[inline(always)]
    fn panel<S: Simd>(&self, simd: S, first_sites: Range<usize>) -> Vec<Finding> {
        let sites = self.scan.centres.len();
        // A tile that overhangs repeats the last site, and its extra pairs are not reported.
        let side = |start: usize| std::array::from_fn(|k| (start + k).min(sites - 1));
        let mut findings = Vec::new();
        for second in (first_sites.start..sites).step_by(SIDE) {
            for first in (first_sites.start..first_sites.end.min(second + 1)).step_by(SIDE) {
                let (gradients, mut found) = self.test(simd, [side(first), side(second)]);
                while found != 0 {
                    let lane = found.trailing_zeros() as usize;
                    let (i, j) = (first + lane / SIDE, second + lane % SIDE);
                    if i < j && i < first_sites.end && j < sites {
                        findings.push(Finding {
                            pair: [i as u32, j as u32],
                            gradient: gradients[lane],
                        });
                    }
                    found &= found - 1;
                }
            }
        }
        findings
    }

    /// The tile's gradients, and a bit for each that passes the test.
    #[inline(always)]
    fn test<S: Simd>(&self, simd: S, tile: Tile) -> (f32x16<S>, u64) {
        let scan = self.scan;
        let [raised_i, raised_j] = spread(simd, tile, |site| (1.0 + scan.centres[site]) as f32);
        let [scale_i, scale_j] = spread(simd, tile, |site| scan.scales[site] as f32);
        let data = totals(simd, as_floats(count_tile(simd, scan.data, tile, 0, 1)))
            * (4.0 / scan.data.rows() as f32);

        // The product of the raised centres is in both means, and cancels.
        let (gradients, errors) = match scan.sample {
            None => (raised_i * raised_j - data, f32x16::splat(simd, 0.0)),
            Some(sample) if scan.errors == 0.0 => {
                let [shift_i, shift_j] =
                    spread(simd, tile, |site| self.shifts[site - self.first_site].overall);
                let both = totals(simd, as_floats(count_tile(simd, sample, tile, 0, 1)));
                (
                    both * (4.0 / sample.rows() as f32)
                        - raised_i * shift_j
                        - raised_j * shift_i
                        - data,
                    f32x16::splat(simd, 0.0),
                )
            }
            Some(sample) => self.by_group(simd, sample, tile, data),
        };
        let reach = gradients.abs() + errors * scan.errors as f32 + scan.margin as f32;
        (gradients, reach.simd_gt(scale_i * scale_j * scan.cut as f32).to_bitmask())
    }

    /// The tile's gradients and their standard errors.
    #[inline(always)]
    fn by_group<S: Simd>(
        &self,
        simd: S,
        sample: &BitMatrix,
        tile: Tile,
        data: f32x16<S>,
    ) -> (f32x16<S>, f32x16<S>) {
        let per_row = 4.0 * GROUPS as f32 / sample.rows() as f32;
        let mut sums = [f32x16::splat(simd, 0.0); SIDE * SIDE];
        let mut squares = sums;
        for part in 0..GROUP_LINES {
            let both = as_floats(count_tile(simd, sample, tile, part, GROUP_LINES));
            for lane in 0..SIDE * SIDE {
                let (i, j) = (tile[0][lane / SIDE], tile[1][lane % SIDE]);
                let mut gradient = both[lane].mul_sub(per_row, data[lane]);
                for (site, other) in [(i, j), (j, i)] {
                    let shifts = f32x16::load_array_ref(
                        simd,
                        &self.shifts[site - self.first_site].groups[part],
                    );
                    gradient = shifts.mul_add(-1.0 - self.scan.centres[other] as f32, gradient);
                }
                sums[lane] += gradient;
                squares[lane] = gradient.mul_add(gradient, squares[lane]);
            }
        }
        let means = totals(simd, sums) / GROUPS as f32;
        let variances = (totals(simd, squares) / GROUPS as f32 - means * means).max(0.0);
        (means, (variances / (GROUPS - 1) as f32).sqrt())
    }
}

/// For each pair of the tile and each lane, the bits set in both columns, in every `stride`-th line
/// from `start`.
#[inline(always)]
fn count_tile<S: Simd>(
    simd: S,
    bits: &BitMatrix,
    tile: Tile,
    start: usize,
    stride: usize,
) -> [u32x16<S>; SIDE * SIDE] {
    let length = bits.lines_per_column();
    let column = |side: usize, k: usize| &bits.column(tile[side][k])[..length];
    let first = [column(0, 0), column(0, 1), column(0, 2), column(0, 3)];
    let second = [column(1, 0), column(1, 1), column(1, 2), column(1, 3)];
    let mut counts = [u32x16::splat(simd, 0); SIDE * SIDE];
    let mut line = start;
    while line < length {
        let [a, b, c, d] = second;
        let across = [
            load(simd, &a[line]),
            load(simd, &b[line]),
            load(simd, &c[line]),
            load(simd, &d[line]),
        ];
        for row in 0..SIDE {
            let down = load(simd, &first[row][line]);
            for k in 0..SIDE {
                counts[row * SIDE + k] += (down & across[k]).count_ones();
            }
        }
        line += stride;
    }
    counts
}

#[inline(always)]
fn as_floats<S: Simd>(counts: [u32x16<S>; 16]) -> [f32x16<S>; 16] {
    let mut floats = [counts[0].bitcast(); 16];
    for (float, count) in floats.iter_mut().zip(counts) {
        *float = count.cast_signed().to_float();
    }
    floats
}

/// The sum of each vector's lanes, as the lanes of one vector.
#[inline(always)]
fn totals<S: Simd>(_: S, mut vectors: [f32x16<S>; 16]) -> f32x16<S> {
    for width in [8, 4, 2, 1] {
        for k in 0..width {
            let (even, odd) = vectors[2 * k].deinterleave(vectors[2 * k + 1]);
            vectors[k] = even + odd;
        }
    }
    vectors[0]
}

/// A value of the first site, and of the second, for each pair of the tile.
#[inline(always)]
fn spread<S: Simd>(simd: S, [first, second]: Tile, value: impl Fn(usize) -> f32) -> [f32x16<S>; 2] {
    let (first, second) = (first.map(&value), second.map(&value));
    [
        f32x16::from_fn(simd, |lane| first[lane / SIDE]),
        f32x16::from_fn(simd, |lane| second[lane % SIDE]),
    ]
}
