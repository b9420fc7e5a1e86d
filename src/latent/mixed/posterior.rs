//! The posterior of one group's standardised effects `u`, its normal approximation, and its scores.

use super::likelihood::{Group, Matrix, Vector, Weights};

const MOST_STEPS: usize = 50;
const MOST_HALVINGS: i32 = 30;
/// The mode is found once Newton's step is shorter than this, in standard deviations.
const MODE_TOLERANCE: f64 = 1e-5;

pub struct Posterior<G, const Q: usize> {
    group: G,
    predictors: usize,
    /// `L`.
    factor: Matrix<Q>,
    pub mode: Vector<Q>,
    /// The log density at the mode.
    pub height: f64,
    /// Triangular. The approximation is `mode + root z`, with `z` standard normal.
    pub root: Matrix<Q>,
    /// At the mode.
    pub weights: Weights<Q>,
}

/// Weighted sums over visits to the posterior.
pub struct Tally<const Q: usize> {
    pub score: GroupScore<Q>,
    /// Of the log density's gradient `t`, whose posterior mean is 0.
    slope: Vector<Q>,
    /// Of `t u'`, whose posterior mean is minus the identity.
    moment: Matrix<Q>,
}

/// The gradient of a group's log-likelihood.
pub struct GroupScore<const Q: usize> {
    pub predictors: Vec<f64>,
    pub factor: Matrix<Q>,
    pub log_noise: f64,
}

fn log_density<const Q: usize>(group: &impl Group<Q>, factor: &Matrix<Q>, u: &Vector<Q>) -> f64 {
    // Taking the maximum turns NaN into a density of zero.
    (group.log_likelihood(&(factor * u)) - u.norm_squared() / 2.0).max(f64::NEG_INFINITY)
}

impl<G: Group<Q>, const Q: usize> Posterior<G, Q> {
    /// Climbs to the mode by Fisher scoring, from `guess` or from zero. `None` if the density is
    /// not finite.
    pub fn new(group: G, predictors: usize, factor: Matrix<Q>, guess: Vector<Q>) -> Option<Self> {
        let visit = |u: Vector<Q>| (u, log_density(&group, &factor, &u));
        let (guess, zero) = (visit(guess), visit(Vector::zeros()));
        let (mut mode, mut height) = if guess.1 > zero.1 { guess } else { zero };
        let (mut unused, mut steps) = (vec![0.0; predictors], 0);
        while height.is_finite() {
            let effects = factor * mode;
            let weights = group.weights(&effects);
            let precision = Matrix::identity() + factor.tr_mul(&weights.of_effects()) * factor;
            let precision = precision.cholesky()?;
            let slope = factor.tr_mul(&group.add_scores(&effects, 0.0, &mut unused).effects) - mode;
            let step = precision.solve(&slope);

            let (gain, rounding) = (slope.dot(&step), 1e-13 * height.abs());
            let halvings =
                if gain > MODE_TOLERANCE.powi(2) && steps < MOST_STEPS { MOST_HALVINGS } else { 0 };
            let higher = (0..halvings).map(|count| 0.5_f64.powi(count)).find_map(|share| {
                let next = visit(mode + share * step);
                (next.1 >= height + share * gain / 4.0 - rounding).then_some(next)
            });
            let Some(next) = higher else {
                let root = precision.l().tr_solve_lower_triangular(&Matrix::identity())?;
                return Some(Self { group, predictors, factor, mode, height, root, weights });
            };
            ((mode, height), steps) = (next, steps + 1);
        }
        None
    }

    /// The density at `u`, as a share of that at the mode.
    pub fn relative_density(&self, u: &Vector<Q>) -> f64 {
        (log_density(&self.group, &self.factor, u) - self.height).exp()
    }

    /// The approximation's.
    pub fn covariance(&self) -> Matrix<Q> {
        self.root * self.root.transpose()
    }

    pub fn empty_tally(&self) -> Tally<Q> {
        let predictors = vec![0.0; self.predictors];
        let score = GroupScore { predictors, factor: Matrix::zeros(), log_noise: 0.0 };
        Tally { score, slope: Vector::zeros(), moment: Matrix::zeros() }
    }

    pub fn visit(&self, u: &Vector<Q>, weight: f64, tally: &mut Tally<Q>) {
        let scores = self.group.add_scores(&(self.factor * u), weight, &mut tally.score.predictors);
        let slope = weight * (self.factor.tr_mul(&scores.effects) - u);
        tally.score.factor += weight * scores.effects * u.transpose();
        tally.score.log_noise += weight * scores.log_noise;
        tally.slope += slope;
        tally.moment += slope * u.transpose();
    }

    /// The score of a tally whose weights sum to 1, with control variates.
    ///
    /// Integrating by parts shows that `t` and `t u' + I` have mean zero under any posterior. The
    /// multiples of them taken here cancel all the noise if it is normal, and most if it is nearly
    /// so.
    pub fn controlled(&self, Tally { mut score, slope, moment }: Tally<Q>) -> GroupScore<Q> {
        let (covariance, identity) = (self.covariance(), Matrix::identity());
        let (response, moment) = (self.factor * covariance, moment + identity);
        self.weights.add_residual(|_| 0.0, &(response * slope), &mut score.predictors);
        score.factor -= self.weights.of_effects() * response * moment;
        score.log_noise += (identity - covariance).dot(&(moment - slope * self.mode.transpose()))
            - 2.0 * self.mode.dot(&(covariance * slope));
        score
    }

    /// The score if the posterior is normal, when any one visit leaves no noise.
    pub fn normal_score(&self) -> GroupScore<Q> {
        let mut tally = self.empty_tally();
        self.visit(&self.mode, 1.0, &mut tally);
        self.controlled(tally)
    }
}
