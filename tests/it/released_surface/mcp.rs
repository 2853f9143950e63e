use super::{
    assert_lost, assert_nothing_lost, edited,
    schema::{Comparison, Direction},
};
use crate::{support::*, upgrades::Upgraded};

fn losses(released: &Value, current: &Value) -> Vec<String> {
    let mut losses = Vec::new();
    for old in list(released) {
        let name = text(&old["name"]);
        let Some(new) = list(current).iter().find(|tool| tool["name"] == name) else {
            losses.push(format!("{name} is gone"));
            continue;
        };
        for (key, direction) in [("inputSchema", Direction::Request), ("outputSchema", Direction::Answer)] {
            let comparison = Comparison { released: &old[key], current: &new[key] };
            losses.extend(comparison.losses(&format!("{name} {key}"), direction, &old[key], &new[key]));
        }
    }
    losses
}

#[tokio::test]
async fn the_mcp_tools_keep_all_that_was_released() {
    for release in Release::all() {
        // The release's own database, as a job type in it is a tool too.
        let upgraded = Upgraded::at_rest(&release).await;
        let listed = upgraded.with_token("root").mcp("tools/list", json!({})).await.ok();
        assert_nothing_lost(losses(&release.json("mcp-tools.json"), &listed["result"]["tools"]));
    }
}

#[test]
fn a_lost_or_stricter_tool_is_noticed() {
    let released: Value = Release::numbered(1).json("mcp-tools.json");
    let get_job = list(&released).iter().position(|tool| tool["name"] == "get_job").unwrap();
    for (pointer, value, expected) in [
        ("name", json!("read_job"), "get_job is gone"),
        ("inputSchema/properties/wait", Value::Null, "get_job inputSchema.wait is gone"),
        ("inputSchema/required", json!(["jobId", "wait"]), "inputSchema.wait is now required"),
        ("outputSchema", Value::Null, r#"outputSchema lost the type "object""#),
        ("outputSchema/properties/status/enum", json!(["paused"]), r#"status gained the value "paused""#),
    ] {
        assert_lost(losses(&released, &edited(&released, &format!("/{get_job}/{pointer}"), value)), expected);
    }
}
