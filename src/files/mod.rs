//! Reading and writing files, and tables in memory.

mod atomic;
mod export;
mod model;
mod stability;
mod table;

pub use atomic::check_writable;
pub(crate) use atomic::write_atomically;
pub use export::{Coding, ExportOptions, Listing, export, write_predictions, write_scores};
pub use model::{format_fit, parse_fit, parse_model, read_fit, read_model, write_fit};
pub use stability::write_stability;
pub use table::{
    DenseReader, Number, Order, ReadOptions, SparseReader, Table, TableSummary,
    check_rows_extension, read_table, read_table_from, unpack_rows, write_rows,
};
