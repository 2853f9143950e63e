use super::Upgraded;
use crate::support::*;

#[tokio::test]
async fn a_schedule_whose_time_came_during_the_upgrade_makes_its_job_and_goes_on() {
    let is_overdue = "update jobdock.schedules set next_run_at = '2020-07-01T07:00:00Z' where not paused";
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, is_overdue).await;
        let job = upgraded.job(&upgraded.claim_next("audit").await).await;
        assert_has(
            &job,
            json!({
                "scheduleName": "yearly", "createdBy": "initech", "input": {"region": "north"}, "priority": 3,
                "concurrencyKey": "books", "inputFileIds": [upgraded.contents["files"]["template.txt"]["fileId"]],
            }),
        );

        let schedule = upgraded.get("/v1/schedules/yearly").await.ok();
        assert_eq!(schedule["lastJobId"], job["jobId"]);
        let (last, next) = (text(&job["scheduledFor"]), text(&schedule["nextRunAt"]));
        let is_nine_in_paris = |time: &str| time.ends_with("-07-01T07:00:00Z");
        assert!(last < next && is_nine_in_paris(last) && is_nine_in_paris(next), "{last}, then {next}");
    }
}

#[tokio::test]
async fn a_paused_schedule_skips_runs_until_its_old_job_has_ended_and_can_be_resumed() {
    for release in Release::since(2) {
        let upgraded = Upgraded::initech(&release, "").await;
        let run = async || upgraded.post("/v1/schedules/resting/run", json!({})).await;
        run().await.refused(409, "overlap");
        upgraded.complete(&upgraded.claim_named("fromSchedule").await, json!(null)).await;
        assert_has(&run().await.ok(), json!({"type": "sweep", "scheduleName": "resting"}));

        let resumed =
            upgraded.call("PATCH", "/v1/schedules/resting", Some(json!({"paused": false}))).await.ok();
        assert!(text(&resumed["nextRunAt"]).ends_with("T00:00:00Z"), "{resumed:#}");
    }
}
