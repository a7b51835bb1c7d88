//! Compares the cycles of one pass on in-order cores with llvm-mca's.

use cyclecast::options::{Model, Options};

use crate::blocks::{AARCH64, RISCV64};
use crate::common::llvm_mca;
use crate::{fast, schedule};

#[test]
#[ignore = "needs llvm-mca-22"]
fn in_order_cycles_are_those_of_llvm_mca() {
    let cores = [
        ("cortex-a53", AARCH64),
        ("cortex-a55", AARCH64),
        ("cortex-a510", AARCH64),
        ("sifive-u74", RISCV64),
        ("spacemit-x60", RISCV64),
    ];
    for (cpu, vocabulary) in cores {
        let options = Options {
            model: Model::Llvm,
            ..fast(cpu)
        };
        // llvm-mca leaves `li` out of a marked region.
        let block = |seed| {
            vocabulary
                .block(seed, 16)
                .replace("li ", "lui ")
                .replace("sllui", "slli")
        };
        let blocks: Vec<String> = (0..100).map(block).collect();
        let theirs = llvm_mca::total_cycles(cpu, &blocks, 1);
        let differs = |&(block, theirs): &(&String, f64)| {
            schedule(block, &options).blocks[0].cycles_before != theirs
        };
        let differing: Vec<_> = blocks.iter().zip(theirs).filter(differs).collect();
        assert!(
            differing.len() <= 5,
            "{cpu}: {} differ, such as {:?}",
            differing.len(),
            differing[0]
        );
    }
}
