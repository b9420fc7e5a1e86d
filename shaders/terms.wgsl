// The layout of a model's energy on the device. src/backend/gpu/ising/terms.rs declares it for the
// host.

// Some of one site's terms: `s * (field + sum coupling * neighbour)`. The host fills in the first
// five members, and set_terms.wgsl the rest.
struct Segment {
    site: u32,
    // How many consecutive segments the site has, if this is the first of them, and otherwise 0.
    leads: u32,
    first_link: u32,
    end_link: u32,
    first_quad: u32,
    end_quad: u32,
    field: f32,
    // The sum of the terms when every spin is +1.
    aligned: f32,
}

// Four nonzero couplings, padded with zeros. Their four loads of spins can overlap.
struct Quad {
    neighbours: vec4u,
    couplings: vec4f,
}
