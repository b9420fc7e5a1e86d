//! One site's logistic regression on the others, over bit-packed rows, in f32 with f64 totals.

mod all_sites;

pub use all_sites::WordRows;
use fearless_simd::{Simd, dispatch, f32x16, mask32x16, prelude::*, u32x16};

use super::Cpu;
use super::gibbs::LOG2_ODDS_PER_FIELD;
use super::lanes::{Half, Table, exp2, load, look_up, signed_sums};
use crate::backend::bits::{BitMatrix, LINE_BITS, Line};

/// The values of this many lines stay in the first cache while other sites' bits stream past.
const PANEL_LINES: usize = 12;
/// Sites whose sums are taken together, so that no addition waits for the last.
const ABREAST: usize = 8;
/// Odds are kept within 2 to this power, which keeps every value a normal number.
const CERTAIN: f32 = 60.0;

/// A line's bits, as a mask for each vector of its even [`Half`] and then of its odd one.
type Masks = [[u16; 16]; 2];

/// What is summed over rows, where `m` is a site's conditional mean and `s` its spin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Summand {
    /// `m - s`.
    Error,
    /// The same, and the loss too.
    ErrorAndLoss,
    /// `1 - m^2`.
    Variance,
}

/// A site whose conditional mean is `tanh(field + sum coupling * neighbour's spin)`.
pub struct Conditional {
    pub site: usize,
    pub field: f64,
    pub neighbours: Vec<u32>,
    pub couplings: Vec<f32>,
}

/// A [`Conditional`], ready for the kernel.
struct Prepared<'a> {
    site: usize,
    /// The neighbours' columns four at a time, each four with its share of the log odds against +1.
    quads: Vec<([&'a [Line]; 4], Table)>,
}

/// Sums over rows.
#[derive(Clone, Debug, Default)]
pub struct Sums {
    pub total: f64,
    /// Of the summand times each other site's spin.
    pub products: Vec<f64>,
    /// Of the negative log conditional probability, if that was asked for.
    pub loss: f64,
}

pub struct Regressions<'a> {
    cpu: Cpu,
    bits: &'a BitMatrix,
    masks: Vec<Masks>,
    /// The bits of a column's last line that are rows.
    last_rows: Line,
}

#[inline(always)]
fn masks<S: Simd>(simd: S, line: &Line) -> Masks {
    let (mut masks, bits) = (Masks::default(), load(simd, line));
    for bit in 0..32 {
        masks[bit % 2][bit / 2] = (bits & (1 << bit)).simd_ne(0).to_bitmask() as u16;
    }
    masks
}

impl<'a> Regressions<'a> {
    pub fn new(cpu: Cpu, bits: &'a BitMatrix) -> Self {
        let mut all = vec![Masks::default(); bits.lines().len()];
        dispatch!(cpu.level, simd => for (slot, line) in all.iter_mut().zip(bits.lines()) {
            *slot = masks(simd, line);
        });
        let rows = (bits.rows() - 1) % LINE_BITS + 1;
        let last_rows = BitMatrix::from_fn(rows, 1, |_, _| true).lines()[0];
        Self { cpu, bits, masks: all, last_rows }
    }

    /// Sums over the rows of `lines`, alone and against each of `others`.
    pub fn sums(
        &self,
        conditional: &Conditional,
        summand: Summand,
        lines: &[usize],
        others: &[u32],
    ) -> Sums {
        dispatch!(self.cpu.level, simd => self.sums_with(simd, conditional, summand, lines, others))
    }

    #[inline(always)]
    fn sums_with<S: Simd>(
        &self,
        simd: S,
        conditional: &Conditional,
        summand: Summand,
        lines: &[usize],
        others: &[u32],
    ) -> Sums {
        let (zero, law) = (f32x16::splat(simd, 0.0), self.prepare(simd, conditional));
        let mut sums = Sums { products: vec![0.0; others.len()], ..Sums::default() };
        let mut values = Vec::with_capacity(PANEL_LINES);
        for lines in lines.chunks(PANEL_LINES) {
            values.clear();
            for &line in lines {
                values.push(self.summands(simd, &law, line, summand, &mut sums));
            }
            for (others, products) in others.chunks(ABREAST).zip(sums.products.chunks_mut(ABREAST))
            {
                let length = self.bits.lines_per_column();
                let columns: [_; ABREAST] = std::array::from_fn(|k| {
                    &self.masks[others[k.min(others.len() - 1)] as usize * length..][..length]
                });
                let mut lanes = [zero; ABREAST];
                for (&line, values) in lines.iter().zip(&values) {
                    let masks = columns.map(|column| column[line].as_flattened());
                    for (index, &value) in values.as_flattened().iter().enumerate() {
                        for k in 0..ABREAST {
                            let is_set = mask32x16::from_bitmask(simd, masks[k][index].into());
                            lanes[k] = is_set.select(lanes[k] + value, lanes[k]);
                        }
                    }
                }
                for (product, lanes) in products.iter_mut().zip(lanes) {
                    *product += f64::from(lanes.reduce_sum());
                }
            }
        }
        sums.products.iter_mut().for_each(|where_set| *where_set = 2.0 * *where_set - sums.total);
        sums
    }

    #[inline(always)]
    fn prepare<S: Simd>(&self, simd: S, conditional: &Conditional) -> Prepared<'a> {
        let Conditional { neighbours, couplings, .. } = conditional;
        let (mut quads, mut offset) = (Vec::new(), conditional.field as f32);
        for first in (0..neighbours.len().max(1)).step_by(4) {
            let column = |k| {
                self.bits.column(neighbours.get(first + k).map_or(0, |&site: &u32| site as usize))
            };
            let weights = std::array::from_fn(|k| couplings.get(first + k).copied().unwrap_or(0.0));
            let sums = signed_sums(simd, std::mem::take(&mut offset), weights);
            quads.push((
                std::array::from_fn(column),
                Table((sums * LOG2_ODDS_PER_FIELD as f32).to_array()),
            ));
        }
        Prepared { site: conditional.site, quads }
    }

    /// A line's summands, which are added to the totals too.
    #[inline(always)]
    fn summands<S: Simd>(
        &self,
        simd: S,
        Prepared { site, quads }: &Prepared,
        line: usize,
        summand: Summand,
        sums: &mut Sums,
    ) -> [Half<S>; 2] {
        let mut halves =
            [exponents::<S, false>(simd, quads, line), exponents::<S, true>(simd, quads, line)];
        let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
        let length = self.bits.lines_per_column();
        let rows =
            if line + 1 == length { masks(simd, &self.last_rows) } else { [[u16::MAX; 16]; 2] };
        let own = self.masks[site * length + line].as_flattened().iter().zip(rows.as_flattened());

        let (mut total, mut linear, mut product) = (zero, zero, one);
        for (value, (&spins, &rows)) in halves.as_flattened_mut().iter_mut().zip(own) {
            let is_up = mask32x16::from_bitmask(simd, spins.into());
            let is_row = mask32x16::from_bitmask(simd, rows.into());
            // The log odds against the spin that was seen. Padding is made certain, and costs
            // nothing.
            let against = is_row.select(is_up.select(*value, -*value), zero - CERTAIN);
            let small = exp2(simd, (-against.abs()).max(-CERTAIN));
            let likelier = one / (one + small);
            let rarer = small * likelier;
            *value = if summand == Summand::Variance {
                likelier * rarer * 4.0
            } else {
                let miss = against.simd_gt(0.0).select(likelier, rarer) * 2.0;
                is_up.select(-miss, miss)
            };
            total += *value;
            linear += against.max(0.0);
            product *= likelier;
        }
        sums.total += f64::from(total.reduce_sum());
        if summand == Summand::ErrorAndLoss {
            let product: f64 = product.to_array().map(f64::from).iter().product();
            sums.loss += std::f64::consts::LN_2 * f64::from(linear.reduce_sum()) - product.ln();
        }
        halves
    }
}

#[inline(always)]
fn exponents<S: Simd, const ODD: bool>(
    simd: S,
    quads: &[([&[Line]; 4], Table)],
    line: usize,
) -> Half<S> {
    let mut sums = [f32x16::splat(simd, 0.0); 16];
    for (columns, table) in quads {
        let mut lines = [u32x16::splat(simd, 0); 4];
        for (bits, column) in lines.iter_mut().zip(columns) {
            *bits = load(simd, &column[line]);
        }
        let terms = look_up::<S, ODD>(simd, table, lines);
        for k in 0..sums.len() {
            sums[k] += terms[k];
        }
    }
    sums
}
