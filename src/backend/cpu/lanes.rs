//! Arithmetic on the 512 chains of a [`Line`] at once.
//!
//! Chain `32 l + b` is bit `b` of lane `l`. Values for the chains are held half a line at a time,
//! the even bits or the odd ones, because sixteen vectors are what fits in registers.
//!
//! Four lines of bits select, for each chain, one of sixteen entries in a [`Table`]. One permute
//! therefore does the work of four masked additions, at full f32 precision.

use fearless_simd::{Simd, f32x16, prelude::*, u32x16};
use rand::{Rng, RngExt};

use crate::backend::bits::Line;

/// A value for each of the sixteen states of four bits.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
pub struct Table(pub [f32; 16]);

/// Entry `k` holds the chains at bit `2 k` of each lane, or at bit `2 k + 1`.
pub type Half<S> = [f32x16<S>; 16];

#[inline(always)]
pub fn load<S: Simd>(simd: S, line: &Line) -> u32x16<S> {
    u32x16::load_array_ref(simd, &line.0)
}

/// For each state of four bits, `offset + sum weights[b] * (+1 if bit b is set, else -1)`.
#[inline(always)]
pub fn signed_sums<S: Simd>(simd: S, offset: f32, weights: [f32; 4]) -> f32x16<S> {
    let mut sums = f32x16::splat(simd, offset);
    for (bit, weight) in weights.into_iter().enumerate() {
        sums +=
            f32x16::from_fn(simd, |state| if state >> bit & 1 == 1 { 1.0 } else { -1.0 }) * weight;
    }
    sums
}

/// Each chain's entry of `table`, by its bits in `lines`.
#[inline(always)]
pub fn look_up<S: Simd, const ODD: bool>(
    simd: S,
    table: &Table,
    [a, b, c, d]: [u32x16<S>; 4],
) -> Half<S> {
    #[inline(always)]
    fn blend<S: Simd>(mask: u32, set: u32x16<S>, clear: u32x16<S>) -> u32x16<S> {
        (set & mask) | (clear & !mask)
    }
    const BITS: u32 = 0x5555_5555;
    const PAIRS: u32 = 0x3333_3333;
    let ab = if ODD { blend(BITS, a >> 1, b) } else { blend(BITS, a, b << 1) };
    let cd = if ODD { blend(BITS, c >> 1, d) } else { blend(BITS, c, d << 1) };
    let nibbles = [blend(PAIRS, ab, cd << 2), blend(PAIRS, ab >> 2, cd)];

    let table = f32x16::load_array_ref(simd, &table.0);
    let mut entries = [table; 16];
    for (k, entry) in entries.iter_mut().enumerate() {
        *entry = permute(simd, table, nibbles[k % 2] >> (k as u32 / 2 * 4));
    }
    entries
}

/// `table[index % 16]` in each lane. The portable byte shuffle is several times slower on x86.
#[inline(always)]
pub fn permute<S: Simd>(simd: S, table: f32x16<S>, index: u32x16<S>) -> f32x16<S> {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd.level().as_avx512() {
        return x86::permute_avx512(avx512, table.to_array(), index.to_array()).simd_into(simd);
    } else if let Some(avx2) = simd.level().as_avx2() {
        return x86::permute_avx2(avx2, table.to_array(), index.to_array()).simd_into(simd);
    }
    table.swizzle_dyn(((index & 15) * u32x16::splat(simd, 0x0404_0404) + 0x0302_0100).to_bytes())
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::{f32x8, f32x16, kernel, prelude::*, u32x8, u32x16};

    kernel!(
        #[inline(always)]
        pub fn permute_avx512(simd: Avx512, table: [f32; 16], index: [u32; 16]) -> [f32; 16] {
            let (table, index) = (f32x16::load_array(simd, table), u32x16::load_array(simd, index));
            f32x16::simd_from(simd, _mm512_permutexvar_ps(index.into(), table.into())).to_array()
        }
    );

    kernel!(
        #[inline(always)]
        pub fn permute_avx2(simd: Avx2, table: [f32; 16], index: [u32; 16]) -> [f32; 16] {
            let (low, high) = f32x16::load_array(simd, table).split();
            let eight = |index: u32x8<_>| {
                let from_low = _mm256_permutevar8x32_ps(low.into(), index.into());
                let from_high = _mm256_permutevar8x32_ps(high.into(), index.into());
                f32x8::simd_from(
                    simd,
                    _mm256_blendv_ps(
                        from_low,
                        from_high,
                        _mm256_castsi256_ps((index << 28).into()),
                    ),
                )
            };
            let (first, second) = u32x16::load_array(simd, index).split();
            eight(first).combine(eight(second)).to_array()
        }
    );
}

/// The largest `|x|` that [`exp2`] takes.
pub const MAX_EXPONENT: f32 = 120.0;

/// `2^x` with a relative error under 3e-7.
#[inline(always)]
pub fn exp2<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    /// Adding this leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    /// The Taylor series, highest power first.
    const SERIES: [f32; 7] = [
        1.540353e-4,
        1.3333558e-3,
        9.618129e-3,
        0.05550411,
        0.2402265,
        std::f32::consts::LN_2,
        1.0,
    ];
    let rounded = x + ROUNDER;
    let fraction = x - (rounded - ROUNDER);
    let mut power = f32x16::splat(simd, SERIES[0]);
    for &coefficient in &SERIES[1..] {
        power = power.mul_add(fraction, coefficient);
    }
    (power.bitcast::<u32x16<S>>() + (rounded.bitcast::<u32x16<S>>() << 23)).bitcast()
}

/// The stored state of sixteen xoshiro128+ generators.
#[derive(Clone, Copy)]
pub struct Seeds([Line; 4]);

impl Seeds {
    pub fn new(rng: &mut impl Rng) -> Self {
        Self(rng.random::<[_; 4]>().map(Line))
    }
}

/// [`Seeds`], in registers.
pub struct Generators<S: Simd>([u32x16<S>; 4]);

impl<S: Simd> Generators<S> {
    #[inline(always)]
    pub fn load(simd: S, Seeds([a, b, c, d]): &Seeds) -> Self {
        Self([load(simd, a), load(simd, b), load(simd, c), load(simd, d)])
    }

    #[inline(always)]
    pub fn store(self) -> Seeds {
        Seeds(self.0.map(|words| Line(words.to_array())))
    }

    #[inline(always)]
    fn next(&mut self) -> u32x16<S> {
        let [a, b, c, d] = self.0;
        let (mixed_c, mixed_d) = (c ^ a, d ^ b);
        self.0 = [a ^ mixed_d, b ^ mixed_c, mixed_c ^ (b << 9), (mixed_d << 11) | (mixed_d >> 21)];
        a + d
    }

    /// Sets each chain's bit with probability `1 / (1 + odds)`, to within 2^-23. Odds may be 0 or
    /// infinite.
    ///
    /// Two chains share each random word, one from either end, so they are independent to 16 bits.
    #[inline(always)]
    pub fn draw(&mut self, simd: S, odds_against: &[Half<S>; 2]) -> u32x16<S> {
        /// The float 2. Its one bit is set in exactly the positive floats from 2 up.
        const TWO: u32 = 1 << 30;
        const FRACTION: u32 = (1 << 23) - 1;
        let mut clear = [u32x16::splat(simd, 0); 2];
        // Hiding the length keeps this a loop. Unrolled, it spills registers and runs at half the
        // speed.
        let [even, odd] = std::hint::black_box([&odds_against[0][..], &odds_against[1][..]]);
        for (even, odd) in even.iter().zip(odd) {
            let word = self.next();
            for (clear, (odds, turn)) in clear.iter_mut().zip([(even, 9), (odd, 25)]) {
                let bits = (((word >> turn) | (word << (32 - turn))) & (FRACTION - 1)) | (TWO | 1);
                // Twice a uniform number that is strictly between 0 and 1.
                let uniform = bits.bitcast::<f32x16<S>>() - 2.0;
                *clear =
                    (*clear >> 2) | (uniform.mul_add(*odds, uniform).bitcast::<u32x16<S>>() & TWO);
            }
        }
        !(clear[0] | (clear[1] << 1))
    }
}
