//! Runs each Rust example of the README and the manual, in a folder that has `words.txt`.

use vonk::{Conf, Context, Rdd, Result, Text};

/// A page, and an example from it. One that is not a whole program may use `sc` and `lines`.
type Example = (&'static str, fn(&Context, Rdd<Text>) -> Result<()>);

#[test]
#[allow(unused_variables)]
fn the_examples_of_the_manual_run() {
    let examples: &[Example] = &include!(concat!(env!("OUT_DIR"), "/manual.rs"));
    assert!(examples.len() >= 3);
    for (page, example) in examples {
        let folder = tempfile::tempdir().unwrap();
        std::env::set_current_dir(&folder).unwrap();
        std::fs::write("words.txt", "to,be\nor,not,to,be\n").unwrap();
        let sc = Context::new(Conf::new()).unwrap();
        example(&sc, sc.text_file("words.txt")).unwrap_or_else(|error| panic!("{page}: {error}"));
    }
}
