//! Files in the object store. `stored_data.rs` downloads them with all the others.

use super::Upgraded;
use crate::support::*;

#[tokio::test]
async fn a_spec_is_loaded_from_an_old_object() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let spec = upgraded.analyze(&upgraded.spec_named("ofObject")).await;
        upgraded.ended(&json!({"jobId": spec["lastJobId"]})).await;
        assert_eq!(upgraded.rows(&spec).await, json!([{"_row": 1, "part": "bolt", "count": 12}]));
    }
}

#[tokio::test]
async fn old_objects_are_removed_with_their_workspace_and_no_others() {
    for release in Release::since(2) {
        let upgraded = Upgraded::at_rest(&release).await.called_by("root");
        let store = upgraded.object_store.as_ref().unwrap();
        let workspace = upgraded.get("/v1/workspaces/initech").await.ok();
        let (own, others): (Vec<_>, Vec<_>) =
            store.paths().into_iter().partition(|path| path.contains(text(&workspace["workspaceId"])));
        assert!(!own.is_empty() && !others.is_empty());

        upgraded.call("DELETE", "/v1/workspaces/initech", None).await.ok();
        eventually("only the others' objects are left", async || store.paths() == others).await;
    }
}
