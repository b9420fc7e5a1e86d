//! Each penalty against its closed form.

use spinfit::optim::Status;
use spinfit::optim::proximal::{GroupLasso, Penalty, Separable, Settings, exact, minimise};

#[test]
fn penalties_give_their_closed_forms() {
    let target = [3.0, -4.0, 0.3, -0.4];
    let cases: [(&dyn Penalty, _); 7] = [
        (&Separable::none(4), target),
        (&Separable::l1(4, 1.0).except(3..4), [2.0, -3.0, 0.0, -0.4]),
        (&Separable::weighted_l1(vec![4.0, 1.0, 0.1, 0.0]), [0.0, -3.0, 0.2, -0.4]),
        (&Separable::elastic_net(4, 2.0, 0.5), [1.0, -1.5, 0.0, 0.0]),
        (&Separable::none(4).within(0.1, 1.0), [1.0, 0.1, 0.3, 0.1]),
        (&Separable::l1(4, 1.0).within(-2.5, 5.0), [2.0, -2.5, 0.0, 0.0]),
        (&GroupLasso::new([vec![0, 1], vec![2, 3]], 0.5f64.sqrt()), [2.4, -3.2, 0.0, 0.0]),
    ];
    for (penalty, expected) in cases {
        let mut f = exact(|x, gradient| (0..4).for_each(|k| gradient[k] = x[k] - target[k]));
        let found = minimise(&mut f, penalty, &[7.0; 4], &Settings::default()).unwrap();
        assert_eq!(found.status, Status::Converged);
        assert!(found.point.iter().zip(expected).all(|(x, best)| (x - best).abs() < 1e-5));
    }
}

#[test]
fn the_group_prox_is_stationary_under_unequal_steps() {
    let (from, steps) = ([3.0, -40.0, 0.5], [0.01, 30.0, 1.0]);
    let (mut to, penalty) = (from, GroupLasso::weighted([(vec![0, 1, 2], 2.0)]));
    penalty.prox(&mut to, &steps);
    let norm = penalty.value(&to) / 2.0;
    assert!((0..3).all(|k| (2.0 * to[k] / norm + (to[k] - from[k]) / steps[k]).abs() < 1e-10));
}
