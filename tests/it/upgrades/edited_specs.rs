use super::Upgraded;
use crate::support::*;

#[tokio::test]
async fn old_edits_hold_for_the_rows_of_a_new_load() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let spec = upgraded.spec_named("edited");
        let file = upgraded.upload("more.csv", "part,due,email\nnut,05/06/2030,ken@example.org\n").await;
        let load = json!({"specId": spec["specId"], "fileId": file, "mode": "append"});
        assert_eq!(upgraded.run("data_load", load).await["status"], "completed");

        assert_eq!(
            upgraded.rows(&spec).await,
            json!([
                {"_row": 1, "item": "bolt", "due": "2030-04-03", "email": "***@*******.***"},
                {"_row": 2, "item": "nut", "due": "2030-06-05", "email": "***@*******.***"},
            ])
        );
    }
}

#[tokio::test]
async fn loaded_rows_follow_an_edit_from_before_the_upgrade() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let spec = upgraded.analyze(&upgraded.spec_named("editPending")).await;
        assert_eq!(spec["status"], "ready", "{spec:#}");
        assert_eq!(
            upgraded.rows(&spec).await,
            json!([{"_row": 1, "item": "bolt", "due": "2030-03-04", "email": "***@*******.***"}])
        );
    }
}
