use super::ColumnType::{Bigint, Boolean, Date, Jsonb, Numeric, Timestamp, Timestamptz};
use super::*;

fn parse_with(options: &FileOptions, kind: ColumnType, text: &str) -> Result<String, Misfit> {
    let parser = Parser::new(&Column { kind, inferred_type: kind, ..Column::default() }, options);
    let mut value = String::new();
    parser.write(Cell { text, origin: Origin::Bare }, &mut value, &mut Assumptions::default())?;
    Ok(value)
}

#[test]
fn usual_spellings_keep_their_value() {
    for (kind, text, value) in [
        (Boolean, "Yes", "true"),
        (Bigint, "1,234,567", "1234567"),
        (Bigint, "−1 234", "-1234"),
        (Bigint, "1.2E+01", "12"),
        (Bigint, "2.00", "2"),
        (Bigint, "-9223372036854775808", "-9223372036854775808"),
        (Numeric, "1.204,00", "1204.00"),
        (Numeric, "1'204.50", "1204.50"),
        (Numeric, "0,350", "0.350"),
        (Numeric, ".097", "0.097"),
        (Numeric, "1.25e-3", "0.00125"),
        (Numeric, "92055901755477000271.10", "92055901755477000271.10"),
        (Date, "3 Apr 2025", "2025-04-03"),
        (Date, "April 3rd, 2025", "2025-04-03"),
        (Date, "28.04.2025", "2025-04-28"),
        (Date, "2025/4/3 00:00", "2025-04-03"),
        (Timestamp, "4/28/2025 12:05 AM", "2025-04-28 00:05:00"),
        (Timestamp, "2025-04-03T10:00:00.120000000", "2025-04-03 10:00:00.120000"),
        (Timestamptz, "2025-04-03T01:00:00+05:30", "2025-04-02 19:30:00+00"),
        (Jsonb, r#"{"a": [true, "3e-99999\"", 1.10]}"#, r#"{"a": [true, "3e-99999\"", 1.10]}"#),
    ] {
        assert_eq!(parse_with(&FileOptions::default(), kind, text).as_deref(), Ok(value), "{text}");
    }
}

#[test]
fn what_would_be_altered_or_guessed_is_refused() {
    for (kind, text, misfit) in [
        (Bigint, "2.5", Misfit::NotWhole),
        (Bigint, "9223372036854775808", Misfit::NotWhole),
        (Bigint, "007", Misfit::CodeLike),
        (Bigint, "1.000", Misfit::AmbiguousNumber),
        (Numeric, "1,234", Misfit::AmbiguousNumber),
        (Numeric, "1.234.5", Misfit::WrongType),
        (Numeric, "1e-20000", Misfit::WrongType),
        (Date, "03/04/2025", Misfit::AmbiguousDate),
        (Date, "2025-02-29", Misfit::WrongType),
        (Date, "0000-01-01", Misfit::WrongType),
        (Date, "2025-04-03 10:00", Misfit::HasTime),
        (Timestamp, "2025-04-03T10:00:00Z", Misfit::HasZone),
        (Timestamp, "2025-04-03 10:00:00.1234567", Misfit::WrongType),
        (Jsonb, r#"["\u0000"]"#, Misfit::WrongType),
        (Jsonb, r#"{"a": 1, "a": 2}"#, Misfit::WrongType),
        (Jsonb, "[1e-20000]", Misfit::WrongType),
        (ColumnType::Text, "a\0b", Misfit::Nul),
    ] {
        assert_eq!(parse_with(&FileOptions::default(), kind, text), Err(misfit), "{text}");
    }
}

#[test]
fn options_settle_ambiguous_spellings() {
    let options = FileOptions {
        date_order: Some(DateOrder::Dmy),
        decimal_mark: Some(DecimalMark::Comma),
        ..FileOptions::default()
    };
    for (kind, text, value) in
        [(Date, "03/04/25", "2025-04-03"), (Numeric, "1,234", "1.234"), (Bigint, "1.234", "1234")]
    {
        assert_eq!(parse_with(&options, kind, text).as_deref(), Ok(value), "{text}");
    }
}
