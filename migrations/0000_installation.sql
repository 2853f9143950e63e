-- This has the number 0 because an upgrade needs it before any other migration, also on a database that has those.

-- Which version has installed its functions, and whether another waits to. Every later version reads this row.
create table jobdock.installation (
    only_row boolean primary key default true check (only_row),
    version text not null,
    checksum text not null,
    installed_at timestamptz not null,
    -- What the next upgrade is to drop, each with its kind, as in 'view job_details' or 'routine nil_id()'.
    internal_names text[] not null,
    -- A server that waits to upgrade sets these again and again. The others then leave.
    upgrade_to text,
    upgrade_asked_at timestamptz
);

-- Versions 0.1.0 and 0.2.0 kept no list of what they installed, so it is given here.
insert into jobdock.installation (version, checksum, installed_at, internal_names)
select '0.0.0', '', now(), array_agg(kind || ' ' || name)
from (values
    ('operator', '==='),
    ('view', '
        job_details; job_log_entries; job_rows; log_entries; retention_cutoffs; running_caps; spec_rows; submissions;
        subscriptions'),
    ('routine', '
        abandoned_staged_tables(); act_in_bulk(uuid, uuid[], text, boolean, jsonb, text, text);
        act_on_approvals(ended_group[]); add_open_jobs(uuid, bigint); add_output_file(files, uuid);
        add_steps(jobs, text[]); add_to_audit_log(uuid, text, text, text, json, json);
        admit(timestamp with time zone, new_job[], integer); again(jobs, text, text);
        analyze_spec(uuid, uuid, text, jsonb); announce(change[]); answer_callback(uuid, uuid, integer, json);
        append_log(log_line[]); apply_edit(jobs, json, json); apply_locked_reports(report[], uuid[]);
        apply_reports(report[], uuid[]); apply_shared_reports(report[], text[]);
        apply_step_reports(report[], text[], text[], uuid[]);
        apply_workflow_report(report, uuid[], text[], text[], text[], requested_job[], requested_job[], text[], boolean, interval, timestamp with time zone);
        as_outcome(job_details, boolean); ask_for_approval(uuid[]); ask_for_changes(uuid, uuid, text, text, text);
        attach_moved_object(uuid, uuid, uuid); attach_object(uuid, uuid, uuid); attempts_counted(jobs);
        audit_decision(jobs, text, text, text, text, boolean); audited_values(json);
        backoff(double precision, integer); batch_ending(jobs); begin_object(uuid); begin_operation(name);
        begin_wait(uuid, text, text, uuid[], integer[]); bring_back_heads(uuid);
        built_in_job(specs, text, text, json); can_be_replaced(regclass, integer); cancel_child(uuid, uuid, text);
        cancel_dependents(uuid[], uuid[]); cancel_in_bulk(uuid, uuid[], text, boolean, jsonb);
        cancel_job(uuid, uuid, text); cancellation(uuid); change(uuid, uuid[], uuid, text); changed_job(uuid, uuid);
        changed_jobs(uuid, uuid[]); changes_of_ending(ended_group[]); child_link(uuid, uuid, text);
        children_to_stop(uuid, uuid, integer); choice_option(jsonb, text, text[]);
        claim(text[], uuid[], integer, integer, text); claim_deliveries(uuid[], integer, integer, interval);
        claim_jobs(text[], uuid[], integer, integer, text[], boolean, bigint, uuid[]); clean_up_specs();
        clear_ahead(uuid[], text[], boolean, integer); clear_to_start(tid[], boolean, boolean);
        clock_to_the_millisecond(); close_attempts(ending[], uuid[]); close_functions(oid[]);
        column_defaults(regclass); complete_manual_jobs(uuid[]); concatenated(anycompatiblearray);
        context_bytes(uuid, uuid, uuid); context_of(uuid, uuid); copy_grants(regclass, regclass);
        count_best_by_type(uuid, bigint, text[], bigint[]); count_down(uuid, uuid, uuid[], boolean[], bigint[]);
        count_ended_items(uuid, bigint, uuid[]); count_jobs(uuid[], jsonb, text[]); count_running(uuid);
        count_steps(jobs, bigint, bigint); count_suspension(jobs); count_unchecked(uuid, integer);
        counted_type(text, text, json); counted_type_of(uuid); create_batch(requested_job, requested_job[], boolean);
        create_jobs(requested_job[], boolean, text); create_retry(uuid, uuid, text, text, boolean, boolean);
        create_retry_once(uuid, uuid, text, text, boolean); create_revision(jobs, text, text);
        credits_spent(text, double precision); debounce(jobs, requested_job, timestamp with time zone);
        debounced_start(jsonb, timestamp with time zone);
        decide_admission(timestamp with time zone, requested_job[], integer, boolean, text);
        decide_release(uuid, uuid, text, text, text, json); declare_callbacks(jobs, text[]);
        dedupe_key_of(requested_job, timestamp with time zone); dedupe_option(jsonb); delete_contexts(uuid[]);
        delete_jobs(uuid[]); delete_schedules(uuid, text[], text[]); delete_specs(uuid[]); dependencies_in(jsonb);
        depth_of(jobs); drop_orphan_tables(); drop_output_files(uuid[]); drop_unlisted_outputs(uuid[]);
        due_time(jobs); emit_job_events(uuid[]); emit_spec_event(uuid); end_jobs(ending[]);
        ended_group(uuid, text, text, text, text, uuid, boolean, uuid[], numeric, bigint, interval, interval, boolean, boolean, text[]);
        ending(uuid, text, text, json, json, boolean, double precision, text, jsonb, text[]);
        event_of(text, text, text, uuid); event_of_ending(text, text, text, uuid, boolean); exact_part(bytea);
        expire_audit_log(integer); expire_deliveries(integer); expire_files(integer); expire_jobs(integer);
        expire_rate_starts(integer); extend_grants_of_servers(); fail_late_jobs(integer);
        failure(uuid, text, text, text); family_of(uuid); fan_out_events(integer);
        find_jobs(uuid, text[], text, text, uuid, uuid, timestamp with time zone, timestamp with time zone, uuid, integer, uuid, text[]);
        find_jobs_by_status(uuid, text[], text, uuid, uuid, integer, text[]);
        find_twin(requested_job, uuid, timestamp with time zone); finish_analyses(uuid[]);
        finish_checks(uuid[], requested_job[], uuid[], text[]);
        finish_file(uuid, uuid, bigint, text, bigint, uuid, uuid);
        finish_object_file(uuid, uuid, bigint, text, bigint, uuid, uuid, uuid); first_due_schedules(integer);
        first_id_at(timestamp with time zone); first_outputs(jsonb, integer); first_page_size(uuid, uuid);
        first_runnable_jobs(); fold_counters(); fold_open_counts(); fold_tallies(); follow_endings(ended_group[]);
        follow_line_notes(integer); follow_revisions(uuid, uuid[], uuid[]); follow_up(integer);
        followed_sources(uuid[]); forget_dedupe_keys(uuid[]); forget_workspace(uuid); free_items(uuid[]);
        free_keys(ended_group[]); free_slots_in(uuid); front_of_key_line(uuid, text, text, integer);
        front_of_rate_line(uuid, job_types, text); go_to_gate(text, text, uuid[]);
        grant_release(uuid, uuid, text, text, text, json, json); has_metadata(json, jsonb); has_newer_options(uuid);
        has_refused_items(uuid); has_succeeded(jobs); has_two_gates(requested_job); has_undecided_items(uuid, uuid);
        head_id(integer, uuid); head_priority(integer); hold_back(tid[], boolean); hold_back_for_keys(tid[]);
        hold_back_for_rates(tid[]); id_matches_filter(uuid, jsonb); id_stem(uuid); id_time(timestamp with time zone);
        ids_option(jsonb, text); inherit_children(jobs, jobs, integer); inherit_outputs(jobs, jobs, integer);
        inherit_steps(jobs, jobs);
        insert_batch(requested_job, requested_job[], uuid, timestamp with time zone, boolean);
        insert_jobs(new_job[], uuid[], uuid, timestamp with time zone, boolean); insert_release_jobs(uuid[]);
        is_capped(uuid, text); is_current_line(text, text); is_due(schedules); is_free_attempt(text);
        is_held_file(files); is_in_family(uuid, uuid); is_large(job_details); is_linked(uuid, uuid, uuid);
        is_long(json); is_looked_up_by(uuid, uuid); is_open(text); is_redone_by_ancestor(jobs, jsonb);
        is_same_json(json, json); is_same_request(idempotency_keys, bytea); is_settled(jobs);
        is_still_needed(uuid, uuid); is_unchecked(jobs); is_under_way(uuid); is_worth_keeping(uuid);
        item_member(bigint); job_changed(uuid, uuid, text, uuid); job_request(uuid, text, text, text);
        jobs_behind(uuid, text, integer, uuid); jobs_changed(uuid, uuid[], text, uuid);
        join_key_lines(uuid, text, uuid[]); judge_reports(report[], uuid[]); keep_attempts(ending[]);
        keep_input_files(uuid[]); last_ending(jobs, ending); last_id(); leave_lines(uuid[]);
        leave_rate_lines(ended_group[]); let_through(uuid, text, text, uuid[], text[]);
        let_through_keys(uuid, job_types, text[]); let_through_rates(uuid, job_types, text[]);
        link_children(jobs, requested_job[], uuid[]); link_dependencies(uuid, uuid[]);
        links_of(uuid, uuid, uuid, uuid);
        list_jobs(uuid, text[], text, text, uuid, uuid, timestamp with time zone, timestamp with time zone, uuid, integer);
        lock_caps(); lock_families(uuid[], uuid[]); lock_free_families(uuid[]);
        lock_offers_of(uuid, bigint, text[], bigint[], boolean);
        lock_round(uuid[], bigint[], text[], bigint[], bigint, boolean, boolean); lock_runs(jsonb);
        lock_shares(uuid[], bigint[], text[], bigint[], bigint, timestamp with time zone);
        lock_shares_of_due_jobs(integer); lock_some_families_of(uuid, integer); locked_job(uuid, uuid);
        locked_release(uuid, uuid); log_closed_attempts(ending[]); log_line(uuid, text, text, text);
        longest_debounce(jsonb); lowest_priority_of(integer); make_claimable(uuid, text, uuid[], integer[]);
        mark_awaited(jobs, text[], integer); matches_filter(jobs, jsonb); may_reach(uuid[], uuid);
        may_use(text[], text); member_id(text, bigint); missing_dependency(uuid, uuid[]); most_inline_bytes();
        move_lines_up(uuid, text, text, text[]); move_on(uuid[]);
        move_to_ended_jobs(ended_group[], timestamp with time zone);
        name_new_children(jobs, requested_job[], timestamp with time zone); name_option(jsonb, text);
        needs_approval(requested_job); needs_job_rows(jsonb); new_id();
        newest_candidates(uuid, jsonb, timestamp with time zone, uuid, integer); newest_rate_start(uuid, text, text);
        newest_retry(uuid); next_in_bulk(uuid[], jsonb, uuid, uuid, integer);
        next_turns(text[], uuid[], uuid, uuid[], integer); next_workspace(text[], uuid[], uuid); nil_id();
        note_lines(uuid, text, text, text[], timestamp with time zone); note_lines_of_type(text);
        note_object_removed(uuid, uuid, text); note_progress(report[]);
        note_rate_starts(tid[], timestamp with time zone); note_runs(schedule_run[]);
        note_settled(uuid, uuid[], uuid[]); note_sole_load(uuid, uuid, uuid, text, bigint);
        objection_to(requested_job); offer_freed_slots(uuid, text); offer_to_workers(uuid, text, uuid[], integer[]);
        offered_jobs(tid[]); offers_by_rate(tid[]); oldest_candidates(uuid, jsonb, uuid, uuid, integer);
        open_context(jobs); origin_of_rows(uuid, uuid); outbox_clock(); outcome_size(jobs);
        overdue_attempts_between(timestamp with time zone, timestamp with time zone); overlapping_secrets(webhooks);
        parents_among(uuid, uuid[]); parts_of(regclass); pass_checked_jobs(uuid[], requested_job[]);
        pending_limit(uuid); pending_room(uuid, bigint); pending_row_of(jobs);
        plan_claim_round(text[], uuid[], uuid, uuid[], integer); privileges_are_missing(); probe_writes(integer);
        purge_workspace(integer); put_off_schedule(uuid, text); queue_follow_ups(uuid, uuid[], text);
        queue_job_events(ended_group[]); queued_jobs(uuid, text); random_family(); rate_line_of(text, text);
        rate_room(job_types, uuid, text); read_attempts(uuid, uuid, integer, integer);
        read_audit_log(uuid[], boolean, text, text, text, uuid, integer);
        read_batch_items(uuid, uuid, text[], integer, integer); read_due_schedules(integer);
        read_items(uuid, uuid, text[], integer, integer); read_job_details(uuid[]); read_jobs(uuid[]);
        read_key_use(uuid, text[], integer); read_line_waits(uuid[]); read_memories(uuid[], uuid[]);
        read_outcomes(uuid[], text[], uuid); read_schedules(uuid, text, integer, bigint, text[]);
        read_steps(uuid, uuid, integer, integer); read_turn(integer, boolean);
        read_workflow(uuid, uuid, text[], integer); reap(interval, integer);
        reap_attempts(interval, interval, timestamp with time zone, timestamp with time zone, interval, integer);
        record_attempt(uuid, integer, boolean, interval, jsonb); record_decision(jobs, text, text, text, text);
        refusal_of(text); refuse(text, text); refuse_option(text, text); reject_release(uuid, uuid, text, text, text);
        release_job_of(uuid); remove_dropped_files(uuid); remove_unless_used(uuid[]); renew_leases(uuid[]);
        repair_queue_heads(); replace_table(regclass, regclass); replay_delivery(uuid, uuid);
        request_cancel(uuid[], text); request_for_spec(specs, text, text, json);
        request_to_repeat(jobs, text, text, boolean); requeue_jobs(ending[]); require_admitted(text);
        require_awaitable(jobs, text[]); require_decidable(jobs); require_fitting_edit(jobs, json, json);
        require_grant(name); require_keys(jsonb, text, text[]); require_keys_free_of_ancestors(jobs, requested_job[]);
        require_may_start(jobs, requested_job[], uuid[], requested_job[]); require_one_gate(requested_job);
        require_readable_files(uuid, uuid[]); require_retryable(jobs); resume(jobs, jobs); retention_step(integer);
        retire_first_submit(); retry_batch(jobs, text, text, boolean, boolean); retry_job(uuid, uuid, text, text);
        retry_unless_covered(jobs, text, boolean, jsonb); return_to_queue(uuid[]); review_waits(uuid[]);
        revoke_issued_tokens(uuid); root_id(text, bigint); root_of(uuid); roots_of(uuid[]);
        rotate_secret(uuid, uuid, bytea, interval); rounded_part(bytea); run_end_hooks(ended_group[]);
        run_schedules(jsonb, requested_job[], text); run_time(jobs, timestamp with time zone);
        running_room(uuid, bigint); same_request(jobs, text); save_new_steps(report[], text[], text[], uuid[]);
        save_schedule(uuid, schedules, bigint, uuid[], text[]); save_steps(jobs, text[], text[]);
        save_turn(integer, uuid, uuid); search_jobs(uuid[], jsonb, uuid, integer); search_table(uuid, integer);
        seat_workspaces(text[], uuid[], uuid, uuid[], integer); serves(uuid, uuid); set_feedback(jobs, json[]);
        set_next_run(jobs, text, text[], boolean, timestamp with time zone); settle_batches(uuid[], bigint[], uuid[]);
        settle_checks(uuid[], new_job[], uuid[], text[]); settle_releases(uuid[]); settle_specs(uuid[]);
        shortest_lease(uuid[], uuid[]); signal(uuid, text); snapshot_of(job_details); snapshot_of_schedule(schedules);
        sole_load_by_jobs(specs); spec_changed(uuid, uuid); stage_due_jobs(integer); stage_table(regclass, text);
        staged_table(uuid, uuid); start_analysis(uuid, uuid, text); start_batches(uuid[]);
        start_children(jobs, requested_job[], requested_job[]); start_first_load(specs, jobs);
        start_following(uuid[]);
        start_offered_jobs(tid[], text[], integer[], integer, text[], integer, timestamp with time zone);
        started_steps(uuid, uuid, text[]); stays_full(uuid); steer_planner(); stop_children(uuid, uuid[], integer);
        stop_families(uuid, uuid[], text); stoppable_items(uuid);
        store_jobs(requested_job[], uuid[], uuid, timestamp with time zone, boolean); stored_bytes(uuid);
        submit_batch(new_job, new_job[], boolean); submit_from_sql(text, text, jsonb, jsonb);
        submit_jobs(new_job[], boolean); succeed_old_jobs(uuid, boolean); success(uuid, json);
        sum_up_deliveries(uuid); survey_queues(uuid, text[]);
        suspend_job(jobs, text[], boolean, timestamp with time zone);
        take_due_deliveries(uuid[], integer, integer, interval, boolean); take_keys(tid[]);
        take_unwanted_objects(integer); tally_usage(ended_group[], timestamp with time zone);
        tell_waiters(uuid, uuid[], integer); texts_of(jsonb); tidy_queues(uuid[], text[]); time_of_id(uuid);
        time_option(jsonb, text); traceparent_option(jsonb); try_lock_family(uuid); try_lock_lines(uuid, text);
        try_record_attempt(uuid, integer, boolean, interval, jsonb); typed_option(jsonb, text, text);
        types_in_use(uuid); types_with_room(text[], integer); unchecked_jobs(integer); unqueue(ended_group);
        untold_waiters(uuid, uuid, integer); update_batches(ended_group[]); update_releases(ended_group[]);
        use_dedupe_keys(requested_job[], timestamp with time zone, uuid[], text[]);
        use_idempotency_keys(requested_job[], uuid[], text[]); uses_held_file(uuid, uuid); verdict_on(jobs, text);
        wait_reason(jobs, boolean, timestamp with time zone); wake_for(uuid, text, text); wants(text[], text);
        what_it_starts(requested_job); whole_option(jsonb, text, integer, integer);
        why_overdue(running_jobs, timestamp with time zone, timestamp with time zone, timestamp with time zone, interval);
        with_dependencies_of(jobs, requested_job, boolean); with_options(requested_job, job_types, jsonb);
        with_siblings_named_by_id(jobs, requested_job[], uuid[]); without_options(new_job[]);
        workspaces_within(uuid[]); write_deliveries(uuid[], text); write_endings(ending[], timestamp with time zone);
        write_new_jobs(requested_job[], uuid[], uuid, timestamp with time zone, boolean); writers_of_table(text)')
) installed(kind, names), string_to_table(names, ';') entry, btrim(entry, e' \n') name;
