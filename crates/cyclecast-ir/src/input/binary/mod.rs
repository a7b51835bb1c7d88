//! Machine code: object files, executables, archives of them, and hexadecimal digits.
//!
//! A file is loaded into an [`image::Image`], whose functions are decoded. The program keeps the
//! image, to print those instructions that a report shows. The members of an archive are read
//! one by one, and then linked. A [`function_table`] reads a large file a few functions at a time.

mod allowance;
pub(super) mod archive;
mod coff;
pub(super) mod debug_file;
mod disassembly;
mod dwarf;
mod feed;
pub(super) mod file;
pub(super) mod fragments;
pub(super) mod function_table;
mod go;
pub(super) mod hex;
mod image;
mod jump_tables;
mod link;
pub(super) mod linked;
mod literal_pools;
mod load;
mod macho;
mod members;
mod module;
mod msvc_tables;
mod operands;
mod patch;
mod pdata;
mod pe;
mod placement;
mod resolution;
mod spans;
mod unwinding;
pub(super) mod whole;
