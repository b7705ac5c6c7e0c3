use std::fmt::Write;
use std::time::Duration;

use batch_core::error::Result;

use super::JobExplorer;
use super::text::{Table, count, duration, ignored, one_line, place};
use crate::repository::{JobExecution, SkipFilter, StepExecution};

const SKIPS_SHOWN: u32 = 3;

/// Beyond this many, only the partitions that did not complete are listed.
const PARTITIONS_SHOWN: usize = 16;

pub(super) fn render(execution: &JobExecution, explorer: &JobExplorer) -> Result<String> {
    let JobExecution {
        id,
        instance,
        status,
        steps,
        ..
    } = execution;
    let time = execution.duration().map(|time| {
        format!(
            " {} {}",
            if status.is_running() { "for" } else { "in" },
            duration(time)
        )
    });
    let mut text = format!(
        "Job {}: {status}{} (execution {id}, instance {instance})\n",
        one_line(&execution.job),
        time.unwrap_or_default()
    );
    for (name, values) in &execution.parameters {
        writeln!(text, "  {name} = {}", one_line(&values.join(", ")))?;
    }

    let many_partitions = steps.iter().filter(|step| step.partition).count() > PARTITIONS_SHOWN;
    let mut table = Table::new(&[
        "step",
        "status",
        ">read",
        ">written",
        ">filtered",
        ">skipped",
        ">time",
        ">reading",
        ">processing",
        ">writing",
        "",
    ]);
    for step in steps.iter().filter(|step| {
        !(many_partitions && step.partition && step.status == crate::Status::Completed)
    }) {
        table.row(row(step));
    }
    if !steps.is_empty() {
        write!(text, "\n{table}")?;
    }

    for step in steps.iter().filter(|step| !step.partition) {
        for note in ignored(step) {
            writeln!(text, "\nStep {} {}", one_line(&step.name), one_line(&note))?;
        }
    }
    for step in steps
        .iter()
        .filter(|step| step.skipped > 0 && !step.partition)
    {
        let first = explorer.skips(
            *id,
            &SkipFilter {
                step: Some(step.name.clone()),
                limit: SKIPS_SHOWN,
                ..Default::default()
            },
        )?;
        let more = if step.skipped > first.len() as u64 {
            ", beginning with"
        } else {
            ""
        };
        writeln!(
            text,
            "\nStep {} skipped {}{more}:",
            one_line(&step.name),
            count(step.skipped)
        )?;
        for skip in first {
            writeln!(text, "  {}: {}", place(&skip), one_line(&skip.error))?;
        }
    }
    for step in steps.iter().filter(|step| !step.partition) {
        // The job's own error is shown apart; these are the failures that it went on from.
        if let Some(error) = step.error.as_ref().filter(|error| {
            !execution
                .error
                .as_ref()
                .is_some_and(|own| own.contains(*error))
        }) {
            writeln!(
                text,
                "\nStep {} failed: {}",
                one_line(&step.name),
                one_line(error)
            )?;
        }
    }
    Ok(text)
}

fn row(step: &StepExecution) -> Vec<String> {
    let counted = |number: u64| {
        if step.chunked {
            count(number)
        } else {
            "-".to_owned()
        }
    };
    let timed = |micros: u64| {
        if step.chunked && !step.replayed {
            duration(Duration::from_micros(micros))
        } else {
            "-".to_owned()
        }
    };
    let note = match step.progress {
        _ if step.replayed => "in an earlier run".to_owned(),
        Some(progress) if step.status != crate::Status::Completed => {
            format!("at {:.0}%", (progress * 100.0).floor())
        }
        _ if step.resumed_after > 0 => {
            format!("resumed after record {}", count(step.resumed_after))
        }
        _ => String::new(),
    };
    let mut row = vec![
        format!("{}{}", if step.partition { "  " } else { "" }, step.name),
        step.status.to_string(),
    ];
    row.extend([step.read, step.written, step.filtered, step.skipped].map(counted));
    row.push(
        step.duration()
            .filter(|_| !step.replayed)
            .map_or("-".to_owned(), duration),
    );
    row.extend(
        [
            step.timings.read_micros,
            step.timings.process_micros,
            step.timings.write_micros,
        ]
        .map(timed),
    );
    row.push(note);
    row
}
