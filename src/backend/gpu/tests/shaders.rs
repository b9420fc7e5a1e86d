//! Every kernel translates for every graphics API, with or without an adapter here.

use std::collections::HashSet;
use std::error::Error;

use naga::back::{hlsl, msl, spv};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use wgpu::Features;

use crate::backend::gpu::kernel::{CALL_BYTES, Kernel};
use crate::backend::gpu::{ising, iterate, minibatches, probe, queue};

fn kernels() -> Vec<Kernel> {
    [vec![queue::RECEIPT, probe::PROBE, iterate::STEP], ising::kernels(), minibatches::kernels()]
        .concat()
}

fn feature_sets() -> [Features; 2] {
    [Features::empty(), Features::IMMEDIATES | Features::SUBGROUP]
}

fn translate(kernel: &Kernel, features: Features) -> Result<(), Box<dyn Error>> {
    let source = kernel.source(features);
    let module =
        naga::front::wgsl::parse_str(&source).map_err(|error| error.emit_to_string(&source))?;
    let optional = Capabilities::IMMEDIATES | Capabilities::SUBGROUP;
    let capabilities = if features.is_empty() { Capabilities::empty() } else { optional };
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module)?;
    assert!(module.entry_points.iter().any(|entry| entry.name == kernel.entry));
    let call =
        module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some("Call")).ok_or("no Call")?;
    assert!(call.1.inner.size(module.to_ctx()) as usize <= CALL_BYTES);

    spv::write_vec(
        &module,
        &info,
        &spv::Options { lang_version: (1, 3), ..Default::default() },
        None,
    )?;

    let options = msl::Options { lang_version: (2, 4), ..Default::default() };
    for name in
        msl::write_string(&module, &info, &options, &Default::default())?.1.entry_point_names
    {
        name?;
    }

    let options = hlsl::Options {
        shader_model: if features.is_empty() {
            hlsl::ShaderModel::V5_1
        } else {
            hlsl::ShaderModel::V6_0
        },
        immediates_target: Some(hlsl::BindTarget { space: 1, ..Default::default() }),
        ..Default::default()
    };
    let (mut text, pipeline) = (String::new(), Default::default());
    for name in hlsl::Writer::new(&mut text, &options, &pipeline)
        .write(&module, &info, None)?
        .entry_point_names
    {
        name?;
    }
    Ok(())
}

#[test]
fn every_kernel_translates_to_spir_v_msl_and_hlsl() {
    for kernel in kernels() {
        for features in feature_sets() {
            translate(&kernel, features).unwrap_or_else(|error| panic!("{}: {error}", kernel.name));
        }
    }
}

#[test]
fn no_shader_is_left_out_and_no_two_kernels_share_a_name() -> std::io::Result<()> {
    let kernels = kernels();
    let variants: HashSet<_> =
        kernels.iter().map(|kernel| (kernel.name, kernel.constant)).collect();
    assert_eq!(variants.len(), kernels.len());

    let sources: String =
        kernels.iter().flat_map(|kernel| feature_sets().map(|set| kernel.source(set))).collect();
    for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders"))? {
        let path = file?.path();
        assert!(
            sources.contains(&std::fs::read_to_string(&path)?),
            "add the kernel of {path:?} to `kernels`"
        );
    }
    Ok(())
}
