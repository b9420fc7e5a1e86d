//! The problem's definition, written the slow and obvious way.

use spinfit::ising::{Data, FitSettings, Model};

use super::spin;

/// Means of `s_i` on the diagonal, and of `s_i s_j` below it.
pub struct Moments(pub Vec<Vec<f64>>);

impl Moments {
    pub fn of_rows(variables: usize, rows: impl Iterator<Item = (f64, Vec<f64>)>) -> Self {
        let (mut sums, mut total) =
            ((1..=variables).map(|i| vec![0.0; i]).collect::<Vec<_>>(), 0.0);
        for (weight, spins) in rows {
            total += weight;
            for (i, sums) in sums.iter_mut().enumerate() {
                sums[..i]
                    .iter_mut()
                    .zip(&spins)
                    .for_each(|(sum, other)| *sum += weight * spins[i] * other);
                sums[i] += weight * spins[i];
            }
        }
        sums.iter_mut().flatten().for_each(|sum| *sum /= total);
        Self(sums)
    }

    pub fn of_data(data: &Data) -> Self {
        let row = |row| (1.0, (0..data.variables()).map(|k| spin(data, row, k)).collect());
        Self::of_rows(data.variables(), (0..data.rows()).map(row))
    }

    pub fn of_model(model: &Model) -> Self {
        Self::of_rows(model.variables(), states(model))
    }
}

/// Every state, with its unnormalised probability.
pub fn states(model: &Model) -> impl Iterator<Item = (f64, Vec<f64>)> {
    (0..1_usize << model.variables()).map(|state| {
        let spins: Vec<f64> =
            (0..model.variables()).map(|k| (state >> k & 1) as f64 * 2.0 - 1.0).collect();
        let fields: f64 = model.fields().iter().zip(&spins).map(|(field, spin)| field * spin).sum();
        let couplings: f64 =
            model.edges().iter().map(|edge| edge.coupling * spins[edge.i] * spins[edge.j]).sum();
        ((fields + couplings).exp(), spins)
    })
}

/// The largest violation of the optimality conditions, in units, given the model's moments and the
/// data's.
pub fn largest_residual(
    model: &Model,
    Moments(fitted): &Moments,
    Moments(seen): &Moments,
    rows: usize,
    settings: &FitSettings,
) -> f64 {
    let rows = rows as f64;
    let variance = |i: usize| (1.0 - seen[i][i].powi(2)).max(4.0 / rows);
    let scale = |i: usize| if settings.standardize { variance(i).sqrt() } else { 1.0 };
    let unit = |penalty: f64, variance: f64| penalty.max((variance / rows).sqrt()).max(8.0 / rows);
    let shift = |i: usize| fitted[i][i] - seen[i][i];

    let mut largest = 0.0_f64;
    for i in 0..model.variables() {
        largest = largest.max(shift(i).abs() / unit(settings.lambda * scale(i), variance(i)));
        for j in 0..i {
            let is_pair = |a: usize, b: usize| (a.max(b), a.min(b)) == (i, j);
            let weight = settings
                .edge_weights
                .iter()
                .find(|&&(a, b, _)| is_pair(a, b))
                .map_or(1.0, |given| given.2);
            let is_allowed = settings
                .allowed_edges
                .as_ref()
                .is_none_or(|pairs| pairs.iter().any(|&(a, b)| is_pair(a, b)));
            let coupling = model.coupling(i, j);
            if !is_allowed || weight.is_infinite() {
                assert_eq!(coupling, 0.0, "({j}, {i}) is forbidden");
                continue;
            }
            let (m_i, m_j, scale) = (seen[i][i], seen[j][j], scale(i) * scale(j));
            let penalty = settings.lambda * weight * scale;
            let gradient = fitted[i][j] - seen[i][j] - m_i * shift(j) - m_j * shift(i)
                + settings.ridge * scale * scale * coupling;
            let stiffness = ((1.0 - m_i * m_i) * (1.0 - m_j * m_j)).max(penalty);
            let residual = gradient + (stiffness * coupling - gradient).clamp(-penalty, penalty);
            let covariance = seen[i][j] - m_i * m_j;
            let spread =
                variance(i) * variance(j) + (covariance * (4.0 * m_i * m_j - covariance)).max(0.0);
            largest = largest.max(residual.abs() / unit(penalty, spread));
        }
    }
    largest
}

/// The same for a model small enough to enumerate.
pub fn exact_residual(model: &Model, data: &Data, settings: &FitSettings) -> f64 {
    largest_residual(
        model,
        &Moments::of_model(model),
        &Moments::of_data(data),
        data.rows(),
        settings,
    )
}

/// The mean negative log-likelihood plus a plain L1 penalty.
pub fn objective(model: &Model, data: &Data, lambda: f64) -> f64 {
    let Moments(seen) = Moments::of_data(data);
    let log_z = states(model).map(|(weight, _)| weight).sum::<f64>().ln();
    let fields: f64 = model.fields().iter().enumerate().map(|(i, field)| field * seen[i][i]).sum();
    let edges = model
        .edges()
        .iter()
        .map(|edge| lambda * edge.coupling.abs() - edge.coupling * seen[edge.j][edge.i]);
    log_z - fields + edges.sum::<f64>()
}
