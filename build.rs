//! Start-up is most of a hook call. So on Linux the binary holds its own unwinder, in place of one more shared
//! library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("linux-gnu"))
        && !std::env::var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"))
    {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
}
