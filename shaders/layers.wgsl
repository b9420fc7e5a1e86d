// The layout of a bit matrix. A layer holds one word of 32 rows for every site, and each group's
// layers are consecutive. src/backend/gpu/ising/bits.rs declares it for the host.

const GROUPS = 64u;

// One slab of a matrix.
struct Layers {
    first: u32,
    end: u32,
    // Layers in a group.
    depth: u32,
    // Words in a layer: the sites, padded with zeros to a multiple of 16.
    width: u32,
}
