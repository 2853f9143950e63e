use std::{collections::BTreeMap, fs, path::Path};

use aws_lc_rs::digest::{SHA256, digest};

use crate::support::*;

/// A server refuses a database whose applied migrations differ from its own.
#[test]
fn no_released_migration_is_edited_renamed_or_removed() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("migrations");
    for release in Release::all() {
        for (name, checksum) in release.json::<BTreeMap<String, String>>("migrations.json") {
            let bytes = fs::read(folder.join(&name)).unwrap_or_else(|_| panic!("{name} is gone"));
            assert_eq!(
                hex::encode(digest(&SHA256, &bytes)),
                checksum,
                "{name} was edited: add a migration instead"
            );
        }
    }
}
