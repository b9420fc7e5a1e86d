// Ends every submission, so that the host can tell one that ran from one that the driver dropped.
//
// Invariant: there is one invocation.

struct Args { unused: u32 }

@group(0) @binding(0) var<storage, read_write> completed: u32;

@compute @workgroup_size(WORKGROUP)
fn main() {
    completed += 1;
}
