//! Reading and writing files.

mod atomic;
mod table;

pub use atomic::check_writable;
pub(crate) use atomic::write_atomically;
pub use table::{ReadOptions, Table, TableSummary, read_table, read_table_from, write_rows};
