//! Gathers the Rust examples of the manual, for `tests/manual.rs` to run.

use std::fmt::Write;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../README.md\ncargo::rerun-if-changed=../docs");
    let pages = std::fs::read_dir("../docs")?.map(|entry| Ok(entry?.path()));
    let mut code = String::from("[");
    for page in pages.chain([std::io::Result::Ok("../README.md".into())]) {
        let page = page?;
        if page.extension().is_some_and(|ending| ending == "md") {
            for block in std::fs::read_to_string(&page)?.split("```rust\n").skip(1) {
                let (example, _) = block.split_once("```").ok_or("a block has no end")?;
                let end = if example.contains("fn main(") { "main()" } else { "Ok(())" };
                writeln!(code, "({page:?}, |sc, lines| {{ {example} {end} }}),")?;
            }
        }
    }
    Ok(std::fs::write(std::env::var("OUT_DIR")? + "/manual.rs", code + "]")?)
}
