//! The functions and views. Unlike tables they have no history: an upgrade replaces them with today's.

use aws_lc_rs::digest;
use include_dir::Dir;

/// The checksum of each revision of the SQL, one a line. A test fails until the last line is that of today's SQL.
const REVISIONS: &str = include_str!("revisions.txt");

pub struct SqlFile {
    pub name: &'static str,
    pub text: &'static str,
}

impl SqlFile {
    pub fn checksum(&self) -> String {
        checksum_of([self])
    }
}

/// Each list is installed in the order of its files' names, the queue's files first.
pub struct Routines {
    /// Small functions that read no table. Views may use them.
    pub foundations: Vec<SqlFile>,
    /// One view a file.
    pub views: Vec<SqlFile>,
    pub functions: Vec<SqlFile>,
    /// A server leaves a higher revision than its own alone.
    pub revision: i32,
    pub checksum: String,
}

impl Routines {
    pub fn gather(sql: &[&'static Dir<'static>]) -> Self {
        let files_in = |folder: &str| -> Vec<_> {
            sql.iter().filter_map(|root| root.get_dir(folder)).flat_map(sql_files).collect()
        };
        let (foundations, views, functions) =
            (files_in("foundations"), files_in("views"), files_in("functions"));
        let checksum = checksum_of(foundations.iter().chain(&views).chain(&functions));
        Self { foundations, views, functions, revision: REVISIONS.lines().count() as i32, checksum }
    }
}

/// In the order of their names.
pub fn sql_files(folder: &'static Dir<'static>) -> Vec<SqlFile> {
    let mut files: Vec<_> = folder
        .files()
        .filter_map(|file| Some(SqlFile { name: file.path().to_str()?, text: file.contents_utf8()? }))
        .filter(|file| file.name.ends_with(".sql"))
        .collect();
    files.sort_by_key(|file| file.name);
    files
}

fn checksum_of<'a>(files: impl IntoIterator<Item = &'a SqlFile>) -> String {
    let mut hash = digest::Context::new(&digest::SHA256);
    files.into_iter().for_each(|file| hash.update(file.text.as_bytes()));
    hex::encode(hash.finish())
}
