//! A function that changes jobs concerns one workspace: that is its first argument, or is named by the row that is, and
//! it filters every table by it. These tests read the functions as PostgreSQL has them.

use std::collections::BTreeSet;

use crate::support::*;

const FUNCTIONS: &str = "select json_build_object(
        'name', proname, 'text', pg_get_functiondef(oid),
        'takesWorkspace', proargnames[1] = 'workspace' and proargtypes[0] = 'uuid'::regtype,
        'takesRow', exists (
            select from pg_type join pg_attribute on attrelid = typrelid
            where pg_type.oid = proargtypes[0] and attname = 'workspace_id'))
    from pg_proc where pronamespace = 'jobdock'::regnamespace and prokind <> 'a'";
const TABLES_OF_WORKSPACES: &str = "select relname from pg_class join pg_attribute on attrelid = pg_class.oid
    where relnamespace = 'jobdock'::regnamespace and attname = 'workspace_id'
        and ((relkind = 'r' and attnotnull) or relname in ('job_details', 'job_ranges'))";

const WORDS_AFTER_A_TABLE: [&str; 8] = ["where", "set", "on", "join", "cross", "left", "for", "using"];
const ENDS_OF_CONDITIONS: [&str; 6] = [";", "returning", "union", "order", "group", "loop"];

/// Names with their qualifiers, brackets and semicolons, in lower case. The schema, comments and quoted text are left out.
fn words_of(function: &Value) -> Vec<String> {
    let code: Vec<_> = text(&function["text"]).lines().filter_map(|line| line.split("--").next()).collect();
    let code = code.join(" ").to_lowercase().replace("jobdock.", "");
    let code: String = code.split('\'').step_by(2).collect();
    let spaced = code.replace('(', " ( ").replace(')', " ) ").replace(';', " ; ");
    let words = spaced.split(|letter: char| !letter.is_alphanumeric() && !"_.();".contains(letter));
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

/// The words from here to the end of the query's conditions, without those of its subqueries.
fn own_words(words: &[String]) -> Vec<&str> {
    let (mut own, mut open_brackets) = (Vec::new(), Vec::new());
    for (place, word) in words.iter().enumerate() {
        match word.as_str() {
            "(" => open_brackets.push(["select", "with"].contains(&&*words[place + 1])),
            ")" if open_brackets.pop().is_none() => break,
            _ if open_brackets.contains(&true) => {}
            word if ENDS_OF_CONDITIONS.contains(&word) => break,
            word => own.push(word),
        }
    }
    own
}

/// `words` begin with the table's name.
fn is_filtered(words: &[String]) -> bool {
    let alias = if WORDS_AFTER_A_TABLE.contains(&&*words[1]) { &words[0] } else { &words[1] };
    let own = own_words(words);
    let conditions = Vec::from_iter(own.into_iter().skip_while(|word| !["where", "on"].contains(word)));
    // In `a.workspace_id = b.workspace_id`, only the first is filtered.
    conditions.windows(2).any(|pair| {
        (pair[1] == "workspace_id" || pair[1] == format!("{alias}.workspace_id"))
            && !pair[0].ends_with(".workspace_id")
    })
}

fn changes_jobs(words: &[String]) -> bool {
    let is_of_jobs = |table: &str| table == "jobs" || table.ends_with("_jobs") || table.starts_with("job_");
    words.windows(3).any(|three| {
        let is_write = ["update", "into"].contains(&&*three[1]) || three[..2] == ["delete", "from"];
        // A variable is filled by `select … into`, and a lock is taken `for update`.
        let is_no_write = (three[1] == "into" && three[0] != "insert") || three[0] == "for";
        is_write && !is_no_write && is_of_jobs(&three[2]) && three[2] != "job_types"
    })
}

async fn breaches(world: &World) -> Vec<String> {
    let tables = world.sql(TABLES_OF_WORKSPACES).await;
    let functions = world.sql(FUNCTIONS).await;
    let functions: Vec<_> = functions.iter().map(|function| (function, words_of(function))).collect();
    let mut breaches = BTreeSet::new();
    let mut bound = BTreeSet::new();
    for (function, words) in &functions {
        let is_for_one = function["takesWorkspace"] == true || function["takesRow"] == true;
        if changes_jobs(words) && !is_for_one {
            breaches.insert(format!("{} changes jobs of any workspace", text(&function["name"])));
        } else if function["takesWorkspace"] == true || changes_jobs(words) {
            bound.insert(text(&function["name"]));
        }
    }

    // The rule also binds whatever those call.
    let mut unread = Vec::from_iter(bound.clone());
    while let Some(name) = unread.pop() {
        for (_, words) in functions.iter().filter(|(function, _)| function["name"] == name) {
            for (place, pair) in words.windows(2).enumerate() {
                let is_read = ["from", "join", "update", "using"].contains(&&*pair[0]);
                if is_read && tables.contains(&json!(pair[1])) && !is_filtered(&words[place + 1..]) {
                    breaches.insert(format!("{name} does not filter {}", pair[1]));
                } else if pair[1] == "(" && bound.insert(&pair[0]) {
                    unread.push(&pair[0]);
                }
            }
        }
    }
    breaches.into_iter().collect()
}

#[tokio::test]
async fn every_function_that_changes_jobs_keeps_to_one_workspace() {
    assert_eq!(breaches(&World::new().await).await, [""; 0]);
}

#[tokio::test]
async fn a_function_that_does_not_is_found_also_in_a_subquery_or_behind_a_call() {
    let world = World::new().await;
    let careless = "set local search_path = jobdock;
        create function touch(job uuid) returns void language plpgsql as $$
        begin update jobs set version = 2 where id = job; end $$;

        create function is_logged(job uuid) returns boolean language sql
        return exists (select from job_logs where job_id = job);

        create function touch_in(workspace uuid, job uuid) returns void language plpgsql as $$
        begin
            delete from running_jobs
            where workspace_id = workspace and is_logged(job) and job_id in (select id from jobs where id = job);
        end $$";
    world.execute(careless).await;
    let expected = [
        "is_logged does not filter job_logs",
        "touch changes jobs of any workspace",
        "touch_in does not filter jobs",
    ];
    assert_eq!(breaches(&world).await, expected);
}
