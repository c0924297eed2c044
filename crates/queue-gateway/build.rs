//! `include_dir` does not tell cargo of the files that it reads.

fn main() {
    println!("cargo::rerun-if-changed=page");
}
