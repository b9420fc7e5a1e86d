//! A model as GraphML.

use std::io::{self, Write};

use quick_xml::escape::escape;

use super::Coded;

const OPENING: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
  <key id="coding" for="graph" attr.name="coding" attr.type="string"/>
  <key id="name" for="node" attr.name="name" attr.type="string"/>
  <key id="field" for="node" attr.name="field" attr.type="double"/>
  <key id="weight" for="edge" attr.name="weight" attr.type="double"/>
  <graph edgedefault="undirected">"#;

pub fn write(out: &mut dyn Write, coded: &Coded) -> io::Result<()> {
    writeln!(out, "{OPENING}\n    <data key=\"coding\">{}</data>", coded.label)?;
    for (index, (name, field)) in coded.model.names().iter().zip(&coded.fields).enumerate() {
        let name = escape(name.replace(is_forbidden, "\u{fffd}"));
        writeln!(
            out,
            r#"    <node id="n{index}"><data key="name">{name}</data><data key="field">{field:?}</data></node>"#
        )?;
    }
    for (i, j, weight) in coded.edges() {
        writeln!(
            out,
            r#"    <edge source="n{i}" target="n{j}"><data key="weight">{weight:?}</data></edge>"#
        )?;
    }
    writeln!(out, "  </graph>\n</graphml>")
}

/// XML cannot hold these, even escaped.
fn is_forbidden(letter: char) -> bool {
    matches!(letter, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}')
}
