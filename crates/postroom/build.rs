//! Gives the main thread on Windows the 8 MiB of stack that it has elsewhere, in place of 1 MiB.
//! The readers' limits on nesting are tested with that much.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|toolchain| toolchain == "msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{}", 8 << 20);
    }
}
