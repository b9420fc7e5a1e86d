//! Reading and writing files.

mod atomic;
mod model;
mod table;

pub use atomic::check_writable;
pub(crate) use atomic::write_atomically;
pub use model::{parse_fit, parse_model, read_fit, read_model, write_fit};
pub use table::{ReadOptions, Table, TableSummary, read_table, read_table_from, write_rows};
