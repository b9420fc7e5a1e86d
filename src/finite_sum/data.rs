//! Features and responses, borrowed from the caller.

use nalgebra::DMatrix;
use nalgebra_sparse::CscMatrix;

use crate::backend::sums::Design;
use crate::error::{Result, require};

/// A table of features, one row an observation, and a response for each row.
#[derive(Clone, Copy, Debug)]
pub struct Data<'a> {
    pub(super) design: Design<'a>,
    pub(super) responses: &'a [f64],
}

impl<'a> Data<'a> {
    /// Dense features.
    pub fn dense(features: &'a DMatrix<f64>, responses: &'a [f64]) -> Result<Self> {
        Self::new(Design::Dense(features), responses)
    }

    /// Sparse features, as a matrix of [`nalgebra_sparse`](crate::nalgebra_sparse).
    pub fn sparse(features: &'a CscMatrix<f64>, responses: &'a [f64]) -> Result<Self> {
        Self::new(Design::Sparse(features), responses)
    }

    fn new(design: Design<'a>, responses: &'a [f64]) -> Result<Self> {
        let (rows, features) = design.shape();
        require!(rows > 0, "the data has no rows");
        require!(
            responses.len() == rows,
            "{} responses were given for {rows} rows",
            responses.len()
        );
        require!(u32::try_from(features).is_ok(), "{features} features are more than 2^32 - 1");
        Ok(Self { design, responses })
    }

    /// The number of observations.
    pub fn rows(&self) -> usize {
        self.responses.len()
    }

    /// The number of features.
    pub fn features(&self) -> usize {
        self.design.shape().1
    }
}
