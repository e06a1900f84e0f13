//! Cranelift's back end, and the memory that its code lies in.

#![allow(unsafe_code)]

use std::fmt::Debug;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cranelift_codegen::ir::{AbiParam, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

use crate::runtime::{Datum, Runtime};
use crate::translate::{Exit, Source, translate};

/// How the reason begins, for a bail that is a bug in the compiler.
pub const FAULT: &str = "the compiler has failed on it";
pub const TOO_VARIED: &str = "is too long, or meets values of too many types";

/// Takes the runtime, the captured values and two arguments.
pub type Entry =
    for<'h> extern "C" fn(&Runtime<'h>, *const Datum<'h>, Datum<'h>, Datum<'h>) -> Datum<'h>;

pub struct MachineCode {
    pub entry: Entry,
    /// Each exit with its line.
    pub exits: Vec<(Exit, u32)>,
    /// Whether it calls nothing. Every loop calls a helper.
    pub is_pure: bool,
    module: ManuallyDrop<JITModule>,
}

fn fault(cause: impl Debug) -> String {
    format!("{FAULT}: {cause:?}")
}

impl MachineCode {
    /// The code, or why there is none. A fault of the compiler's must not fail the user's job.
    pub fn of(source: &Source<'_>) -> Result<Self, String> {
        catch_unwind(AssertUnwindSafe(|| Self::compile(source))).unwrap_or_else(|panic| {
            let formatted = panic.downcast_ref::<String>().map(String::as_str);
            Err(fault(formatted.or(panic.downcast_ref().copied()).unwrap_or("a panic")))
        })
    }

    fn compile(source: &Source<'_>) -> Result<Self, String> {
        let verifies = if cfg!(debug_assertions) { "true" } else { "false" };
        let flags =
            [("opt_level", "speed"), ("enable_verifier", verifies), ("unwind_info", "false")];
        let mut module =
            JITModule::new(JITBuilder::with_flags(&flags, default_libcall_names()).map_err(fault)?);
        let mut context = module.make_context();
        context.func.signature.params = vec![AbiParam::new(types::I64); 6];
        context.func.signature.returns = vec![AbiParam::new(types::I64); 2];
        let id = module.declare_anonymous_function(&context.func.signature).map_err(fault)?;

        let mut scratch = FunctionBuilderContext::new();
        let mut builder = FunctionBuilder::new(&mut context.func, &mut scratch);
        let exits = translate(source, &mut builder).ok_or(TOO_VARIED)?;
        builder.finalize(module.target_config());
        let is_pure = context.func.dfg.signatures.is_empty();
        module.define_function(id, &mut context).map_err(fault)?;
        module.finalize_definitions().or(Err("the system gives no memory for code"))?;
        // SAFETY: the C convention passes a datum as two words, as this signature does.
        let entry =
            unsafe { std::mem::transmute::<*const u8, Entry>(module.get_finalized_function(id)) };
        Ok(Self { entry, exits, is_pure, module: ManuallyDrop::new(module) })
    }
}

impl Drop for MachineCode {
    fn drop(&mut self) {
        // SAFETY: only the function that owns this code has its entry.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() };
    }
}
