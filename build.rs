//! Cargo does not know that these folders are compiled in.

fn main() {
    for folder in ["migrations", "src/dashboard/static"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
