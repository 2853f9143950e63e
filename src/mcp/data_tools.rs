//! The rows for files, specs and tables in the table of tools.

use super::{
    listing::Impact::*,
    preferences::Group::*,
    tool::{About, Call, Tool},
};
use crate::{
    data::model::{
        query::QueryRows,
        spec::{AnalyzeSpec, CreateSpec, LoadTable, ReadRows, UpdateSpec},
    },
    model::{
        access::Scope::{Read, Write},
        file::CreateUpload,
        page::PageRequest,
    },
};

const SPEC: Option<&str> = Some("specId");

pub fn all() -> Vec<Tool> {
    vec![
        Tool::new(
            About {
                name: "load_table",
                title: "Load a file into a table",
                groups: &[Data],
                scopes: &[Write],
                impact: Adds,
                id: None,
                description: "Use this to load a CSV, TSV, JSON or xlsx file into a new table in one call. It answers \
                    the specId, columns and rowCount. Stop if it has an error or loadError. Next, call query_rows.",
            },
            |call: Call<LoadTable>| async move { call.data.load_table(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "query_rows",
                title: "Filter, group and sort a table's rows",
                groups: &[Data],
                scopes: &[Read],
                impact: Reads,
                id: SPEC,
                description: "Use this to answer a question about a loaded table: it filters, groups, counts, sums and \
                    sorts all its rows. specId and the column names come from load_table or list_specs. Stop when you \
                    have what you need; nextCursor leads to more. Next, tell the user.",
            },
            |call: Call<QueryRows>| async move {
                call.data.query_rows(&call.caller, call.id()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "create_upload",
                title: "Upload a file",
                groups: &[Jobs, Data],
                scopes: &[Write],
                impact: Adds,
                id: None,
                description: "Use this to get a fileId. Pass small text as content. Otherwise leave that out, PUT the \
                    bytes to uploadUrl (curl -T FILE URL), and stop when that succeeds. Next, pass the fileId to \
                    load_table or in inputFileIds.",
            },
            |call: Call<CreateUpload>| async move {
                call.service.files.create_upload(&call.caller, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "create_spec",
                title: "Create a spec for loading a file",
                groups: &[Data],
                scopes: &[Write],
                impact: Adds,
                id: None,
                description: "Use this in place of load_table only to rename, retype, drop or mask columns before \
                    loading. It answers a draft: next, follow nextSteps, and stop once the load has ended.",
            },
            |call: Call<CreateSpec>| async move { call.data.create_spec(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "update_spec",
                title: "Edit a spec",
                groups: &[Data],
                scopes: &[Write],
                impact: Overrides,
                id: SPEC,
                description: "Use this to set an option that a warning or error names, or to edit columns. The spec \
                    returns to draft: next, call start_analysis. Stop when no warning matters.",
            },
            |call: Call<UpdateSpec>| async move {
                call.data.update_spec(&call.caller, call.id()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "start_analysis",
                title: "Analyze a spec",
                groups: &[Data],
                scopes: &[Write],
                impact: AddsOnce,
                id: SPEC,
                description: "Use this after create_spec or update_spec, with wait: 45. It infers the columns, and \
                    loads the file or applies the edit to the rows. Stop when terminal is true. Next, follow nextSteps.",
            },
            |call: Call<AnalyzeSpec>| async move {
                call.data.analyze_spec(&call.caller, call.id()?, call.request).await
            },
        ),
        Tool::new(
            About {
                name: "list_specs",
                title: "List specs",
                groups: &[Data],
                scopes: &[Read],
                impact: Reads,
                id: None,
                description: "Use this to find the specId and columns of a table that was loaded before. Stop when \
                    there is no nextCursor. Next, call query_rows.",
            },
            |call: Call<PageRequest>| async move { call.data.list_specs(&call.caller, call.request).await },
        ),
        Tool::new(
            About {
                name: "read_rows",
                title: "Read or search loaded rows",
                groups: &[Data],
                scopes: &[Read],
                impact: Reads,
                id: SPEC,
                description: "Use this to see rows as they were loaded, or with q to search them. Stop when you have \
                    seen enough. To filter, count or sum, next call query_rows instead of reading every page.",
            },
            |call: Call<ReadRows>| async move {
                call.data.read_rows(&call.caller, call.id()?, call.request).await
            },
        ),
    ]
}
