use std::fs::File;
use std::io::{self, Write};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::tabular::model::table::{Column, ColumnEdit, ExportFormat, OnBadRow};

type Rows = Vec<Vec<Option<String>>>;

fn file(content: impl AsRef<[u8]>) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(content.as_ref()).unwrap();
    file
}

fn columns_of(file: &File) -> Vec<Column> {
    analyze(file, &Reading::default(), &[], &mut |_| ControlFlow::Continue(())).unwrap().columns
}

fn rows_of(file: &File, columns: &[Column]) -> Result<Rows> {
    let (reading, mut copy) =
        (Reading { earlier: Some(Default::default()), ..Reading::default() }, Vec::new());
    load(file, &reading, columns, OnBadRow::Fail, &mut copy, &mut io::sink(), &mut |_| {
        ControlFlow::Continue(())
    })?;
    let unescape = |part: &str| part.replace("\\t", "\t").replace("\\n", "\n").replace("\\r", "\r");
    let value =
        |cell: &str| (cell != "\\N").then(|| cell.split("\\\\").map(unescape).collect::<Vec<_>>().join("\\"));
    Ok(String::from_utf8(copy).unwrap().lines().map(|line| line.split('\t').map(value).collect()).collect())
}

fn export(columns: &[Column], rows: &Rows, format: ExportFormat) -> String {
    let mut exporter = Exporter::new(Vec::new(), format, columns, &Reading::default(), false);
    rows.iter().for_each(|row| exporter.row(row.iter().map(Option::as_deref)).unwrap());
    String::from_utf8(exporter.finish().unwrap()).unwrap()
}

fn code_and_line(result: Result<Rows>) -> (&'static str, Option<u64>) {
    match result {
        Err(Error::File { code, line, .. }) => (code, line),
        other => panic!("expected a fault in the file, got {other:?}"),
    }
}

#[test]
fn a_later_file_may_be_saved_in_any_way() {
    let clean = file("part,price\nbolt,1204.5\n\"nut, small\",0.35\n");
    let columns = columns_of(&clean);
    for later in [
        "PRICE;Part;\r1.204,5;bolt;\r;;\r0,35;nut, small;\r",
        "sep=|\r\nStock\r\n\r\npart|price\r\n bolt |1204.5\r\nnut, small|0.35",
        "part, price\nbolt, \"1,204.5\" \n \"nut, small\", .35\n",
        "[{\"price\": 1204.5, \"part\": \"bolt\"},\n {\"part\": \"nut, small\", \"price\": 0.35}]",
    ] {
        assert_eq!(rows_of(&file(later), &columns).unwrap(), rows_of(&clean, &columns).unwrap(), "{later:?}");
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    let columns = columns_of(&file("a,b\nx,1\n"));
    for (later, code, line) in [
        ("a,b\r\n\"x\r\ny\",1\r\n\r\nz,two\r\n", "bad_row", Some(5)),
        ("a,b\nx,1\n\"y,2\n\"z\",3\n", "unclosed_quote", Some(3)),
        ("a,b\nx,\"1", "unclosed_quote", Some(2)),
        ("[\n{\"a\": \"x\"},\n{\n\"b\": 1.5\n}]", "bad_row", Some(3)),
        ("{\"a\": \"x\"}\n{\"a\": \n", "bad_row", Some(2)),
        ("a,b,c\nx,1,2\n", "new_column", None),
        ("a\nx\n", "missing_column", None),
        ("\n\n", "no_table", None),
    ] {
        assert_eq!(code_and_line(rows_of(&file(later), &columns)), (code, line), "{later:?}");
    }
}

#[test]
fn columns_can_be_sent_back_as_edits() {
    let mut columns = columns_of(&file("a,A,,xmin\n1,2,3,4\n"));
    let inferred = columns.clone();
    (columns[1].name, columns[2].drop) = ("second".to_owned(), true);
    let edits: Vec<ColumnEdit> = serde_json::from_value(serde_json::to_value(&columns).unwrap()).unwrap();
    assert_eq!(apply_edits(&inferred, &edits).unwrap(), columns);
}

#[test]
fn an_export_guards_formulas_and_leaves_numbers() {
    let source = file("=sum,n\n@x,-5\n-7,-0.5\n");
    let columns = columns_of(&source);
    let csv = export(&columns, &rows_of(&source, &columns).unwrap(), ExportFormat::Csv);
    assert_eq!(csv, "\"'=sum\",n\n\"'@x\",-5\n-7,-0.5\n");
}

#[test]
fn an_export_of_a_decimal_comma_column_loads_again() {
    let source = file("part;price\nbolt;-1,234\nnut;0,5\n");
    let columns = columns_of(&source);
    let rows = rows_of(&source, &columns).unwrap();
    assert_eq!(rows_of(&file(export(&columns, &rows, ExportFormat::Csv)), &columns).unwrap(), rows);
}

#[test]
fn personal_data_is_found_inside_text() {
    for (text, masked) in [
        ("to zoë.k@example.org.", "to ***.*@*******.***."),
        ("+44 20 7946 0958 or (202) 555-0143", "+** ** **** **** or (***) ***-****"),
        ("card 4111 1111 1111 1111 12/27", "card **** **** **** **** 12/27"),
        ("DE89 3704 0044 0532 0130 00 rent", "**** **** **** **** **** ** rent"),
        ("192.0.2.1:80, 2001:db8::1", "***.*.*.*:80, ****:***::*"),
        ("ssn 078-05-1120", "ssn ***-**-****"),
    ] {
        assert_eq!(pii::mask_found(text), masked);
    }
}

#[test]
fn lookalikes_are_not_personal_data() {
    for text in [
        "4111111111111112",
        "0.4111111111111111",
        "DE88370400440532013000",
        "2025-04-03 10:00:00",
        "01-02-2025 10:30",
        "1.2.3.4.5",
        "lodash@4.17.21",
        "000-12-3456",
    ] {
        assert_eq!(pii::mask_found(text), text);
    }
}

/// Headers and cells in JSON, the one format that can hold any text as it is.
fn tables() -> impl Strategy<Value = String> {
    const TEXT: &str = "[-+=@',;|\"\\\\ \t\r\nabAé1.{\\[]{0,6}";
    const VALUES: [&str; 5] = [
        "true|false",
        "-?[1-9][0-9]{0,24}",
        "-?[1-9][0-9]{0,2}\\.[0-9]{1,4}",
        "\"20[0-9]{2}-0[1-9]-1[0-9]\"",
        "\\[[1-9]\\]",
    ];
    let column = (0..VALUES.len() * 2).prop_flat_map(|kind| {
        let value = match VALUES.get(kind) {
            Some(&pattern) => pattern.boxed(),
            None => TEXT.prop_map(|text| serde_json::to_string(&text).unwrap()).boxed(),
        };
        prop::collection::vec(prop::option::weighted(0.7, value), 6)
    });
    prop::collection::btree_map(("[a=@]", TEXT).prop_map(|(first, rest)| first + &rest), column, 1..5)
        .prop_map(|columns| {
            let object = |row: usize| {
                let entries = columns.iter().map(|(key, cells)| {
                    format!(
                        "{}:{}",
                        serde_json::to_string(key).unwrap(),
                        cells[row].as_deref().unwrap_or("null")
                    )
                });
                format!("{{{}}}\n", entries.collect::<Vec<_>>().join(","))
            };
            (0..6).map(object).collect()
        })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn load_export_load_changes_nothing(table in tables()) {
        let source = file(table);
        let columns = columns_of(&source);
        let rows = rows_of(&source, &columns).unwrap();
        for format in [ExportFormat::Csv, ExportFormat::Jsonl] {
            let exported = export(&columns, &rows, format);
            prop_assert_eq!(&rows_of(&file(&exported), &columns).unwrap(), &rows, "{}", exported);
        }
    }
}
