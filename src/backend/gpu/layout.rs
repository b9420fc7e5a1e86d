//! Structs that the host and a shader both declare, each with a test that they agree.

/// Declares the host's twin of a struct in a kernel's source: `#[wgsl(KERNEL, "Name")] struct ...`.
macro_rules! shared_structs {
    ($(
        $(#[doc = $doc:literal])*
        #[wgsl($kernel:expr, $twin:literal)]
        $visibility:vis struct $name:ident {
            $($(#[doc = $field_doc:literal])* $field_visibility:vis $field:ident: $type:ty,)+
        }
    )+) => {
        $(
            $(#[doc = $doc])*
            #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
            #[repr(C)]
            $visibility struct $name {
                $($(#[doc = $field_doc])* $field_visibility $field: $type,)+
            }
        )+

        #[test]
        fn layouts_agree_with_the_shaders() {
            use std::mem::offset_of;
            $(
                let members = [$((stringify!($field), offset_of!($name, $field), size_of::<$type>())),+];
                crate::backend::gpu::layout::check(&$kernel, $twin, &members, size_of::<$name>());
            )+
        }
    };
}
pub(super) use shared_structs;

/// Asserts that the struct `name` has these members, each with its offset and size in bytes.
#[cfg(test)]
pub fn check(
    kernel: &super::kernel::Kernel,
    name: &str,
    expected: &[(&str, usize, usize)],
    size: usize,
) {
    let module = naga::front::wgsl::parse_str(&kernel.source(wgpu::Features::empty())).unwrap();
    let twin = module.types.iter().find(|(_, ty)| ty.name.as_deref() == Some(name));
    let Some(naga::TypeInner::Struct { members, span }) = twin.map(|(_, ty)| &ty.inner) else {
        panic!("{} has no struct {name}", kernel.name);
    };
    let found = members.iter().map(|member| {
        let size = module.types[member.ty].inner.size(module.to_ctx());
        (member.name.as_deref().unwrap(), member.offset as usize, size as usize)
    });
    assert_eq!(found.collect::<Vec<_>>(), expected, "{name} in {}", kernel.name);
    // Padding at the end matters only in arrays, and there is none of `Args`.
    assert!(name == "Args" || *span as usize == size, "{name} in {} is {span} bytes", kernel.name);
}
