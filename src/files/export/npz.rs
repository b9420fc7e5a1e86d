//! A model as NumPy arrays that load without pickles.

use std::io::{self, BufWriter, Write};

use zip::ZipWriter;
use zip::write::{SimpleFileOptions, StreamWriter};

use super::{Coded, Listing};
use crate::files::table::write_npy_header;

pub fn write(out: &mut dyn Write, coded: &Coded, listing: Listing) -> io::Result<()> {
    let (variables, edges) = (coded.model.variables(), coded.model.edges().len());
    let mut arrays = Arrays(ZipWriter::new_stream(out));
    arrays.add_text("coding", &[], &[coded.label])?;
    arrays.add_text("names", &[variables], coded.model.names())?;
    let fields = coded.fields.iter().map(|field| field.to_le_bytes());
    arrays.add("fields", "<f8", &[variables], fields)?;
    if listing == Listing::Matrix {
        let cells = (0..variables).flat_map(|i| coded.matrix_row(i)).map(f64::to_le_bytes);
        arrays.add("matrix", "<f8", &[variables; 2], cells)?;
    } else {
        let ends = coded.edges().flat_map(|(i, j, _)| [i, j]).map(|end| (end as i64).to_le_bytes());
        arrays.add("edges", "<i8", &[edges, 2], ends)?;
        arrays.add("couplings", "<f8", &[edges], coded.edges().map(|edge| edge.2.to_le_bytes()))?;
    }
    arrays.0.finish()?;
    Ok(())
}

struct Arrays<'a>(ZipWriter<StreamWriter<&'a mut dyn Write>>);

impl Arrays<'_> {
    fn add<const BYTES: usize>(
        &mut self,
        name: &str,
        element: &str,
        shape: &[usize],
        mut pieces: impl Iterator<Item = [u8; BYTES]>,
    ) -> io::Result<()> {
        self.0.start_file(format!("{name}.npy"), SimpleFileOptions::DEFAULT.large_file(true))?;
        let mut file = BufWriter::new(&mut self.0);
        write_npy_header(&mut file, element, shape)?;
        pieces.try_for_each(|bytes| file.write_all(&bytes))?;
        file.flush()
    }

    /// NumPy's strings are code points, padded with zeros to the longest.
    fn add_text(
        &mut self,
        name: &str,
        shape: &[usize],
        texts: &[impl AsRef<str>],
    ) -> io::Result<()> {
        let letters = || texts.iter().map(|text| text.as_ref().chars());
        let width = letters().map(Iterator::count).fold(1, usize::max);
        let padded = letters().flat_map(|text| text.chain(std::iter::repeat('\0')).take(width));
        let points = padded.map(|letter| u32::from(letter).to_le_bytes());
        self.add(name, &format!("<U{width}"), shape, points)
    }
}
