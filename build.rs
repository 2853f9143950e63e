//! Cargo does not know that these folders are compiled in.

fn main() {
    for folder in ["migrations", "src/service/store/sql", "src/data/store/sql", "src/dashboard/static"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
