//! Checks a query against a table's columns, with errors that say how to mend it.

use std::collections::HashSet;

use super::{
    model::{
        plan::{Field, Filter, Output, Plan, ROW_NUMBER, Sort, Term},
        query::{Aggregate, AggregateFunction, Condition, Group, GroupOfDates, Operator, Order, QueryRows},
    },
    store::Table,
};
use crate::{
    queue::prelude::*,
    tabular::{
        self,
        model::table::{ColumnType, header_key},
    },
};

const MOST_SELECTED: usize = 1_600;
/// Of conditions, of groups, of aggregates, and of columns to order by.
const MOST_PARTS: usize = 50;
const MOST_VALUES: usize = 1_000;

pub fn plan(table: Table, query: QueryRows) -> Result<Plan> {
    let filters = each("where", query.conditions, MOST_PARTS, |condition| filter(table, condition))?;
    let mut outputs = each("groupBy", query.group_by, MOST_PARTS, |part| group(table, part))?;
    let groups: Vec<_> = outputs.iter().map(|group| group.term.clone()).collect();
    outputs.extend(each("aggregates", query.aggregates, MOST_PARTS, |part| aggregate(table, part))?);

    let groups = (!outputs.is_empty()).then_some(groups);
    if groups.is_some() {
        each("select", query.select, MOST_SELECTED, |name| among_outputs(table, &outputs, &name))?;
    } else {
        outputs = selected(table, query.select)?;
    }
    require_distinct_keys(&outputs)?;

    let mut order = each("orderBy", query.order_by, MOST_PARTS, |Order { column, descending }| {
        let term = match groups {
            Some(_) => among_outputs(table, &outputs, &column),
            None => field(table, &column).map(Term::Value),
        };
        Ok(Sort { term: term?, is_descending: descending.unwrap_or(false) })
    })?;
    let tie_breakers = match &groups {
        Some(groups) => groups.clone(),
        None if order.is_empty() => Vec::new(),
        None => vec![Term::Value(Field::row_number())],
    };
    order.extend(tie_breakers.into_iter().map(|term| Sort { term, is_descending: false }));
    // A cursor already lies past what was skipped.
    let offset = query.offset.filter(|_| query.cursor.is_none()).unwrap_or(0);
    Ok(Plan { outputs, filters, groups, order, search: query.search.map(|words| words.0), offset })
}

/// Checks each part of a list, and puts an error where its part is.
fn each<Part, Checked>(
    list: &str,
    parts: Option<Vec<Part>>,
    most: usize,
    check: impl Fn(Part) -> Result<Checked>,
) -> Result<Vec<Checked>> {
    let parts = parts.unwrap_or_default();
    if parts.len() > most {
        return Err(Error::on_field(Code::LimitExceeded, list, format!("is over the limit of {most}")));
    }
    let placed = |(index, part)| check(part).map_err(|error| error.within(&format!("{list}[{index}]")));
    parts.into_iter().enumerate().map(placed).collect()
}

/// By its name in the table or, in any letter case, by its header in the file.
fn field(table: Table, name: &str) -> Result<Field> {
    if name == ROW_NUMBER {
        return Ok(Field::row_number());
    }
    let mut found = Vec::from_iter(table.kept().find(|column| column.name == name));
    if found.is_empty() {
        let is_alike = |other: &str| header_key(other) == header_key(name);
        found.extend(table.kept().filter(|column| is_alike(&column.name) || is_alike(&column.source)));
    }
    let (message, choices) = match found[..] {
        [column] => return Ok(Field { name: column.name.clone(), kind: column.kind }),
        [] => (format!("The table has no column {name:?}."), table.kept().collect()),
        _ => (format!("Several columns have the header {name:?}. Use the name of one."), found),
    };
    let choices = choices.iter().map(|column| column.name.clone()).collect();
    Err(Error::new(Code::InvalidRequest, message).with_choices(choices))
}

fn selected(table: Table, names: Option<Vec<Name>>) -> Result<Vec<Output>> {
    let mut fields = each("select", names, MOST_SELECTED, |name| field(table, &name))?;
    if fields.is_empty() {
        fields.push(Field::row_number());
        fields.extend(table.kept().map(|column| Field { name: column.name.clone(), kind: column.kind }));
    }
    Ok(fields.into_iter().map(|field| Output { key: field.name.clone(), term: Term::Value(field) }).collect())
}

/// A group has no other values than its keys and its aggregates.
fn among_outputs(table: Table, outputs: &[Output], name: &str) -> Result<Term> {
    let with_key = |key: &str| outputs.iter().find(|output| output.key == key);
    let output = with_key(name).or_else(|| with_key(&field(table, name).ok()?.name)).ok_or_else(|| {
        Error::new(
            Code::InvalidRequest,
            format!("{name:?} is neither in groupBy nor the key of an aggregate."),
        )
        .with_choices(outputs.iter().map(|output| output.key.clone()).collect())
    })?;
    Ok(output.term.clone())
}

fn require_distinct_keys(outputs: &[Output]) -> Result<()> {
    let mut keys = HashSet::new();
    outputs.iter().find(|output| !keys.insert(&output.key)).map_or(Ok(()), |Output { key, .. }| {
        let message =
            format!("The answer would have the key {key:?} twice. Leave one out, or rename it with as.");
        Err(Error::new(Code::InvalidRequest, message))
    })
}

fn group(table: Table, group: Group) -> Result<Output> {
    let GroupOfDates { column, by, key } = match group {
        Group::Column(column) => GroupOfDates { column, by: None, key: None },
        Group::Period(dates) => dates,
    };
    let field = field(table, &column)?;
    let key = key.map_or_else(|| field.name.clone(), |key| key.0);
    let term = match by {
        None => Term::Value(field),
        Some(period) if field.kind.is_time() => Term::Period(field, period),
        Some(_) => return Err(needs("by", "dates", &field)),
    };
    Ok(Output { key, term })
}

fn aggregate(table: Table, Aggregate { function, column, key }: Aggregate) -> Result<Output> {
    use AggregateFunction::*;
    let key = key.map(|key| key.0);
    let Some(column) = column.filter(|column| **column != *"*") else {
        let row_count = Output { key: key.unwrap_or(Count.to_string()), term: Term::RowCount };
        let no_column = || Error::invalid("column", format!("is required for {function}"));
        return (function == Count).then_some(row_count).ok_or_else(no_column);
    };
    let field = field(table, &column)?;
    let (is_number, is_time) = (field.kind.is_number(), field.kind.is_time());
    match function {
        Sum | Avg if !is_number => Err(needs("fn", "numbers", &field)),
        Min | Max if !(is_number || is_time || field.kind == ColumnType::Text) => {
            Err(needs("fn", "numbers, dates or text", &field))
        }
        _ => Ok(Output {
            key: key.unwrap_or_else(|| format!("{function}_{}", field.name)),
            term: Term::Aggregate(function, field),
        }),
    }
}

fn needs(part: &str, values: &str, Field { name, kind }: &Field) -> Error {
    Error::invalid(part, format!("needs a column of {values}, but the type of {name:?} is {}", kind.sql()))
}

fn filter(table: Table, Condition { column, op: operator, value }: Condition) -> Result<Filter> {
    let field = field(table, &column)?;
    let given = match (operator, value) {
        (Operator::IsNull | Operator::NotNull, None) => Vec::new(),
        (Operator::IsNull | Operator::NotNull, Some(_)) => {
            return Err(Error::invalid("value", format!("does not go with {operator}")));
        }
        (_, None) => {
            return Err(Error::invalid(
                "value",
                format!("is required for {operator}; isNull finds empty values"),
            ));
        }
        (Operator::In, Some(list)) => {
            list.parse::<Vec<Json>>().ok().filter(|values| values.len() <= MOST_VALUES).ok_or_else(|| {
                Error::invalid("value", format!("must be a list of at most {MOST_VALUES} values for in"))
            })?
        }
        (_, Some(value)) => vec![value],
    };
    if operator == Operator::Contains && field.has_time_of_day() {
        return Err(needs("op", "text", &field));
    }
    if let Some(rule) = given.iter().find_map(|value| misleading(&field, operator, value)) {
        return Err(Error::invalid("value", rule));
    }
    let kind = if operator == Operator::Contains { ColumnType::Text } else { field.compared_as() };
    let values: Option<_> = given.iter().map(|value| tabular::stored_value(kind, value)).collect();
    let misfit =
        || Error::invalid("value", format!("must be {} for the column {:?}", described(kind), field.name));
    Ok(Filter { values: values.ok_or_else(misfit)?, field, operator })
}

/// Why a value that PostgreSQL could compare would not find the rows that the caller has in mind.
fn misleading(field: &Field, operator: Operator, value: &Json) -> Option<String> {
    use Operator::*;
    let (name, text) = (&field.name, value.text().trim_matches('"'));
    if field.kind == ColumnType::Text && matches!(operator, Lt | Le | Gt | Ge) && value.parse::<f64>().is_ok()
    {
        Some(format!(
            "is a number, but {name:?} holds text, in which 10 comes before 9. Give the column a type of numbers, or put the value in quotes"
        ))
    } else if field.kind.is_number() && text.contains(',') {
        Some("has a comma, which can mean two things. Write a number as in 1234.5".into())
    } else if field.has_time_of_day() && !matches!(operator, Lt | Ge) && !text.contains(':') {
        Some(format!(
            "needs a time of day, as {name:?} has one. For a whole day, use ge with its date and lt with the next"
        ))
    } else {
        None
    }
}

fn described(kind: ColumnType) -> &'static str {
    match kind {
        ColumnType::Boolean => "true or false",
        ColumnType::Bigint | ColumnType::Numeric => "a number",
        ColumnType::Date => "a date such as 2030-01-31",
        ColumnType::Timestamp => "a time without a zone, such as 2030-01-31T09:00:00,",
        ColumnType::Timestamptz => "a time such as 2030-01-31T09:00:00Z",
        ColumnType::Uuid => "a UUID",
        ColumnType::Jsonb => "JSON that PostgreSQL can store",
        ColumnType::Text => "one text, without NUL,",
    }
}
