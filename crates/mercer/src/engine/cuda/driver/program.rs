//! Compiles CUDA kernels with NVRTC when they are first needed, and launches them.
//!
//! A program is kept for the life of the process. Between processes, NVRTC's own cache serves.

use std::collections::HashMap;
use std::ffi::{CString, c_int, c_void};
use std::sync::Mutex;

use cudarc::driver::sys;
use cudarc::nvrtc::{result as nvrtc, sys as nvrtc_sys};

use super::device::{CudaDevice, output_of};
use super::memory::View;
use crate::engine::cpu::lock;
use crate::engine::{Real, Shaped};
use crate::error::{Error, Result};

pub const WARP: usize = 32;
/// The threads of a block, where a kernel takes any number.
pub const BLOCK: usize = 256;
/// Enough blocks to fill any GPU several times over. Shapes depend on no property of the GPU.
pub const MANY_BLOCKS: usize = 4096;
/// The most rows that CUDA allows a grid.
const MAX_GRID_ROWS: usize = 65_535;

/// CUDA C++ source that is compiled as one unit.
pub struct Program {
    /// A name for `body`. Programs with the same name and definitions are compiled only once.
    pub name: &'static str,
    /// The text that comes before the body.
    pub definitions: String,
    /// Returns the rest of the source. It is called only when the program is compiled.
    pub body: fn() -> String,
    /// Whether subnormal float32 numbers are treated as 0.
    pub flush_subnormals: bool,
}

impl Program {
    /// The machine code for one compute capability.
    pub fn compile(&self, architecture: c_int) -> Result<Vec<u8>> {
        let source = self.definitions.clone() + &(self.body)();
        let options = [
            format!("--gpu-architecture=sm_{architecture}"),
            format!("--ftz={}", self.flush_subnormals),
            "--std=c++17".into(),
        ];
        let failed = |cause: String| {
            Error::Device(format!(
                "NVRTC could not compile for compute capability {architecture}: {cause}"
            ))
        };
        let source = CString::new(source).map_err(|error| failed(error.to_string()))?;
        let program = nvrtc::create_program(&source, Some(c"mercer.cu"))
            .map_err(|error| failed(error.to_string()))?;
        // SAFETY: the program lives until the last line, and the code gets the space that NVRTC
        // names.
        unsafe {
            let code = nvrtc::compile_program(program, &options).and_then(|()| {
                let mut size = 0;
                nvrtc_sys::nvrtcGetCUBINSize(program, &mut size).result()?;
                let mut code = vec![0_u8; size];
                nvrtc_sys::nvrtcGetCUBIN(program, code.as_mut_ptr().cast()).result().map(|()| code)
            });
            let code = code.map_err(|error| {
                let log = nvrtc::get_program_log(program).unwrap_or_default();
                let log = String::from_utf8_lossy(bytemuck::cast_slice(&log));
                failed(format!("{error}\n{}", log.trim_end_matches(['\0', '\n'])))
            });
            nvrtc::destroy_program(program).map_err(|error| failed(error.to_string())).and(code)
        }
    }
}

/// NVRTC's major version. The library must be there.
pub fn compiler_version() -> Result<c_int> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: it writes the two numbers.
    let status = unsafe { nvrtc_sys::nvrtcVersion(&mut major, &mut minor) };
    status
        .result()
        .map(|()| major)
        .map_err(|error| Error::Device(format!("NVRTC failed with {error}")))
}

/// A GPU's loaded programs, and the kernels that have been looked up in each.
#[derive(Default)]
pub struct Programs(Mutex<HashMap<(&'static str, String), Loaded>>);

type Loaded = (sys::CUmodule, HashMap<&'static str, sys::CUfunction>);

/// A value that a kernel takes, which has the layout of its parameter.
pub trait Argument {
    fn pointer(&self) -> *const c_void {
        std::ptr::from_ref(self).cast()
    }
}

impl Argument for u64 {}
impl Argument for f64 {}
impl<T> Argument for View<'_, T> {}

/// A vector is passed as a structure that holds just its numbers.
impl<T: Real> Argument for Vec<T> {
    fn pointer(&self) -> *const c_void {
        self.as_ptr().cast()
    }
}

/// The blocks across and down, and the threads of each.
#[derive(Clone, Copy)]
pub struct Grid(pub usize, pub usize, pub usize);

impl Grid {
    /// A grid for the CUDA source's `EACH` macro.
    pub fn over(matrix: &impl Shaped) -> Self {
        let threads = matrix.rows().next_multiple_of(WARP).clamp(WARP, BLOCK);
        let across = matrix.rows().div_ceil(threads).min(MANY_BLOCKS);
        Self(across, matrix.columns().min(4 * MANY_BLOCKS / across.max(1)), threads)
    }

    /// A grid for its `EACH_WARP` macro.
    pub fn of_warps(count: usize) -> Self {
        Self(count.div_ceil(BLOCK / WARP).min(4 * MANY_BLOCKS), 1, BLOCK)
    }
}

impl CudaDevice {
    /// Queues a kernel, unless the grid is empty. The arguments are its parameters, in order.
    pub fn launch(
        &self,
        program: Program,
        name: &'static str,
        Grid(across, down, threads): Grid,
        arguments: &[&dyn Argument],
    ) -> Result<()> {
        if across == 0 || down == 0 {
            return Ok(());
        }
        assert!(across <= i32::MAX as usize && down <= MAX_GRID_ROWS);
        let (kernel, [across, down, threads]) =
            (self.kernel(program, name)?, [across, down, threads].map(|n| n as u32));
        let mut pointers =
            Vec::from_iter(arguments.iter().map(|argument| argument.pointer().cast_mut()));
        let (pointers, extra) = (pointers.as_mut_ptr(), std::ptr::null_mut());
        // SAFETY: the driver copies the arguments before it returns. Every kernel is ours and is
        // launched from one place, and it stays within the shapes of the views that it is given.
        self.call(|| unsafe {
            sys::cuLaunchKernel(
                kernel,
                across,
                down,
                1,
                threads,
                1,
                1,
                0,
                self.stream,
                pointers,
                extra,
            )
        })
    }

    fn kernel(&self, program: Program, name: &'static str) -> Result<sys::CUfunction> {
        use std::collections::hash_map::Entry::{Occupied, Vacant};
        let mut programs = lock(&self.programs.0);
        let (module, kernels) = match programs.entry((program.name, program.definitions.clone())) {
            Occupied(entry) => entry.into_mut(),
            Vacant(entry) => {
                let code = program.compile(self.architecture)?;
                // SAFETY: the code is a whole image from NVRTC, and the call writes a module.
                let load =
                    || unsafe { output_of(|out| sys::cuModuleLoadData(out, code.as_ptr().cast())) };
                entry.insert((self.context.enter(load)?, HashMap::new()))
            }
        };
        if let Some(&kernel) = kernels.get(name) {
            return Ok(kernel);
        }
        let text = CString::new(name).unwrap_or_default();
        // SAFETY: modules are never unloaded, and the call writes a function.
        let find =
            || unsafe { output_of(|out| sys::cuModuleGetFunction(out, *module, text.as_ptr())) };
        Ok(*kernels.entry(name).or_insert(self.context.enter(find)?))
    }
}
