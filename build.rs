//! Cargo does not know that these folders are compiled in.

fn main() {
    for folder in ["migrations", "src/store/sql", "src/dashboard/static"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
