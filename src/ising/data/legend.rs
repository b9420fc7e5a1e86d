//! What a table's values stood for.

use serde::{Deserialize, Serialize};

/// The part of a table's coding that is not plain, so that others can be read in the same way.
///
/// It is empty for 0/1, -1/1 and words such as no/yes. A model keeps that of the table that it was
/// fitted to, for [`ReadOptions::coded_as`](crate::files::ReadOptions::coded_as).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Legend {
    /// Numbers of at least this were +1, and smaller ones -1.
    pub threshold: Option<f64>,
    /// The values that were +1.
    pub one: Vec<String>,
    /// The values that were -1.
    pub zero: Vec<String>,
    /// The values that marked a missing cell, besides the usual ones.
    pub missing: Vec<String>,
}

impl Legend {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
