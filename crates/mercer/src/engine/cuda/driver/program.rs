//! Compiles CUDA kernels with NVRTC when they are first needed, and launches them.
//!
//! A program is kept for the life of the process. Between processes, NVRTC's own cache serves.

use std::collections::HashMap;
use std::ffi::{CString, c_int};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use cudarc::driver::sys;
use cudarc::nvrtc::sys::nvrtcResult;

use super::arguments::{Argument, Signatures};
use super::device::{CudaDevice, output_of};
use super::loader::Nvrtc;
use crate::engine::Shaped;
use crate::engine::cpu::lock;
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
    fn source(&self) -> String {
        self.definitions.clone() + &(self.body)()
    }

    /// The machine code for one compute capability.
    pub fn compile(&self, architecture: c_int) -> Result<Vec<u8>> {
        let failed = |cause: String| {
            Error::Device(format!(
                "NVRTC could not compile for compute capability {architecture}: {cause}"
            ))
        };
        let texts = [
            self.source(),
            format!("--gpu-architecture=sm_{architecture}"),
            format!("--ftz={}", self.flush_subnormals),
            "--std=c++17".into(),
        ];
        let texts = texts.map(|text| CString::new(text).expect("our source has no null"));
        let ([source, options @ ..], nvrtc) =
            (texts.each_ref().map(|own| own.as_ptr()), Nvrtc::get()?);
        let checked = |status: nvrtcResult| status.result().map_err(|error| error.to_string());
        let mut program = null_mut();
        // SAFETY: the program lives until the last line, and each text gets the space that NVRTC names.
        unsafe {
            checked((nvrtc.create)(&mut program, source, c"mercer.cu".as_ptr(), 0, null(), null()))
                .map_err(failed)?;
            let read = |is_log: bool| {
                let (size, text) = if is_log {
                    (nvrtc.log_size, nvrtc.log)
                } else {
                    (nvrtc.code_size, nvrtc.code)
                };
                let mut length = 0;
                checked(size(program, &mut length))?;
                let mut bytes = vec![0_u8; length];
                checked(text(program, bytes.as_mut_ptr().cast())).map(|()| bytes)
            };
            let compiled =
                checked((nvrtc.compile)(program, options.len() as c_int, options.as_ptr()));
            let code = compiled.and_then(|()| read(false)).map_err(|error| {
                let log = read(true).unwrap_or_default();
                let log = String::from_utf8_lossy(&log);
                failed(format!("{error}\n{}", log.trim_end_matches(['\0', '\n'])))
            });
            checked((nvrtc.destroy)(&mut program)).map_err(failed).and(code)
        }
    }
}

/// NVRTC's major version.
pub fn compiler_version() -> Result<c_int> {
    let (nvrtc, mut major, mut minor) = (Nvrtc::get()?, 0, 0);
    // SAFETY: it writes the two numbers.
    let status = unsafe { (nvrtc.version)(&mut major, &mut minor) };
    status
        .result()
        .map(|()| major)
        .map_err(|error| Error::Device(format!("NVRTC failed with {error}")))
}

/// A GPU's loaded programs, and the kernels that have been looked up in each.
#[derive(Default)]
pub struct Programs(Mutex<HashMap<(&'static str, String), Loaded>>);

type Loaded = (sys::CUmodule, HashMap<&'static str, (sys::CUfunction, Signatures)>);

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
    /// Queues a kernel, unless the grid is empty. It panics unless the arguments have the types of the
    /// kernel's parameters.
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
        assert!((WARP..=WARP * WARP).contains(&threads) && threads.is_multiple_of(WARP));
        let (kernel, [across, down, threads]) =
            (self.kernel(program, name, arguments)?, [across, down, threads].map(|n| n as u32));
        let mut pointers =
            Vec::from_iter(arguments.iter().map(|argument| argument.pointer().cast_mut()));
        let (pointers, extra) = (pointers.as_mut_ptr(), null_mut());
        // SAFETY: the arguments have the kernel's types, and the driver copies them before it returns.
        // Every kernel is ours, and it stays within the shapes of the views that it is given.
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

    fn kernel(
        &self,
        program: Program,
        name: &'static str,
        arguments: &[&dyn Argument],
    ) -> Result<sys::CUfunction> {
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
        let (kernel, signatures) = match kernels.entry(name) {
            Occupied(entry) => entry.into_mut(),
            Vacant(entry) => {
                let text = CString::new(name).unwrap_or_default();
                // SAFETY: modules are never unloaded, and the call writes a function.
                let find = || unsafe {
                    output_of(|out| sys::cuModuleGetFunction(out, *module, text.as_ptr()))
                };
                entry.insert((self.context.enter(find)?, Signatures::of(&program.source(), name)))
            }
        };
        assert!(signatures.accept(arguments), "the arguments do not suit the CUDA kernel {name}");
        Ok(*kernel)
    }
}
