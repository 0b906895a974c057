"""train -> summarize -> plot and tabulate -> report. See docs/experiments.md."""

import sys

from pgbench.pipeline.forkserver import run_forked
from pgbench.pipeline.plan import Plan
from pgbench.pipeline.summary_job import write_summary
from pgbench.reporting.jobs import write_figure, write_page, write_table, write_trpo_figure

plan = Plan(workflow, config)

PYTHON = sys.executable
JOB_COMMAND = (
    "{PYTHON:q} -P -u -m pgbench.pipeline {rule} {output:q} {log:q} 2>&1"
    " | tee -ia -- {log:q} >&2"
)
HIGH_PRIORITY = 10**9  # Above any training job, so that results appear as they finish.

wildcard_constraints:
    root="(?:.*/)?",  # The results directory, or quick/ or smoke/ below it.
    launch="[^/]+",
    job="[^/]+",
    experiment="[^/]+",
    figure=r"\w+",
    table=r"\w+",

localrules: mirror, look, summarize, plot, plot_trpo_figure, tabulate, report

onstart: plan.start()
onsuccess: plan.finish()
onerror: plan.clean_up()


# all (the default), lecture, quick, smoke, figures, and each experiment by its name.
for target in plan.target_names:
    rule:
        name: target
        default_target: target == "all"
        input:
            lambda wildcards, target=target: plan.list_target_inputs(target),
            lambda wildcards, target=target: plan.list_final_mirror_markers(target),


# Snakemake deletes a job's outputs before it starts or retries the job, which would discard finished
# runs. The next three rules therefore declare a marker file, beside the file that lists their work.
rule train:
    output: touch("{root}.plan/{launch}/train/{job}.done")
    log: "{root}logs/train/{launch}/{job}.log"
    priority: plan.get_training_priority
    resources:
        mem_mb=lambda wildcards, attempt: attempt * plan.estimate_megabytes(wildcards),
        runtime=lambda wildcards, attempt: attempt * plan.estimate_minutes(wildcards),
    shell: JOB_COMMAND


rule measure:
    output: touch("{root}.plan/{launch}/measure/{job}.done")
    log: "{root}logs/measure/{launch}/{job}.log"
    priority: HIGH_PRIORITY  # Its duration is not estimated, so it must not be the last to start.
    resources:
        mem_mb=lambda wildcards, attempt: attempt * 2000,
        runtime=lambda wildcards, attempt: attempt * 60,
    shell: JOB_COMMAND


rule mirror:
    input: plan.list_upload_inputs
    output: touch("{root}.plan/{launch}/mirror/{job}.done")
    log: "{root}logs/mirror/{launch}/{job}.log"
    priority: HIGH_PRIORITY
    shell: JOB_COMMAND


# With max_seeds, the input function of summarize decides the claims after each of these jobs, and
# adds training jobs for those that are still open. See docs/seeds.md.
checkpoint look:
    input: plan.list_look_inputs
    output: touch("{root}.plan/{launch}/look/{job}.done")
    priority: HIGH_PRIORITY


# The remaining jobs only read results. Each retries once, because another command that shares the
# results directory may replace one of its files while Snakemake checks that file.
rule summarize:
    input: plan.list_summary_inputs
    output: update("{root}summaries/{experiment}.json")
    log: "{root}logs/summarize/{experiment}.log"
    priority: HIGH_PRIORITY
    retries: 1
    run: run_forked(write_summary, output[0], plan.launch_id, log=log[0])


rule plot:
    input: unpack(plan.get_figure_inputs)
    output: multiext("{root}figures/{experiment}/{figure}", ".png", ".pdf", ".csv")
    log: "{root}logs/plot/{experiment}/{figure}.log"
    params: code_digest=lambda wildcards: plan.hash_output_code(wildcards.figure)
    priority: HIGH_PRIORITY
    retries: 1
    run: run_forked(write_figure, output[0], log=log[0])


rule plot_trpo_figure:
    input: unpack(plan.get_trpo_figure_inputs)
    output: multiext("{root}figures/trpo_figure4", ".png", ".pdf")
    log: "{root}logs/plot/trpo_figure4.log"
    params: code_digest=lambda wildcards: plan.hash_output_code("paper_curves")
    priority: HIGH_PRIORITY
    retries: 1
    run: run_forked(write_trpo_figure, output[0], log=log[0])


rule tabulate:
    input: unpack(plan.get_table_inputs)
    output: multiext("{root}tables/{experiment}/{table}", ".md", ".csv", ".tex", ".json")
    log: "{root}logs/tabulate/{experiment}/{table}.log"
    params: code_digest=lambda wildcards: plan.hash_output_code(wildcards.table)
    priority: HIGH_PRIORITY
    retries: 1
    run: run_forked(write_table, output[0], log=log[0])


rule report:
    input: plan.list_page_inputs
    output: "{root}report.html"
    log: "{root}logs/report.log"
    params: content_digest=plan.hash_page_contents
    retries: 1
    run: run_forked(write_page, output[0], log=log[0])


rule unknown_target:
    input: lambda wildcards: plan.reject_target(wildcards.target)
    output: "{target}"
    wildcard_constraints: target=r"(?!report\.html)[^/]+"
