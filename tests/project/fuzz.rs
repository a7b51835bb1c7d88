//! The fuzzers need a build of their own, so their property is compiled and tried here.

#[path = "../../fuzz/lib.rs"]
mod property;

#[test]
fn the_fuzzers_property_holds_of_a_sample() {
    let sample = include_bytes!("../samples/flow/program.s");
    property::read(sample, cyclecast::options::Input::Assembly);
}
