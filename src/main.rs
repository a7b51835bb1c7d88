//! The `cyclecast` command.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long freed pages are kept. At the default second, a large analysis holds those of all its earlier stages.
const PURGE_MILLISECONDS: std::ffi::c_long = 25;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_MILLISECONDS);
    cyclecast::cli::main()
}
