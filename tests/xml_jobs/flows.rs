//! Transitions, decisions and splits, and what a restart makes of them.

use crate::{Site, note};

fn split(attributes: &str, flows: &[String], transitions: &str) -> String {
    format!(
        "<split id='s' {attributes}><flow>{}</flow>{transitions}</split>",
        flows.join("</flow><flow>")
    )
}

#[test]
fn next_sets_the_order_and_a_restart_resumes_at_the_failure() {
    let site = Site::new(
        &[
            note("a", "next='b'", ""),
            note("c", "", ""),
            note("b", "next='c'", ""),
        ]
        .concat(),
    );
    site.write("break-b", "");
    site.expect("run j", 1).says("it is broken");
    site.remove("break-b");
    site.expect("run j", 0);
    assert_eq!(site.notes(), "a b c");
}

#[test]
fn the_most_specific_pattern_wins_wherever_it_stands() {
    let patterns = ["*", "fo*", "foo*", "*oo*", "???", "fo?", "foo"];
    for count in 1..=patterns.len() {
        let nexts: String = (0..count)
            .map(|n| format!("<next on='{}' to='p{n}'/>", patterns[n]))
            .collect();
        let steps: String = (0..count).map(|n| note(&format!("p{n}"), "", "")).collect();
        let site = Site::new(&format!(
            "<step id='a'><tasklet ref='say'/>{nexts}</step>{steps}"
        ));
        site.expect("run j --status foo", 0);
        site.expect("run j --status other", 0);
        assert_eq!(site.notes(), format!("p{} p0", count - 1));
    }
}

#[test]
fn a_status_without_a_transition_fails_the_job() {
    let site = Site::new("<step id='a'><tasklet ref='say'/><end on='A?'/></step>");
    site.expect("run j --status ABC", 1)
        .says("`a` ended with ABC, which none of its transitions matches");
    site.expect("run j --status Aß", 0);
}

#[test]
fn a_failure_that_the_job_went_on_from_is_not_run_again() {
    let first = note("a", "", "<next on='FAILED' to='mend'/><end on='*'/>");
    let site = Site::new(&(first + &note("mend", "", "")));
    site.write("break-a", "");
    site.write("break-mend", "");
    site.expect("run j", 1);
    site.remove("break-a");
    site.remove("break-mend");
    site.expect("run j", 0);
    assert_eq!(site.notes(), "mend");
}

#[test]
fn end_completes_the_job_after_a_failure() {
    let site = Site::new(&note("a", "", "<end on='*'/>"));
    site.write("break-a", "");
    assert_eq!(site.expect("run j", 0).json["steps"][0]["status"], "FAILED");
    site.expect("run j", 3);
}

#[test]
fn fail_reports_its_exit_code() {
    let site = Site::new(&note(
        "a",
        "",
        "<fail on='COMPLETED' exit-code='TOO EARLY'/>",
    ));
    site.expect("run j", 1)
        .says("fails the job with the exit code TOO EARLY");

    let site = Site::new(&note(
        "a",
        "",
        "<fail on='FAILED' exit-code='BROKE'/><end on='*'/>",
    ));
    site.write("break-a", "");
    site.expect("run j", 1)
        .says("exit code BROKE: step `a`: it is broken");
    site.remove("break-a");
    site.expect("run j", 0);
}

#[test]
fn stop_goes_on_at_its_restart_step() {
    let site =
        Site::new(&(note("a", "", "<stop on='COMPLETED' restart='b'/>") + &note("b", "", "")));
    assert_eq!(site.expect("run j", 5).json["status"], "STOPPED");
    assert_eq!(site.notes(), "a");
    site.expect("run j", 0);
    assert_eq!(site.notes(), "a b");
}

#[test]
fn start_limit_and_rerun_hold_on_a_step_and_on_a_tasklet() {
    let on_steps = note("a", "next='b' allow-start-if-complete='true'", "")
        + &note("b", "start-limit='2'", "");
    let on_tasklets =
        "<step id='a' next='b'><tasklet ref='note' allow-start-if-complete='true'/></step>
        <step id='b'><tasklet ref='note' start-limit='2'/></step>";
    for site in [Site::new(&on_steps), Site::new(on_tasklets)] {
        site.write("break-b", "");
        for code in [1, 1, 6] {
            site.expect("run j", code);
        }
        assert_eq!(site.notes(), "a a a");
    }
}

#[test]
fn a_job_can_refuse_restarts() {
    let site = Site::of_file(format!(
        "<job id='j' restartable='false'>{}</job>",
        note("a", "", "")
    ));
    site.write("break-a", "");
    site.expect("run j", 1);
    site.expect("run j", 6);
}

#[test]
fn a_decision_is_kept_unless_it_failed_the_job() {
    let decision = "<decision id='d' decider='fromFile'><next on='B' to='b'/><end on='END'/><fail \
        on='*'/></decision>";
    let site = Site::new(&format!("{decision}{}", note("b", "", "")));
    site.write("answer", "NOT YET");
    site.expect("run j", 1).says("`d` ended with NOT YET");
    site.write("answer", "B");
    site.write("break-b", "");
    site.expect("run j", 1);
    site.write("answer", "END");
    site.remove("break-b");
    site.expect("run j", 0);
    assert_eq!(site.notes(), "b");
}

#[test]
fn a_decider_sees_the_counts_of_the_step_before() {
    let site = Site::new(&format!(
        "<step id='copy' next='d'><tasklet><chunk reader='csv' writer='file' commit-interval='9' skip-limit='1'>
           <skippable-exception-classes><include class='ParseError'/></skippable-exception-classes>
         </chunk></tasklet></step>
         <decision id='d' decider='anySkips'><next on='SKIPS' to='warn'/><end on='CLEAN'/></decision>{}",
        note("warn", "", "")
    ));
    site.write("good.csv", "n\n1\n");
    site.write("bad.csv", "n\n1\nx\n");
    site.expect("run j --input good.csv", 0);
    site.expect("run j --input bad.csv", 0);
    assert_eq!(site.notes(), "warn");
}

#[test]
fn a_loop_resumes_in_its_round() {
    let decision =
        "<decision id='d' decider='thrice'><next on='AGAIN' to='a'/><end on='DONE'/></decision>";
    let site = Site::new(&(note("a", "next='d'", "") + decision));
    site.write("break-a[3]", "");
    site.expect("run j", 1);
    site.remove("break-a[3]");
    site.expect("run j", 0);
    assert_eq!(site.notes(), "a a[2] a[3]");
}

const RERUN: &str = "allow-start-if-complete='true'";

#[test]
fn a_restart_repeats_no_round_of_a_loop_but_does_repeat_the_steps_around_it() {
    let decision = "<decision id='d' decider='rounds'><next on='AGAIN' to='a'/><next on='DONE' \
        to='after'/></decision>";
    let before = note("before", &format!("next='a' {RERUN}"), "");
    let after = note("after", &format!("next='last' {RERUN}"), "") + &note("last", "", "");
    let in_line =
        note("a", &format!("next='b' {RERUN}"), "") + &note("b", &format!("next='d' {RERUN}"), "");
    let in_a_split = split(
        "next='d'",
        &[note("x", RERUN, ""), note("b", RERUN, "")],
        "",
    )
    .replace("id='s'", "id='a'");
    for (round, first) in [(in_line, "a"), (in_a_split, "x")] {
        let site = Site::new(&format!("{before}{round}{decision}{after}"));
        for broken in ["break-b[2]", "break-last"] {
            site.write(broken, "");
            site.expect("run j", 1);
            site.remove(broken);
        }
        site.expect("run j", 0);
        let rounds = format!("{first} b {first}[2] before b[2] {first}[3] b[3]");
        assert_eq!(
            site.notes(),
            format!("before {rounds} after before after last")
        );
    }
}

#[test]
fn a_polling_loop_resumes_its_half_done_round() {
    let site = Site::new(&format!(
        "{}<step id='poll' {RERUN}><tasklet ref='poll'/><next on='MORE' to='load'/><end on='EMPTY'/></step>
         <step id='load' next='poll' {RERUN}><tasklet>
           <chunk reader='ten' processor='fragile' writer='table' commit-interval='2'/>
         </tasklet></step>",
        note("create", "next='poll'", "")
    ));
    site.write("break-5-in-load[3]", "");
    site.expect("run j", 1);
    assert_eq!(site.rows().len(), 24);
    site.remove("break-5-in-load[3]");
    site.expect("run j", 0);
    assert_eq!(site.rows(), Vec::from_iter(1..=10).repeat(3));
    assert_eq!(site.column::<i64>("SELECT count(*) FROM polls"), [4]);
}

#[test]
fn a_stop_that_restarts_at_its_own_step_runs_it_once_for_each_launch() {
    let site = Site::new(&note("a", RERUN, "<stop on='COMPLETED' restart='a'/>"));
    for _ in 0..3 {
        site.expect("run j", 5);
    }
    assert_eq!(site.notes(), "a a[2] a[3]");
}

#[test]
fn a_task_executor_runs_flows_side_by_side() {
    let flows = ["left", "right"].map(|id| format!("<step id='{id}'><tasklet ref='meet'/></step>"));
    let site =
        Site::new(&(split("task-executor='pool' next='z'", &flows, "") + &note("z", "", "")));
    site.expect("run j", 0);
    assert_eq!(site.notes(), "z");
}

#[test]
fn a_failed_flow_lets_the_others_finish_and_alone_runs_again() {
    let flows = [
        note("a", "", ""),
        note("b", "next='c'", "") + &note("c", "", ""),
        note("d", "", ""),
    ];
    let site = Site::new(&(split("next='z'", &flows, "") + &note("z", "", "")));
    site.write("break-b", "");
    site.expect("run j", 1);
    site.remove("break-b");
    site.expect("run j", 0);
    assert_eq!(site.notes(), "a d b c z");
}

#[test]
fn a_split_can_go_on_from_a_failed_flow() {
    let flows = [note("a", "", ""), note("b", "", "")];
    let transitions = "<next on='FAILED' to='mend'/><end on='*'/>";
    let site =
        Site::new(&(split("task-executor='pool'", &flows, transitions) + &note("mend", "", "")));
    site.write("break-a", "");
    site.expect("run j", 0);
    assert_eq!(site.notes(), "b mend");
}
