//! Exit statuses.

use spinfit::Error;

pub const HELP: &str = "Exit status: 0 for success, 2 for bad input, 3 for a result that was written \
                        but fell short, and 1 otherwise.";

#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    BadInput = 2,
    /// The fit did not converge, or the chains did not mix. The output is written all the same.
    FellShort = 3,
}

impl Exit {
    pub fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref() {
            Some(Error::Input(_) | Error::Read { .. }) => Self::BadInput,
            _ => Self::Failure,
        }
    }
}
